"""Showing what commands and hooks changed, as edits are shown, and `/diff` for the session."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from outrider.base.errors import OutriderError
from outrider.base.phrases import counted
from outrider.core import events
from outrider.core.agent import Agent
from outrider.core.edits import abridged
from outrider.core.feature import Command, Feature, RunTool
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.workspace.editing.change import Change, counts, diff
from outrider.workspace.editing.files import load

FILES, SESSION_FILES = 10, 200  # the most that are shown for one command, and by /diff


class Diffs(Feature):
    precedes = ("features.hooks.feature", "core.changes")  # so that their writes have ended

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._shown: str | None = None  # the snapshot that the user has seen the way to
        self._edited: dict[Path, bytes | None] = {}  # and what tools have written since
        self._comparing = asyncio.Lock()

    def commands(self) -> Iterable[Command]:
        yield Command("diff", "Show all that this session has changed", self._session_diff)

    @property
    def _watched(self) -> bool:
        """It takes a snapshot after each command, so only where a person is looking."""
        return self.session.request is not None and self.session.request.interactive

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self._shown, self._edited = None, {}

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> None:
        if self._watched:
            self._edited |= {change.path: change.after for change in changes}

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        result = await run()
        if not self._watched or call.agent.writes == "nothing":
            return result
        with contextlib.suppress(OutriderError, OSError):  # the call's result stands
            if call.tool.name in ("bash", "job"):
                async with self._comparing:
                    await self._show(call)
            elif "edit" in call.tool.groups:
                await self._show_formatting(call, result.paths)
        return result

    async def _show_formatting(self, call: Call, paths: list[Path]) -> None:
        """What a hook made of an edit, which would otherwise pass for the next command's work."""
        changes = [Change(p, self._edited[p], load(p)) for p in paths if p in self._edited]
        self._edited |= {change.path: change.after for change in changes}
        await self._emit(call, changes)

    async def _emit(self, call: Call, changes: list[Change]) -> None:
        for change in (change for change in changes if change.before != change.after):
            name = self.session.workspace.name(change.path)
            text = await asyncio.to_thread(_text, change, name)
            call.agent.emit(events.Diff(call.id, name, *counts(change), text=text))

    async def _show(self, call: Call) -> None:
        changes = self.session.changes
        if not (before := self._shown or changes.before) or changes.untracked:
            return
        edited, self._edited = self._edited, {}
        now = self._shown = await changes.now()
        paths = await self._unignored(await changes.between(before, now))
        wanted = set([path for path in paths if path not in edited][:FILES])
        found = await changes.snapshots.changes(before, now, wanted.__contains__) if wanted else []
        found += [Change(path, data, load(path)) for path, data in edited.items()]
        await self._emit(call, found)
        if more := len(set(paths) - wanted - edited.keys()):
            text = f"That changed {counted(more, 'more file')}, which /diff shows."
            call.agent.emit(events.Notice(text=text))

    async def _unignored(self, paths: list[Path]) -> list[Path]:
        ignored = await self.session.changes.snapshots.ignored(paths) if paths else set()
        return [path for path in paths if path not in ignored]

    async def _session_diff(self, agent: Agent, arguments: str) -> str:
        workspace, snapshots = self.session.workspace, self.session.changes.snapshots
        records = self.session.store.changes.recent(workspace.root, self.session.id)
        turns = [record for record in reversed(records) if record.kind == "turn"]
        now = await snapshots.take() if turns else ""
        starts: dict[Path, str] = {}  # each file, and the state before a turn first changed it
        for turn in turns:
            others = {workspace.root / name for name in turn.details.others}
            for path in await snapshots.changed(turn.before, turn.after or now):
                if path not in others:
                    starts.setdefault(path, turn.before)
        paths = await self._unignored(sorted(starts))
        found: list[Change] = []
        for start in set(starts.values()):
            wanted = {path for path in paths[:SESSION_FILES] if starts[path] == start}
            found += await snapshots.changes(start, now, wanted.__contains__)
        found.sort(key=lambda change: change.path)
        texts = [await asyncio.to_thread(_text, c, workspace.name(c.path)) for c in found]
        if more := len(paths[SESSION_FILES:]):
            texts.append(f"[{counted(more, 'more file')}]")
        return "".join(texts).rstrip("\n") or "This session has changed no file."


def _text(change: Change, name: str) -> str:
    return abridged(diff(change, name))
