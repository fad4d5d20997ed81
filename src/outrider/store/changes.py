"""Which snapshots stand before and after each turn that changed files."""

import time
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from outrider.store.database import Database

KEPT = 50  # per folder


class ChangeRecord(Struct):
    id: int
    session: str
    cwd: str
    kind: Literal["turn", "undo"]
    made: float
    before: str
    after: str | None  # None while the turn runs, and after a crash


class Changes:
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

    def latest(self, cwd: Path, session: str | None = None) -> ChangeRecord | None:
        rows = self._database.rows(
            """SELECT * FROM changes WHERE cwd = ?1 AND (?2 IS NULL OR session = ?2)
            ORDER BY id DESC LIMIT 1""",
            *(str(cwd), session),
        )
        return msgspec.convert(dict(rows[0]), ChangeRecord) if rows else None

    def trim(self, cwd: Path) -> set[str] | None:
        """Once a folder has twice its share, forget the oldest and name the snapshots to keep."""
        sql = "SELECT id, before, after FROM changes WHERE cwd = ? ORDER BY id DESC"
        rows = self._database.rows(sql, str(cwd))
        if len(rows) < 2 * KEPT:
            return None
        oldest = rows[KEPT - 1]["id"]
        self._database.rows("DELETE FROM changes WHERE cwd = ? AND id < ?", str(cwd), oldest)
        return {tree for row in rows[:KEPT] for tree in row[1:] if tree}
