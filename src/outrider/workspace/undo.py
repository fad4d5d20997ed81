"""Going back and forward turn by turn. Each step first keeps the state that it leaves."""

import asyncio
import contextlib
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import msgspec

from outrider.base.errors import OutriderError, UsageError
from outrider.base.paths import git_root, home, journal, relative
from outrider.base.phrases import capped, some
from outrider.workspace.editing.commit import recover
from outrider.workspace.snapshots.company import TurnLog
from outrider.workspace.snapshots.records import ChangeRecord, ChangeRecords, Details
from outrider.workspace.snapshots.reversal import Reversal, Reversed
from outrider.workspace.snapshots.store import Snapshots

Direction = Literal["undo", "redo"]
_LINES = 200


class Point(msgspec.Struct):
    """A turn that changed something. Its number stays the same for as long as it is kept."""

    number: int
    session: str
    made: float
    label: str  # the start of its task
    files: list[str]
    git: list[str]  # what it changed of git's own, such as "branch main"
    undone: bool
    left_alone: list[str]  # by its latest undo or redo
    finished: bool  # False if it still runs or was killed

    def describe(self) -> str:
        state = "undone" if self.undone else "" if self.finished else "not finished"
        left = f"left alone: {some(self.left_alone, 3)}" if self.left_alone else ""
        return "; ".join(filter(None, [some(self.files + self.git, 3), state, left]))


class Undone(msgspec.Struct):
    folder: str
    redo: bool
    points: list[int] = []  # in the order in which they were taken
    restored: list[str] = []  # every file that was put back as it was, `removed` included
    removed: list[str] = []
    git: list[str] = []  # what was put back of git's own
    left_alone: list[str] = []
    reasons: dict[str, str] = {}  # for each of those
    stuck: list[int] = []  # the points that they belong to

    @property
    def failed(self) -> bool:
        return not (self.restored or self.git)

    def summary(self, prefix: str = "outrider ") -> str:
        """`prefix` is what stands before a command where the user is: `/` in a chat."""
        removed = set(self.removed)
        lines = [f"{'Removed' if n in removed else 'Restored'} {n}" for n in self.restored]
        lines = [capped(lines, _LINES)] if lines else []
        lines += [f"Restored {what}" for what in self.git]
        lines += [f"Left alone, as {self.reasons[name]}: {name}" for name in self.left_alone]
        this, back = ("redo", "undo") if self.redo else ("undo", "redo")
        if self.failed:
            lines.append(
                "Nothing was restored" + ("." if self.stuck else ": it was as wanted already.")
            )
        else:
            turns = f"{'turns' if self.points[1:] else 'turn'} {', '.join(map(str, self.points))}"
            lines.append(
                f"{'Redid' if self.redo else 'Undid'} {turns}. `{prefix}{back}` takes that back."
            )
        if self.stuck:
            number = (max if self.redo else min)(self.stuck)
            lines.append(
                f"`{prefix}{this} --to {number} --force` overwrites what was left, and keeps it "
                f"for `{prefix}{back}`. `{prefix}undo --list` shows the other turns."
            )
        return "\n".join(lines)


def snapshots_of(cwd: Path) -> Snapshots:
    return Snapshots(cwd, home() / "snapshots")


def last_workspace(log: ChangeRecords, cwd: Path) -> Path:
    """Of this folder and those around it in its repository, the one with the latest turn."""
    root = git_root(cwd)
    folders = (f for f in (cwd, *cwd.parents) if root is None or f.is_relative_to(root))
    records = filter(None, map(log.latest, folders))
    latest = max(records, key=lambda record: record.id, default=None)
    return Path(latest.cwd) if latest else cwd


class Timeline:
    """The turns of a folder: those of one session, or with None those of all."""

    def __init__(self, log: ChangeRecords, cwd: Path, session: str | None = None) -> None:
        self._log, self._cwd, self._session = log, cwd, session
        self._snapshots = snapshots_of(cwd)

    def possible(self) -> list[Direction]:
        """Without looking at any file."""
        undone = {records[-1].kind == "undo" for records in self._turns().values()}
        both: dict[Direction, bool] = {"undo": False, "redo": True}
        return [direction for direction, needs in both.items() if needs in undone]

    async def points(self) -> list[Point]:
        """Oldest first."""
        points = []
        for number, records in self._turns().items():
            turn, last = records[0], records[-1]
            with contextlib.suppress(OutriderError):  # pruned
                reversal = await self._reversal([turn])
                files, git = sorted(reversal.wishes), reversal.labels()
                left = [relative(self._cwd / name, self._cwd) for name in last.details.left]
                shown = [relative(Path(name), self._cwd) for name in files]
                label, undone, finished = turn.details.label, last.kind == "undo", bool(turn.after)
                if files or git:
                    points.append(
                        Point(
                            number,
                            turn.session,
                            turn.made,
                            label,
                            shown,
                            git,
                            undone,
                            left,
                            finished,
                        )
                    )
        return points

    async def undo(self, to: int | None = None, *, force: bool = False) -> Undone:
        """The latest turn that stands, or every turn back to the state before number `to`."""
        turns = self._turns()
        self._require(to, turns)
        partly = [n for n, r in turns.items() if r[-1].kind == "undo" and r[-1].details.left]
        standing = [n for n, records in turns.items() if records[-1].kind != "undo"]
        latest = max(turns, key=lambda number: turns[number][-1].id, default=None)
        if to is None and force and latest in partly:
            return await self._go("undo", [latest], [latest])
        if to is None:
            wanted = await self._next(standing[::-1], turns)
        else:
            wanted = [number for number in standing if number >= to]
        again = [n for n in partly if n >= (to or min(wanted, default=0))]
        if not wanted + again:
            why = "every turn on record is undone" if turns else "no turn on record changed files"
            why = f"turn {to} is undone already" if to else why
            raise UsageError(f"There is nothing to undo: {why} in {self._cwd}.")
        forced = (wanted + again if to else wanted) if force else []
        return await self._go("undo", sorted(wanted + again, reverse=True), forced)

    async def redo(self, to: int | None = None, *, force: bool = False) -> Undone:
        """The turn that was undone last, or forward as far as number `to`."""
        turns = self._turns()
        self._require(to, turns)
        by_time = sorted(turns, key=lambda number: -turns[number][-1].id)
        undone = [number for number in by_time if turns[number][-1].kind == "undo"]
        partly = [n for n in by_time if turns[n][-1].kind == "redo" and turns[n][-1].details.left]
        if to in undone:  # with the earlier turns that it stood on when it was undone
            then = turns[to][-1].id
            kinds = {n: [r.kind for r in turns[n] if r.id < then] for n in undone if n < to}
            wanted = [*sorted(n for n, past in kinds.items() if past[-1] != "undo"), to]
        elif to is not None:
            wanted = [to] if to in partly else []
        elif partly[:1] == by_time[:1] and (force or not undone):
            wanted = partly[:1]
        else:
            wanted = undone[:1]
        if not wanted:
            why = f"turn {to} is not undone" if to else "no turn is undone"
            raise UsageError(f"There is nothing to redo: {why} in {self._cwd}.")
        return await self._go("redo", wanted, wanted if force else [])

    def _turns(self) -> dict[int, list[ChangeRecord]]:
        """By number, each turn's record and then those of its undos and redos."""
        turns: dict[int, list[ChangeRecord]] = {}
        for record in reversed(self._log.recent(self._cwd, self._session)):
            if record.kind == "turn" or record.point in turns:
                turns.setdefault(record.point, []).append(record)
        return turns

    def _require(self, number: int | None, turns: Collection[int]) -> None:
        if number is not None and number not in turns:
            kept = f"Those on record are {some(map(str, sorted(turns, reverse=True)), 10)}."
            raise UsageError(
                f"There is no turn {number}. {kept if turns else 'None is on record.'}"
            )

    async def _next(self, numbers: list[int], turns: dict[int, list[ChangeRecord]]) -> list[int]:
        """The first that changed anything itself: one may be running, or hold only your edits."""
        idle = []
        for number in numbers:
            reversal = await self._reversal(turns[number][:1])
            if reversal.has_own:
                return [number]
            idle += [number] if reversal.held else []
        return idle[:1]

    async def _reversal(self, records: list[ChangeRecord]) -> Reversal:
        reversal = Reversal(self._snapshots)
        for record in records:
            await reversal.add(record if record.after else await self._ended(record))
        return reversal

    async def _ended(self, record: ChangeRecord) -> ChangeRecord:
        """A record that has no end, with the next state that was kept after it."""
        later = [r for r in self._log.recent(self._cwd) if r.id > record.id and r.after]
        if later:
            after, git = later[-1].before, later[-1].details.git_before
        else:
            after, git, *_ = await self._snapshots.keep()
        details = msgspec.structs.replace(record.details, git_after=git)
        if record.kind != "turn":  # it can only have changed what it set out to
            details.others = list(
                (await self._snapshots.diff(record.before, after)).keys() - details.left
            )
        return msgspec.structs.replace(record, after=after, details=details)

    async def _go(self, direction: Direction, numbers: list[int], forced: list[int]) -> Undone:
        await asyncio.to_thread(recover, journal())  # an undo that was killed left files half way
        turns, result = self._turns(), Undone(str(self._cwd), direction == "redo")
        steps = []
        for number in numbers:
            records = turns[number]
            opposite = [r for r in records if (r.kind == "undo") == (direction == "redo")]
            reversal = await self._reversal(opposite)
            if records[-1].kind == direction:  # it has been taken, but for these
                reversal.limit_to(records[-1].details.left)
            elif (
                direction == "undo" and not records[0].after and (reversal.wishes or reversal.moves)
            ):
                await self._end_by_force(records[0], reversal, force=number in forced)
            steps.append((records, reversal))
        files: dict[str, bool] = {}
        for records, reversal in steps:
            number = records[0].point
            passing = number != numbers[-1] or bool(files or result.git)
            done = await self._step(direction, records, reversal, number in forced, passing)
            files |= {relative(self._cwd / n, self._cwd): gone for n, gone in done.files.items()}
            result.git += [what for what in done.git if what not in result.git]
            result.reasons |= dict(done.left.values())
            result.points += [number] if done.files or done.git else []
            result.stuck += [number] if done.left else []
        result.restored, result.left_alone = sorted(files), sorted(result.reasons)
        result.removed = [name for name in result.restored if files[name]]
        return result

    async def _end_by_force(self, turn: ChangeRecord, reversal: Reversal, *, force: bool) -> None:
        if not force:
            names = [*(relative(Path(n), self._cwd) for n in reversal.wishes), *reversal.labels()]
            raise UsageError(
                f"Turn {turn.point} is still running or was killed, so its changes cannot be told "
                "from later ones of yours. `outrider undo --force` restores all of: "
                f"{some(names, 50)}."
            )
        ended = await self._ended(turn)
        self._log.end(turn.id, ended.after or "", ended.details)

    async def _step(
        self,
        direction: Direction,
        records: list[ChangeRecord],
        reversal: Reversal,
        force: bool,
        passing: bool,
    ) -> Reversed:
        """Without `passing`, a step that has to leave everything is not counted as taken."""
        turn, snapshots, done = records[0], self._snapshots, Reversed()
        with contextlib.closing(TurnLog(snapshots)) as turn_log:
            now = await snapshots.keep()
            now = now._replace(tree=await snapshots.widened_to(now.tree, reversal.beside))
            turn_log.edit(self._cwd / name for name in reversal.wishes)
            details = Details(git_before=now.history, left=[*reversal.wishes, *reversal.moves])
            id = self._log.begin(turn.session, self._cwd, direction, now.tree, details, turn.point)
            try:
                await reversal.carry_out(now.tree, done, force=force)
                details.left = list(done.left)
            finally:
                taken = passing or not details.left
                if done.files or done.git or (taken and records[-1].kind != direction):
                    after, details.git_after, *_ = await snapshots.keep()
                    after = await snapshots.widened_to(after, reversal.beside)
                    details.others = list(
                        (await snapshots.diff(now.tree, after)).keys() - done.files.keys()
                    )
                    written = (name for name, gone in done.files.items() if not gone)
                    details.folders = await snapshots.folders_made(now, written)
                    self._log.end(id, after, details)
                else:
                    self._log.drop(id)
        return done
