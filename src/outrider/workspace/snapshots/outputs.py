"""Build and dependency folders, which may hold a file that no tool can make again.

They stay out of the trees, so that a build is no change. Copies lie beside the trees instead, and
join a turn's record only if it destroys their files.
"""

import contextlib
import os
import stat
import threading
from collections import Counter, deque
from collections.abc import Collection, Iterator
from itertools import islice

import msgspec

from outrider.workspace.snapshots.large import LargeFiles, stand_in
from outrider.workspace.snapshots.remade import LITTER, Remade, is_build
from outrider.workspace.snapshots.repository import TreeEntry
from outrider.workspace.snapshots.restore import unseen

_NAMES, _FOLDERS, _DATED = 20_000, 1_000, 3_000  # looked at in one snapshot, nearest the top first
_FILES, _BYTES = 1_000, 32 << 20  # copied
_FEW = 10  # a tool writes more files than this at a time, and more of one type
# Whatever lies below the top of a folder with one of these came from a package manager.
_INSTALLED = {"pyvenv.cfg", "conda-meta", ".package-lock.json", ".modules.yaml", ".yarn-integrity"}
_TOOLS_OWN = {*_INSTALLED, "CACHEDIR.TAG", "CMakeCache.txt", ".gitignore", ".lock"}


class _Output(msgspec.Struct):
    files: list[str] = []
    whole: bool = True  # those are all that it holds
    copied: dict[str, TreeEntry] = {}


class Outputs:
    """Made with the repository's lock held. A folder's name ends in a slash."""

    def __init__(self, large: LargeFiles, left_out: set[str], others: Collection[str]) -> None:
        """`others` are left out for another reason."""
        self._large, self._root, self._left_out = large, large.workspace, left_out
        self._lock = threading.Lock()
        remade = Remade(self._root)
        names = (n for n in left_out if n[0] != "/" and n not in others and not _is_litter(n))
        tops = {top for top in map(remade.outermost, names) if top and not _is_litter(top)}
        self._tops = {top: _Output() for top in sorted(tops, key=lambda t: (t.count("/"), t))}
        self._folders: dict[str, tuple[int | None, set[str]]] = {}  # when changed, and its names
        self._listed: dict[str, list[str]] = {}  # the names that each held at first
        self._arrived: set[str] = set()  # those that have joined them
        self._survey()
        self._choose()
        self.copied = {n: e for output in self._tops.values() for n, e in output.copied.items()}
        large.keep(self.copied)

    def __bool__(self) -> bool:
        return bool(self._tops)

    def deleted(self) -> tuple[dict[str, TreeEntry], list[str]]:
        """Since the last call: the files that have a copy, and the names of what has none."""
        with self._lock:
            gone = dict(self._gone())
        saved = {
            name: entry
            for name, entry in (self.copied.items() if gone else ())
            if not os.path.lexists(f"{self._root}/{name}") and self._large.kept(name, entry)
        }
        outer = (n for n, replaced in gone.items() if not replaced and _folder_of(n) not in gone)
        return saved, sorted(name.rstrip("/") for name in outer if not self._is_saved(name, saved))

    def overwritten(self) -> dict[str, TreeEntry]:
        """Where many files were written anew, a build has shown that it makes them."""
        found: dict[str, TreeEntry] = {}
        for output in (output for top, output in self._tops.items() if is_build(top)):
            changed = {
                name: entry
                for name, entry in output.copied.items()
                if (status := self._status(name)) and stand_in(name, status) != entry
            }
            if len(changed) <= _FEW:
                found |= {n: entry for n, entry in changed.items() if self._large.differs(n, entry)}
        return found

    def _survey(self) -> None:
        pending, room = deque((top, top) for top in self._tops), _NAMES
        for top in self._tops:  # so that the loss of the top itself is seen
            self._folders.setdefault(_folder_of(top), (0, set()))[1].add(top)
        while pending and room > 0 and len(self._listed) < _FOLDERS:
            top, folder = pending.popleft()
            output, stamp = self._tops[top], self._stamp(folder)
            entries = self._entries(folder, room)
            room -= len(entries)
            installed = folder == top and any(top + name in entries for name in _INSTALLED)
            self._listed[folder] = entries
            self._folders[folder] = stamp, set(entries)
            output.files += (name for name in entries if name[-1] != "/")
            output.whole &= room > 0 and not installed
            pending += ((top, name) for name in entries if name[-1] == "/" and not installed)
        for top, _ in pending:
            self._tops[top].whole = False

    def _choose(self) -> None:
        """Small folders whole. Half of a large one would mislead its tool, so only what is odd."""
        files, space, dated = _FILES, _BYTES, _DATED
        for top, output in sorted(self._tops.items(), key=lambda item: len(item[1].files)):
            types = Counter(map(_type_of, output.files))
            odd = [name for name in output.files if types[_type_of(name)] <= _FEW]
            looked = dict.fromkeys([*odd[:files], *output.files[:dated]])
            found = {name: status for name in looked if (status := self._status(name))}
            dated = max(0, dated - len(found))
            size = sum(status.st_size for status in found.values())
            if not (output.whole and len(output.files) <= files and size <= space):
                minutes = Counter(status.st_mtime // 60 for status in found.values())
                found = {
                    name: status
                    for name, status in found.items()
                    if name.removeprefix(top) not in _TOOLS_OWN
                    and (
                        types[_type_of(name)] <= _FEW
                        or sum(minutes[status.st_mtime // 60 + n] for n in (-1, 0, 1)) <= _FEW
                    )
                }
            for name, status in sorted(found.items(), key=lambda item: item[1].st_size):
                if files and status.st_size <= space and unseen(name, self._left_out):
                    output.copied[name] = stand_in(name, status)
                    files, space = files - 1, space - status.st_size

    def _gone(self) -> Iterator[tuple[str, bool]]:
        """Each name, and whether a new one of its type took its place, as in a build."""
        for folder, (stamp, names) in list(self._folders.items()):
            if (now := self._stamp(folder)) == stamp:
                continue
            if folder in self._listed:
                present = set(self._entries(folder, None))
                new = set(map(_type_of, present - names - self._arrived))
                self._arrived |= present - names
            else:
                present, new = {top for top in names if self._stamp(top) is not None}, set()
            self._folders[folder] = now, names & present
            yield from ((name, _type_of(name) in new) for name in names - present)

    def _is_saved(self, name: str, saved: Collection[str]) -> bool:
        if name not in self._listed:
            return name in saved or not unseen(name, self._left_out)
        return all(self._is_saved(inner, saved) for inner in self._listed[name])

    def _entries(self, folder: str, most: int | None) -> list[str]:
        with contextlib.suppress(OSError), os.scandir(f"{self._root}/{folder}") as entries:
            return [
                folder + entry.name + "/" * entry.is_dir(follow_symlinks=False)
                for entry in islice(entries, most)
                if entry.name not in ("__pycache__", ".DS_Store", ".git")
            ]
        return []

    def _stamp(self, folder: str) -> int | None:
        try:
            return os.lstat(f"{self._root}/{folder}").st_mtime_ns
        except OSError:
            return None

    def _status(self, name: str) -> os.stat_result | None:
        with contextlib.suppress(OSError):
            if stat.S_ISREG((status := os.lstat(f"{self._root}/{name}")).st_mode):
                return status
        return None


def _is_litter(name: str) -> bool:
    return bool(LITTER.fullmatch(name.rstrip("/").rpartition("/")[2]))


def _folder_of(name: str) -> str:
    folder, slash, _ = name.rstrip("/").rpartition("/")
    return folder + slash


def _type_of(name: str) -> str:
    own = name.rpartition("/")[2]
    return own[own.rfind(".") :] if "." in own else "" if own else "/"
