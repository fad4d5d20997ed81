"""A run's progress on stderr: live on a terminal, plain lines when piped."""

import sys
import termios
from pathlib import Path
from typing import TYPE_CHECKING, Self

from outrider.base.phrases import counted
from outrider.base.waiting import typed_line
from outrider.core import events
from outrider.core.results import Question, Result
from outrider.ui.cli import standings
from outrider.ui.cli.text import one_line, plain, spending
from outrider.ui.cli.verdicts import EXIT_CODE, STATUS_STYLES, failure_tail, headline

if TYPE_CHECKING:
    from rich.status import Status

DIFF_LINES = 40
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_MARKS = {"completed": "x", "in_progress": ">", "blocked": "!", "cancelled": "-"}


class Progress:
    def __init__(self, cwd: Path | None = None, *, spinner: bool = True) -> None:
        self._spins = spinner and sys.stderr.isatty()
        self._here = f"{cwd or Path.cwd()}/"
        self._spent = ""
        self._status: Status | None = None
        self._said = ""  # the lead's latest text
        self._streaming = False

    def __enter__(self) -> Self:
        if self._spins:
            from rich.console import Console

            # A new one each time: one that is restarted rubs out the line above, the user's answer.
            what = self._status.status if self._status else "Starting"
            spinner = "dots" if sys.stderr.encoding == "utf-8" else "line"
            self._status = Console(stderr=True).status(what, spinner=spinner)
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._end_stream(spin=False)
        if self._status:
            self._status.stop()

    def line(self, text: str, style: str = "") -> None:
        self._end_stream()
        if self._status:
            self._status.console.out(plain(text), style=style, highlight=False)
        else:
            print(plain(text), file=sys.stderr, flush=True)

    def show(self, event: events.RunEvent) -> None:
        lead = event.from_lead
        who = "" if lead else f"  [{event.role}] "
        match event:
            case events.Text() if lead:
                self._stream(event.text)
            case events.Thinking() if lead:
                self._doing("Thinking")
            case events.ToolStarted():
                subject = one_line(event.text.removeprefix(self._here), 160)
                self.line(f"{who}> {event.name} {subject}".rstrip(), "bold")
            case events.ToolEnded() if event.failed:
                self.line(f"{who}  {one_line(event.text, 200)}", "red")
            case events.ToolEnded() if code := EXIT_CODE.search(event.text):
                self.line(f"{who}  {code[1]}", "red")
            case events.Diff():
                self._diff(event, who)
            case events.TodosSet():
                for todo in event.todos:
                    mark = _MARKS.get(todo.status, " ")
                    self.line(f"{who}  [{mark}] {one_line(todo.content, 120)}", "dim")
            case events.Checked():
                self.line(headline(event.result), STATUS_STYLES.get(event.result.status, "red"))
                for line in failure_tail(event.result):
                    self.line(f"  {line}", "red")
            case events.Notice():
                self.line(f"{who}{event.text}", "yellow")
            case events.TurnStarted() if not lead:
                self.line(f"{who}started {one_line(event.text, 120)}", "dim")
            case events.TurnEnded() if not lead:
                self.line(f"{who}{event.status} {one_line(event.text, 120)}", "dim")
            case events.TurnStarted():
                self._doing("Working")
            case events.Spent():
                if lead:
                    self._end_stream()
                self._spent = f" · {spending(event.usage)}"
                self._doing("Working")

    def _doing(self, what: str) -> None:
        if self._status and self._status.status != what + self._spent:
            self._status.update(what + self._spent)

    def _stream(self, text: str) -> None:
        if not self._streaming:
            if not (text := text.lstrip("\n")):
                return
            self.__exit__()  # the spinner would share the line
            self._streaming, self._said = True, ""
        self._said += text
        print(plain(text), end="", file=sys.stderr, flush=True)

    def _end_stream(self, *, spin: bool = True) -> None:
        if self._streaming:
            self._streaming = False
            print(end="" if self._said.endswith("\n") else "\n", file=sys.stderr, flush=True)
            if spin:
                self.__enter__()

    def has_shown(self, answer: str) -> bool:
        """Whether it has just streamed by on the terminal."""
        return self._status is not None and answer.strip() == self._said.strip()

    def _diff(self, event: events.Diff, who: str) -> None:
        self.line(f"{who}  {event.path} (+{event.added} -{event.removed})")
        if self._status:
            lines = event.text.splitlines()[2:]
            for line in lines[:DIFF_LINES]:
                self.line(f"  {line[:200]}", _DIFF_STYLES.get(line[:1], "dim"))
            if lines[DIFF_LINES:]:
                self.line(f"  … {len(lines) - DIFF_LINES} more lines", "dim")

    def summary(self, result: Result) -> None:
        for line in standings.table(result.attempts) if result.attempts else ():
            self.line(line)
        if result.reason:
            self.line(result.reason, "red")
        self.line(
            f"{result.status} · {counted(len(result.files_changed), 'file')} changed · "
            f"{spending(result.usage)} · session {result.session_id}",
            STATUS_STYLES.get(result.status, "bold red"),
        )

    def ask(self, question: Question) -> str | None:
        self.__exit__()
        try:
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed earlier is no answer
            self.line(f"\n{question.text}", "bold yellow")
            if question.reason:
                self.line(f"The agent says: {question.reason}", "italic")
            if question.detail:
                edge = "" if question.language == "markdown" else "  │ "  # sets code apart
                lines = question.detail.removesuffix("\n").split("\n")
                self.line("\n".join(edge + line for line in lines))
            if question.covers:
                self.line(f"2 and 3 would allow: {'; '.join(question.covers)}", "dim")
            numbered = {str(n): choice for n, choice in enumerate(question.choices, 1)}
            approval = question.kind == "approval"
            for number, choice in numbered.items() if question.covers or not approval else ():
                self.line(f"  {number}. {choice}")
            own = "Number, or your own answer: " if numbered else "Answer: "
            answer = _input("Allow? Words reach the agent too. [y/N] " if approval else own)
            return numbered.get(answer, answer)
        except (EOFError, termios.error):
            return None
        finally:
            self.__enter__()


def _input(prompt: str) -> str:
    try:
        print(prompt, end="", file=sys.stderr, flush=True)  # stdout is for the answer alone
        return typed_line().strip()
    except (EOFError, KeyboardInterrupt):
        print(file=sys.stderr)
        raise


def at_terminal() -> bool:
    """Whether there is a person to ask."""
    return sys.stdin.isatty() and sys.stderr.isatty()
