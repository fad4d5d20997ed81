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


def tested_nothing(exit_code: int | None, output: str) -> bool:
    """The runner is missing, was called wrongly or found no test: neither a pass nor a failure."""
    return (exit_code == 127 or bool(_NOTHING.search(output))) and not counts_tests(output)


def counts_tests(output: str) -> bool:
    """Whether a runner has said that it ran some."""
    return bool(_SOMETHING.search(output))


def without_passes(output: str) -> str:
    """Less the lines on which a runner lists a test that passed."""
    passes = re.compile(r"\bPASS(?:ED)?\b|[✓✔]|^ *ok |\.\.\. ok$|^=== RUN|^ *# Subtest")
    return "\n".join(line for line in output.splitlines() if not passes.search(line))


def shows_failure(output: str) -> bool:
    """For a run whose exit code was hidden."""
    return bool(_FAILURE.search(output))
