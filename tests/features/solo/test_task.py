from pathlib import Path

import pytest

from outrider.features.solo.task import Findings, findings, findings_form


def read_findings(answer):
    form = findings_form(Path("/project"))
    return form.fill(form.from_answer(answer)) or findings(form.filled)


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
    assert read_findings(answer) == Findings("t", "pytest -q", "c")


def with_command(command):
    return read_findings(f"TARGET TESTS: t\nTEST COMMAND: {command}\nROOT CAUSE: c")


@pytest.mark.parametrize("command", ["true", "echo ok", "pytest | tail", "pytest || true"])
def test_a_command_that_cannot_fail_is_not_taken(command):
    assert "must exit non-zero" in with_command(command)


@pytest.mark.parametrize("command", ["cd api && npm test", "./check.sh", "make && make test"])
def test_any_other_command_is_kept_whole(command):
    assert with_command(command).command == command


def test_a_task_may_have_no_test_command():
    assert with_command("None (it is a question)").command is None
