"""The sessions that this sidecar has open."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

import msgspec

from outrider.base.errors import OutriderError
from outrider.config.catalog.modes import load_modes
from outrider.core.agent import Agent, Sent, State
from outrider.core.assembly import features_of
from outrider.core.loop.turns import end_turn
from outrider.core.messages import AgentInfo, Failure
from outrider.core.results import Usage
from outrider.core.session import Services, Session
from outrider.workspace.workspace import Workspace

MAX_IDLE = 8  # each may hold a shell and language servers
CHILD_ROLE = "sisyphus-junior"  # for a child that dsh started by itself, as a workflow does
CUT_OFF = "Outrider was restarted during this turn. Send a message to go on."


class Carried(State):
    """What a branch's conversation had cost when it was branched. The budget counts it."""

    key = "carried"
    usage: Usage = msgspec.field(default_factory=Usage)


class Restarted(OutriderError):
    """The bridge speaks of a turn that began under an earlier sidecar."""

    def __init__(self) -> None:
        super().__init__(CUT_OFF)


class Sessions:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.open: dict[str, Session] = {}  # least recently used first

    async def session(self, id: str, workspace: Workspace, mode: str) -> Session:
        """One that is open in this mode already keeps its own workspace."""
        session = self.open.pop(id, None)
        replaced = session if session and session.mode.name != mode else None
        if session is None or replaced:
            session = Session(self.services, id, workspace, load_modes()[mode])
        self.open[id] = session
        if replaced:
            await replaced.close()
        return session

    async def agent(self, info: AgentInfo) -> Agent:
        """The agent that the bridge describes, which may be new to this process."""
        if info.parent is not None:
            parent = self.find(info.parent)
            child = parent.session.child(info.id, parent)
            child.become(child.identity.role or CHILD_ROLE)
            return child
        mode = info.mode or self.find(info.id).session.mode.name
        if info.source and info.id not in self.open:
            self.inherit(info.id, info.source, mode)
        session = await self.session(info.id, Workspace(Path(info.cwd).resolve()), mode)
        session.info = info
        return session.lead

    def inherit(self, branch: str, source: str, mode: str) -> None:
        features_of(load_modes()[mode])  # which defines their states
        history = self.services.store.history
        if history.load(branch, Sent.key):
            return
        history.save_source(branch, source)
        for key in (state.key for state in State.__subclasses__() if state.inherited):
            if value := history.load(source, key):
                history.save(branch, key, value)
        earlier = msgspec.json.decode(history.load(source, Carried.key) or b"{}", type=Carried)
        spent = Usage.of([earlier.usage, self.services.store.ledger.total(source)])
        history.save(branch, Carried.key, msgspec.json.encode(Carried(spent)))
        # Its log holds the prompt of an earlier turn, which its first step must replace.
        history.save(branch, Sent.key, msgspec.json.encode(Sent("unknown")))

    def find(self, id: str) -> Agent:
        for session in reversed(self.open.values()):
            if id in session.agents:
                return session.agents[id]
        raise Restarted

    async def retire_idle(self) -> None:
        """Close the least recently used. Their state is stored, so they reopen when spoken to."""
        while len(idle := self._idle()) > MAX_IDLE:  # afresh: one may wake while another closes
            await self.retire(idle[0])

    def _idle(self) -> list[Session]:
        return [s for s in self.open.values() if not (s.front.running or s.request)]

    async def retire(self, session: Session) -> None:
        del self.open[session.id]
        await asyncio.gather(session.close(), self.services.host.close_session(session.id))

    async def close(self) -> None:
        crashed = "dsh stopped unexpectedly. Resume the session to go on."
        gone = Failure("HOST_STOPPED", CUT_OFF if self.services.in_web else crashed)
        async with AsyncExitStack() as steps:  # in reverse, and past any failure
            for close in self.services.closers:
                steps.push_async_callback(close)
            for session in self.open.values():
                steps.push_async_callback(session.close)
                for agent in session.agents.values():
                    steps.push_async_callback(end_turn, agent, "error", gone)
