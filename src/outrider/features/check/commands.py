"""Finds the test command in a shell line, and compares test commands."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path

from outrider.workspace.shell.line import calls
from outrider.workspace.shell.runners import HINT, Runner, launcher_length, program, runner

_READ_ONLY = {"echo", "printf", "true", ":", "cat", "head", "tail", "grep", "wc", "ls", "pwd", "cd"}
_SETUP = _READ_ONLY - {"grep"} | {"source", ".", "set", "exit", "pushd", "popd", "tee"}
_REWRITES_SNAPSHOTS = re.compile(r"\b(?:\w+_)?(?:UPDATE|BLESS)(?:_\w+)?=(?!0|no|false)")

# Options that select tests, and other options whose value must not be taken for a path.
_FILTERS = re.compile(
    r"-[kmtgeR]|--?(?:run|skip)|--(?:deselect|ignore(?:-glob)?|grep|filter|tests|test|package|spec"
    r"|exclude|example|tag|shard|project|bin|test-name-pattern|test(?:Name|Path\w*)Patterns?)"
    r"|-Dtest|-pl"
)
_SWITCH_FILTERS = {"--lf", "--last-failed", "--sw", "--lib", "--doc", "-short", "--onlyChanged"}
_TAKES_VALUE = re.compile(
    r"-[ncoprWj]|-(?:count|timeout|tags|parallel|coverprofile)|--(?:tb|maxfail|cov(?:-\w+)*|color"
    r"|rootdir|durations|timeout|junit-?xml|basetemp|log-\S+|config|reporter|require|features"
    r"|format|manifest-path|test-threads|maxWorkers|dist|import-mode|capture)"
)


@dataclass(frozen=True)
class TestRun:
    __test__ = False  # not a test, whatever pytest makes of the name

    command: str
    cwd: Path
    exit_is_its_own: bool  # exit 0 of the whole line is a pass on the files as the line left them
    untouched: bool = field(default=True, compare=False)  # nothing after it on the line may write


def find_test_command(command: str, cwd: Path) -> TestRun | None:
    """The last test command on the line that can be repeated by itself.

    Variables that the line exports, and a virtual environment that it activates, become
    assignments in front of the command.
    """
    if not HINT.search(command):
        return None
    found = calls(command, cwd)
    for index, call in reversed(list(enumerate(found))):
        tests = runner(call.words)
        if not (tests and tests.gives_verdict and call.alone and call.cwd):
            continue
        if _REWRITES_SNAPSHOTS.search(call.alone):
            continue
        untouched = not call.writes and all(
            later.words[0] in _READ_ONLY and not later.writes for later in found[index + 1 :]
        )
        return TestRun(call.alone, call.cwd, call.decides and untouched, untouched)
    return None


def strictly(check: str) -> str:
    """The check, made to fail in `pytest | tail`, `pytest; echo` and on any of several lines.

    One that looks at `$?`, or leaves the verdict to grep, knows what it is doing.
    """
    bare = re.sub(r"""'[^']*'|"[^"]*"|\|\|""", "", check.strip())
    hidden = (
        ";" in bare and (test := find_test_command(check, Path("/"))) and not test.exit_is_its_own
    )
    options = ["-e"] if (hidden or "\n" in bare) and "$?" not in check else []
    if "|" in bare and not re.search(r"\|\s*(?:[ef]?grep|rg)\b", bare):
        options.append("-o pipefail")
    return f"set {' '.join(options)}\n{check}" if options else check


def is_one_file(test: TestRun) -> bool:
    """As `python test_cart.py`, which runs no test unless the file sees to that."""
    return bool((selection := _selection(test)) and selection.runner == "file")


def goes_beyond(test: TestRun, files: Collection[Path]) -> bool:
    """Whether it may be a whole suite, as it has no filter and names more than these files."""
    chosen, stems = _selection(test), [path for f in files for path in (f, f.with_suffix(""))]
    return bool(chosen and not chosen.filters and not _within(chosen.paths, stems))


def names_missing_file(test: TestRun) -> bool:
    names = re.findall(r"(?<![\w./$*}-])[\w./-]+\.(?:py|[cm]?[jt]sx?|rb|php)\b", test.command)
    return not all(os.path.exists(test.cwd / name) for name in names)  # noqa: PTH110 (never raises)


def builds(test: TestRun) -> bool:
    """Whether it tests the sources as they are, and not whatever was last compiled from them."""
    return not re.search(r"\bctest\b(?!.*--build-and-test)|--no-(?:re)?build\b", test.command)


def runs(command: str, check: str) -> bool:
    """Whether the line runs any part of `check`, or its test runner on whatever selection."""
    wanted = [call for call in calls(check, Path("/")) if call.words[0] not in _SETUP]
    names = {tests.name for call in wanted if (tests := runner(call.words))}
    names |= {"jest", "vitest", "mocha", "ava", "node"} if "npm" in names else set()
    others = [_plain(call.words) for call in wanted if not runner(call.words)]
    for call in calls(command, Path("/")):
        words = call.words
        if words[0] in ("xargs", "sudo", "watch"):
            words = list(dropwhile(re.compile(r"-|\d|\{\}").match, words[1:]))
            words = words[launcher_length(words) :] or call.words
        tests, words = runner(words), _plain(words)
        if (tests and tests.name in names) or any(words[: len(o)] == o for o in others):
            return True
    return False


def covers(outer: TestRun, inner: TestRun) -> bool:
    """Whether `outer` runs all that `inner` does."""
    wide, part = _selection(outer), _selection(inner)
    if not wide or not part:
        return False
    if wide.runner != part.runner and (wide.runner, part.runner) != ("pytest", "unittest"):
        return False
    return wide.filters <= part.filters and _within(part.paths, wide.paths)


@dataclass(frozen=True)
class _Selection:
    runner: str
    paths: list[Path]
    filters: set[str]


def _selection(run: TestRun) -> _Selection | None:
    for call in reversed(calls(run.command, run.cwd)):
        if tests := runner(call.words):
            targets, filters = _read_arguments(tests)
            folder = call.cwd or run.cwd
            paths = [Path(os.path.normpath(folder / target)) for target in targets or ["."]]
            return _Selection(tests.name, paths, filters)
    return None


def _read_arguments(tests: Runner) -> tuple[list[str], set[str]]:
    targets: list[str] = []
    filters = {tests.part} - {""}
    if tests.name == "go" and not any("..." in word for word in tests.arguments):
        filters.add("without the packages below")
    words = iter(tests.arguments)
    for word in words:
        option, _, value = word.partition("=")
        if tests.name == "unittest" and option in ("-s", "-t"):
            folder = value or next(words, ".")
            targets += [folder] if option == "-s" else []
        elif _FILTERS.fullmatch(option) or (option == "-p" and tests.name in ("cargo", "unittest")):
            filters.add(f"{option} {value or next(words, '')}")
        elif word in _SWITCH_FILTERS or re.match(r"-k.", word):
            filters.add(word)
        elif _TAKES_VALUE.fullmatch(word):
            next(words, None)
        elif not word.startswith("-"):
            if tests.name in ("unittest", "django") and "/" not in word:
                word = word.replace(".", "/")
            # A test inside a file, and one case of a test, count as paths below it.
            targets.append(re.sub(r"(?:\.py)?(?:::|\[|:(?=\d)|$)", "/", word.removesuffix("...")))
    return [target if target != "/" else "." for target in targets], filters


def _within(inner: list[Path], outer: list[Path]) -> bool:
    return all(any(path.is_relative_to(folder) for folder in outer) for path in inner)


def _plain(words: list[str]) -> list[str]:
    name, *arguments = program(words) or words
    return [Path(name).name, *arguments]
