"""A run's progress on stderr: live on a terminal, plain lines when piped."""

import re
import sys
import termios
from pathlib import Path
from typing import TYPE_CHECKING, Self

from outrider.base.phrases import counted
from outrider.core import events
from outrider.core.results import ALLOW, REFUSE, Question, Result
from outrider.ui.cli.text import one_line, plain, spending

if TYPE_CHECKING:
    from rich.status import Status

DIFF_LINES = 40
_EXIT_CODE = re.compile(r"^\[(exit code [1-9]\d*|Stopped after \d+ ms)", re.MULTILINE)
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_STATUS_STYLES = {"verified": "bold green", "done": "bold", "needs-review": "bold yellow"}
_MARKS = {"completed": "x", "in_progress": ">", "blocked": "!", "cancelled": "-"}


class Progress:
    def __init__(self, cwd: Path | None = None) -> None:
        self._here = f"{cwd or Path.cwd()}/"
        self._spent = ""
        self._status: Status | None = None
        self._said: dict[str, str] = {}  # each agent's text since its last tool call
        self._narrated = ""

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich.console import Console

            # A new one each time: one that is restarted rubs out the line above, the user's answer.
            what = self._status.status if self._status else "Starting"
            spinner = "dots" if sys.stderr.encoding == "utf-8" else "line"
            self._status = Console(stderr=True).status(what, spinner=spinner)
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._status:
            self._status.stop()

    def line(self, text: str, style: str = "") -> None:
        if self._status:
            self._status.console.out(plain(text), style=style, highlight=False)
        else:
            print(plain(text), file=sys.stderr, flush=True)

    def show(self, event: events.RunEvent) -> None:
        lead = event.from_lead
        who = "" if lead else f"  [{event.role}] "
        match event:
            case events.Text() if lead:
                self._said[event.agent] = self._said.get(event.agent, "") + event.text
                self._doing("Writing")
            case events.Thinking() if lead:
                self._doing("Thinking")
            case events.ToolStarted():
                self._narrate(event.agent)
                subject = one_line(event.text.removeprefix(self._here), 160)
                self.line(f"{who}> {event.name} {subject}".rstrip(), "bold")
            case events.ToolEnded() if event.failed:
                self.line(f"{who}  {one_line(event.text, 200)}", "red")
            case events.ToolEnded() if code := _EXIT_CODE.search(event.text):
                self.line(f"{who}  {code[1]}", "red")
            case events.Diff():
                self._diff(event, who)
            case events.TodosSet():
                for todo in event.todos:
                    mark = _MARKS.get(todo.status, " ")
                    self.line(f"{who}  [{mark}] {one_line(todo.content, 120)}", "dim")
            case events.Checked() if event.result.passed:
                self.line("The check passed.", "green")
            case events.Checked():
                if said := self._said.pop(event.agent, "").strip():
                    self.line(f"The agent had finished with: {one_line(said, 200)}", "italic")
                tail = [line for line in event.result.output.splitlines() if line.strip()][-8:]
                self.line("\n  ".join(["The check failed.", *(t[:200] for t in tail)]), "red")
            case events.Notice():
                self.line(f"{who}{event.text}", "yellow")
            case events.TurnStarted() if not lead:
                self.line(f"{who}started {one_line(event.text, 120)}", "dim")
            case events.TurnEnded() if not lead:
                self.line(f"{who}{event.status} {one_line(event.text, 120)}", "dim")
            case events.TurnStarted():
                self._doing("Working")
            case events.Spent():
                if event.agent in self._said:
                    self._said[event.agent] += "\n"  # the reply has ended
                self._spent = f" · {spending(event.usage)}"
                self._doing("Working")

    def _doing(self, what: str) -> None:
        if self._status and self._status.status != what + self._spent:
            self._status.update(what + self._spent)

    def _narrate(self, agent: str) -> None:
        """Text that turned out not to be the answer."""
        if said := self._said.pop(agent, "").strip():
            self.line(said, "italic")
            self._narrated = said

    def has_shown(self, answer: str) -> bool:
        """A turn that is cut short has its last remark as its answer."""
        return self._status is not None and answer.strip() == self._narrated

    def _diff(self, event: events.Diff, who: str) -> None:
        self.line(f"{who}  {event.path} (+{event.added} -{event.removed})")
        if self._status:
            lines = event.text.splitlines()[2:]
            for line in lines[:DIFF_LINES]:
                self.line(f"  {line[:200]}", _DIFF_STYLES.get(line[:1], "dim"))
            if lines[DIFF_LINES:]:
                self.line(f"  … {len(lines) - DIFF_LINES} more lines", "dim")

    def summary(self, result: Result) -> None:
        if result.reason:
            self.line(result.reason, "red")
        self.line(
            f"{result.status} · {counted(len(result.files_changed), 'file')} changed · "
            f"{spending(result.usage)} · session {result.session_id}",
            _STATUS_STYLES.get(result.status, "bold red"),
        )

    def ask(self, question: Question) -> str | None:
        self.__exit__()
        try:
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed earlier is no answer
            self.line(f"\n{question.text}", "bold yellow")
            if question.detail:
                self.line(question.detail)
            if question.kind == "approval":
                return ALLOW if _input("Allow? [y/N] ").lower() in ("y", "yes", "allow") else REFUSE
            numbered = {str(n): option for n, option in enumerate(question.options, 1)}
            for number, option in numbered.items():
                self.line(f"  {number}. {option}")
            answer = _input("Number, or your own answer: " if numbered else "Answer: ")
            return numbered.get(answer, answer)
        except (EOFError, termios.error):
            return None
        finally:
            self.__enter__()


def _input(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)  # stdout is for the answer alone
    try:
        return input().strip()
    except (EOFError, KeyboardInterrupt):
        print(file=sys.stderr)
        raise


def at_terminal() -> bool:
    """Whether there is a person to ask."""
    return sys.stdin.isatty() and sys.stderr.isatty()
