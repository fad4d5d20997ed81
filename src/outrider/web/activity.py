"""Follows the events of every session, for what the database does not hold and to wake the page."""

import asyncio
import itertools
from collections import defaultdict
from dataclasses import dataclass, field

import msgspec

from outrider.core.agent import State
from outrider.results import Event, Status
from outrider.sidecar.sessions import Sessions

MAX_ACTION = 160  # characters


class Outcome(State):
    """How the lead's latest turn ended. dsh's chat shows only some of the reasons."""

    key = "outcome"
    status: Status = "done"
    reason: str | None = None
    warnings: list[str] = msgspec.field(default_factory=list)
    files: list[str] = msgspec.field(default_factory=list)
    weakened: bool = False  # the check passed, but the turn had made it easier to pass


@dataclass(frozen=True)
class Action:
    kind: str  # tool, waiting, thinking or writing
    subject: str = ""


@dataclass
class Live:
    version: int = 0
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    actions: dict[str, Action] = field(default_factory=dict)  # of the agents that are running
    reasons: dict[str, str] = field(default_factory=dict)  # why an agent ended as it did


_BETWEEN_TOOLS = {
    "started": "waiting",
    "tool-result": "waiting",
    "thinking": "thinking",
    "text": "writing",
}


class Activity:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._versions = itertools.count(1)
        self.live: defaultdict[str, Live] = defaultdict(Live)
        sessions.services.listeners.append(self._follow)

    def touch(self, session: str) -> None:
        live = self.live[session]
        live.version = next(self._versions)
        live.changed.set()
        live.changed.clear()

    async def changed(self, session: str, version: int) -> None:
        if self.live[session].version == version:
            await self.live[session].changed.wait()

    def _follow(self, event: Event) -> None:
        live = self.live[event.session_id]
        if event.kind == "ended":
            live.actions.pop(event.agent, None)
            live.reasons[event.agent] = event.text
            self._remember(event)
        elif event.kind == "tool":
            words = [event.data["name"], *event.text[:MAX_ACTION].split()]
            live.actions[event.agent] = Action("tool", " ".join(words))
        elif event.kind in _BETWEEN_TOOLS:
            action = Action(_BETWEEN_TOOLS[event.kind])
            if live.actions.get(event.agent) == action:
                return  # one more token of the same reply
            if event.kind == "started" or event.agent in live.actions:
                live.actions[event.agent] = action
        self.touch(event.session_id)

    def _remember(self, event: Event) -> None:
        if session := self._sessions.open.get(event.agent):
            turn, before = session.lead.turn, session.lead.state(Outcome)
            weakened = (
                turn.check.passed and turn.status == "done" if turn.check else before.weakened
            )
            session.lead.save(
                Outcome(turn.status, turn.reason, turn.warnings, turn.files_changed, weakened)
            )
