"""Taking back a turn. An undo is recorded like a turn, so a second one takes it back."""

import asyncio
from pathlib import Path

import msgspec

from outrider.editing.commit import commit
from outrider.errors import UsageError
from outrider.paths import home, journal, relative
from outrider.snapshots.store import Snapshots
from outrider.store.store import Store


class Undone(msgspec.Struct):
    restored: list[str]
    left_alone: list[str]

    def summary(self) -> str:
        lines = [f"Restored {name}" for name in self.restored] or ["Nothing was restored."]
        lines += [
            f"Left alone (changed since, or not in the snapshot): {n}" for n in self.left_alone
        ]
        lines.append("Ignored files that the shell changed are not covered. Undo again to redo.")
        return "\n".join(lines)


def snapshots_of(cwd: Path) -> Snapshots:
    return Snapshots(cwd, home() / "snapshots")


async def undo(store: Store, cwd: Path, session: str | None, *, force: bool = False) -> Undone:
    record = store.changes.latest(cwd, session)
    if record is None:
        raise UsageError(f"There is nothing to undo: no turn on record changed files in {cwd}.")
    snapshots = snapshots_of(cwd)
    now = await snapshots.take()
    changes, left_alone = await snapshots.plan_restore(record.before, record.after or now)
    restored = [relative(change.path, cwd) for change in changes]
    if record.after is None and changes and not force:
        raise UsageError(
            "That turn is still running or was killed, so its changes cannot be told from later "
            f"ones of yours. `outrider undo --force` restores all of: {', '.join(restored)}."
        )
    if changes:
        before = await snapshots.amend(now, changes)
        entry = store.changes.begin(record.session, cwd, "undo", before)
        try:
            await asyncio.to_thread(commit, changes, lambda p: p.is_relative_to(cwd), journal())
        finally:
            store.changes.end(entry, await snapshots.take())
    elif record.after is None:
        store.changes.end(record.id, now)
    return Undone(restored, [relative(path, cwd) for path in left_alone])
