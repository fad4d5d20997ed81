"""Sessions, their agents, and the state that features keep for them."""

import time
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from outrider.base.database import Database
from outrider.base.errors import UsageError
from outrider.core.results import Status

DELEGATED = "delegate"  # the mode of a session that holds only an outside agent's runs
ATTEMPT = "_try"  # joins a session's id to the number of one of its attempts
_FULL_ACCESS = ("permission", "full-access")


class SessionRecord(Struct):
    id: str
    cwd: str
    mode: str
    title: str
    status: Status | None  # None while it runs, and after a crash
    created: float
    updated: float


class AgentRecord(Struct):
    id: str
    session: str
    parent: str | None
    role: str
    label: str
    status: Status | None
    started: float
    ended: float | None
    detail: dict[str, Any]  # what is particular to it, such as an outside agent's own session id


class SessionHistory:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, session: str, cwd: Path, mode: str, title: str) -> None:
        """A turn begins. The first turn's words stay the session's title."""
        self._database.rows(
            """INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, NULL, ?5, ?5)
            ON CONFLICT DO UPDATE SET mode = ?3, status = NULL, updated = ?5""",
            *(session, str(cwd), mode, " ".join(title.split())[:200], time.time()),
        )

    def end(self, session: str, status: Status) -> None:
        self._database.update("sessions", session, status=status, updated=time.time())

    def begin_agent(self, id: str, session: str, parent: str | None, role: str, label: str) -> None:
        self._database.rows(
            """INSERT INTO agents VALUES (?1, ?2, ?3, ?4, ?5, NULL, ?6, NULL, '{}')
            ON CONFLICT DO UPDATE SET role = ?4, status = NULL, ended = NULL""",
            *(id, session, parent, role, label, time.time()),
        )

    def end_agent(self, id: str, status: Status) -> None:
        self._database.update("agents", id, status=status, ended=time.time())

    def abandon_agent(self, id: str) -> None:
        """It was stopped, perhaps before it began, unless it has an outcome already."""
        sql = "UPDATE agents SET status = 'stopped', ended = ? WHERE id = ? AND status IS NULL"
        self._database.rows(sql, time.time(), id)

    def describe_agent(self, id: str, detail: dict[str, Any]) -> None:
        self._database.update("agents", id, detail=msgspec.json.encode(detail).decode())

    def agents(self, session: str) -> list[AgentRecord]:
        return self._agents("session = ? ORDER BY rowid", session)

    def delegations(self, limit: int) -> list[AgentRecord]:
        """The latest runs of outside agents, in any session."""
        outside = "json_extract(detail, '$.agent') IS NOT NULL"
        return self._agents(f"{outside} ORDER BY rowid DESC LIMIT ?", limit)

    def _agents(self, condition: str, *values: object) -> list[AgentRecord]:
        rows = self._database.rows(f"SELECT * FROM agents WHERE {condition}", *values)
        records = [dict(row) | {"detail": msgspec.json.decode(row["detail"])} for row in rows]
        return msgspec.convert(records, list[AgentRecord])

    def recent(self, limit: int, cwd: Path | None = None) -> list[SessionRecord]:
        folder = cwd and str(cwd)
        return self._sessions(
            "?1 IS NULL OR cwd = ?1 ORDER BY updated DESC LIMIT ?2", folder, limit
        )

    def within(self, folder: Path, limit: int) -> list[SessionRecord]:
        """The latest sessions in this folder and below it."""
        prefix = f"{folder}/".replace("//", "/")
        return self._sessions(
            "instr(cwd || '/', ?) = 1 ORDER BY updated DESC LIMIT ?", prefix, limit
        )

    def resumable(self, limit: int, cwd: Path | None = None, skip: int = 0) -> list[SessionRecord]:
        """Like `recent`, but only the sessions that dsh has a log of."""
        return self._sessions(
            "(?1 IS NULL OR cwd = ?1) AND mode != ?2 ORDER BY updated DESC LIMIT ?3 OFFSET ?4",
            *(cwd and str(cwd), DELEGATED, limit, skip),
        )

    def get(self, id: str) -> SessionRecord | None:
        return next(iter(self._sessions("id = ?", id, attempts=True)), None)

    def find(self, part: str) -> SessionRecord:
        """The session with this id, or the only one whose id starts so."""
        if exact := self.get(part):
            return exact
        # Sessions begun in the web UI are named `session-<uuid>`.
        found = self._sessions("instr(replace(id, 'session-', ''), ?) = 1 LIMIT 2", part)
        if len(found) != 1 or not part:
            problem = "Several sessions start with" if found else "There is no session"
            raise UsageError(f"{problem} {part!r}. `outrider runs` lists them.")
        return found[0]

    def load(self, owner: str, key: str) -> bytes | None:
        rows = self._database.rows(
            "SELECT value FROM state WHERE owner = ? AND key = ?", owner, key
        )
        return rows[0][0] if rows else None

    def save(self, owner: str, key: str, value: bytes) -> None:
        self._database.rows("INSERT OR REPLACE INTO state VALUES (?, ?, ?)", owner, key, value)

    def lineage(self, session: str) -> list[str]:
        """The session, the one that it was branched from, and so on."""
        source = self.load(session, "source")
        return [session, *(self.lineage(msgspec.json.decode(source)) if source else ())]

    def orphan(self, session: str) -> str | None:
        """Its first attempt, if it was killed before it could take over any one's conversation."""
        first = f"{session}{ATTEMPT}1"
        return first if self.agents(first) and not self.agents(session) else None

    def save_source(self, session: str, source: str) -> None:
        self.save(session, "source", msgspec.json.encode(source))

    def flags(self, session: str) -> dict[str, Any]:
        """The flags that still hold when the session is resumed."""
        return msgspec.json.decode(self.load(session, "flags") or b"{}", type=dict[str, Any])

    def save_flags(self, session: str, flags: dict[str, Any]) -> None:
        # The role is kept with the agent, and full access has to be asked for each time.
        # An editor's MCP servers may hold keys, and it names them again when it resumes.
        passing = ("role", "mcp")
        kept = {k: v for k, v in flags.items() if k not in passing and (k, v) != _FULL_ACCESS}
        self.save(session, "flags", msgspec.json.encode(kept))

    def _sessions(
        self, condition: str, *values: object, attempts: bool = False
    ) -> list[SessionRecord]:
        table = (
            "sessions" if attempts else f"(SELECT * FROM sessions WHERE NOT instr(id, '{ATTEMPT}'))"
        )
        rows = self._database.rows(f"SELECT * FROM {table} WHERE {condition}", *values)
        return msgspec.convert([dict(row) for row in rows], list[SessionRecord])
