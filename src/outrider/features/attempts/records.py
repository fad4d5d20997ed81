"""What is stored of a task's attempts, and how their table reads."""

from pathlib import Path

import msgspec

from outrider.base.errors import OutriderError, UsageError
from outrider.core.agent import State
from outrider.core.results import AttemptResult
from outrider.core.store.history import SessionHistory, SessionRecord
from outrider.features.check.records import load
from outrider.workspace.editing.change import Change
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
            return await snapshots.changes(self.base, row.snapshot)
        except OutriderError:
            raise UsageError(
                f"The changes of attempt {number} are gone: they are kept for a day."
            ) from None


def find(history: SessionHistory, cwd: Path, id: str | None) -> tuple[SessionRecord, Attempts]:
    """Those of this session, or else the latest in the folder."""
    for session in [history.find(id)] if id else history.within(cwd, _SEARCHED):
        if (attempts := load(history, session.id, Attempts)).rows:
            return session, attempts
    where = f"Session {id} has" if id else f"{cwd} has"
    raise UsageError(f'{where} no attempts. Make some: outrider run "TASK" --attempts 3')
