"""The part of a suite that holds the changed tests, as a runner can be asked for it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from outrider.features.check.runs import SuiteRun, unit
from outrider.features.check.sides import TEST_FILE, Files

_SCRIPT = re.compile(r".*\.[cm]?[jt]sx?")
_GO_TEST = re.compile(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(")
_JVM_TEST = re.compile(r"(?:.*/)?src/test/.*\.(?:java|kt)")
_RUST_TEST = re.compile(r"#\[(?:\w+::)?test\b")


@dataclass(frozen=True)
class Selection:
    only: list[str]
    holds: Callable[[str, SuiteRun], bool]  # whether this run of it stands for an original test
    ran: Callable[[SuiteRun], bool]  # false if a file was a helper, which other tests may use


def select(old: Files, new: Files) -> Selection | None:
    """`old` has the files with their original tests. None if more than tests may have changed."""
    if not (old and all(new[name] for name in old)):
        return None
    texts = {n: (_text(old[n]), _text(new[n])) for n in old}
    if all(name.endswith("_test.go") for name in old):
        return _go("\n".join(text for pair in texts.values() for text in pair))
    if all(name.endswith(".rs") for name in old):
        return _rust(texts)
    if all(map(_JVM_TEST.fullmatch, old)):
        return _jvm(list(texts.values()))
    likely = all(TEST_FILE.fullmatch(name) or _SCRIPT.fullmatch(name) for name in old)
    # `it.only` would switch off the tests of other files.
    return (
        _files(list(old)) if likely and not any(".only(" in t[1] for t in texts.values()) else None
    )


def _text(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", errors="replace")


def _files(names: list[str]) -> Selection:
    def holds(test: str, run: SuiteRun) -> bool:
        # A compiled test has another folder and suffix.
        compiled = (n for n in names if n not in run.groups and _SCRIPT.fullmatch(n))
        stems = (PurePosixPath(name).stem for name in compiled)
        return unit(test) in names or any(s == PurePosixPath(unit(test)).stem for s in stems)

    return Selection(
        names, holds, lambda run: all(n in run.groups or TEST_FILE.fullmatch(n) for n in names)
    )


def _go(source: str) -> Selection | None:
    """Go selects tests by name, and reports them by package."""
    names = set(_GO_TEST.findall(source))
    if not names or "TestMain" in names:
        return None
    return Selection(
        [f"::{name}" for name in names],
        lambda test, run: test.partition("::")[2].partition("/")[0] in names,
        lambda run: True,
    )


def _jvm(texts: list[tuple[str, str]]) -> Selection:
    def classes(text: str) -> set[str]:
        package = re.search(r"(?m)^package ([\w.]+)", text)
        names = re.findall(r"(?m)^(?:@?\w+ )*class (\w+)", text)
        return {f"{package[1]}.{name}" if package else name for name in names}

    def outer(test: str) -> str:
        return unit(test).partition("$")[0]

    files = [classes(before) | classes(after) for before, after in texts]
    every = set().union(*files)
    return Selection(
        sorted(every),
        lambda test, run: outer(test) in every,
        lambda run: all(not names.isdisjoint(map(outer, run.tests)) for names in files),
    )


def _rust(texts: dict[str, tuple[str, str]]) -> Selection | None:
    """Only where test functions were added and all else is as it was, as macros make tests too."""
    names: set[str] = set()
    for file, (before, after) in texts.items():
        added, rest = _without_new_tests(before, after)
        # A new file of tests/ is a program of its own, so it may bring imports and helpers.
        apart = not before and PurePosixPath(file).parent.name == "tests"
        apart = apart and not re.search(r"(?m)^ *\w+!|\bmod \w+;|#\[(?!derive|cfg|allow)", rest)
        if not (added and (apart or rest.split() == before.split())):
            return None
        names |= added
    return Selection(
        [f"::{name}" for name in names],
        lambda test, run: False,
        lambda run: names <= {test.rpartition("::")[2] for test in run.tests},
    )


def _without_new_tests(before: str, after: str) -> tuple[set[str], str]:
    from ast_grep_py import SgRoot

    names, old = set(), set(re.findall(r"\bfn (\w+)", before))
    for function in reversed(SgRoot(after, "rust").root().find_all(kind="function_item")):
        first, name = function, function.field("name")
        while (mark := first.prev()) and mark.kind() in ("attribute_item", "line_comment"):
            first = mark
        start = first.range().start.index
        marked = _RUST_TEST.search(after[start : function.range().start.index])
        if name and marked and name.text() not in old:
            names.add(name.text())
            after = after[:start] + after[function.range().end.index :]
    return names, after
