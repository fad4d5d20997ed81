"""Which snapshots stand before and after each turn that changed files, and each undo and redo."""

import json
import time
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from outrider.base.database import Database

KEPT = 50  # turns per folder
YOURS = "you changed it during the turn"
SHARED = "another session may have changed it"
Kind = Literal["turn", "undo", "redo"]


class Details(Struct):
    """Files are given by their names in the workspace, and parts of git by their paths."""

    label: str = ""  # the start of the turn's task
    git_before: str | None = None
    git_after: str | None = None
    others: list[str] = []  # they differ, but someone else changed them
    unsure: dict[str, str] = {}  # someone else may have, with the reason
    left: list[str] = []  # what an undo or redo had to skip
    folders: list[str] = []  # the outermost of those that it made for its files


class ChangeRecord(Struct):
    id: int
    session: str
    cwd: str
    kind: Kind
    made: float
    before: str
    after: str | None  # None while the turn runs, and after a crash
    point: int  # the turn's number in its folder, which its undos and redos share
    details: Details


class ChangeRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(
        self,
        session: str,
        cwd: Path,
        kind: Kind,
        before: str,
        details: Details | None = None,
        point: int | None = None,
    ) -> int:
        """Without `point` it gets the folder's next number."""
        rows = self._database.rows(
            """INSERT INTO changes (session, cwd, kind, made, before, details, point)
            SELECT ?1, ?2, ?3, ?4, ?5, ?6, coalesce(?7, max(point) + 1, 1) FROM changes
            WHERE cwd = ?2 RETURNING id""",
            *(session, str(cwd), kind, time.time(), before, _text(details or Details()), point),
        )
        return int(rows[0][0])

    def amend(self, id: int, before: str) -> None:
        self._database.update("changes", id, before=before)

    def end(self, id: int, after: str, details: Details) -> None:
        self._database.update("changes", id, after=after, details=_text(details))

    def drop(self, id: int) -> None:
        self._database.rows("DELETE FROM changes WHERE id = ?", id)

    def recent(self, cwd: Path, session: str | None = None) -> list[ChangeRecord]:
        """Newest first."""
        rows = self._database.rows(
            """SELECT * FROM changes WHERE cwd = ?1 AND (?2 IS NULL OR session = ?2)
            ORDER BY id DESC""",
            *(str(cwd), session),
        )
        records = [dict(row) | {"details": json.loads(row["details"])} for row in rows]
        return msgspec.convert(records, list[ChangeRecord])

    def latest(self, cwd: Path, session: str | None = None) -> ChangeRecord | None:
        return next(iter(self.recent(cwd, session)), None)

    def trim(self, cwd: Path) -> set[str]:
        """Forget all but the turns last made, undone or redone, and name the states they need."""
        self._database.rows(
            """DELETE FROM changes WHERE cwd = ?1 AND point NOT IN (
            SELECT point FROM changes WHERE cwd = ?1 GROUP BY point
            ORDER BY max(id) DESC LIMIT ?2)""",
            *(str(cwd), KEPT),
        )
        return {
            id
            for r in self.recent(cwd)
            for id in (r.before, r.after, r.details.git_before, r.details.git_after)
            if id
        }

    def forget(self, cwd: Path) -> None:
        self._database.rows("DELETE FROM changes WHERE cwd = ?", str(cwd))


def _text(details: Details) -> str:
    """Not msgspec's encoder, as a file's name need not be UTF-8."""
    return json.dumps(msgspec.structs.asdict(details))
