"""Tells one turn's changes from those of other sessions that work in the same folder meanwhile.

Each turn logs when its commands run and which files its tools edit. While it has company it also
logs a snapshot before and after each write. Between two snapshots, a change is the writer's.
"""

import contextlib
import fcntl
import itertools
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from outrider.base.locks import try_lock
from outrider.base.paths import home
from outrider.workspace.snapshots.repository import TreeEntry
from outrider.workspace.snapshots.store import Snapshots

Owner = Literal["mine", "theirs", "unsure"]
_NEVER = 2**63


class Doings(msgspec.Struct):
    """What one log says. Times are in nanoseconds."""

    folder: str = ""
    marks: list[tuple[int, int, str]] = []  # ended, begun, snapshot
    busy: list[list[int]] = []  # from, to
    edits: list[tuple[int, list[str]]] = []

    @classmethod
    def read(cls, file: Path) -> "Doings":
        doings = cls()
        with contextlib.suppress(OSError, ValueError):  # gone, or its last line is half written
            for line in file.read_text().splitlines():
                match json.loads(line):
                    case [_, "folder", folder]:
                        doings.folder = folder
                    case [at, "mark", begun, tree]:
                        doings.marks.append((at, begun, tree))
                    case [at, "edit", paths]:
                        doings.edits.append((at, paths))
                    case [at, "busy"]:
                        doings.busy.append([at, _NEVER])
                    case [at, "idle"]:
                        doings.busy[-1][1] = at
        return doings

    def ran(self, start: int, end: int) -> bool:
        return any(begun <= end and start <= ended for begun, ended in self.busy)

    def edited(self, start: int, end: int) -> set[str]:
        return {path for at, paths in self.edits if start <= at <= end for path in paths}


class Shares(msgspec.Struct):
    theirs: list[str] = []
    unsure: list[str] = []
    # For a file that both changed in turn: what this turn found, and what it left.
    found: dict[str, TreeEntry] = {}
    left: dict[str, TreeEntry] = {}


class TurnLog:
    """Locked for as long as its turn runs, so a killed one is told from a slow one."""

    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots, self._folder = snapshots, home() / "turns"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._began, self._busy = time.time_ns(), False
        self._path = self._folder / f"{self._began}-{os.urandom(4).hex()}"
        draft = self._path.with_suffix(".new")
        self._file = draft.open("ab", buffering=0)
        try_lock(self._file.fileno())
        self._say("folder", str(snapshots.workspace))
        draft.replace(self._path)
        self._past = {file for file in self._logs() if not _running(file)}
        self._near: dict[Path, bool] = {}

    def has_company(self) -> bool:
        return any(map(_running, self._neighbours()))

    def mark(self, begun: int, tree: str) -> None:
        self._say("mark", begun, tree)

    def edit(self, paths: Iterable[Path]) -> None:
        self._say("edit", [os.path.realpath(path) for path in paths])

    def set_busy(self, busy: bool) -> None:
        if busy != self._busy:
            self._busy = busy
            self._say("busy" if busy else "idle")

    def others(self) -> list[Doings]:
        """Those that wrote during this turn."""
        every = map(Doings.read, self._neighbours())
        return [d for d in every if d.ran(self._began, _NEVER) or d.edited(self._began, _NEVER)]

    def own(self) -> Doings:
        return Doings.read(self._path)

    async def shares(self, names: Iterable[str]) -> Shares:
        """Sorts the files that differ between this turn's first and last marks."""
        shares, others, own = Shares(), self.others(), self.own()
        if not others or not own.marks:
            return shares
        first, last = own.marks[0], own.marks[-1]
        marks = [m for d in (own, *others) if d.folder == own.folder for m in d.marks]
        steps: dict[str, list[tuple[Owner, TreeEntry, TreeEntry]]] = {name: [] for name in names}
        for a, b in itertools.pairwise(sorted(m for m in marks if first <= m <= last)):
            span = a[1], b[0]
            edits = own.edited(*span), {path for d in others for path in d.edited(*span)}
            commands = own.ran(*span), any(d.ran(*span) for d in others)
            for name, (old, new) in (await self._snapshots.diff(a[2], b[2])).items():
                edited = tuple(f"{own.folder}/{name}" in paths for paths in edits)
                me, them = edited if any(edited) else commands
                owner: Owner = "unsure" if me and them else "theirs" if them else "mine"
                steps.get(name, []).append((owner, old, new))
        for name, made in steps.items():
            owners = [owner for owner, _ in itertools.groupby(step[0] for step in made)]
            if owners == ["theirs"]:
                shares.theirs.append(name)
            elif "unsure" in owners or owners.count("mine") > 1:
                shares.unsure.append(name)
            elif "theirs" in owners:
                mine = [step for step in made if step[0] == "mine"]
                shares.found[name], shares.left[name] = mine[0][1], mine[-1][2]
        return shares

    def close(self) -> None:
        """Removes the logs that ended before any running turn began."""
        self.set_busy(False)
        self._file.close()
        logs = {file: _running(file) for file in (*self._logs(), self._path)}
        begun = [int(file.name.partition("-")[0]) for file, running in logs.items() if running]
        for file in (file for file, running in logs.items() if not running):
            with contextlib.suppress(OSError):
                if file.stat().st_mtime_ns + 10**9 < min(begun, default=_NEVER):
                    file.unlink()

    def _say(self, *words: object) -> None:
        with contextlib.suppress(OSError, ValueError):  # a full disk fails the snapshots too
            self._file.write(f"{json.dumps([time.time_ns(), *words])}\n".encode())

    def _logs(self) -> list[Path]:
        return [f for f in self._folder.glob("*-*") if f != self._path and not f.suffix]

    def _neighbours(self) -> list[Path]:
        """The logs of turns in this folder, around it or inside it, since this one began."""
        here = self._snapshots.workspace
        for file in set(self._logs()) - self._past - self._near.keys():
            there = Path(Doings.read(file).folder)
            self._near[file] = there.is_relative_to(here) or there in here.parents
        return [file for file, near in self._near.items() if near]


def _running(log: Path) -> bool:
    try:
        with log.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
