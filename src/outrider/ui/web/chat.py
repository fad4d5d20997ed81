"""What the page shows of one chat, and what the user can do to it from there."""

import asyncio
import contextlib
import re
import time
from collections.abc import Iterable

from msgspec import Struct

from outrider.base.errors import OutriderError, UsageError
from outrider.base.methods import Methods
from outrider.config.catalog.modes import load_modes
from outrider.config.catalog.roles import Role
from outrider.config.schema import Config
from outrider.core import rewinding
from outrider.core.messages import AgentInfo, CommandEvent, HostRoute
from outrider.core.session import Session
from outrider.core.sessions import Sessions
from outrider.features.attempts.records import stored
from outrider.features.commands.role_switch import RoleSwitch
from outrider.features.delegation.feature import Delegation
from outrider.features.limits.stop import Stop
from outrider.runtime.view.activity import Activity
from outrider.runtime.view.standings import AttemptLine, line
from outrider.runtime.view.status import CheckState, Status, Statuses
from outrider.runtime.view.team import TeamView, follow_check, team
from outrider.workspace.undo import Direction

PACE = 0.2  # seconds between two views, however many agents are at work
SHARE = 0.05  # of the sidecar's time for views, however long the ledger has grown
_COMMAND_NAME = r"[a-z][a-z0-9_-]*"  # dsh takes no others


class Nothing(Struct):
    pass


class About(Struct):
    agent: AgentInfo


class RoleChoice(About):
    role: str


class Target(About):
    id: str | None = None  # None is every agent


class Travel(About):
    direction: Direction
    forced: int | None = None  # the turn whose remaining files are to be overwritten


class Travelled(Struct):
    direction: Direction
    restored: list[str]
    left_alone: dict[str, str]  # each with the reason
    stuck: int | None  # the turn to force, to have those too


class SeenVersion(Struct):
    session: str
    version: int
    check: CheckState | None


class Lead(Struct):
    name: str
    description: str
    model: str  # the one that it would lead this chat with


class View(Struct):
    version: int
    running: bool
    role: str | None  # None if the mode has its own lead
    model: HostRoute | None  # that of the lead's next request
    team: TeamView
    status: Status
    attempts: list[AttemptLine]  # that the chat began with


def in_order(roles: Iterable[Role]) -> list[Role]:
    """The usual lead, then the others that are made to lead, the specialists, and the hidden."""
    usual = load_modes()[Config().mode].role
    kinds = ("primary", "both", "subagent")
    return sorted(roles, key=lambda r: (r.name != usual, r.hidden, kinds.index(r.kind), r.name))


async def _model(session: Session) -> HostRoute | None:
    with contextlib.suppress(OutriderError):  # no model can be used, as a message will be told
        routes = (await session.routing.chain(session.lead)).routes
        return HostRoute.of(session.services.cooldowns.pick(routes) or routes[0])
    return None


class Chat:
    def __init__(self, sessions: Sessions, activity: Activity, directory: str | None) -> None:
        self._sessions, self._directory = sessions, directory
        self._activity, self._statuses = activity, Statuses()

    def register(self, methods: Methods) -> None:
        methods.add("commands", About, self.commands)
        methods.add("command", CommandEvent, self.command)
        methods.add("page.directory", Nothing, self.directory)
        methods.add("page.view", About, self.view)
        methods.add("page.changed", SeenVersion, self.changed)
        methods.add("page.leads", About, self.leads)
        methods.add("page.role", RoleChoice, self.role)
        methods.add("page.stop", Target, self.stop)
        methods.add("page.model", About, self.model)
        methods.add("page.accept", About, self.accept)
        methods.add("page.travel", Travel, self.travel)

    async def _session(self, info: AgentInfo) -> Session:
        session = (await self._sessions.agent(info)).session
        if session.front.running:  # it is refreshed before each step
            return session
        try:
            session.refresh()
        except UsageError:
            # If its role has been removed or disabled, the user needs the page to pick another.
            if session.lead.identity.role in ("", *(role.name for role in session.roles())):
                raise
        return session

    async def commands(self, about: About) -> list[dict[str, str]]:
        return [
            {"name": name, "description": command.description.strip() or name, "hint": command.hint}
            for name, command in (await self._session(about.agent)).commands().items()
            if re.fullmatch(_COMMAND_NAME, name)
        ]

    async def command(self, event: CommandEvent) -> str | None:
        session = await self._session(event.agent)
        try:
            return await session.command(event.line)
        finally:
            self._activity.touch(session.id)

    async def directory(self, _: Nothing) -> str | None:
        """Where `outrider web` was started. A link cannot name a folder, only ask for this one."""
        return self._directory

    async def view(self, about: About) -> View:
        session = await self._session(about.agent)
        live = self._activity.live[session.id]
        version, status = live.version, await self._statuses.of(session)
        role = None if session.mode.fixed_role else session.lead.role.name
        began = time.thread_time()
        members = team(session, live)
        follow_check(members, status.check)
        live.effort = time.thread_time() - began
        tried = [line(a) for a in stored(session.store, session.id, session.workspace.root).rows]
        running, model = session.front.running, await _model(session)
        return View(version, running, role, model, members, status, tried)

    async def model(self, about: About) -> HostRoute | None:
        return await _model(await self._session(about.agent))

    async def leads(self, about: About) -> list[Lead]:
        session, leads = await self._session(about.agent), []
        for role in in_order(role for role in session.roles() if not role.hidden):
            routes = (await session.routing.chain(session.lead, role)).routes
            leads.append(Lead(role.name, role.description, routes[0].name))
        return leads

    async def changed(self, seen: SeenVersion) -> None:
        pause = max(PACE, self._activity.live[seen.session].effort / SHARE)
        await asyncio.gather(self._news(seen), asyncio.sleep(pause))

    async def _news(self, seen: SeenVersion) -> None:
        waits = [asyncio.create_task(self._activity.changed(seen.session, seen.version))]
        if session := self._sessions.open.get(seen.session):
            waits.append(asyncio.create_task(self._statuses.outdated(session, seen.check)))
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()

    async def role(self, choice: RoleChoice) -> None:
        session = await self._session(choice.agent)
        session.feature(RoleSwitch).switch(choice.role)
        self._activity.touch(session.id)

    async def stop(self, target: Target) -> None:
        session = (await self._sessions.agent(target.agent)).session
        if target.id is None or target.id == session.id:
            await session.feature(Stop).stop()
        elif target.id in session.agents:
            await session.host.cancel(target.id)
        elif not any(f.stop(target.id) for f in session.features if isinstance(f, Delegation)):
            raise UsageError("That agent is not running.")

    async def accept(self, about: About) -> None:
        await self.command(CommandEvent(about.agent, "/accept"))

    async def travel(self, wish: Travel) -> Travelled:
        session, force = await self._session(wish.agent), wish.forced is not None
        try:
            done = await rewinding.travel(session.lead, wish.direction, wish.forced, force=force)
        finally:
            self._activity.touch(session.id)
        stuck = (max if done.redo else min)(done.stuck, default=None)
        return Travelled(wish.direction, done.restored + done.git, done.reasons, stuck)
