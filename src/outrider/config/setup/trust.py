"""Which of a project's hooks and MCP servers the user has let run.

What is trusted is a fingerprint: of the definition, and of the project's scripts that it names.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice, product
from pathlib import Path

from outrider.base.atomic import replace_file
from outrider.base.errors import UsageError
from outrider.base.locks import locked
from outrider.base.paths import git_root, home
from outrider.config.catalog.files import DEPENDENCIES, Source
from outrider.config.setup.hooks import Hook
from outrider.config.setup.servers import Server

Program = Hook | Server
MAX_NEIGHBOURS = 500
MAX_REMEMBERED = 2_000  # for each project

_SHELL = (".sh", ".bash", ".zsh")
_CODE = (*_SHELL, ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".php")
_PROJECT = re.compile(
    r"\$\{?(CLAUDE_PROJECT_DIR|OUTRIDER_PROJECT_DIR|workspaceFolder|PWD)(:-[^}]*)?\}?"
    r"|\$\((pwd|git rev-parse --show-toplevel)\)"
)
_LAUNCHER = re.compile(
    r"(.*/)?(\w*sh|python[\d.]*|node|deno|bun|tsx|ts-node|ruby|perl|php|npx|uvx)"
    r"|run|exec|source|\.|xargs|env|timeout"
)
_REDIRECTION = re.compile(r""">>? *("[^"]*"|[^\s;&|"])+""")
_TEST = re.compile(r"(^|/)(tests?|specs?|__tests__)/|\.(test|spec)\.|^test_")
_RECIPES = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "pre-commit": (".pre-commit-config.yaml",),
}


def private_folder() -> Path:
    """No agent may read or write here."""
    return home() / "private"


class Trust:
    """`root` is where the programs would run: the project, or a copy of it."""

    def __init__(self, project: Path, root: Path | None = None) -> None:
        self._project, self._root = project, root or project
        self._key = str(git_root(project) or project)

    def folder(self, program: Program) -> Path:
        """Where a program of the project's starts."""
        relative = os.path.relpath(program.base or self._project, self._project)
        return Path(os.path.normpath(self._root / relative))

    def scripts(self, program: Program) -> list[Path]:
        """The project's files that count as a part of it."""
        return sorted(set(_scripts(program, self.folder(program))))

    def fingerprint(self, program: Program) -> str:
        folder = self.folder(program)
        held = [
            (os.path.relpath(path, folder), Source(path).load(_digest))
            for path in self.scripts(program)
        ]
        described = [os.path.relpath(program.path, self._key), program.shown, held]
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()

    def waiting(self, programs: Iterable[Program]) -> dict[Program, str]:
        """Those that may not run as they are now, each with the fingerprint to `grant`."""
        theirs = {program: self.fingerprint(program) for program in programs if program.base}
        granted = _load().get(self._key, []) if theirs else []
        return {program: mark for program, mark in theirs.items() if mark not in granted}

    def grant(self, fingerprints: Iterable[str]) -> None:
        self._store(list(fingerprints), keep=True)

    def revoke(self) -> None:
        self._store([], keep=False)

    def _store(self, added: list[str], *, keep: bool) -> None:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        private_folder().mkdir(mode=0o700, exist_ok=True)
        with locked(private_folder()):
            projects = _load()
            before = projects.pop(self._key, [])
            if keep:
                projects[self._key] = list(dict.fromkeys(before + added))[-MAX_REMEMBERED:]
            replace_file(_file(), json.dumps(projects, indent=1).encode(), 0o600)


def _file() -> Path:
    return private_folder() / "trust.json"


def _load() -> dict[str, list[str]]:
    import msgspec

    try:
        return msgspec.convert(json.loads(_file().read_bytes()), dict[str, list[str]])
    except (FileNotFoundError, ValueError):  # a damaged record trusts nothing, and is replaced
        return {}


def _scripts(program: Program, folder: Path) -> Iterator[Path]:
    line = _REDIRECTION.sub(" ", _PROJECT.sub(".", program.line))
    values = (_PROJECT.sub(".", value) for _, value in program.env)
    names = [name for command in re.split(r"[;&|\n]", line) for name in _run_by(command)]
    names += (word for value in values for word in _words(value) if word.endswith(_CODE))
    # A line may go to another folder first, as in `cd tools && ./lint.sh`.
    entered = re.findall(r"\bcd +([\w./-]+)", " ".join(_words(line)))
    if isinstance(program, Server):
        entered.append(_PROJECT.sub(".", program.cwd))
        entered += re.findall(r"--(?:directory|prefix|cwd)[ =]([\w./-]+)", line)
    top = git_root(folder) or folder
    # Agents edit tests all day, and in the sandbox a test has no more rights than they do.
    held = isinstance(program, Hook) and not program.unconfined and program.event != "PreToolUse"
    for start, name in product(dict.fromkeys([".", *entered]), names):
        path = Path(os.path.normpath(folder / start / name))
        if path.is_relative_to(top) and os.path.isfile(path):  # noqa: PTH113 - any word may be given
            test = path.suffix not in _SHELL and _TEST.search(path.relative_to(top).as_posix())
            if not (held and test):
                yield from (path, *_neighbours(path, top))


def _words(text: str) -> list[str]:
    """With what is quoted both whole and in pieces, since it may be a name or a line."""
    pieces = re.split(r"[\s()<>=`]+", re.sub(r"""["']""", "", text))
    quoted = re.findall(r"""["']([^"']* [^"']*)["']""", text)
    return [*filter(None, pieces), *quoted]


def _run_by(command: str) -> Iterator[str]:
    """What a command may run. Not its data or its log, which would end the trust at each edit."""
    words, launched = _words(command), False
    for before, word in zip(["", *words], words, strict=False):
        yield from _RECIPES.get(word, ())
        first = not before or _LAUNCHER.fullmatch(before)
        if before == "-m":
            yield from (word.replace(".", "/") + end for end in (".py", "/__main__.py"))
        program = "/" in word and not Path(word).suffix  # as in `timeout 5 bin/lint`
        if first or program or word.endswith(_CODE if launched or before[:1] == "-" else _SHELL):
            yield word
        launched = launched or bool(_LAUNCHER.fullmatch(word))


def _neighbours(script: Path, top: Path) -> Iterator[Path]:
    """What a script is likely to import. The project's root is all of the project."""
    if script.parent != top and DEPENDENCIES.isdisjoint(script.relative_to(top).parts):
        yield from islice((f.path for f in Source(script.parent).walk(*_CODE)), MAX_NEIGHBOURS)


def _digest(source: Source) -> str:
    try:
        if source.path.name == "package.json":  # a new dependency changes no script
            return json.dumps(json.loads(source.text())["scripts"])
    except (UsageError, ValueError, LookupError, TypeError, RecursionError):
        pass
    try:
        with source.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"
