"""Finds the project's own test command, for each package in which something changed."""

import heapq
import json
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from outrider.features.check.suite import Suite

CODE = re.compile(
    r".*\.(?:py|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|scala|cs|rb|php|swift|exs?|c|cc|cpp|cxx"
    r"|h|hpp|sh|lua|dart|zig|hs)"
)
_SKIPPED = re.compile(r"\..*|node_modules|venv|env|target|build|dist|vendor|site-packages")
_MOST_FOLDERS = 5000
_MOST_PACKAGES = 30
_MOST_READ = 50  # test files, to tell which runner they need
_GLANCE = 40  # folders
_PYTHON_TEST = re.compile(r"test_?.*\.py|.*_test\.py")
_PYTHON_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_PYTEST_FILES = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml")
# What unittest would pass over: a function, or a class that may be no TestCase.
_PYTEST_STYLE = re.compile(
    r"(?m)pytest|^(?:async )?def test|^class Test\w*\b(?!\(.*TestCase)"
    r"|def setup_(?:module|class|method)\b"
)
_SCRIPT_TEST = re.compile(r"(?:.*[._-]test|test(?:-.*)?|.*/tests?/.*)\.[cm]?js")
_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun run",
    "bun.lockb": "bun run",
}
# Where a language has no command of its own to offer: a file, what it must hold, and the command.
_BY_FILE = [
    ("go.mod", "", "go test ./..."),
    ("Cargo.toml", r"(?m)^\[workspace\]", "cargo test --workspace"),
    ("Cargo.toml", "", "cargo test"),
    ("mvnw", "", "./mvnw -B test"),
    ("pom.xml", "", "mvn -B test"),
    ("gradlew", "", "./gradlew test --continue"),
    ("build.gradle", "", "gradle test --continue"),
    ("build.gradle.kts", "", "gradle test --continue"),
    ("deno.json", "", "deno test"),
    (".rspec", "", "bundle exec rspec"),
    ("mix.exs", "", "mix test"),
    ("Package.swift", "testTarget", "swift test"),
    ("phpunit.xml", "", "vendor/bin/phpunit"),
    ("phpunit.xml.dist", "", "vendor/bin/phpunit"),
]
_LAST_RESORTS = [
    ("Makefile", r"(?m)^test\s*:", "make test"),
    ("justfile", r"(?m)^test\b.*:", "just test"),
    ("Makefile", r"(?m)^check\s*:", "make check"),
    ("run_tests.sh", "", "bash run_tests.sh"),
    ("test.sh", "", "bash test.sh"),
]
_BUILT_FROM_THE_TOP = ("cargo", "mvn", "./mvnw", "gradle", "./gradlew")


class Project:
    """Its files as they were before count too, so that deleting the tests does not hide them."""

    def __init__(self, root: Path, before: Mapping[str, bytes | None], search_path: str) -> None:
        self._root, self._search_path, self._most_folders = root, search_path, _MOST_FOLDERS
        self._before = {root / name: old for name, old in before.items() if old is not None}

    @classmethod
    def at_a_glance(cls, root: Path, search_path: str) -> list[Suite]:
        """The suites of the folder itself, as far as a look into a few of its folders shows."""
        project = cls(root, {}, search_path)
        project._most_folders = _GLANCE
        return [Suite(command) for command in project._commands(root)]

    def suites(self, changed: Collection[str]) -> list[Suite]:
        folders = {(self._root / name).parent for name in changed} or {self._root}
        with_code = {(self._root / name).parent for name in changed if CODE.fullmatch(name)}
        known: dict[Path, list[str]] = {}
        found: dict[Path, list[str]] = {}
        for start in sorted(folders):
            upward = [f for f in (start, *start.parents) if f.is_relative_to(self._root)]
            for folder in upward:
                known[folder] = known[folder] if folder in known else self._commands(folder)
            tested = [folder for folder in upward if known[folder] and not self._is_data(folder)]
            if tested:
                tool = known[tested[0]][0].split()[0]
                whole = [
                    f for f in tested if tool in _BUILT_FROM_THE_TOP and _alike(known[f], tool)
                ]
                folder = whole[-1] if whole else tested[0]
                found[folder] = known[folder]
            elif start in with_code:  # any package may use it
                found |= self._packages
        found |= {folder: self._commands(folder) for folder in self._dependents(set(found))}
        # A workspace's own script that runs every package's needs no second run of each.
        if any("package.json" in self._listed(f) for f in found) and self._runs_packages():
            found = {f: c for f, c in found.items() if "package.json" not in self._listed(f)}
            found[self._root] = self._commands(self._root)
        return [
            Suite(command, os.path.relpath(folder, self._root))
            for folder, commands in found.items()
            for command in commands
        ]

    @cached_property
    def _packages(self) -> dict[Path, list[str]]:
        """The outermost that have tests, unless this looks like a folder of many projects."""
        marks = {*_PYTHON_MARKS, "package.json", "requirements.txt", *(row[0] for row in _BY_FILE)}
        found: dict[Path, list[str]] = {}
        for folder in sorted({file.parent for file in sources(self._root) if file.name in marks}):
            apart = self._is_data(folder) or (folder / ".git").exists()
            if not apart and found.keys().isdisjoint(folder.parents):
                found |= {folder: commands} if (commands := self._commands(folder)) else {}
        return found if len(found) <= _MOST_PACKAGES else {}

    def _is_data(self, folder: Path) -> bool:
        """A sample project among the fixtures is no package."""
        parts = folder.relative_to(self._root).parts
        return any(re.fullmatch(r"_*(?:fixtures?|testdata)_*|node_modules", p) for p in parts)

    def _commands(self, folder: Path) -> list[str]:
        own = [self._python(folder), self._node(folder), self._first(folder, _BY_FILE)]
        return list(filter(None, own)) or list(filter(None, [self._first(folder, _LAST_RESORTS)]))

    def _first(self, folder: Path, table: list[tuple[str, str, str]]) -> str | None:
        for name, pattern, command in table:
            if name in self._listed(folder) and re.search(pattern, self._read(folder / name)):
                return command
        return None

    def _python(self, folder: Path) -> str | None:
        names = self._listed(folder)
        declared = not names.isdisjoint((*_PYTHON_MARKS, "manage.py")) or _is_service(folder)
        if not (declared or folder == self._root):
            return None
        settings = "".join(self._read(folder / name) for name in _PYTHON_MARKS)
        tests = list(islice(self._find(folder, _PYTHON_TEST, by_name=True), _MOST_READ))
        near = declared or any(len(test.relative_to(folder).parts) <= 3 for test in tests)
        if not (near and (tests or "--doctest" in settings)):
            return None
        python, has_pytest, is_own = self._interpreter(folder)
        if "manage.py" in names and "DJANGO_SETTINGS_MODULE" not in settings:
            return f"{python} manage.py test"
        if "src" in names and (python.startswith("python") or _is_installed_copy(folder, python)):
            python = f"PYTHONPATH=src {python}"
        top = min(tests, key=lambda test: len(test.parts), default=folder / "test.py").parent
        top = folder if _is_package(top, folder) else top
        # pytest starts slowly, so one that merely is on PATH is used only where it may find more.
        wanted = has_pytest and (is_own or "pytest" in settings or self._needs_pytest(tests, top))
        texts = (self._read(test) for test in tests[:20])
        if wanted or not all("unittest" in t and "pytest" not in t for t in texts):
            return f"{python} -m pytest -q"
        if top == folder:
            return f"{python} -m unittest"
        return f"{python} -m unittest discover -s {shlex.quote(os.path.relpath(top, folder))}"

    def _needs_pytest(self, tests: list[Path], top: Path) -> bool:
        """Whether unittest, started in `top`, might miss any of these tests or their set-up."""
        places = {f for test in tests for f in test.parents if f.is_relative_to(self._root)}
        return (
            not 0 < len(tests) < _MOST_READ
            or not all(t.name.startswith("test") and _is_package(t.parent, top) for t in tests)
            or any(not self._listed(place).isdisjoint(_PYTEST_FILES) for place in places)
            or any(_PYTEST_STYLE.search(f"{self._read(t)}\n{text_of(t)}") for t in tests)
        )

    def _interpreter(self, folder: Path) -> tuple[str, bool, bool]:
        """Its command, whether it has pytest, and whether it is the project's own."""
        for place in (folder, *folder.parents[: len(folder.parts) - len(self._root.parts)]):
            for programs in (place / name / "bin" for name in (".venv", "venv", "env")):
                if (programs / "python").exists():
                    python = shlex.quote(os.path.relpath(programs / "python", folder))
                    return python, (programs / "pytest").exists(), True
        for lock, tool in (
            ("poetry.lock", "poetry"),
            ("Pipfile.lock", "pipenv"),
            ("uv.lock", "uv"),
        ):
            if lock in self._listed(folder) and self._which(tool):
                return f"{tool} run python", "pytest" in self._read(folder / lock), True
        python = "python" if self._which("python") else "python3"
        found = self._which(python)
        return python, bool(found and Path(found).with_name("pytest").exists()), False

    def _node(self, folder: Path) -> str | None:
        now = table_of(text_of(folder / "package.json"))
        scripts = [p.get("scripts") for p in (self._package(folder), now)]
        if any(isinstance(s, dict) and _is_real(s.get("test")) for s in scripts):
            places = (folder, *folder.parents[: len(folder.parts) - len(self._root.parts)])
            tools = (t for p in places for lock, t in _LOCKS.items() if lock in self._listed(p))
            return f"{next((t for t in tools if self._which(t.split()[0])), 'npm')} test"
        if folder != self._root and "package.json" not in self._listed(folder):
            return None
        for runner in ("vitest", "jest", "mocha", "tap"):
            if (folder / "node_modules/.bin" / runner).exists():
                return f"node_modules/.bin/{runner}"
        tests = islice(self._find(folder, _SCRIPT_TEST), _MOST_READ)
        plain = (re.search(r"""["'](?:node:test|(?:node:)?assert)""", self._read(t)) for t in tests)
        return "node --test" if any(plain) else None

    def _runs_packages(self) -> bool:
        scripts = self._package(self._root).get("scripts")
        test = str(scripts.get("test")) if isinstance(scripts, dict) else ""
        return bool(re.search(r"--workspaces\b|\s-ws\b|\bpnpm (?:run )?(?:-r|--recursive)\b", test))

    def _dependents(self, folders: set[Path]) -> set[Path]:
        """The other packages of a JavaScript workspace that use these, directly or not."""
        names = {self._package(folder).get("name") for folder in folders - {self._root}} - {None}
        found: set[Path] = set()
        uses = {
            path.parent: {
                name
                for key, part in self._package(path.parent).items()
                if key.lower().endswith("dependencies") and isinstance(part, dict)
                for name in part
            }
            for path in (sources(self._root) if names else ())
            if path.name == "package.json" and not self._is_data(path.parent)
        }
        while more := {f for f, used in uses.items() if used & names} - found - folders:
            found |= more
            names |= {self._package(folder).get("name") for folder in more}
        return found

    def _package(self, folder: Path) -> dict[str, Any]:
        return table_of(self._read(folder / "package.json"))

    def _find(self, top: Path, wanted: re.Pattern[str], *, by_name: bool = False) -> Iterator[Path]:
        """Not in the packages below, which have their own commands."""
        gone = [p for p in self._before if p.is_relative_to(top) and not p.exists()]
        walk = _walk(top, ("pyproject.toml", "setup.py", "package.json"), self._most_folders)
        for folder, names in chain(walk, ((str(p.parent), [p.name]) for p in gone)):
            inner = "" if by_name else f"{folder.removeprefix(str(top))}/"
            yield from (Path(folder, name) for name in names if wanted.fullmatch(inner + name))

    def _listed(self, folder: Path) -> set[str]:
        names = {path.name for path in self._before if path.parent == folder}
        return names.union(next(([*dirs, *files] for _, dirs, files in os.walk(folder)), ()))

    def _read(self, file: Path) -> str:
        old = self._before.get(file)
        return text_of(file) if old is None else old.decode("utf-8-sig", errors="replace")

    def _which(self, program: str) -> str | None:
        return shutil.which(program, path=self._search_path)


def _is_service(folder: Path) -> bool:
    """A Python program that is not packaged. Its tests import from its own folder."""
    return (folder / "requirements.txt").is_file() and (
        any((folder / name).is_dir() for name in ("tests", "test"))
    )


def _is_installed_copy(folder: Path, python: str) -> bool:
    """After `pip install .` the tests would import that copy. One with compiled parts they must."""
    sites = list((folder / python.strip("'")).parent.parent.glob("lib/*/site-packages"))
    twins = [site / path.name for site in sites for path in folder.glob("src/[!_.]*")]
    return any(twin.exists() for twin in twins) and not any(any(t.rglob("*.so")) for t in twins)


def _alike(commands: list[str], tool: str) -> bool:
    family = tool.lstrip("./").rstrip("w")
    return any(family in c and (family != "cargo" or "--workspace" in c) for c in commands)


def _is_real(script: object) -> bool:
    return isinstance(script, str) and bool(script.strip()) and "no test specified" not in script


def _is_package(folder: Path, top: Path) -> bool:
    """Whether it is `top`, or Python can import it from there."""
    between = (f for f in (folder, *folder.parents) if top in f.parents)
    return folder.is_relative_to(top) and all((f / "__init__.py").exists() for f in between)


def _walk(top: Path, borders: Collection[str], most: int) -> Iterator[tuple[str, list[str]]]:
    """Folders with their files: those that are named for tests first, then the nearest."""
    waiting = [(False, 0, str(top))]
    while waiting and (most := most - 1) >= 0:
        other, depth, folder = heapq.heappop(waiting)
        _, folders, files = next(os.walk(folder), ("", [], []))
        service = borders and "requirements.txt" in files and _is_service(Path(folder))
        if depth and (service or not {"pyvenv.cfg", *borders}.isdisjoint(files)):
            continue
        yield folder, sorted(files)
        for name in (name for name in folders if not _SKIPPED.fullmatch(name)):
            if not os.path.islink(inner := f"{folder}/{name}"):  # noqa: PTH114 (quicker)
                plain = (other or not depth) and not name.startswith("test")
                heapq.heappush(waiting, (plain, depth + 1, inner))


def sources(root: Path) -> Iterator[Path]:
    """The project's own files, within reason."""
    return (Path(f, name) for f, names in _walk(root, (), _MOST_FOLDERS) for name in names)


def text_of(file: Path) -> str:
    try:
        if file.is_file() and file.stat().st_size <= 1 << 20:
            return file.read_text("utf-8-sig", errors="replace")
    except OSError:
        pass
    return ""


def table_of(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
