"""One conversation with a person: the lead, its descendants, and the features that govern them."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from outrider.base.errors import UsageError
from outrider.base.rights import Permission
from outrider.config.catalog.modes import Mode, load_modes
from outrider.config.catalog.roles import Definition, Role, foreign_roles, load_roles
from outrider.config.load import load
from outrider.core import events
from outrider.core.agent import Agent
from outrider.core.assembly import features_of
from outrider.core.changes import Changes
from outrider.core.children import Children
from outrider.core.feature import Command, Feature
from outrider.core.host import Host
from outrider.core.messages import AgentInfo
from outrider.core.models.advice import ADVICE, Advice
from outrider.core.models.fallback import Cooldowns
from outrider.core.models.routing import Routing
from outrider.core.results import Result, RunRequest
from outrider.core.store.store import Store
from outrider.core.user import User
from outrider.workspace.workspace import Workspace

F = TypeVar("F", bound=Feature)


@dataclass
class Services:
    """What all the sessions of one sidecar share."""

    host: Host
    store: Store
    in_web: bool = False  # the host's own UI drives the sessions, and there is no client
    cooldowns: Cooldowns = field(default_factory=Cooldowns)
    flags: dict[str, Any] = field(default_factory=dict)  # those of `outrider web`
    listeners: list[Callable[[events.RunEvent], None]] = field(default_factory=list)
    closers: list[Callable[[], Awaitable[None]]] = field(default_factory=list)  # run at exit


class Session:
    def __init__(self, services: Services, id: str, workspace: Workspace, mode: Mode) -> None:
        self.services, self.host, self.store = services, services.host, services.store
        self.id, self.workspace, self.mode = id, workspace, mode
        self.config = load(workspace.project)
        self.info = AgentInfo(id, str(workspace.root))  # what the host last said about the lead
        self.request: RunRequest | None = None  # the turn that a client is waiting for
        self.user = User(self)
        self._foreign: list[Definition] | None = None
        self._roles: dict[str, Role] | None = None
        self.features: list[Feature] = []
        self.lead = Agent(self, id, None)
        self.agents = {id: self.lead}
        self.features += [kind(self) for kind in features_of(mode)]
        # The services, which every mode has.
        self.changes: Changes = self.feature(Changes)
        self.children: Children = self.feature(Children)
        self.routing: Routing = self.feature(Routing)

    @property
    def front(self) -> Agent:
        """The subagent that the user has spoken to, while it works, and else the lead."""
        return next((a for a in self.agents.values() if a.turn.direct and a.running), self.lead)

    @property
    def flags(self) -> dict[str, Any]:
        return self.request.settings if self.request else self.services.flags

    @property
    def advice(self) -> Advice:
        """How the user takes a next step, in the interface that they are in."""
        if self.services.in_web:
            return ADVICE["page"]
        return ADVICE[self.request.interface if self.request else "command"]

    def refresh(self) -> None:
        """Reread the settings and the lead's role, so that a saved change applies at once."""
        self._roles = None
        self.config = load(self.workspace.project, self.flags)
        own = self.lead.identity.role
        if any(
            mode.fixed_role and mode.role == own != self.mode.role for mode in load_modes().values()
        ):
            own = ""  # it came with the session's earlier mode
        chosen = own or self.config.role or self.mode.role
        self.lead.become(self.mode.role if self.mode.fixed_role else chosen)

    @property
    def permission(self) -> Permission:
        return self.info.permission or self.config.permission

    def feature(self, kind: type[F]) -> F:
        """For the interfaces. A feature reaches another through `Feature.use`."""
        return next(feature for feature in self.features if isinstance(feature, kind))

    def all_roles(self) -> dict[str, Role]:
        """As they were at the last `refresh`. Other tools' agents are looked for between turns."""
        if self._roles is None:
            if self._foreign is None or not self.lead.running:
                self._foreign = list(foreign_roles(self.workspace.project))
            self._roles = load_roles(self.workspace.project, self._foreign)
        return self._roles

    def roles(self) -> list[Role]:
        off = {name for name, settings in self.config.roles.items() if settings.disabled}
        return [role for role in self.all_roles().values() if role.name not in off]

    def commands(self) -> dict[str, Command]:
        return {c.name: c for feature in self.features for c in feature.commands()}

    async def command(self, line: str) -> str | None:
        """Carry out `line` if it is a slash command. A text is the whole reply to it."""
        first, *rest = line.split(maxsplit=1) or [""]
        name = first[1:].lower()
        if not first.startswith("/") or not re.fullmatch(r"\w[\w./:-]*", name):
            return None
        self._roles = None  # it may name one that was saved during this step
        commands = self.commands()
        name = name.replace("/", ":")  # opencode's spelling of a command in a folder
        if name not in commands and name.partition("__")[0] in commands:  # /mcp__server__prompt
            name, rest = name.partition("__")[0], [first.partition("__")[2], " ", *rest]
        if name in commands:
            return await commands[name].run(self.lead, "".join(rest).strip())
        if re.search(r"[./]", first[1:]) or Path(first).exists():  # "/tmp is full" is a task
            return None
        known = ", ".join(f"/{name}" for name in sorted(commands))
        raise UsageError(f"There is no command {first}. The commands are {known}.")

    def child(self, id: str, parent: Agent) -> Agent:
        if id not in self.agents:
            self.agents[id] = Agent(self, id, parent)
        return self.agents[id]

    def emit(self, event: events.RunEvent) -> None:
        for listener in self.services.listeners:
            listener(event)

    def result(self) -> Result:
        turn, ledger = self.lead.turn, self.store.ledger
        return Result(
            session_id=self.id,
            status=turn.status,
            answer=turn.answer,
            files_changed=turn.files_changed,
            check=turn.check,
            warnings=turn.warnings,
            usage=ledger.total(self.id),
            agents=ledger.by_agent(self.id),
            reason=turn.reason,
            output=turn.output,
        )

    async def close(self) -> None:
        async with AsyncExitStack() as afterwards:  # in reverse, and past any failure
            afterwards.callback(self.workspace.close)
            for feature in self.features:
                afterwards.push_async_callback(feature.close)
            await asyncio.gather(*(agent.terminal.close() for agent in self.agents.values()))
