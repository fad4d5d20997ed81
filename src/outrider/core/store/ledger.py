"""What each model request cost."""

from typing import Any

import msgspec
from msgspec import Struct

from outrider.base.database import Database
from outrider.core.results import AgentUsage, Usage


class Entry(Struct, kw_only=True):
    """One request. It is written as an estimate before it is sent, and corrected when it ends."""

    session: str
    agent: str
    role: str
    model: str
    purpose: str = "step"
    started: float
    seconds: float | None = None
    outcome: str = "unfinished"  # ok, cancelled, or the provider's failure code
    estimated: bool = False
    input_tokens: int = 0  # cached ones included
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None  # None when the model has no known price
    break_cause: str | None = None  # why it did not extend the agent's previous request
    break_cost_usd: float | None = None
    id: int | None = None


_SUMS = """
    TOTAL(input_tokens), TOTAL(cached_tokens), TOTAL(output_tokens), TOTAL(cost_usd),
    TOTAL(IIF(cost_usd IS NULL, input_tokens + output_tokens, 0)), COUNT(*), COUNT(cost_usd)"""


# A session pays for its attempts, whose ids are its own with history.ATTEMPT and a number.
_PAID_BY = "(session = ?1 OR session BETWEEN ?1 || '_try' AND ?1 || '_try~')"


def _usage(sums: Any) -> Usage:
    input, cached, output, cost, unpriced, requests, priced = sums
    known = round(cost, 10) if priced or not unpriced else None
    return Usage(int(input), int(cached), int(output), known, int(unpriced), requests)


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def write(self, entry: Entry) -> None:
        """Add the entry, or correct it if it has been written before."""
        values = msgspec.structs.asdict(entry)
        if values.pop("id") is None:
            entry.id = self._database.insert("requests", **values)
        else:
            self._database.update("requests", entry.id, **values)

    def remove(self, entry: Entry) -> None:
        self._database.rows("DELETE FROM requests WHERE id = ?", entry.id)

    def total(self, session: str) -> Usage:
        sql = f"SELECT {_SUMS} FROM requests WHERE {_PAID_BY}"
        return _usage(self._database.rows(sql, session)[0])

    def dearest(self, session: str) -> Usage:
        """The most dollars, and the most unpriced tokens, that any one model request has cost."""
        dollars, tokens = self._database.rows(
            f"""SELECT MAX(cost_usd), MAX(IIF(cost_usd IS NULL, input_tokens + output_tokens, 0))
            FROM requests WHERE {_PAID_BY} AND purpose IN ('step', 'compaction')""",
            session,
        )[0]
        return Usage(cost_usd=dollars, unpriced_tokens=tokens or 0)

    def by_agent(self, session: str) -> list[AgentUsage]:
        """Leaves out models that only ever refused, as they were not really used."""
        rows = self._database.rows(
            f"""SELECT agent, (SELECT parent FROM agents WHERE id = agent), role, model, {_SUMS}
            FROM requests WHERE {_PAID_BY} GROUP BY agent, role, model
            HAVING TOTAL(input_tokens + output_tokens) > 0 OR TOTAL(outcome = 'ok') > 0
            ORDER BY MIN(id)""",
            session,
        )
        return [AgentUsage(row[0], row[1], row[2], row[3], _usage(row[4:])) for row in rows]

    def by_role(self, session: str) -> dict[str, Usage]:
        sql = f"SELECT role, {_SUMS} FROM requests WHERE {_PAID_BY} GROUP BY role ORDER BY MIN(id)"
        return {row[0]: _usage(row[1:]) for row in self._database.rows(sql, session)}

    def fallbacks(self, session: str) -> list[tuple[str, str, str, str]]:
        """Each agent, model that failed it, failure code, and the other model that came next."""
        rows = self._database.rows(
            """SELECT agent, model, outcome, next FROM (
                SELECT *, LEAD(model) OVER (PARTITION BY agent ORDER BY id) AS next
                FROM requests WHERE session = ? AND purpose = 'step')
            WHERE next != model AND outcome NOT IN ('ok', 'cancelled', 'unfinished', 'NOT_SENT')
            GROUP BY 1, 2, 3, 4 ORDER BY MIN(id)""",
            session,
        )
        return [tuple(row) for row in rows]

    def entries(self, session: str) -> list[Entry]:
        rows = self._database.rows(f"SELECT * FROM requests WHERE {_PAID_BY} ORDER BY id", session)
        return msgspec.convert([dict(row) for row in rows], list[Entry], strict=False)
