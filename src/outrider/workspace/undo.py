"""Taking back a turn. An undo is recorded like a turn, so a second one takes it back."""

import asyncio
import contextlib
import os
from pathlib import Path

import msgspec

from outrider.base.errors import OutriderError, UsageError
from outrider.base.paths import git_root, home, journal, relative
from outrider.workspace.editing.change import Change
from outrider.workspace.editing.commit import commit
from outrider.workspace.sandbox.policy import real
from outrider.workspace.snapshots.records import ChangeRecords
from outrider.workspace.snapshots.store import Snapshots


class Undone(msgspec.Struct):
    folder: str
    restored: list[str]
    left_alone: list[str]
    redo: bool  # what was taken back is itself an undo

    def summary(self) -> str:
        lines = [f"Restored {name}" for name in self.restored] or ["Nothing was restored."]
        lines += [
            f"Left alone (changed since, or not in the snapshot): {n}" for n in self.left_alone
        ]
        if self.redo:
            return "\n".join([*lines, "That took back the last undo."])
        again = f" Undo again in {self.folder} to redo." if self.restored else ""
        return "\n".join([*lines, f"Ignored files that the shell changed are not covered.{again}"])


def snapshots_of(cwd: Path) -> Snapshots:
    return Snapshots(cwd, home() / "snapshots")


def last_workspace(log: ChangeRecords, cwd: Path) -> Path:
    """Of this folder and those around it in its repository, the one with the latest turn."""
    root = git_root(cwd)
    folders = (f for f in (cwd, *cwd.parents) if root is None or f.is_relative_to(root))
    records = filter(None, map(log.latest, folders))
    latest = max(records, key=lambda record: record.id, default=None)
    return Path(latest.cwd) if latest else cwd


async def undo(
    log: ChangeRecords, cwd: Path, session: str | None, *, force: bool = False
) -> Undone:
    records, snapshots = log.recent(cwd, session), snapshots_of(cwd)
    now = await snapshots.take(with_modes=True) if records else ""
    # A turn that is running or was killed has a record even if it has changed nothing.
    record = next((r for r in records if r.after or r.before != now), None)
    if record is None:
        raise UsageError(f"There is nothing to undo: no turn on record changed files in {cwd}.")
    after = record.after or now
    changes, left_alone = await snapshots.plan_restore(record.before, after)
    if record.after is None and changes and not force:
        names = ", ".join(relative(change.path, cwd) for change in changes)
        raise UsageError(
            "That turn is still running or was killed, so its changes cannot be told from later "
            f"ones of yours. `outrider undo --force` restores all of: {names}."
        )
    modes = await snapshots.modes(record.before)
    entry = log.begin(record.session, cwd, "undo", await snapshots.amend(now, changes))
    try:
        await asyncio.to_thread(_restore, cwd, changes, modes)
        if left_alone:  # where a file and a folder swapped places, there is room only now
            await asyncio.to_thread(_remove_empty_folders, left_alone)
            more, left_alone = await snapshots.plan_restore(record.before, after)
            await asyncio.to_thread(_restore, cwd, more, modes)
            changes += more
    finally:
        log.end(entry, await snapshots.take())
    restored = sorted(relative(change.path, cwd) for change in changes)
    return Undone(
        str(cwd), restored, [relative(path, cwd) for path in left_alone], record.kind == "undo"
    )


def _remove_empty_folders(paths: list[Path]) -> None:
    for path in (path for path in paths if real(path) == path):
        inside = list(os.walk(path, topdown=False))
        if not any(files for _, _, files in inside):
            with contextlib.suppress(OSError):
                for folder, _, _ in inside:
                    Path(folder).rmdir()


def _restore(cwd: Path, changes: list[Change], modes: dict[str, int]) -> None:
    missing = {folder for change in changes for folder in change.path.parents}
    for folder in sorted(folder for folder in missing if not folder.exists()):
        folder.mkdir(modes.get(str(folder.relative_to(cwd)), 0o777) | 0o700)
    commit(changes, lambda path: path.is_relative_to(cwd), journal())


async def tidy(log: ChangeRecords, snapshots: Snapshots) -> None:
    """Once a day, drop the snapshots that no recent turn needs, here and in forsaken folders."""
    with contextlib.suppress(OutriderError, OSError):  # tomorrow will do
        if snapshots.claim_tidying():
            await snapshots.prune(log.trim(snapshots.workspace))
            for workspace in await asyncio.to_thread(snapshots.drop_forsaken):
                log.forget(workspace)
