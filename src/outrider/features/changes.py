"""Knows what a turn changed, whoever changed it, and offers `/undo`."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path

from outrider.core.agent import Agent
from outrider.core.feature import Command, Feature, RunTool
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.editing.change import Change
from outrider.errors import OutriderError, UsageError
from outrider.paths import relative
from outrider.undo import snapshots_of, undo


class Changes(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.snapshots = snapshots_of(session.cwd)
        self.before: str | None = None  # the turn's first snapshot, once something may write
        self.writes_begun = 0  # in this session
        self.writes_running = 0
        self._first: asyncio.Task[str | OutriderError] | None = None
        self._record: int | None = None
        self._latest: str | None = None
        self._wrote = False
        self._edited: set[Path] = set()

    def commands(self) -> Iterable[Command]:
        yield Command("undo", "Take back the last turn's file changes", self._undo)

    @property
    def untracked(self) -> bool:
        """Something may have written, in a workspace that could not be snapshotted."""
        return self._wrote and self.before is None

    async def now(self) -> str:
        """Names the files as they are now: equal names mean equal files."""
        if self.untracked:
            return f"untracked-{id(self)}-{self.writes_begun}"
        self._latest = await self.snapshots.take()
        return self._latest

    async def current(self) -> str:
        """Like `now`, but reuses a snapshot if nothing has run since it was taken."""
        return self._latest or await self.now()

    async def changed(self) -> list[Path]:
        """The files that differ from the start of the turn."""
        if self.before is None:
            return sorted(self._edited)
        after = await self.current()
        return [] if after == self.before else await self.snapshots.changed(self.before, after)

    async def will_write(self) -> None:
        """Call before anything that may change the workspace."""
        self.writes_begun += 1
        self._latest = None
        if self._wrote or self._first is None:
            return
        first = await asyncio.shield(self._first)
        if self._wrote:  # another call got here first
            return
        self._wrote = True
        if isinstance(first, OutriderError):
            self.session.lead.warn(f"This turn cannot be undone. {first}")
        else:
            self.before = first
            self._record = self.session.store.changes.begin(
                self.session.id, self.session.cwd, "turn", first
            )

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self.before = self._record = self._latest = None
            self._wrote, self._edited = False, set()
            self._first = asyncio.create_task(self._take_first())  # while the model thinks

    async def _take_first(self) -> str | OutriderError:
        try:
            return await self.snapshots.take()
        except (OutriderError, OSError) as error:
            return OutriderError(str(error))

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        if not call.tool.writes or call.agent.writes == "nothing":
            return await run()
        await self.will_write()
        self.writes_running += 1
        try:
            return await run()
        finally:
            self.writes_running -= 1
            self._latest = None

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        if self.before and self._record:  # ignored files join the snapshots when a tool edits them
            self.before = await self.snapshots.amend(self.before, changes)
            self.session.store.changes.amend(self._record, self.before)

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> None:
        self._edited.update(change.path for change in changes)

    async def before_finish(self, agent: Agent) -> None:
        self._latest = None  # a background job, or the user, may have written since

    async def turn_ended(self, agent: Agent) -> None:
        if not agent.is_lead:
            return
        cwd, store = self.session.cwd, self.session.store
        if self._record is not None:
            store.changes.end(self._record, await self.current())
        changed = await self.changed()
        agent.turn.files_changed = [relative(path, cwd) for path in changed]
        for path in set(changed).intersection(self.snapshots.skipped):
            agent.warn(f"{relative(path, cwd)} is too large to snapshot, so undo leaves it alone.")
        if changed and (kept := store.changes.trim(cwd)):
            await self.snapshots.prune(kept)

    async def _undo(self, agent: Agent, arguments: str) -> str:
        if agent.running:
            raise UsageError("The agents are still working. Stop them first, then undo.")
        undone = await undo(self.session.store, self.session.cwd, self.session.id)
        if undone.restored:
            agent.tell(f"The user undid the last changes to: {', '.join(undone.restored)}.")
        return undone.summary()

    async def close(self) -> None:
        if self._first:
            self._first.cancel()
            await asyncio.wait([self._first])
