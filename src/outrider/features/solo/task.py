"""Where solo mode's loop stands, and how its subagents' reports are read."""

import re
from pathlib import Path

import msgspec

from outrider.core.agent import State
from outrider.features.check.commands import find_test_command, runs

EXPLORE, EDITOR, GENERAL, VERIFY = "solo-explore", "solo-editor", "solo-general", "solo-verify"
_LABELS = ("TARGET TESTS", "TEST COMMAND", "ROOT CAUSE")
# Models dress the lines as headings, list items or bold text.
_LABEL = re.compile(
    rf"^[ \t#>*_\d.-]{{0,12}}({'|'.join(_LABELS)})[*_ ]{{0,4}}(?:[:：](?:\*\*|__)?|\r?$)",
    re.M | re.I,
)
_VERDICT = re.compile(
    r"[ #*_`-]*VERDICT[*_ ]*[:：][ *_`]*(FAIL|PARTIAL|PASS(?=[ *_`.]*$))", re.IGNORECASE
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


def read_findings(answer: str, cwd: Path) -> Findings | str:
    """The three things that explore must yield, or what is wrong with them."""
    _, *parts = _LABEL.split(answer)
    given = dict(zip(map(str.upper, parts[::2]), map(str.strip, parts[1::2]), strict=True))
    if missing := [label for label in _LABELS if not given.get(label)]:
        return f"The report lacks {', '.join(missing)}."
    tests, command, cause = (given[label] for label in _LABELS)
    quoted = re.match(r"```\w*\n(.+?)```|`+([^`\n]+)`", command, re.S)
    command = (quoted[1] or quoted[2] if quoted else command.splitlines()[0]).strip()
    if re.match(r"(none|n/a)(\W|$)", command, re.I):
        return Findings(tests[:1000], None, cause[:2000])
    test = find_test_command(command, cwd)
    if not runs(command, command) or (test and not test.exit_is_its_own):
        return "TEST COMMAND must exit non-zero when the tests fail: no pipe, `|| true` or `echo`."
    return Findings(tests[:1000], command, cause[:2000])


def read_verdict(answer: str) -> str | None:
    """The worst that the answer gives, on a line of its own. A PASS takes no conditions."""
    found = {m[1].upper() for line in answer.splitlines() if (m := _VERDICT.match(line))}
    return next((verdict for verdict in ("FAIL", "PARTIAL", "PASS") if verdict in found), None)
