"""What a conversation leaves in the terminal: messages, tool calls, diffs and outcomes."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from outrider.base.phrases import counted
from outrider.core import events
from outrider.core.results import Question, Result, Said, Verdict
from outrider.runtime.client.attachments import detach
from outrider.ui.chat import markdown
from outrider.ui.chat.paint import Piece, diff, hanging, joined, row, verbatim, whole_diff
from outrider.ui.cli.text import dollars, one_line
from outrider.ui.cli.verdicts import EXIT_CODE, STATUS_STYLES, failure_tail, headline

DIFF_LINES, MESSAGE_LINES, KEPT_CALLS = 30, 12, 200
MARKS = {"verified": "✓", "done": "•", "needs-review": "!", "stopped": "■"}


class FileDiff(NamedTuple):
    path: str
    text: str  # a long one is cut
    counts: list[Piece]


@dataclass
class ToolCall:
    name: str
    subject: str
    role: str = ""  # of a subagent
    output: str = ""
    diffs: list[FileDiff] = field(default_factory=list)


class Scrollback:
    def __init__(
        self, cwd: Path, print: Callable[[Iterable[str]], None], width: Callable[[], int]
    ) -> None:
        self._here, self._print, self._width = f"{cwd}/", print, width
        self.reply = markdown.Stream()
        self.calls: deque[ToolCall] = deque(maxlen=KEPT_CALLS)
        self._open: dict[tuple[str, int | str], ToolCall] = {}
        self._listing = False  # the last line was a tool call, so the next one needs no gap
        self._spoken = ""  # the lead's text in this turn
        self._checked: Verdict | None = None
        self._said_once: set[str] = set()

    def block(self, lines: Sequence[str]) -> None:
        self._print(["", *lines])
        self._listing = False

    def note(self, text: str, style: str = "", mark: str = "  ") -> None:
        self.block(hanging(self._width(), (mark, style), (text, style)))

    def error(self, text: str) -> None:
        self.note(text, "red", "✗ ")

    def user(self, text: str) -> None:
        lines = text.strip().split("\n")
        shown = "\n".join(line[:2000] for line in lines[:MESSAGE_LINES])
        more = f"\n… {len(lines) - MESSAGE_LINES:,} more lines" if lines[MESSAGE_LINES:] else ""
        self.block(hanging(self._width(), ("› ", "bold cyan"), (shown, "bold"), (more, "dim")))

    def follow(self, event: events.RunEvent) -> None:
        lead = event.from_lead
        if lead and isinstance(event, events.Spent | events.ToolStarted | events.TurnEnded):
            self._prose(self.reply.end(self._width()))
        match event:
            case events.Text() if lead:
                self._spoken += event.text
                self._prose(self.reply.add(event.text, self._width()))
            case events.ToolStarted():
                call = ToolCall(
                    event.name, event.text.removeprefix(self._here), "" if lead else event.role
                )
                if event.name == "task" and (
                    who := _arguments(event.arguments).get("subagent_type")
                ):
                    call.subject = f"{who}: {call.subject}"
                self._open[event.agent, event.id] = call
            case events.Diff():
                change = FileDiff(event.path, event.text, _counts(event.added, event.removed))
                if changing := self._open.get((event.agent, event.id)):
                    changing.diffs.append(change)
                else:  # an outside agent's
                    self._call(ToolCall("edit", "", event.role, diffs=[change]))
            case events.ToolEnded() if ended := self._open.pop((event.agent, event.id), None):
                ended.output = event.text
                self._call(ended, failed=event.failed)
            case events.Steered():
                self.user(event.text)
            case events.Checked():
                self._checked = event.result
                if not event.result.passed:  # otherwise the turn's last line tells of it
                    self._failure(event.result)
            case events.Notice(topic="checking"):
                pass  # the live area has it
            case events.Notice() if event.text not in self._said_once:
                if event.topic == "unchecked":  # each turn's last line says so too
                    self._said_once.add(event.text)
                self.note(event.text if lead else f"{event.role}: {event.text}", "yellow", "! ")

    def _prose(self, lines: list[str]) -> None:
        if lines:
            self._print(lines)
            self._listing = False

    def _call(self, call: ToolCall, *, failed: bool = False) -> None:
        if call.name == "todo_write" and not failed:
            return  # the live area has the list
        self.calls.append(call)
        if call.role and not call.diffs:
            return  # and has shown this
        width = self._width()
        code = EXIT_CODE.search(call.output[-1000:])
        trouble = code[1] if code else one_line(call.output, 200) if failed else ""
        alone = len(call.diffs) == 1 and call.name != "bash"
        subject = call.diffs[0].path if alone else one_line(call.subject, 300)
        name = f"{call.role} {call.name}".strip()
        after = (
            joined((f" · {trouble}", "red"))
            if trouble
            else joined(*call.diffs[0].counts if alone else ())
        )
        middle = joined(f" {subject}".rstrip())
        middle.truncate(
            max(width // 3, width - 4 - len(name) - after.cell_len), overflow="ellipsis"
        )
        lines = row(width, ("● ", "red" if trouble else "green"), (name, "bold"), middle, after)
        for path, text, counts in call.diffs:
            lines += [] if alone else row(width, f"  {path}", *counts)
            lines += diff(text, width, DIFF_LINES if len(call.diffs) < 4 else DIFF_LINES // 3)
        self._print(lines if self._listing else ["", *lines])
        self._listing = not call.diffs

    def unfold(self, call: ToolCall) -> None:
        subject = markdown.highlighted(call.subject, "bash" if call.name == "bash" else "")
        lines = verbatim(joined(("▾ ", "dim"), (f"{call.name} ", "bold"), subject))
        self.block(
            [*lines, *verbatim(call.output), *whole_diff("".join(d.text for d in call.diffs))]
        )

    def _failure(self, verdict: Verdict) -> None:
        width, style = self._width(), "yellow" if verdict.status == "needs-review" else "red"
        lines = hanging(width, ("✗ ", style), (headline(verdict), style))
        for line in failure_tail(verdict):
            lines += row(width, (f"  │ {line}", "dim"))
        self.block(lines)

    def question(self, question: Question) -> None:
        """Whole and exact, as the user is to judge it."""
        width = self._width()
        self._prose(self.reply.end(width))
        lines = hanging(width, ("? ", "bold yellow"), (question.text, "bold"))
        if question.reason:
            lines += hanging(width, "  ", (f"The agent says: {question.reason}", "italic"))
        if question.language == "markdown":
            lines += markdown.render(question.detail, width)
        elif question.language == "diff":
            lines += ["", *whole_diff(question.detail)]
        elif question.detail:
            lines += ["", *verbatim(markdown.highlighted(question.detail, question.language))]
        if any(joined(choice).cell_len > width - 8 for choice in question.choices):  # cut below
            for number, choice in enumerate(question.choices, 1):
                lines += hanging(width, f"  {number}. ", choice)
        if question.covers:
            lasting = f"A lasting approval covers: {'; '.join(question.covers)}"
            lines += ["", *hanging(width, "  ", (lasting, "dim"))]
        self.block(lines)

    def outcome(self, result: Result, seconds: float, cost: float | None) -> None:
        width = self._width()
        self._prose(self.reply.end(width))
        for call in [call for call in self._open.values() if not call.role]:
            call.output = "stopped"
            self._call(call, failed=True)
        if "".join(result.answer.split())[-200:] not in "".join(self._spoken.split()):
            self._prose(markdown.render(result.answer, width))
        style, files = STATUS_STYLES.get(result.status, "bold red"), result.files_changed
        unchecked = result.status == "done" and files and result.check is None
        facts = [
            "not checked" if unchecked else "",
            f"{counted(len(files), 'file')} changed" if files else "",
            f"{seconds:.0f} s" if seconds >= 1 else "",
            dollars(cost) if cost and cost >= 0.00005 else "",
        ]
        style = (
            "dim" if result.status == "done" else "bold" if result.status == "stopped" else style
        )
        about = "".join(f" · {fact}" for fact in facts if fact)
        mark = MARKS.get(result.status, "✗")
        lines = row(width, (f"{mark} {result.status}", style), (about, "dim"))
        reason = "" if result.reason == "Stopped." else result.reason
        if said := reason or (self._checked and self._checked.summary):
            lines += hanging(width, "  ", said)
        self.block(lines)
        self._open, self._spoken, self._checked = {}, "", None

    def replay(self, pieces: Sequence[Said]) -> None:
        calls: dict[str, ToolCall] = {}
        for said in pieces:
            if said.kind == "user":
                self.user(detach(said.text)[0])
            elif said.kind == "text":
                self._prose(markdown.render(said.text, self._width()))
            elif said.kind == "tool":
                subject = events.subject_of(_arguments(said.text)).removeprefix(self._here)
                calls[said.id] = ToolCall(said.name, subject)
            elif said.kind == "tool-result" and (call := calls.pop(said.id, None)):
                call.output, call.diffs = said.text, [_stored(change) for change in said.diffs]
                self._call(call, failed=said.failed)


def _arguments(text: str) -> dict[str, object]:
    try:
        return msgspec.json.decode(text, type=dict[str, object])
    except (msgspec.DecodeError, RecursionError):
        return {}


def _counts(added: int, removed: int) -> list[Piece]:
    return [(f" +{added}", "green"), (f" −{removed}", "red")]


def _stored(change: dict[str, str]) -> FileDiff:
    """History gives only the text, so a diff that ends in the note of a cut is not counted."""
    marks = [line[:1] for line in change["diff"].removesuffix("\n").split("\n")[2:]]
    counts = [] if "[" in marks else _counts(marks.count("+"), marks.count("-"))
    return FileDiff(change["path"], change["diff"], counts)
