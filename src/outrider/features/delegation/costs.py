"""What each remote session has cost so far.

Agents report a session's running total, so a follow-up's own cost is the difference. The total
is kept on disk because the follow-up may come from another process.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from outrider.features.delegation.agent import workroom


def _file(agent: str, session: str) -> Path:
    key = hashlib.sha256(ascii((agent, session)).encode()).hexdigest()
    return workroom() / "costs" / key


def recall(agent: str, session: str) -> float:
    try:
        return float(_file(agent, session).read_text())
    except (OSError, ValueError):
        return 0


def remember(agent: str, session: str, total: float) -> None:
    with suppress(OSError):  # at worst a follow-up is overcounted, which keeps within a budget
        file = _file(agent, session)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(repr(total))
