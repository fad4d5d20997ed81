"""What the output of a test command suggests, where there is no report. It makes nothing green."""

import re

_NOTHING = re.compile(
    r"^Ran 0 tests|\bno tests? (?:ran|(?:files )?found|to run)|\[no test files\]|^running 0 tests"
    r"|^[^\w\n]+tests 0$|^ *0 (?:passing|examples)|^ERROR: (?:file or directory )?not found"
    r"|python[\d.]*: No module named|Missing script|no test specified"
    r"|No rule to make target .(?:test|check)"
    r"|can't open file|Start directory is not importable|error: unrecognized arguments"
    r"|\d deselected in",
    re.IGNORECASE | re.MULTILINE,
)
_SOMETHING = re.compile(
    r"\b[1-9]\d* (?:passed|passing|failed|failing|errors?|examples?|runs)\b|^(?:Ran|running) [1-9]"
    r"|^[^\w\n]+tests [1-9]|^(?:ok|FAIL)\s(?!.*no tests to run)",
    re.MULTILINE,
)
_FAILURE = re.compile(
    r"\bFAIL(?:ED|URES?)?\b|\b[1-9]\d* (?:fail|error)"
    r"|\bfail [1-9]|^ *not ok|\bAssertionError\b",
    re.M,
)
_TALLY = re.compile(
    r"(?m)^Ran (\d{1,9}) tests? in |\b(\d{1,9}) (?:pass|fail)(?:ed|ing)\b"
    r"|^[#\u2139] (?:pass|fail) +(\d{1,9})$"
)
_FAILED_TEST = re.compile(
    r"""^(?:
      (?:FAILED|ERROR)\ (\S+?\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?:\ -\ .*)?$  # pytest
    | (?:FAIL|ERROR):\ (\w+\ \([\w.]+\))                        # unittest
    | \ *---\ FAIL:\ (\S+)                                      # go
    | ----\ (.+?)(?:\ \(line\ \d+\))?\ stdout\ ----             # cargo
    | \ *●\ (?!Console$)(.+)                                    # jest
    | \ *FAIL\ +(\S+\ >\ .+)                                    # vitest
    | \ \ \d+\)\ (.+(?:\n\ {7,}\S.*){0,9}?):$                   # mocha
    | \ *✖\ (.+)\ \([\d.]+ms\)$                                 # node:test
    | \ *not\ ok\ \d+\ (?:-\ )?([^#\n]+)(?:\#\ time.*)?$        # TAP
    | (\S+\ >\ .+)\ FAILED$                                     # Gradle
    | \[ERROR\]\ (?!Tests\ run)(\S+)\ .*<<<\ (?:FAILURE|ERROR)! # Maven
    )""",
    re.MULTILINE | re.VERBOSE,
)


def tested_nothing(exit_code: int | None, output: str) -> bool:
    """The runner is missing, was called wrongly or found no test: neither a pass nor a failure."""
    return (exit_code == 127 or bool(_NOTHING.search(output))) and not counts_tests(output)


def counts_tests(output: str) -> bool:
    """Whether a runner has said that it ran some."""
    return bool(_SOMETHING.search(output))


def tally(output: str) -> int:
    """How many tests it says have passed or failed. 0 if it does not say."""
    output = re.sub(r"(?m)^ *(?:Test Suites|Test Files|Snapshots|Suites|E )\W.*", "", output)
    return sum(int("".join(numbers)) for numbers in _TALLY.findall(output))


def failures_named(output: str) -> list[str]:
    """Each test that it lists as failed, in the runner's own spelling."""
    names = (" ".join("".join(groups).split()) for groups in _FAILED_TEST.findall(output))
    return list(dict.fromkeys(names))


def shows_failure(output: str) -> bool:
    """For a run whose exit code was hidden."""
    return bool(_FAILURE.search(output))
