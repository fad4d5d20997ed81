"""Watches what a snapshot does not hold, so that its loss can be named at once."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Collection, Mapping
from itertools import islice

from outrider.workspace.snapshots.ignores import covered
from outrider.workspace.snapshots.large import LargeFiles
from outrider.workspace.snapshots.repository import TreeEntry

_WATCHED_NAMES = 100_000
_NEAREST_FILES = 5_000  # looked at after every command; the others, when the turn ends


class Losses:
    """`exposed` are large files with no copy. `bulky` are ignored files and folders left out."""

    def __init__(
        self, large: LargeFiles, exposed: Mapping[str, TreeEntry], bulky: Collection[str]
    ) -> None:
        self.at_risk = {*exposed, *bulky}
        self._large, self._exposed = large, dict(exposed)
        self._lock = threading.Lock()
        self._files = {name: self._look(name) for name in bulky if not name.endswith("/")}
        self._folders: dict[str, tuple[int | None, set[str]]] = {}  # when changed, and its names
        for name in bulky:
            folder, slash, own = name.rstrip("/").rpartition("/")
            self._folders.setdefault(folder + slash, (None, set()))[1].add(own)
        pending, room = deque(name for name in bulky if name.endswith("/")), _WATCHED_NAMES
        while pending and room > 0:
            folder = pending.popleft()
            with contextlib.suppress(OSError):
                stamp, entries = self._stamp(folder), list(os.scandir(large.workspace / folder))
                self._folders[folder] = stamp, {entry.name for entry in entries}
                pending += (
                    f"{folder}{e.name}/" for e in entries if e.is_dir(follow_symlinks=False)
                )
                files = (folder + e.name for e in entries if e.is_file(follow_symlinks=False))
                self._files |= {name: self._look(name) for name in files}
                room -= len(entries)

    def new(self, kept: Collection[str] = (), *, thorough: bool = False) -> list[str]:
        """What has been lost since the last call. A folder stands for all that it held."""
        with self._lock:
            lost = [*self._gone(), *self._overwritten(None if thorough else _NEAREST_FILES)]
        return sorted(set(lost).difference(kept))

    def _overwritten(self, most: int | None) -> list[str]:
        watched = islice(self._files.items(), most)
        found = [name for name, look in watched if self._look(name) not in (look, None)]
        for name in found:
            del self._files[name]
        return found

    def _gone(self) -> list[str]:
        lost = [
            name
            for name, entry in self._exposed.items()
            if not (self._large.is_current(name, entry) or self._large.kept(name, entry))
        ]
        for name in lost:
            del self._exposed[name]
        for folder, (stamp, names) in list(self._folders.items()):
            if (now := self._stamp(folder)) == stamp:
                continue
            with contextlib.suppress(OSError):
                left = names & {entry.name for entry in os.scandir(self._large.workspace / folder)}
                lost += [folder + name for name in names - left]
                self._folders[folder] = now, left
            if now is None:
                lost += [folder + name for name in names]
                del self._folders[folder]
        gone = {f"{name}/" for name in lost}
        return sorted({name for name in lost if not covered(name, gone)})

    def _stamp(self, folder: str) -> int | None:
        try:
            return (self._large.workspace / folder).stat().st_mtime_ns
        except OSError:
            return None

    def _look(self, name: str) -> tuple[int, int, int] | None:
        try:
            status = os.lstat(f"{self._large.workspace}/{name}")
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
