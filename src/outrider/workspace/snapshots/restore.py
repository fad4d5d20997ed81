"""Works out how to take files back to an earlier snapshot without losing later work."""

import os
import stat
from pathlib import Path

from outrider.workspace.editing.change import Change
from outrider.workspace.snapshots.ignores import covered
from outrider.workspace.snapshots.repository import (
    ABSENT,
    EXECUTABLE,
    FILE,
    SKIPPED,
    SYMLINK,
    TreeEntry,
)


def plan(
    workspace: Path,
    diff: dict[str, tuple[TreeEntry, TreeEntry]],
    ignored: set[str],
    blobs: dict[str, bytes],
    modes: dict[str, int],
) -> tuple[list[Change], list[Path]]:
    changes, left_alone = [], []
    for name, (old, new) in diff.items():
        path = workspace / name
        if SKIPPED in (old.mode, new.mode) or (old.mode == ABSENT and unseen(name, ignored)):
            left_alone.append(path)
        elif _holds(path, new, blobs):
            changes.append(
                Change(
                    path,
                    blobs.get(new.id),
                    blobs.get(old.id),
                    mode=_permissions(path, new, old, modes.get(name)),
                    link=old.mode == SYMLINK,
                    was_link=new.mode == SYMLINK,
                )
            )
        elif not _holds(path, old, blobs):
            left_alone.append(path)
    return changes, left_alone


def unseen(name: str, ignored: set[str]) -> bool:
    """In a snapshot's note, a leading slash marks an ignored file whose state is known anyway."""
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
