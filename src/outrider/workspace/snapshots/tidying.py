"""The daily clearing out of what was kept for undo and is no longer needed."""

import asyncio
import contextlib
import os
import shutil
import time
from pathlib import Path

from outrider.base.errors import OutriderError
from outrider.base.locks import try_lock
from outrider.base.paths import home
from outrider.workspace.snapshots.records import ChangeRecords
from outrider.workspace.snapshots.store import DAY, Snapshots

_UNUSED_DAYS = 30
_DISPLACED_DAYS = 30


async def tidy(log: ChangeRecords, snapshots: Snapshots) -> None:
    """Once a day, drop the snapshots that no recent turn needs, here and in forsaken folders."""
    with contextlib.suppress(OutriderError, OSError):  # tomorrow will do
        if claim_tidying(snapshots):
            await snapshots.prune(log.trim(snapshots.workspace))
            for workspace in await asyncio.to_thread(drop_forsaken, snapshots.folder.parent):
                log.forget(workspace)
            await asyncio.to_thread(_drop_displaced)


def claim_tidying(snapshots: Snapshots) -> bool:
    """True once a day, for whichever process asks first."""
    stamp = snapshots.folder / "tidied"
    if stamp.exists() and time.time() - stamp.stat().st_mtime < DAY:
        return False
    stamp.touch()
    return True


def drop_forsaken(store: Path) -> list[Path]:
    """Deletes the snapshots of workspaces that are gone or long unused, and names those."""
    dropped = []
    for folder in store.iterdir():
        with contextlib.suppress(OSError), (folder / "mutex").open() as mutex:
            workspace = Path(os.fsdecode((folder / "workspace").read_bytes()))
            days = (time.time() - os.fstat(mutex.fileno()).st_mtime) / DAY
            # A missing one gets a day, as its disk may only be unplugged.
            if days > (_UNUSED_DAYS if workspace.is_dir() else 1) and try_lock(mutex.fileno()):
                shutil.rmtree(folder)
                dropped.append(workspace)
    return dropped


def _drop_displaced() -> None:
    for folder in (home() / "displaced").glob("*"):
        if time.time() - folder.stat().st_mtime > _DISPLACED_DAYS * DAY:
            shutil.rmtree(folder)
