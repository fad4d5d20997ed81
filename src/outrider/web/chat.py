"""What the page shows of one chat, and what the user can do to it from there."""

import asyncio
import re

from msgspec import Struct

from outrider.core.session import Session
from outrider.errors import UsageError
from outrider.features.delegation import Delegation
from outrider.features.role_switch import RoleSwitch
from outrider.features.stop import Stop
from outrider.host.protocol import AgentInfo, CommandEvent
from outrider.sidecar.dispatch import Methods
from outrider.sidecar.sessions import Sessions
from outrider.web.activity import Activity
from outrider.web.status import Status, Statuses
from outrider.web.team import Team, team

PACE = 0.2  # seconds between two views, however many agents are at work
_COMMAND_NAME = r"[a-z][a-z0-9_-]*"  # dsh takes no others


class Nothing(Struct):
    pass


class About(Struct):
    agent: AgentInfo


class Choice(About):
    role: str


class Target(About):
    id: str | None = None  # None is every agent


class Seen(Struct):
    session: str
    version: int


class View(Struct):
    version: int
    running: bool
    role: str
    roles: dict[str, str]  # those that may lead, with their descriptions
    team: Team
    status: Status


class Chat:
    def __init__(self, sessions: Sessions, directory: str | None) -> None:
        self._sessions, self._directory = sessions, directory
        self._activity, self._statuses = Activity(sessions), Statuses()

    def register(self, methods: Methods) -> None:
        methods.add("commands", About, self.commands)
        methods.add("command", CommandEvent, self.command)
        methods.add("page.directory", Nothing, self.directory)
        methods.add("page.view", About, self.view)
        methods.add("page.changed", Seen, self.changed)
        methods.add("page.role", Choice, self.role)
        methods.add("page.stop", Target, self.stop)
        methods.add("page.undo", About, self.undo)

    async def _session(self, info: AgentInfo) -> Session:
        session = (await self._sessions.agent(info)).session
        if not session.lead.running:  # a running one is refreshed before each step
            session.refresh()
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
        # Those made to lead come first.
        roles = sorted(session.roles(), key=lambda role: role.kind == "subagent")
        offered = {
            r.name: r.description for r in roles if not (r.hidden or session.mode.fixed_role)
        }
        lead = session.lead
        return View(version, lead.running, lead.role.name, offered, team(session, live), status)

    async def changed(self, seen: Seen) -> None:
        await asyncio.gather(
            self._activity.changed(seen.session, seen.version), asyncio.sleep(PACE)
        )

    async def role(self, choice: Choice) -> None:
        session = (await self._sessions.agent(choice.agent)).session  # its old role may be gone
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

    async def undo(self, about: About) -> str | None:
        return await self.command(CommandEvent(about.agent, "/undo"))
