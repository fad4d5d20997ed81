"""Follows the events of every session, for what the database does not hold and to wake the page."""

import asyncio
import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from outrider.core import events
from outrider.core.agent import State
from outrider.core.results import Status
from outrider.core.sessions import CUT_OFF, Sessions
from outrider.runtime.view.progress import shelve

MAX_ACTION = 160  # characters


class TurnEnding(State):
    """How an agent's latest turn ended. The lead's is that of the user's latest turn."""

    key = "outcome"
    inherited = True
    status: Status | Literal["interrupted"] = "done"
    reason: str | None = None
    warnings: list[str] = msgspec.field(default_factory=list)
    files: list[str] = msgspec.field(default_factory=list)


@dataclass(frozen=True)
class Action:
    kind: Literal["tool", "notice", "waiting", "thinking", "writing"]
    subject: str = ""


@dataclass
class Busy:
    """What a running agent is doing: its latest call that is still open, or else `otherwise`."""

    calls: dict[int | str, Action] = field(default_factory=dict)
    otherwise: Action = Action("waiting")

    @property
    def action(self) -> Action:
        return next(reversed(self.calls.values()), self.otherwise)

    def follow(self, event: events.RunEvent) -> bool:
        """False for one more token of the same reply, which changes nothing on the page."""
        if isinstance(event, events.Thinking | events.Text):
            before = self.otherwise
            self.otherwise = Action("writing" if isinstance(event, events.Text) else "thinking")
            return self.otherwise != before
        subject = " ".join(event.text[:MAX_ACTION].split())
        self.otherwise = (
            Action("notice", subject) if isinstance(event, events.Notice) else Action("waiting")
        )
        if isinstance(event, events.ToolStarted):
            self.calls[event.id] = Action("tool", f"{event.name} {subject}")
        elif isinstance(event, events.ToolEnded):
            self.calls.pop(event.id, None)
        return True


@dataclass
class Live:
    version: int = 0
    effort: float = 0  # seconds that its latest view took
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    working: dict[str, Busy] = field(default_factory=dict)  # the agents that are running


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

    def _follow(self, event: events.RunEvent) -> None:
        live, agent = self.live[event.session_id], event.agent
        if isinstance(event, events.TurnStarted):
            live.working[agent] = Busy()
            session = self._sessions.open.get(event.session_id)
            if session and session.front.id == agent:
                session.lead.save(TurnEnding("interrupted", CUT_OFF))  # if this process is killed
                shelve(session)
        elif isinstance(event, events.TurnEnded):
            live.working.pop(agent, None)
            self._remember(event)
        elif agent in live.working and not live.working[agent].follow(event):
            return
        self.touch(event.session_id)

    def _remember(self, event: events.RunEvent) -> None:
        session = self._sessions.open.get(event.session_id)
        if not (session and (agent := session.agents.get(event.agent))):
            return  # an outside agent's record has its reason
        turn = agent.turn
        ending = TurnEnding(turn.status, turn.reason, turn.warnings, turn.files_changed)
        if turn.reason == CUT_OFF:
            ending.status = "interrupted"
        agent.save(ending)
        if turn.direct:
            session.lead.save(ending)
