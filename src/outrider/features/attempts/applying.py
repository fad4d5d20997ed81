"""Brings an attempt's changes into the user's folder, as one turn that undo takes back."""

import contextlib
import os
import stat
import subprocess
import tempfile
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from outrider.base.errors import OutriderError
from outrider.base.paths import relative, scratch_prefix
from outrider.base.phrases import some
from outrider.core import events
from outrider.core.agent import Turn
from outrider.core.session import Session
from outrider.features.check.bytecode import drop_stale_bytecode
from outrider.features.check.feature import Check
from outrider.workspace.editing.change import Change


def merged(changes: Sequence[Change], root: Path) -> list[Change]:
    """The same changes, to the files as they are now. Raises if one cannot be made."""
    due, clashes = [], []
    for change in changes:
        path, linked = change.path, change.path.is_symlink()
        now = os.fsencode(path.readlink()) if linked else None
        now = path.read_bytes() if path.is_file() and not linked else now
        if change.mode and now is not None and not linked:  # else a private file would be opened
            bits = stat.S_IMODE(path.stat().st_mode)
            runs = (bits & 0o444) >> 2 if change.mode & 0o100 else 0
            change = replace(change, mode=bits & ~0o111 | runs)
        if (now, linked) == (change.before, change.was_link):
            due.append(change)
        elif (now, linked) == (change.after, change.link):
            continue
        elif not (linked or change.link or change.was_link) and (text := _merge(change, now)):
            due.append(replace(change, before=now, after=text))
        else:
            clashes.append(relative(path, root))
    if clashes:
        raise OutriderError(f"The same lines have changed in your folder: {some(clashes, 5)}.")
    return due


def _merge(change: Change, now: bytes | None) -> bytes | None:
    with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as folder:
        versions = {"yours": now, "base": change.before, "attempt": change.after}
        for name, content in versions.items():
            if content is None:
                return None
            Path(folder, name).write_bytes(content)
        command = ["git", "merge-file", "--stdout", *versions]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    return None if done.returncode else done.stdout


async def apply(
    session: Session,
    changes: Sequence[Change],
    turn: Turn,
    stoppably: Callable[[Coroutine[Any, Any, None]], Awaitable[None]],
) -> None:
    """Write them, all or none, and check them there. No model is asked."""
    lead, check = session.lead, session.feature(Check)
    lead.turn, turn.status = turn, "stopped"  # unless it comes to its end
    await session.changes.turn_started(lead)
    await check.turn_started(lead)
    try:
        async with session.changes.writing():
            await _write(session, changes)
        drop_stale_bytecode([change.path for change in changes])
        lead.emit(events.Notice(text="Applied. Checking it in your folder."))
        turn.reason = "Stopped during the check. The changes are applied, and undo takes them back."
        await stoppably(_check(check, turn))
    except OutriderError as error:
        turn.status, turn.reason = "error", str(error)
    finally:
        await check.turn_ended(lead)
        await session.changes.turn_ended(lead)


async def _write(session: Session, changes: Sequence[Change]) -> None:
    """Where a file takes the place of a folder, or the reverse, the way is cleared first."""
    workspace, allows = session.workspace, session.lead.edit_policy.write_test()
    written = {change.path for change in changes if change.after is not None}
    folders = {folder for path in written for folder in path.parents}
    gone = [change for change in changes if change.after is None]
    first = [c for c in gone if c.path in folders or not written.isdisjoint(c.path.parents)]
    back = [
        Change(c.path, None, c.before, stat.S_IMODE(c.path.lstat().st_mode), link=c.was_link)
        for c in first
    ]
    await workspace.commit(first, allows)
    _drop_empty(first, workspace.root)
    try:
        cleared = {change.path for change in first}
        await workspace.commit([c for c in changes if c.path not in cleared], allows)
    except OutriderError:
        await workspace.commit(back, allows)
        raise
    _drop_empty(gone, workspace.root)


def _drop_empty(deleted: Sequence[Change], root: Path) -> None:
    for change in deleted:
        with contextlib.suppress(OSError):
            for folder in takewhile(root.__ne__, change.path.parents):
                folder.rmdir()


async def _check(check: Check, turn: Turn) -> None:
    verdict = turn.check = await check.verify()
    turn.status = verdict.status if verdict else "done"
    turn.reason = verdict.summary if verdict and turn.status not in ("verified", "done") else None
