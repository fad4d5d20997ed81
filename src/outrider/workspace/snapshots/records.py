"""Which snapshots stand before and after each turn that changed files."""

import time
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from outrider.base.database import Database

KEPT = 50  # per folder


class ChangeRecord(Struct):
    id: int
    session: str
    cwd: str
    kind: Literal["turn", "undo"]
    made: float
    before: str
    after: str | None  # None while the turn runs, and after a crash


class ChangeRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, session: str, cwd: Path, kind: Literal["turn", "undo"], before: str) -> int:
        values = {"session": session, "cwd": str(cwd), "kind": kind, "before": before}
        return self._database.insert("changes", made=time.time(), **values)

    def amend(self, id: int, before: str) -> None:
        self._database.update("changes", id, before=before)

    def end(self, id: int, after: str) -> None:
        self._database.update("changes", id, after=after)
        self._database.rows("DELETE FROM changes WHERE id = ? AND before = after", id)

    def recent(self, cwd: Path, session: str | None = None) -> list[ChangeRecord]:
        """Newest first."""
        rows = self._database.rows(
            """SELECT * FROM changes WHERE cwd = ?1 AND (?2 IS NULL OR session = ?2)
            ORDER BY id DESC LIMIT ?3""",
            *(str(cwd), session, KEPT),
        )
        return msgspec.convert([dict(row) for row in rows], list[ChangeRecord])

    def latest(self, cwd: Path, session: str | None = None) -> ChangeRecord | None:
        return next(iter(self.recent(cwd, session)), None)

    def trim(self, cwd: Path) -> set[str]:
        """Forget all but a folder's recent turns, and name the snapshots that those need."""
        kept = self.recent(cwd)
        if kept:
            sql = "DELETE FROM changes WHERE cwd = ? AND id < ?"
            self._database.rows(sql, str(cwd), kept[-1].id)
        return {tree for record in kept for tree in (record.before, record.after) if tree}

    def forget(self, cwd: Path) -> None:
        self._database.rows("DELETE FROM changes WHERE cwd = ?", str(cwd))
