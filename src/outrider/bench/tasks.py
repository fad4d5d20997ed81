"""A task, and the `[[tasks]]` tables that make tasks from datasets and from your repositories."""

import ast
import builtins
import glob
import gzip
import json
import re
import shlex
import subprocess
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from outrider.base.errors import UsageError
from outrider.bench.extras import require
from outrider.bench.swebench import Instance, test_command, touched
from outrider.config.schema import Count, Table, Text

_Row = TypeVar("_Row")
_PYTEST_HOOKS = ["conftest.py", "*/conftest.py"]
_TESTS = [
    *(f"{above}{name}" for above in ("", "*/") for name in ("tests/*", "test/*", "test_*")),
    *("*_test.*", "*.test.*", "*.spec.*", "*__tests__/*", "pytest.ini", *_PYTEST_HOOKS),
]


class Task(Struct, frozen=True, kw_only=True):
    """All that an attempt needs. The agent is shown `prompt`, `files` and the repository only."""

    id: str
    prompt: str
    files: dict[str, str] = {}
    repository: str = ""
    revision: str = "HEAD"
    python: str = ""  # if set, the interpreter of a virtualenv made for the attempt
    setup: str = ""
    check: str
    hidden: dict[str, bytes] = {}  # files added for scoring
    test_patch: str = ""
    protect: list[str] = []  # patterns of paths whose changes are left out when scoring
    must_pass: list[str] = []  # if set, a line `PASSED name` for each decides, not the exit code
    swebench: Instance | Literal[False] = False  # if set, the official grader decides


class Own(Table, frozen=True, tag_field="kind", tag="own"):
    """One task in a repository of yours."""

    id: Text
    repository: Text
    prompt: Text
    check: Text
    revision: Text = "HEAD"
    python: str = ""
    setup: str = ""
    hidden: str = ""
    protect: list[Text] | None = None

    def load(self, folder: Path) -> Iterator[Task]:
        repository, revision = _locate(self.repository, folder), self.revision
        if Path(repository).is_absolute():
            revision = _commit(repository, revision)
        hidden = self._hidden(folder / Path(self.hidden).expanduser()) if self.hidden else {}
        scripts = re.findall(r"(?:\./)?([\w./-]+\.(?:sh|bash))\b", self.check)
        protect = _TESTS + scripts if self.protect is None else self.protect
        yield Task(
            id=self.id,
            prompt=self.prompt,
            repository=repository,
            revision=revision,
            python=self.python,
            setup=self.setup,
            check=self.check,
            hidden=hidden,
            protect=[*protect, *map(glob.escape, hidden)],
        )

    def _hidden(self, root: Path) -> dict[str, bytes]:
        if not root.is_dir():
            raise UsageError(f"Task {self.id}: `hidden` must be a folder of tests; {root} is not.")
        files = sorted(p for p in root.rglob("*") if p.is_file() and p.suffix != ".pyc")
        return {str(path.relative_to(root)): path.read_bytes() for path in files}


class _Dataset(Table, frozen=True, tag_field="kind"):
    file: Text
    ids: tuple[str | int, ...] = ()
    limit: Count | None = None

    def rows(self, folder: Path, shape: type[_Row], key: str) -> list[_Row]:
        """The chosen rows of a JSON, JSON Lines (either may be gzipped) or Parquet file."""
        path = folder / Path(self.file).expanduser()
        try:
            rows = msgspec.convert(_records(path), list[shape])  # type: ignore[valid-type]
        except (OSError, EOFError, ValueError, msgspec.ValidationError) as error:
            kind = self.__struct_config__.tag
            raise UsageError(f"Cannot read {path} as {kind} tasks: {error}") from None
        wanted = set(map(str, self.ids))
        if missing := wanted - {str(getattr(row, key)) for row in rows}:
            raise UsageError(f"{path} has no {key} {', '.join(sorted(missing))}. Correct `ids`.")
        return [row for row in rows if not wanted or str(getattr(row, key)) in wanted][: self.limit]


class _HumanEvalRow(Struct):
    task_id: str
    prompt: str
    test: str
    entry_point: str


class HumanEval(_Dataset, frozen=True, tag="humaneval"):
    def load(self, folder: Path) -> Iterator[Task]:
        for row in self.rows(folder, _HumanEvalRow, "task_id"):
            prompt = f"Complete the function `{row.entry_point}` in solution.py."
            tests = f"{row.test}\n\ncheck({row.entry_point})"
            yield _function_task(row.task_id, prompt, row.prompt, tests)


class _MbppRow(Struct):
    """The full release has `text` and `test_setup_code`, the sanitized one the other two."""

    task_id: int
    test_list: list[str]
    code: str = ""
    text: str = ""
    test_setup_code: str = ""
    prompt: str = ""
    test_imports: list[str] = []


class Mbpp(_Dataset, frozen=True, tag="mbpp"):
    def load(self, folder: Path) -> Iterator[Task]:
        for row in self.rows(folder, _MbppRow, "task_id"):
            name = entry_point(row.test_list, row.code)
            if name is None or not (row.text or row.prompt):
                raise UsageError(
                    f"MBPP task {row.task_id} needs a description and an assert that calls a "
                    "function. Correct it, or leave it out with `ids`."
                )
            prompt = (
                f"{row.text or row.prompt}\n\nWrite it in solution.py, as a Python function named "
                f"`{name}`. For example:\n\n{row.test_list[0]}"
            )
            tests = "\n".join([*row.test_imports, row.test_setup_code, *row.test_list])
            yield _function_task(f"Mbpp/{row.task_id}", prompt, "", tests)


class _SweRow(Struct):
    instance_id: str
    repo: str
    base_commit: str
    problem_statement: str
    test_patch: str
    FAIL_TO_PASS: str | list[str]  # published as a list inside a JSON string
    PASS_TO_PASS: str | list[str]
    log_parser: str | None = None


class SweBench(_Dataset, frozen=True, tag="swebench"):
    repositories: Text = "https://github.com/{repo}.git"
    python: Text = "python3"
    setup: str = "pip install -q -e . pytest"
    test: str = ""

    def load(self, folder: Path) -> Iterator[Task]:
        require("bench", "swebench")
        for row in self.rows(folder, _SweRow, "instance_id"):
            try:
                fixed, kept = (
                    msgspec.json.decode(names, type=list[str]) if isinstance(names, str) else names
                    for names in (row.FAIL_TO_PASS, row.PASS_TO_PASS)
                )
            except msgspec.DecodeError:
                fixed = kept = []
            if not (fixed or kept):
                raise UsageError(
                    f"{row.instance_id}: FAIL_TO_PASS and PASS_TO_PASS must be JSON lists of tests."
                )
            command, targets = test_command(row.repo, row.test_patch)
            yield Task(
                id=row.instance_id,
                prompt=f"Resolve this issue in the repository.\n\n{row.problem_statement}",
                repository=_locate(self.repositories.replace("{repo}", row.repo), folder),
                revision=row.base_commit,
                python=self.python,
                setup=self.setup,
                check=f"{self.test or command} {shlex.join(targets)}",
                test_patch=row.test_patch,
                protect=[*map(glob.escape, touched(row.test_patch)), *_PYTEST_HOOKS],
                swebench=Instance(row.repo, row.log_parser or "", fixed, kept),
            )


Source = Own | HumanEval | Mbpp | SweBench


def entry_point(asserts: list[str], reference: str = "") -> str | None:
    """The function that the asserts test, looking past wrappers such as `set` or `math.isclose`."""
    try:
        nodes = ast.walk(ast.parse("\n".join(line.strip() for line in asserts)))  # outermost first
    except SyntaxError:
        return None
    called = [n.func.id for n in nodes if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)]
    # A few tasks name their function after a builtin, which only the reference solution reveals.
    defined = re.findall(r"^def\s+(\w+)", reference, re.MULTILINE)
    return min(called, key=lambda n: (n not in defined, hasattr(builtins, n)), default=None)


def _function_task(name: str, prompt: str, stub: str, tests: str) -> Task:
    # The last line must be reached: a solution that exits with 0 on import has not passed.
    script = f"import solution\nglobals().update(vars(solution))\n{tests}\nprint('\\nPASSED all')\n"
    return Task(
        id=name,
        prompt=prompt,
        files={"solution.py": stub},
        check="python3 hidden_tests.py",
        hidden={"hidden_tests.py": script.encode()},
        protect=["hidden_tests.py"],
        must_pass=["all"],
    )


def _records(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        require("bench", "pyarrow")
        return import_module("pyarrow.parquet").read_table(path).to_pylist()
    data = path.read_bytes()
    text = (gzip.decompress(data) if suffix == ".gz" else data).decode("utf-8-sig")
    return (
        json.loads(text) if text.lstrip()[:1] == "[" else msgspec.json.Decoder().decode_lines(text)
    )


def _locate(repository: str, folder: Path) -> str:
    """A URL as it is; a path made absolute."""
    if re.match(r"[\w.@+-]+:", repository):
        return repository
    return str((folder / Path(repository).expanduser()).resolve())


def _commit(repository: str, revision: str) -> str:
    """Pinned now, so that every arm starts from the same files even if the branch moves."""
    command = ["git", "-C", repository, "rev-parse", "--verify", "--end-of-options"]
    found = subprocess.run([*command, f"{revision}^{{commit}}"], capture_output=True, text=True)
    if found.returncode:
        raise UsageError(
            f"{repository} is not a git repository with a commit {revision!r}. "
            "Correct the task's `repository` or `revision`."
        )
    return found.stdout.strip()
