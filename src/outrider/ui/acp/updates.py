"""Outrider's events as ACP's session updates."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
from acp import schema

from outrider.base.phrases import counted, fenced
from outrider.config.schema import Config
from outrider.core import events
from outrider.core.models.providers import model_of
from outrider.core.results import Result, Said, Todo

Update = Any  # one of the library's twenty-odd update classes, whose union it does not name
Content = schema.ContentToolCallContent | schema.FileEditToolCallContent

_MAX_OUTPUT = 20_000  # characters of a tool's result to show
_KINDS: dict[schema.ToolKind, tuple[str, ...]] = {
    "read": ("read_image", "lsp"),
    "edit": ("write", "apply_patch", "hashline_edit", "str_replace_editor"),
    "search": ("grep", "glob", "web_search"),
    "execute": ("bash",),
    "fetch": ("web_fetch",),
    "think": ("task", "todo_write"),
    "switch_mode": ("exit_plan_mode",),
}
_PATHS = ("filePath", "file_path")
_PLAN: dict[str, Literal["pending", "in_progress", "completed"]] = {
    "in_progress": "in_progress",
    "completed": "completed",
}


def new_id() -> str:
    return os.urandom(8).hex()


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


def shown(text: str, language: str = "") -> schema.ContentToolCallContent:
    """Editors render Markdown, so a tool's output goes in a code block."""
    block = text_block(fenced(text[:_MAX_OUTPUT], language))
    return schema.ContentToolCallContent(type="content", content=block)


@dataclass
class Translator:
    """For one turn, or one replay."""

    cwd: Path
    config: Config
    notices: bool = False  # whether the editor has a place of its own for them
    # Calls under way, by our id: the editor's id, which never repeats, and their diffs.
    _open: dict[object, tuple[str, list[Content]]] = field(default_factory=dict)
    _said: str = ""  # the lead's latest message
    _speaking: str | None = None  # that message's id, until it is complete
    _context: tuple[int, int] | None = None  # the lead's, used and in all

    def event(self, event: events.RunEvent) -> Iterator[Update]:
        lead = event.from_lead
        who = "" if lead else f"[{event.role}] "
        if lead and isinstance(event, events.ToolStarted | events.Spent):
            self._speaking = None
        match event:
            case events.Text() if lead and (self._speaking or event.text.strip()):
                yield self._say(event.text)
            case events.Thinking() if lead:
                yield _thought(event.text)
            case events.ToolStarted():
                yield self._call(event.id, event.name, event.arguments, who, event.text)
            case events.Diff():
                self._diff(event.id, event.path, event.text)
            case events.ToolEnded():
                yield from self._end(event.id, event.text, event.failed)
            case events.TurnStarted() if not lead:
                yield self._start(event.agent, f"{who}{event.text}", "think")
            case events.TurnEnded() if not lead:
                failed = event.status not in ("done", "verified")
                yield from self._end(event.agent, event.text, failed)
            case events.Checked():
                id = new_id()
                yield self._start(id, f"Check: {event.text}", "execute")
                yield from self._end(id, event.result.output, not event.result.passed)
            case events.TodosSet() if lead:
                yield _plan(event.todos)
            case events.Notice() if self.notices:
                yield schema.SessionUpdateNotice(
                    session_update="notice", severity="info", title=f"{who}{event.text}"
                )
            case events.Notice():
                yield _thought(f"{who}{event.text}\n\n")
            case events.Spent():
                yield from self._usage(event)

    def replay(self, said: Said) -> Iterator[Update]:
        self._speaking = None
        match said.kind:
            case "user":
                content, id = text_block(said.text), new_id()
                yield schema.UserMessageChunk(
                    session_update="user_message_chunk", content=content, message_id=id
                )
            case "text":
                yield self._say(said.text)
            case "reasoning":
                yield _thought(said.text)
            case "tool":
                yield self._call(said.id, said.name, said.text)
            case "tool-result":
                for diff in said.diffs:
                    self._diff(said.id, diff["path"], diff["diff"])
                yield from self._end(said.id, said.text, said.failed)

    def finish(self, result: Result | None = None) -> Iterator[Update]:
        """End the calls that were cut short, and say what the stream has not."""
        for id in list(self._open):
            yield from self._end(id, "", failed=True)
        if result is None:
            return
        answer = result.answer.removeprefix(self._said.strip()).strip()
        for text in filter(None, [answer, _summary(result)]):
            self._speaking = None
            yield self._say(text)

    def _say(self, text: str) -> Update:
        if not self._speaking:
            # Older editors ignore message ids, and would run two messages together.
            self._said, text = "", f"\n\n{text}" if self._said else text
            self._speaking = new_id()
        self._said += text
        return schema.AgentMessageChunk(
            session_update="agent_message_chunk",
            content=text_block(text),
            message_id=self._speaking,
        )

    def _call(self, id: object, name: str, arguments: str, who: str = "", on: str = "") -> Update:
        try:
            given = msgspec.json.decode(arguments, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            given = {}
        on = on or events.subject_of(given)
        kinds = [kind for kind, names in _KINDS.items() if name in (kind, *names)]
        kind: schema.ToolKind = kinds[0] if kinds else "other"
        paths = [self.cwd / str(given[key]) for key in _PATHS if key in given]
        places = [schema.ToolCallLocation(path=str(path)) for path in paths]
        return self._start(id, f"{who}{name} {on}", kind, raw_input=given, locations=places)

    def _start(self, id: object, title: str, kind: schema.ToolKind, **more: Any) -> Update:
        self._open[id] = (new_id(), [])
        return schema.ToolCallStart(
            session_update="tool_call",
            tool_call_id=self._open[id][0],
            title=" ".join(title[:300].split()),
            kind=kind,
            status="in_progress",
            **more,
        )

    def _diff(self, id: object, path: str, diff: str) -> None:
        if id in self._open:
            self._open[id][1].extend(_hunks(self.cwd / path, diff))

    def _end(self, id: object, text: str, failed: bool) -> Iterator[Update]:
        if id in self._open:
            call, diffs = self._open.pop(id)
            yield schema.ToolCallProgress(
                session_update="tool_call_update",
                tool_call_id=call,
                status="failed" if failed else "completed",
                content=[*diffs, *([shown(text)] if text else [])],
            )

    def _usage(self, spent: events.Spent) -> Iterator[Update]:
        if spent.from_lead and spent.context:
            self._context = (spent.context, model_of(self.config, spent.model).window)
        if self._context:
            (used, size), dollars = self._context, spent.usage.cost_usd
            cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
            yield schema.UsageUpdate(session_update="usage_update", used=used, size=size, cost=cost)


def _thought(text: str) -> Update:
    return schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=text_block(text))


def _plan(todos: list[Todo]) -> Update:
    entries = [
        schema.PlanEntry(
            content=todo.content + (" (blocked)" if todo.status == "blocked" else ""),
            priority="medium",
            status=_PLAN.get(todo.status, "pending"),
        )
        for todo in todos
        if todo.status != "cancelled"
    ]
    return schema.AgentPlanUpdate(session_update="plan", entries=entries)


def _hunks(path: Path, diff: str) -> Iterator[schema.FileEditToolCallContent]:
    """ACP wants the text before and after, which a unified diff holds for each changed place."""
    for hunk in re.split(r"^@@ .*\n", diff, flags=re.MULTILINE)[1:]:
        lines = [line for line in hunk.split("\n") if line]
        old, new = ("".join(f"{x[1:]}\n" for x in lines if x[0] in marks) for marks in (" -", " +"))
        created = diff.startswith("--- /dev/null")
        yield schema.FileEditToolCallContent(
            type="diff", path=str(path), old_text=None if created else old, new_text=new
        )


def _summary(result: Result) -> str:
    """Nothing for a plain answer."""
    if result.status == "done" and not (result.files_changed or result.warnings):
        return ""
    facts = [f"**{result.status}**", f"{counted(len(result.files_changed), 'file')} changed"]
    if check := result.check:
        facts.append(f"the check {'passed' if check.passed else 'failed'}")
    reason = result.reason if result.status not in ("error", "stopped") else None
    notes = "\n".join(filter(None, [reason, *result.warnings]))
    return " · ".join(facts) + (f"\n{fenced(notes)}" if notes else "")
