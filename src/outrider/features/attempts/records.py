"""What is stored of a task's attempts, and how their table reads."""

from dataclasses import replace
from pathlib import Path

import msgspec

from outrider.base.errors import OutriderError, UsageError
from outrider.core.agent import State
from outrider.core.results import AttemptResult
from outrider.core.store.history import SessionRecord
from outrider.core.store.store import Store
from outrider.features.check.records import load
from outrider.workspace.editing.change import Change
from outrider.workspace.snapshots.repository import EXECUTABLE, FILE
from outrider.workspace.snapshots.store import Snapshots

_SEARCHED = 500  # sessions


class Attempts(State):
    key = "attempts"
    base: str = ""  # the snapshot that they all began from
    rows: list[AttemptResult] = msgspec.field(default_factory=list)

    def row(self, number: int) -> AttemptResult:
        if not 1 <= number <= len(self.rows):
            raise UsageError(f"There is no attempt {number}. Give 1 to {len(self.rows)}.")
        return self.rows[number - 1]

    async def changes(self, number: int, snapshots: Snapshots) -> list[Change]:
        if not (row := self.row(number)).snapshot:
            why = "changed nothing" if row.status else "has not finished, so nothing of it is kept"
            raise UsageError(f"Attempt {number} {why}.")
        try:
            entries = await snapshots.diff(self.base, row.snapshot)
            changes = await snapshots.changes(self.base, row.snapshot)
        except OutriderError:
            raise UsageError(
                f"The changes of attempt {number} are gone: they are kept for a day."
            ) from None
        # Only a file that became executable, or stopped being so, has a mode.
        modes = {
            snapshots.workspace / name: 0o755 if new.mode == EXECUTABLE else 0o644
            for name, (old, new) in entries.items()
            if new.mode in (FILE, EXECUTABLE)
            and (old.mode == EXECUTABLE) != (new.mode == EXECUTABLE)
        }
        return [replace(change, mode=modes.get(change.path)) for change in changes]


def stored(store: Store, session: str, cwd: Path) -> Attempts:
    """As they stand now: one that undo has taken back is no longer applied."""
    attempts = load(store.history, session, Attempts)
    if any(row.applied for row in attempts.rows):
        records = store.changes.recent(cwd, session)
        applying = [record for record in records if record.point == records[-1].point]
        if applying and applying[0].kind == "undo":
            for row in attempts.rows:
                row.applied = False
    return attempts


def find(store: Store, cwd: Path, id: str | None) -> tuple[SessionRecord, Attempts]:
    """Those of this session, or else the latest in the folder."""
    for session in [store.history.find(id)] if id else store.history.within(cwd, _SEARCHED):
        if (attempts := stored(store, session.id, Path(session.cwd))).rows:
            return session, attempts
    where = f"Session {id} has" if id else f"{cwd} has"
    raise UsageError(f'{where} no attempts. Make some: outrider run "TASK" --attempts 3')
