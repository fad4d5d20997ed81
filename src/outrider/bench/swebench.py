"""SWE-bench's conventions: which tests an instance runs, and how it names those that pass."""

import re

_DJANGO = "python tests/runtests.py --verbosity 2 --settings=test_sqlite --parallel 1"
_SYMPY = "python bin/test -C --verbose"
_PYTEST = "python -m pytest -rA -p no:cacheprovider"

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SUMMARY = re.compile(r"(PASSED|XFAIL|FAILED|ERROR) (.+?)(?: - .*)?")
_UNITTEST = re.compile(r"(.+?) \.\.\.(?: (.*))?")
_UNITTEST_NAME = re.compile(r"(\w+) \(([\w.]+?)(?:\.\1)?\)")
_SYMPY_PASS = re.compile(r"(test_\w+) (?:ok|f)(?: +\[\w+\])?")


def touched(patch: str) -> list[str]:
    """Every path that a patch adds, changes or deletes."""
    pairs = re.findall(r"^diff --git a/(.+) b/(.+?)\r?$", patch, re.MULTILINE)
    return list(dict.fromkeys(path for pair in pairs for path in pair))


def test_command(repo: str, test_patch: str) -> tuple[str, list[str]]:
    """The repository's test runner, and its arguments for the files that the patch leaves."""
    files = re.findall(r"^\+\+\+ b/(.+\.py)\s*$", test_patch, re.MULTILINE)
    if repo == "django/django":
        return _DJANGO, [
            f.removeprefix("tests/").removesuffix(".py").replace("/", ".") for f in files
        ]
    return _SYMPY if repo == "sympy/sympy" else _PYTEST, files


def passing(log: str) -> set[str]:
    """The tests that passed, from `pytest -rA`, verbose unittest (Django) or SymPy's runner."""
    passed, failed, running = set[str](), set[str](), set[str]()
    for line in map(str.strip, _COLOUR.sub("", log).splitlines()):
        if found := _SUMMARY.fullmatch(line):
            # The published lists cut a parametrised id at its first space.
            names = {found[2], found[2].partition(" ")[0]}
            (passed if found[1] in ("PASSED", "XFAIL") else failed).update(names)
        elif found := _SYMPY_PASS.fullmatch(line):
            passed.add(found[1])
        elif found := _UNITTEST.fullmatch(line):
            running, line = {found[1]}, found[2] or ""
            if name := _UNITTEST_NAME.fullmatch(found[1]):  # Python 3.11 repeats the method's name
                running.add(f"{name[1]} ({name[2]})")
        # A test's own output may come between its name and its result.
        if line in ("ok", "expected failure"):
            passed |= running
        if line in ("ok", "expected failure", "FAIL", "ERROR") or line.startswith("skipped"):
            running = set()
    return passed - failed
