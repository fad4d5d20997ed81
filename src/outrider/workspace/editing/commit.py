"""The only code that writes an agent's edits: all of them, or none.

A file is replaced by rename, never rewritten in place. So other hard links to it keep the old
text, and an edit cannot reach a package cache or anything else outside the policy through one.
"""

import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.workspace.editing.change import Change
from outrider.workspace.editing.files import link_target, locate
from outrider.workspace.editing.journal import (
    JournalEntry,
    JournalStep,
    entries,
    exclusive,
    fingerprint,
    state_of,
)
from outrider.workspace.sandbox.private import require_public

_MANY = 32  # files; from here on, flushing the file system once is quicker than flushing each


class Denied(ToolError):
    """The policy forbids writing `paths`, exactly as they were passed to `allows_write`."""

    def __init__(self, paths: list[Path]) -> None:
        super().__init__(f"Writing to {', '.join(map(str, paths))} is not allowed here.")
        self.paths = paths


def commit(changes: Sequence[Change], allows_write: Callable[[Path], bool], journal: Path) -> None:
    """Blocks on the disk and on other commits, so run it in a thread."""
    changes = [c for c in changes if c.before is not None or c.after is not None]
    if not changes:
        return
    token = os.urandom(8).hex()
    steps = [_step(change, f"{token}-{index}") for index, change in enumerate(changes)]
    # A policy follows symlinks, so a link that is itself replaced is judged by its folder.
    judged = (step.path.parent if link_target(step.path) else step.path for step in steps)
    if denied := [path for path in dict.fromkeys(judged) if not allows_write(path)]:
        raise Denied(denied)
    if len({step.path for step in steps}) < len(steps):
        raise ToolError("Two of these paths are the same file. Change it once.")
    require_public(*(step.path for step in steps if not link_target(step.path)))
    try:
        with exclusive(journal):
            for change, step in zip(changes, steps, strict=True):
                _require_unchanged(step)
                _require_writable(change, step.path)
            parents = {step.path.parent for step in steps}
            folders = {f for parent in parents for f in (parent, *parent.parents) if not f.exists()}
            _write(JournalEntry(journal / f"edit-{token}.staging", steps, sorted(folders)), changes)
    except OSError as error:
        names = ", ".join(str(change.path) for change in changes[:3])
        raise ToolError(
            f"Could not write {names}{', …' * (len(changes) > 3)}: {error.strerror}. "
            "Nothing was changed; remove the cause and retry."
        ) from error


def recover(journal: Path) -> None:
    """Finish or take back the commits of killed processes. Every `commit` does this first too."""
    if entries(journal):
        with suppress(ToolError), exclusive(journal):  # a live holder has already settled them
            pass


def _step(change: Change, token: str) -> JournalStep:
    follow = not (change.link or change.was_link or change.after is None)
    before = fingerprint(change.before, change.was_link)
    after = fingerprint(change.after, change.link)
    return JournalStep(locate(change.path, follow=follow), token, before, after)


def _require_unchanged(step: JournalStep) -> None:
    if state_of(step.path) != step.before:
        raise ToolError(f"{step.path} changed meanwhile, so nothing was written. Read it again.")


def _require_writable(change: Change, path: Path) -> None:
    """A rename would get past a read-only file, which is not what its owner meant."""
    if change.before is None or change.after is None or change.was_link or change.mode is not None:
        return
    if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise ToolError(f"{path} is read-only. If it is meant to change, make it writable first.")


def _write(entry: JournalEntry, changes: Sequence[Change]) -> None:
    try:
        entry.save()
        for folder in entry.folders:
            folder.mkdir(exist_ok=True)
        at_once = sys.platform == "linux" and len(changes) >= _MANY
        with _flushed(entry) if at_once else nullcontext():
            for change, step in zip(changes, entry.steps, strict=True):
                _stage(change, step, flush=not at_once)
        entry.advance(".ready")
        for step in entry.steps:
            _require_unchanged(step)  # staging a large change takes a while
            step.swap()
        entry.advance(".done")
    except BaseException:
        entry.take_back()
        raise
    with suppress(OSError):  # the edit has landed; leftovers go with the next recovery
        entry.clear()


@contextmanager
def _flushed(entry: JournalEntry) -> Iterator[None]:
    """What is staged meanwhile is on the disk afterwards, before any of it replaces a file."""
    import ctypes

    folders = {entry.file.parent, *(step.path.parent for step in entry.steps)}
    with ExitStack() as opened:
        # Opened first, since syncfs reports only the write errors that come after that.
        disks = []
        for folder in {folder.stat().st_dev: folder for folder in folders}.values():
            disks.append(os.open(folder, os.O_RDONLY))
            opened.callback(os.close, disks[-1])
        yield
        if any(map(ctypes.CDLL(None, use_errno=True).syncfs, disks)):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _stage(change: Change, step: JournalStep, *, flush: bool) -> None:
    if change.after is None:
        return
    if change.link:
        step.staged.symlink_to(os.fsdecode(change.after))
    else:
        replaced = step.path if change.before is not None and not change.was_link else None
        _write_file(step.staged, change.after, change.mode, replaced, flush=flush)
    if change.before is not None:
        try:
            os.link(step.path, step.backup, follow_symlinks=False)
        except OSError:  # a file system without hard links
            shutil.copy2(step.path, step.backup, follow_symlinks=False)


def _write_file(
    path: Path, data: bytes, mode: int | None, replaced: Path | None, *, flush: bool
) -> None:
    initial = 0o666 if mode is None and replaced is None else 0o600
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, initial), "wb") as file:
        if replaced:
            status = replaced.stat()
            mode = stat.S_IMODE(status.st_mode) if mode is None else mode
            for owner in -1, status.st_uid:  # the group can often be kept when the owner cannot
                with suppress(OSError):
                    os.fchown(file.fileno(), owner, status.st_gid)
            _copy_attributes(replaced, file.fileno())
        file.write(data)
        file.flush()
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        if flush:
            os.fsync(file.fileno())


def _copy_attributes(source: Path, descriptor: int) -> None:
    """Extended attributes, which hold access lists and security labels on Linux."""
    if hasattr(os, "listxattr"):
        with suppress(OSError):
            for name in os.listxattr(source):
                os.setxattr(descriptor, name, os.getxattr(source, name))
