"""Where solo mode's loop stands, and what explore must find."""

import functools
import re
from pathlib import Path

import msgspec

from outrider.core.agent import State
from outrider.core.forms import Fields, Form
from outrider.features.check.commands import find_test_command, runs

EXPLORE, EDITOR, GENERAL, VERIFY = "solo-explore", "solo-editor", "solo-general", "solo-verify"
_LABELS = ("TARGET TESTS", "TEST COMMAND", "ROOT CAUSE")
_FIELDS = ("target_tests", "test_command", "root_cause")
# Models dress the lines as headings, list items or bold text.
_LABEL = re.compile(
    rf"^[ \t#>*_\d.-]{{0,12}}({'|'.join(_LABELS)})[*_ ]{{0,4}}(?:[:：](?:\*\*|__)?|\r?$)",
    re.M | re.I,
)


class Findings(msgspec.Struct):
    tests: str
    command: str | None
    cause: str

    def __str__(self) -> str:
        values = (self.tests, self.command or "none", self.cause)
        return "\n".join(f"{label}: {value}" for label, value in zip(_LABELS, values, strict=True))


class SoloTask(State):
    key = "solo"
    inherited = True
    findings: Findings | None = None
    round: int = 0  # editor rounds begun
    paused: bool = False  # its last turn ended by itself, so the lead may begin another task
    finished: bool = False  # it was verified, so the next turn begins another
    base: str | None = None  # the snapshot from before the changes that still await acceptance
    verdict: str | None = None  # verify's latest
    verified: str | None = None  # the snapshot that it was given on
    epoch: int = 0  # the lead knows all this until a later compaction


def findings_form(cwd: Path) -> Form:
    """The three things that explore must yield."""
    fields = {name: {"type": "string", "pattern": r"\S"} for name in _FIELDS}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    return Form(schema, functools.partial(_vet, cwd), _three_lines)


def findings(fields: Fields) -> Findings:
    tests, command, cause = (fields[name].strip() for name in _FIELDS)
    unset = re.match(r"(none|n/a)(\W|$)", command, re.I)
    return Findings(tests[:1000], None if unset else command, cause[:2000])


def _vet(cwd: Path, fields: Fields) -> str | None:
    if command := findings(fields).command:
        test = find_test_command(command, cwd)
        if not runs(command, command) or (test and not test.exit_is_its_own):
            return (
                "The test command must exit non-zero if tests fail: no pipe, `|| true` or `echo`."
            )
    return None


def _three_lines(answer: str) -> Fields | None:
    """The same, written as `TARGET TESTS: …` and so on."""
    _, *parts = _LABEL.split(answer)
    given = dict(zip(map(str.upper, parts[::2]), map(str.strip, parts[1::2]), strict=True))
    if not all(map(given.get, _LABELS)):
        return None
    tests, command, cause = (given[label] for label in _LABELS)
    quoted = re.match(r"```\w*\n(.+?)```|`+([^`\n]+)`", command, re.S)
    command = quoted[1] or quoted[2] if quoted else command.splitlines()[0]
    return dict(zip(_FIELDS, (tests, command, cause), strict=True))
