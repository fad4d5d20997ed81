"""Opening and migrating the database. Several processes may share it."""

import contextlib
import fcntl
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from outrider.base.errors import OutriderError

# Each entry takes the database one version further. Released entries never change.
MIGRATIONS = (
    """
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, cwd TEXT NOT NULL, mode TEXT NOT NULL, title TEXT NOT NULL,
        status TEXT, created REAL NOT NULL, updated REAL NOT NULL);
    CREATE INDEX sessions_by_time ON sessions (updated);
    CREATE TABLE agents (
        id TEXT PRIMARY KEY, session TEXT NOT NULL, parent TEXT, role TEXT NOT NULL,
        label TEXT NOT NULL, status TEXT, started REAL NOT NULL, ended REAL, detail TEXT);
    CREATE INDEX agents_by_session ON agents (session);
    CREATE TABLE requests (
        id INTEGER PRIMARY KEY, session TEXT NOT NULL, agent TEXT NOT NULL, role TEXT NOT NULL,
        model TEXT NOT NULL, purpose TEXT NOT NULL, started REAL NOT NULL, seconds REAL,
        outcome TEXT NOT NULL, estimated INTEGER NOT NULL, input_tokens INTEGER NOT NULL,
        cached_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost_usd REAL,
        break_cause TEXT, break_cost_usd REAL);
    CREATE INDEX requests_by_session ON requests (session);
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY, session TEXT NOT NULL, cwd TEXT NOT NULL, kind TEXT NOT NULL,
        made REAL NOT NULL, before TEXT NOT NULL, after TEXT);
    CREATE INDEX changes_by_folder ON changes (cwd);
    CREATE TABLE state (
        owner TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (owner, key));
    """,
    # Turns get numbers. Until now each undo took back the record before it, even another undo.
    """
    ALTER TABLE changes ADD COLUMN point INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE changes ADD COLUMN details TEXT NOT NULL DEFAULT '{}';
    UPDATE changes AS c SET point = (
        SELECT count(*) FROM changes WHERE cwd = c.cwd AND kind = 'turn' AND id <= (
            SELECT max(id) FROM changes
            WHERE cwd = c.cwd AND session = c.session AND kind = 'turn' AND id <= c.id));
    UPDATE changes AS c SET kind = 'redo' WHERE kind = 'undo' AND 1 = (
        SELECT count(*) % 2 FROM changes WHERE cwd = c.cwd AND point = c.point AND id <= c.id)
    """,
)


class Database:
    """Every statement commits by itself, so a killed process loses nothing that it wrote."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, timeout=30, isolation_level=None)
            self._connection.row_factory = sqlite3.Row
            if self._version() != len(MIGRATIONS):
                self._migrate()
            self._connection.execute("PRAGMA synchronous = NORMAL")

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, values).fetchall()

    def insert(self, table: str, **values: object) -> int:
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return int(self.rows(f"{sql} RETURNING rowid", *values.values())[0][0])

    def update(self, table: str, id: object, **values: object) -> None:
        settings = ", ".join(f"{column} = ?" for column in values)
        self.rows(f"UPDATE {table} SET {settings} WHERE id = ?", *values.values(), id)

    def close(self) -> None:
        self._connection.close()

    def _version(self) -> int:
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

    def _migrate(self) -> None:
        # Switching to WAL does not wait for SQLite's own lock, so first starts queue on ours.
        with self._path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            version = self._version()
            if version > len(MIGRATIONS):
                raise OutriderError(f"{self._path} is from a newer Outrider. Upgrade to open it.")
            self._connection.execute("PRAGMA journal_mode = WAL")
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                self._connection.executescript(
                    f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT;"
                )

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise OutriderError(
                f"Cannot use {self._path}: {getattr(error, 'strerror', None) or error}. Check that "
                "the disk has room and the folder is writable, or set OUTRIDER_HOME to one that "
                "is. If the file is damaged, move it aside to start a new history."
            ) from error
