"""Knows what a turn changed, whoever changed it, and offers `/undo`."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from outrider.base.errors import OutriderError, UsageError
from outrider.base.paths import relative
from outrider.base.phrases import some
from outrider.core import events
from outrider.core.agent import Agent, State
from outrider.core.feature import Command, Feature, ModelRequest, RunTool
from outrider.core.messages import ResponseEvent
from outrider.core.tool import Call, ToolResult
from outrider.workspace.editing.change import Change
from outrider.workspace.snapshots.quiet import QuietTimes
from outrider.workspace.undo import tidy, undo

if TYPE_CHECKING:
    from outrider.core.session import Session

_DETACHES = re.compile(r"(?<![&>|<])&(?![&>])|\b(?:setsid|coproc)\b")


class Heard(State):
    key = "undo"
    made: float = 0  # when the latest undo that the lead has been told of was made


class Changes(Feature):
    # It tidies up after those that end processes, so its last snapshot has all that they wrote.
    precedes = ("core.children", "features.tools.jobs", "features.check.feature")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.snapshots = session.workspace.snapshots
        self.before: str | None = None  # the turn's first snapshot, once something may write
        self.writes_begun = 0  # in this session
        self.writes_running = 0
        self._first: asyncio.Task[str | OutriderError] | None = None
        self._tidying: asyncio.Task[None] | None = None
        self._amending = asyncio.Lock()
        self._record: int | None = None
        self._latest: str | None = None
        self._blind: str | None = None  # set once a snapshot of this turn has failed
        self._wrote = False
        self._edited: set[Path] = set()
        self._skipped: set[Path] = set()
        self._quiet = QuietTimes()
        self._detached = False  # a shell may have left a process running

    def commands(self) -> Iterable[Command]:
        yield Command("undo", "Take back the last turn's file changes", self._undo)

    @property
    def untracked(self) -> bool:
        """Something may have written, in a workspace that could not be snapshotted."""
        return self._wrote and self._blind is not None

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
        self._wrote, session = True, self.session
        if isinstance(first, OutriderError):
            self._lose_sight(first)
            return
        self.before = first
        self._record = session.store.changes.begin(
            session.id, session.workspace.root, "turn", first
        )
        if skipped := set(self.snapshots.skipped) - self._skipped:
            self._skipped |= skipped
            names = self._names(skipped, 3)
            session.lead.emit(
                events.Notice(text=f"Too large or unreadable, so not in snapshots: {names}.")
            )

    @contextlib.asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        await self.will_write()
        self.writes_running += 1
        try:
            yield
        finally:
            self.writes_running -= 1
            self._latest = None

    def _lose_sight(self, error: Exception) -> None:
        self._blind, self._latest = os.urandom(8).hex(), None
        self.session.lead.warn(f"This turn cannot be undone. {error}")

    def _names(self, paths: Iterable[Path], most: int) -> str:
        return some((self.session.workspace.name(path) for path in sorted(paths)), most)

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self.before = self._record = self._latest = self._blind = None
            self._wrote, self._edited, self._quiet = False, set(), QuietTimes()
            await self._tell_of_undo(agent)
            self._first = asyncio.create_task(self._take_first())  # while the model thinks

    async def _take_first(self) -> str | OutriderError:
        try:
            return await self.snapshots.take(with_modes=True)
        except (OutriderError, OSError) as error:
            return OutriderError(str(error))

    async def _tell_of_undo(self, lead: Agent) -> None:
        """From the record, since the undo may have been another process's."""
        last = self.session.store.changes.latest(self.session.workspace.root, self.session.id)
        if last and last.kind == "undo" and last.after and last.made != lead.state(Heard).made:
            lead.save(Heard(last.made))
            with contextlib.suppress(OutriderError):  # pruned since
                names = self._names(await self.snapshots.changed(last.before, last.after), 20)
                lead.tell(f"The user undid the last changes to: {names}.")

    async def before_request(self, agent: Agent, request: ModelRequest) -> None:
        agents = self.session.agents.values()
        busy = any(a.terminal.jobs.running() or (a.running and a is not agent) for a in agents)
        if agent.is_lead and not (busy or self.writes_running or self._detached):
            self._quiet.begin()

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        self._quiet.end()

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        if not call.tool.writes or call.agent.writes == "nothing":
            return await run()
        self._detached |= bool(_DETACHES.search(str(call.arguments.get("command", ""))))
        async with self.writing():
            return await run()

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        """Ignored files join the snapshots when a tool edits them."""
        async with self._amending:
            if self.before and self._record:
                self.before = await self.snapshots.amend(self.before, changes)
                self.session.store.changes.amend(self._record, self.before)

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> None:
        self._edited.update(change.path for change in changes)

    async def before_finish(self, agent: Agent) -> None:
        self._latest = None  # a background job, or the user, may have written since

    async def turn_ended(self, agent: Agent) -> None:
        if not agent.is_lead:
            return
        cwd, store, turn = self.session.workspace.root, self.session.store, agent.turn
        if turn.status not in ("verified", "done"):
            self._latest = None  # it may have ended without passing `before_finish`
        changed = await self.changed()
        turn.files_changed = [relative(path, cwd) for path in changed]
        if self._record is not None and not self._blind:
            users = await asyncio.to_thread(list, self._quiet.last_changed_in_one(changed))
            after = await self.snapshots.without(await self.current(), users)
            store.changes.end(self._record, after)
        self._wrote, self._record = True, None  # later writes belong to no turn
        if lost := self._skipped.union(self.snapshots.skipped).intersection(changed):
            agent.warn(f"Too large to snapshot, so undo cannot restore: {self._names(lost, 10)}.")
        if turn.status != "stopped" and (self._tidying is None or self._tidying.done()):
            self._tidying = asyncio.create_task(tidy(store.changes, self.snapshots))

    async def _undo(self, agent: Agent, arguments: str) -> str:
        if agent.running:
            raise UsageError("The agents are still working. Stop them first, then undo.")
        session = self.session
        undone = await undo(
            session.store.changes, session.workspace.root, session.id, force=arguments == "--force"
        )
        return undone.summary()

    async def close(self) -> None:
        if self._first:
            self._first.cancel()
        await asyncio.gather(*filter(None, (self._first, self._tidying)), return_exceptions=True)
