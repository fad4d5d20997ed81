from pathlib import Path

import pytest

from outrider.features.solo.task import Findings, read_findings, read_verdict

HERE = Path("/project")


@pytest.mark.parametrize(
    "answer",
    [
        "Notes.\nTARGET TESTS: t\nTEST COMMAND: pytest -q\nROOT CAUSE: c",
        "**Target tests:** t\r\n**Test command:** `pytest -q` (from the root)\r\n**Root cause**: c",
        "## Target tests\nt\n\n## Test command\n```bash\npytest -q\n```\n\n## Root cause\nc\n",
        "1. ROOT CAUSE: c\n2. TARGET TESTS: t\n3. TEST COMMAND： pytest -q\nThat is all.",
    ],
)
def test_findings_are_read_as_models_write_them(answer):
    assert read_findings(answer, HERE) == Findings("t", "pytest -q", "c")


def with_command(command):
    return read_findings(f"TARGET TESTS: t\nTEST COMMAND: {command}\nROOT CAUSE: c", HERE)


@pytest.mark.parametrize("command", ["true", "echo ok", "pytest | tail", "pytest || true"])
def test_a_command_that_cannot_fail_is_not_taken(command):
    assert "must exit non-zero" in with_command(command)


@pytest.mark.parametrize("command", ["cd api && npm test", "./check.sh", "make && make test"])
def test_any_other_command_is_kept_whole(command):
    assert with_command(command).command == command


def test_a_task_may_have_no_test_command():
    assert with_command("None (it is a question)").command is None


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("Fine.\r\n**Verdict:** `pass`.", "PASS"),
        ("VERDICT: FAIL\nVERDICT: PASS", "FAIL"),
        ("VERDICT: PARTIAL - the database was out of reach", "PARTIAL"),
        ("VERDICT: PASS if you ignore the crash", None),
        ("All tests PASS.", None),
        ("", None),
    ],
)
def test_only_a_plain_pass_is_one(answer, verdict):
    assert read_verdict(answer) == verdict
