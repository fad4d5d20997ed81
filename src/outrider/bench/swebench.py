"""SWE-bench's conventions: which tests an instance runs, and which of them must pass."""

import re

from msgspec import Struct

_DJANGO = "python tests/runtests.py --verbosity 2 --settings=test_sqlite --parallel 1"
# A warning between a test's name and its result would hide the result.
_SYMPY = "PYTHONWARNINGS=ignore::UserWarning,ignore::SyntaxWarning python bin/test -C --verbose"
_PYTEST = "python -m pytest -rA -p no:cacheprovider"


class Instance(Struct, frozen=True):
    """What the official grader needs to know of a row, beside the log of its tests."""

    repo: str
    log_parser: str  # recent releases of the datasets name it
    fail_to_pass: list[str]
    pass_to_pass: list[str]


class InstanceRun(Struct, frozen=True):
    instance: Instance
    folder: str
    output: str
    exit_code: int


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
