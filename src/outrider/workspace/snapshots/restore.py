"""Works out how to take files back to an earlier snapshot without losing later work."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from outrider.workspace.editing.change import Change
from outrider.workspace.snapshots.ignores import covered
from outrider.workspace.snapshots.large import LargeFiles
from outrider.workspace.snapshots.repository import (
    ABSENT,
    EXECUTABLE,
    FILE,
    NOTHING,
    SKIPPED,
    SYMLINK,
    TreeEntry,
)

CHANGED_SINCE = "it has changed since"
NOT_KEPT = "it was too large or unreadable, so no copy was kept"
IN_THE_WAY = "a folder or link is in the way"


@dataclass(frozen=True)
class Wish:
    """A file should go from `new` back to `old`."""

    old: TreeEntry
    new: TreeEntry
    mode: int | None = None  # the permissions that it had, if they were unusual


@dataclass
class RestorePlan:
    changes: list[Change] = field(default_factory=list)
    cleared: list[str] = field(default_factory=list)  # to remove first, as one side is large
    large: dict[str, TreeEntry] = field(default_factory=dict)  # to put in place last
    left: dict[str, str] = field(default_factory=dict)  # with the reason


def plan(
    workspace: Path, wishes: Mapping[str, Wish], blobs: dict[str, bytes], large: LargeFiles
) -> RestorePlan:
    planned = RestorePlan()

    def holds(name: str, entry: TreeEntry) -> bool:
        if entry.mode == SKIPPED:
            return large.is_current(name, entry)
        return _holds(workspace / name, entry, blobs)

    for name, wish in wishes.items():
        path, old, new = workspace / name, wish.old, wish.new
        if holds(name, old):
            continue
        if not holds(name, new):
            blocked = mode_of(path) is None or os.path.realpath(path.parent) != str(path.parent)
            if not (blocked and old.mode == ABSENT):
                planned.left[name] = IN_THE_WAY if blocked else CHANGED_SINCE
        elif any(entry.mode == SKIPPED and not large.kept(name, entry) for entry in (old, new)):
            planned.left[name] = NOT_KEPT
        elif old.mode == SKIPPED:
            planned.large[name] = old
        else:
            if new.mode == SKIPPED:
                planned.cleared.append(name)
                new = NOTHING
            planned.changes.append(
                Change(
                    path,
                    blobs.get(new.id),
                    blobs.get(old.id),
                    mode=_permissions(path, new, old, wish.mode),
                    link=old.mode == SYMLINK,
                    was_link=new.mode == SYMLINK,
                )
            )
    return planned


def unseen(name: str, ignored: set[str]) -> bool:
    """In a snapshot's note, a leading slash marks a left-out file whose state is known anyway."""
    return covered(name, ignored) and f"/{name}" not in ignored


def mode_of(path: Path) -> str | None:
    """As git would record it; None if something other than a file is in the way."""
    try:
        mode = path.lstat().st_mode
    except FileNotFoundError:
        return ABSENT
    except OSError:
        return None
    if stat.S_ISREG(mode):
        return EXECUTABLE if mode & stat.S_IXUSR else FILE
    return SYMLINK if stat.S_ISLNK(mode) else None


def _holds(path: Path, entry: TreeEntry, blobs: dict[str, bytes]) -> bool:
    if os.path.realpath(path.parent) != str(path.parent) or mode_of(path) != entry.mode:
        return False
    if entry.mode == ABSENT:
        return True
    content = blobs[entry.id]
    try:
        if entry.mode == SYMLINK:
            return os.readlink(os.fsencode(path)) == content  # noqa: PTH115 (Path would tidy it)
        return path.stat().st_size == len(content) and path.read_bytes() == content
    except OSError:
        return False


def _permissions(
    path: Path, current: TreeEntry, wanted: TreeEntry, recorded: int | None
) -> int | None:
    """A file that exists keeps its bits, unless others could then do more than they could."""
    if wanted.mode not in (FILE, EXECUTABLE):
        return None
    if current.mode not in (FILE, EXECUTABLE):
        return recorded or (0o755 if wanted.mode == EXECUTABLE else 0o644)
    bits = stat.S_IMODE(path.stat().st_mode)
    if wanted.mode != current.mode:
        bits = bits | (bits & 0o444) >> 2 if wanted.mode == EXECUTABLE else bits & ~0o111
    return bits & (recorded | 0o700) if recorded else bits
