"""Takes back what some records say was changed, in the files and in git."""

import asyncio
import contextlib
import dataclasses
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from outrider.base.folders import made_writable
from outrider.base.paths import journal, relative
from outrider.workspace.editing.commit import commit
from outrider.workspace.sandbox.policy import real
from outrider.workspace.snapshots.folders import remove_emptied
from outrider.workspace.snapshots.records import YOURS, ChangeRecord
from outrider.workspace.snapshots.repair import Move, moves, repair
from outrider.workspace.snapshots.repository import SKIPPED
from outrider.workspace.snapshots.restore import RestorePlan, Wish
from outrider.workspace.snapshots.store import Snapshots

_FORMER_MARK = "1" * 40  # with which 0.1.0 set aside a file that the user had changed


@dataclass
class Reversed:
    files: dict[str, bool] = field(default_factory=dict)  # whether it was removed
    git: list[str] = field(default_factory=list)
    left: dict[str, tuple[str, str]] = field(default_factory=dict)  # how it is shown, and why


class Reversal:
    def __init__(self, snapshots: Snapshots) -> None:
        self.wishes: dict[str, Wish] = {}
        self.moves: dict[str, Move] = {}  # by path
        self.held: dict[str, str] = {}  # what only force takes back, with the reason
        self._snapshots, self._root = snapshots, snapshots.workspace
        self._trees: dict[str, str] = {}  # for each file, the snapshot that it goes back to
        self._modes: dict[str, int] = {}
        self._made: set[str] = set()  # folders

    @property
    def has_own(self) -> bool:
        return any(self.held.get(name) != YOURS for name in (*self.wishes, *self.moves))

    @property
    def beside(self) -> list[str]:
        """The files that are kept beside the trees, which a new snapshot may leave out."""
        return [n for n, wish in self.wishes.items() if SKIPPED in (wish.old.mode, wish.new.mode)]

    def labels(self) -> list[str]:
        if any(move.name == "HEAD" and move.new is None for move in self.moves.values()):
            return ["git's history"]
        shown = (
            move for move in self.moves.values() if not move.name.startswith("logs/refs/heads")
        )
        return list(dict.fromkeys(move.label(self._root) for move in shown))

    async def add(self, record: ChangeRecord) -> None:
        """Oldest first: where two records changed a file, the later one counts."""
        details, history = record.details, self._snapshots.history
        assert record.after
        others, modes = set(details.others), await self._snapshots.modes(record.before)
        self._modes |= modes
        self._made.update(details.folders)
        for name, (old, new) in (await self._snapshots.diff(record.before, record.after)).items():
            if name not in others:
                self.wishes[name], self._trees[name] = (
                    Wish(old, new, modes.get(name)),
                    record.before,
                )
                self.held.pop(name, None)
                if (new.mode, new.id) == (SKIPPED, _FORMER_MARK):
                    self.held[name] = YOURS
        if details.git_before and details.git_after and details.git_before != details.git_after:
            async with history.repository.locked():
                states = history.load(details.git_before), history.load(details.git_after)
                found = {str(move.path): move for move in await moves(history, *states)}
            self.moves |= {path: move for path, move in found.items() if path not in others}
            self.held = {name: why for name, why in self.held.items() if name not in found}
            self.held |= dict.fromkeys(others & found.keys(), YOURS)
        self.held |= details.unsure

    def limit_to(self, names: Collection[str]) -> None:
        self.wishes = {name: self.wishes[name] for name in self.wishes.keys() & names}
        self.moves = {path: self.moves[path] for path in self.moves.keys() & names}

    async def carry_out(self, now: str, done: Reversed, *, force: bool) -> None:
        """`now` must have been kept. `done` is filled as it goes, so a failure leaves it true."""
        differing = {t: await self._snapshots.diff(t, now) for t in set(self._trees.values())}
        wishes = {
            name: dataclasses.replace(wish, new=pair[1]) if force else wish
            for name, wish in self.wishes.items()
            if (pair := differing[self._trees[name]].get(name))  # else it is as wanted already
        }
        held = {} if force else {name: self.held[name] for name in self.held.keys() & wishes.keys()}
        for name in () if force else wishes:
            for part in _database_parts(name):
                pair, wish = differing[self._trees[name]].get(part), wishes.get(part)
                if pair and part != name and (not wish or wish.new != pair[1] or part in self.held):
                    held[name] = "its database has been used since"
        free = {name: wish for name, wish in wishes.items() if name not in held}
        with made_writable(self._root, (self._root / name for name in free)):
            plan = await self._snapshots.plan_restore(free)
            await asyncio.to_thread(self._write, plan, done)
            if plan.left:  # where a file and a folder swapped places, there is room only now
                await asyncio.to_thread(_remove_empty_folders, [self._root / n for n in plan.left])
                plan = await self._snapshots.plan_restore({n: wishes[n] for n in plan.left})
                await asyncio.to_thread(self._write, plan, done)
            removed = [name for name, gone in done.files.items() if gone]
            await asyncio.to_thread(remove_emptied, self._root, removed, self._made)
        for name, reason in (plan.left | held).items():
            done.left[name] = relative(self._root / name, self._root), reason
        if self.moves:
            history = self._snapshots.history
            async with history.repository.locked():
                repaired = await repair(history, list(self.moves.values()), self.held, force=force)
            done.git += repaired.restored
            done.left |= repaired.left

    def _write(self, plan: RestorePlan, done: Reversed) -> None:
        root = self._root
        wanted = [c.path for c in plan.changes if c.after is not None] + [
            root / n for n in plan.large
        ]
        for folder in sorted({folder for path in wanted for folder in path.parents}):
            if not folder.exists():
                folder.mkdir(self._modes.get(str(folder.relative_to(root)), 0o777) | 0o700)
        for name in plan.cleared:
            (root / name).unlink()
            done.files[name] = True
        commit(plan.changes, lambda path: path.is_relative_to(root), journal())
        done.files |= {str(c.path.relative_to(root)): c.after is None for c in plan.changes}
        for name, entry in plan.large.items():
            self._snapshots.large.restore(name, entry)
            done.files[name] = False


def _database_parts(name: str) -> tuple[str, ...]:
    """SQLite's file and its journal only make sense together: one without the other corrupts it."""
    main = name.removesuffix("-wal").removesuffix("-journal")
    return main, f"{main}-wal", f"{main}-journal"


def _remove_empty_folders(paths: Iterable[Path]) -> None:
    for path in (path for path in paths if real(path) == path):
        inside = list(os.walk(path, topdown=False))
        if not any(files for _, _, files in inside):
            with contextlib.suppress(OSError):
                for folder, _, _ in inside:
                    Path(folder).rmdir()
