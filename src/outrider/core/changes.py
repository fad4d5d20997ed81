"""Knows what a turn changed, whoever changed it, and records it for undo."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from outrider.base.errors import OutriderError
from outrider.base.paths import relative
from outrider.base.phrases import short, some
from outrider.core import events, rewinding
from outrider.core.agent import Agent
from outrider.core.feature import Command, Feature, ModelRequest, RunTool
from outrider.core.messages import ResponseEvent
from outrider.core.tool import Call, ToolResult
from outrider.workspace.editing.change import Change
from outrider.workspace.redact import redact
from outrider.workspace.snapshots.losses import Losses
from outrider.workspace.snapshots.recording import Recording
from outrider.workspace.snapshots.store import Kept
from outrider.workspace.snapshots.tidying import tidy

if TYPE_CHECKING:
    from outrider.core.session import Session


class Changes(Feature):
    # It tidies up after those that end processes, so its last snapshot has all that they wrote.
    precedes = ("core.children", "features.tools.jobs", "features.check.feature")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.snapshots = session.workspace.snapshots
        self.writes_begun = 0  # in this session
        self.writes_running = 0
        self._recording = self._new_recording("")
        self._first: asyncio.Task[Kept | OutriderError] | None = None
        self._tidying: asyncio.Task[None] | None = None
        self._losses: Losses | None = None
        self._latest: str | None = None
        self._blind: str | None = None  # set once a snapshot of this turn has failed
        self._wrote = False
        self._edited: set[Path] = set()
        self._at_risk: set[str] = set()  # as the user has been told

    def commands(self) -> Iterable[Command]:
        return rewinding.commands()

    @property
    def before(self) -> str | None:
        """The turn's first snapshot, once something may write."""
        return self._recording.before

    @property
    def untracked(self) -> bool:
        """Something may have written, in a workspace that could not be snapshotted."""
        return self._wrote and self._blind is not None

    @property
    def lingering(self) -> bool:
        """A job, or a process that a command left behind, could write at any time."""
        return any(agent.terminal.lingering for agent in self.session.agents.values())

    async def now(self) -> str:
        """Names the files as they are now: equal names mean equal files."""
        begun, running = self.writes_begun, self.writes_running
        if self._blind is None:
            try:
                files = await self.snapshots.take()
            except (OutriderError, OSError) as error:
                self._lose_sight(error)
            else:
                self._latest = files if begun == self.writes_begun and not running else None
                return files
        return f"untracked-{self._blind}-{self.writes_begun}"

    async def current(self) -> str:
        """Like `now`, but reuses a snapshot of this turn if nothing has run since."""
        return self._latest if self._latest and self.session.lead.running else await self.now()

    async def between(self, before: str, after: str) -> list[Path]:
        return [] if self._blind else await self.snapshots.changed(before, after)

    async def changed(self) -> list[Path]:
        """The files that differ from the start of the turn."""
        changed = await self.between(self.before, await self.current()) if self.before else []
        return sorted(self._edited) if self._blind else changed

    async def touched(self, files: str) -> set[Path]:
        """The files that differ in this snapshot, and those that a tool edited and put back."""
        return self._edited.union(await self.between(self.before or files, files))

    async def will_write(self) -> None:
        """Call before anything that may change the workspace."""
        self.writes_begun += 1
        self._latest = None
        if self._wrote or self._first is None:
            return
        first = await asyncio.shield(self._first)
        if self._wrote:  # another call got here first
            return
        if isinstance(first, OutriderError):
            self._wrote = True
            self._lose_sight(first)
            return
        self._recording.begin(first)
        self._wrote, self._losses = True, first.losses
        if at_risk := first.losses.at_risk - self._at_risk:
            self._at_risk |= at_risk
            names = self._names(map(Path, at_risk), 3)
            text = f"Too large to copy, so undo may not bring back: {names}."
            self.session.lead.emit(events.Notice(text=text))

    @contextlib.asynccontextmanager
    async def writing(self, *, anywhere: bool = True) -> AsyncIterator[None]:
        """Without `anywhere`, only the files that pass `before_edit` may change."""
        await self.will_write()
        self.writes_running += 1
        try:
            async with self._recording.writing(anywhere=anywhere):
                yield
        finally:
            self.writes_running -= 1
            self._latest = None

    def _new_recording(self, task: str) -> Recording:
        session, label = self.session, short(redact(task))
        return Recording(
            session.store.changes, self.snapshots, session.id, label, lambda: self.lingering
        )

    def _lose_sight(self, error: Exception) -> None:
        self._blind, self._latest = os.urandom(8).hex(), None
        self.session.lead.warn(f"This turn cannot be undone. {error}")

    def _names(self, paths: Iterable[Path], most: int) -> str:
        return some((self.session.workspace.name(path) for path in sorted(paths)), most)

    async def _tell_of_losses(self, *, thorough: bool = False) -> str | None:
        if not (self._losses and self._losses.at_risk):
            return None
        edited = {relative(path, self.snapshots.workspace) for path in self._edited}
        if not (lost := await asyncio.to_thread(self._losses.new, edited, thorough=thorough)):
            return None
        text = f"Lost for good, as too large for undo to keep: {self._names(map(Path, lost), 10)}."
        self.session.lead.warn(text)
        return text

    async def _tell_of_outputs(self) -> str | None:
        if not (lost := await self._recording.rescue()):
            return None
        text = (
            f"Deleted, and undo does not keep all of it: {self._names(map(Path, lost), 10)}. "
            "A build or an install makes it again, but not what was changed there by hand."
        )
        self.session.lead.warn(text)
        return text

    async def turn_started(self, agent: Agent) -> None:
        if agent.in_charge:
            self._recording.close()
            self._latest = self._blind = self._losses = None
            self._wrote, self._edited = False, set()
            self._recording = self._new_recording(agent.turn.words)
            await rewinding.tell_lead(self.session.lead)
            self._first = asyncio.create_task(self._take_first())  # while the model thinks

    async def start_over(self) -> None:
        """Files were put back as the turn began. They are no part of it, so undo leaves them."""
        if self._first and not self._wrote:
            await self._first
            self._first = asyncio.create_task(self._take_first())

    async def _take_first(self) -> Kept | OutriderError:
        try:
            return await self._recording.start()
        except (OutriderError, OSError) as error:
            return OutriderError(str(error))

    async def before_request(self, agent: Agent, request: ModelRequest) -> None:
        others = any(a.running and a is not agent for a in self.session.agents.values())
        self._recording.tell_others()
        if agent.in_charge and not (others or self.writes_running or self.lingering):
            self._recording.quiet.begin()

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        self._recording.quiet.end()

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        if not call.tool.writes or call.agent.writes == "nothing":
            return await run()
        async with self.writing(anywhere="edit" not in call.tool.groups):
            result = await run()
        if lost := await self._tell_of_losses():
            result.add(f"[{lost} Tell the user.]")
        if "edit" not in call.tool.groups and (lost := await self._tell_of_outputs()):
            result.add(f"[{lost}]")
        return result

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        await self._recording.will_edit(changes)

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> None:
        self._edited.update(change.path for change in changes)
        self._recording.edited(changes)

    async def before_finish(self, agent: Agent) -> None:
        self._latest = None  # a background job, or the user, may have written since

    async def turn_ended(self, agent: Agent) -> None:
        if not agent.in_charge:
            return
        cwd, turn = self.session.workspace.root, agent.turn
        if turn.status not in ("verified", "done"):
            self._latest = None  # it may have ended without passing `before_finish`
        try:
            changed = await self._finish(agent)
        finally:
            self._wrote = True  # later writes belong to no turn
            self._recording.close()
        turn.files_changed = [relative(path, cwd) for path in changed]
        await self._tell_of_losses(thorough=True)
        if turn.status != "stopped" and (self._tidying is None or self._tidying.done()):
            self._tidying = asyncio.create_task(tidy(self.session.store.changes, self.snapshots))

    async def _finish(self, lead: Agent) -> list[Path]:
        after = await self.current() if self.before else None
        if after is None or self._blind:
            return sorted(self._edited)
        await self._tell_of_outputs()
        outcome = await self._recording.finish(after)
        for warning in outcome.warnings(self.snapshots.workspace):
            lead.warn(warning)
        return outcome.changed

    async def close(self) -> None:
        if self._first:
            self._first.cancel()
        await asyncio.gather(*filter(None, (self._first, self._tidying)), return_exceptions=True)
        self._recording.close()
