"""Records one turn: the state before it, the state after it, and which changes were its own."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from outrider.base.errors import OutriderError
from outrider.base.paths import relative
from outrider.base.phrases import some
from outrider.workspace.editing.change import Change
from outrider.workspace.snapshots.company import TurnLog
from outrider.workspace.snapshots.outputs import Outputs
from outrider.workspace.snapshots.quiet import QuietTimes
from outrider.workspace.snapshots.records import SHARED, YOURS, ChangeRecords, Details
from outrider.workspace.snapshots.repair import Move, destroyed, moves
from outrider.workspace.snapshots.repository import NOTHING, TreeEntry, to_the_end
from outrider.workspace.snapshots.store import Kept, Snapshots


class TurnChanges(msgspec.Struct):
    changed: list[Path] = []
    shared: list[Path] = []  # may as well be another session's
    destroyed: list[str] = []  # of git's history

    def warnings(self, root: Path) -> Iterator[str]:
        if self.destroyed:
            yield f"This turn deleted {some(self.destroyed, 5)}. Undo brings that back."
        if self.shared:
            names = some((relative(path, root) for path in self.shared), 10)
            yield (
                "Another session worked here at the same time, so it is not known which of the "
                f"two changed: {names}. Undo leaves that alone."
            )


class Recording:
    """Call `start`, then `begin` before the first write, `finish` if it began, and `close`."""

    def __init__(
        self,
        records: ChangeRecords,
        snapshots: Snapshots,
        session: str,
        label: str,
        lingering: Callable[[], bool] = bool,
    ) -> None:
        self.before: str | None = None  # once it has begun
        self.quiet = QuietTimes()
        self._lingering = lingering  # whether a process that a command started may still write
        self._records, self._snapshots, self._session = records, snapshots, session
        self._details = Details(label)
        self._log: TurnLog | None = None
        self._id = self._commands = 0
        self._amending = asyncio.Lock()
        self._kept: Kept | None = None
        self._outputs: Outputs | None = None
        self._rescued: dict[str, TreeEntry] = {}  # of those, what the turn destroyed

    async def start(self) -> Kept:
        self.close()
        log = self._log = TurnLog(self._snapshots)
        begun, kept = time.time_ns(), await self._snapshots.keep()
        log.mark(begun, kept.tree)
        self.tell_others()
        return kept

    def begin(self, kept: Kept) -> None:
        self._kept, self.before, self._details.git_before = kept, kept.tree, kept.history
        folder, self._outputs = self._snapshots.workspace, kept.outputs
        self._id = self._records.begin(self._session, folder, "turn", kept.tree, self._details)

    @contextlib.asynccontextmanager
    async def writing(self, *, anywhere: bool) -> AsyncIterator[None]:
        """Around a command, which may write `anywhere`, or a tool that calls `will_edit`."""
        await self._mark()
        self._commands += anywhere
        self.tell_others()
        try:
            yield
        finally:
            self._commands -= anywhere
            self.tell_others()
        await self._mark()

    def tell_others(self) -> None:
        if self._log:
            self._log.set_busy(bool(self._commands) or self._lingering())

    async def will_edit(self, changes: Sequence[Change]) -> None:
        """A file that snapshots leave out joins them when a tool edits it."""
        async with self._amending:
            if self.before and self._log:
                self.before = await self._snapshots.amend(self.before, changes)
                await self._record(self.before)
        self.edited(changes)

    async def rescue(self) -> list[str]:
        """Lets undo bring back what is gone from build folders. Returns what has no copy."""
        if not (self._outputs and self.before and self._log):
            return []
        saved, lost = await asyncio.to_thread(self._outputs.deleted)
        if saved.keys() - self._rescued.keys():
            async with self._amending:
                self._rescued |= saved
                await self._record(self.before)
        return lost

    async def _record(self, before: str) -> None:
        self._records.amend(self._id, await self._snapshots.widened(before, self._rescued))

    async def _settle_rescued(self) -> None:
        """What is there again has been made again, or overwritten."""
        if self._outputs:
            root = self._snapshots.workspace
            gone = {n: e for n, e in self._rescued.items() if not os.path.lexists(root / n)}
            self._rescued = gone | await asyncio.to_thread(self._outputs.overwritten)

    def edited(self, changes: Sequence[Change]) -> None:
        if self._log:
            self._log.edit(change.path for change in changes)

    async def _mark(self) -> None:
        if (log := self._log) and self.before and log.has_company():
            with contextlib.suppress(OutriderError):  # then more files count as unsure
                log.mark(time.time_ns(), await self._snapshots.take())

    async def finish(self, after: str) -> TurnChanges:
        assert self._log and self._kept and self.before
        snapshots, details, root = self._snapshots, self._details, self._snapshots.workspace
        if self._log.others():  # `after` may be from before their latest snapshots
            begun, after = time.time_ns(), await snapshots.take()
            self._log.mark(begun, after)
        names = await snapshots.diff(self.before, after)
        shares = await self._log.shares(names)
        own = names.keys() - {*shares.theirs, *shares.unsure}
        alone = [root / name for name in own - shares.left.keys()]
        yours = await asyncio.to_thread(list, self.quiet.last_changed_in_one(alone))
        details.others = shares.theirs
        details.unsure = dict.fromkeys(shares.unsure, SHARED)
        details.unsure |= {str(path.relative_to(root)): YOURS for path in yours}
        added = (name for name in own if names[name][0] == NOTHING)
        details.folders = await snapshots.folders_made(self._kept, added)
        moved, lost = await self._finish_git()
        await self._settle_rescued()
        if own or shares.unsure or moved or self._rescued:
            await self._record(await snapshots.overlaid(self.before, shares.found))
            after = await snapshots.widened_to(after, self._rescued)
            self._records.end(self._id, await snapshots.overlaid(after, shares.left), details)
        else:
            self._records.drop(self._id)
        return TurnChanges([root / n for n in sorted(own)], [root / n for n in shares.unsure], lost)

    async def _finish_git(self) -> tuple[list[Move], list[str]]:
        history, details = self._snapshots.history, self._details
        assert self._log and details.git_before
        async with history.repository.locked():
            details.git_after = await to_the_end(history.keep)
            if details.git_after == details.git_before:
                return [], []
            before, after = history.load(details.git_before), history.load(details.git_after)
            found = await moves(history, before, after)
            if self._log.own().busy:
                for folder in after.folders.keys() - before.folders.keys():
                    with contextlib.suppress(FileNotFoundError):  # earlier states were removed
                        self._count_as_replaced(folder, after.folders[folder])
        others, own = [d for d in self._log.others() if d.busy], self._log.own()
        for move in (move for move in found if not move.only_adds):
            if any(self.quiet.last_changed_in_one([move.path])):
                details.others.append(str(move.path))
            elif others:
                details.unsure[str(move.path)] = SHARED
        if not own.busy:  # it ran no command, so only what a tool edited is its own
            edited = {path for _, paths in own.edits for path in paths}
            details.others += {str(move.path) for move in found} - edited
        found = [move for move in found if str(move.path) not in details.others]
        return found, list(dict.fromkeys(destroyed(history, found, after)))

    def _count_as_replaced(self, folder: str, files: dict[str, str]) -> None:
        """A new repository, where an earlier turn deleted one, becomes that turn's to take back.

        Undo removes no repository, so it would otherwise pass for the user's and be left alone.
        """
        history = self._snapshots.history
        for record in self._records.recent(self._snapshots.workspace):
            details = record.details
            if record.kind == "turn" and record.after and details.git_before and details.git_after:
                left = history.load(details.git_after)
                if folder in history.load(details.git_before).folders.keys() - left.folders.keys():
                    left.folders[folder] = files
                    details.git_after = history.save(left)
                    self._records.end(record.id, record.after, details)
                    return

    def close(self) -> None:
        if self._log:
            self._log.close()
        self._log = None
