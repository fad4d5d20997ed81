"""Reads hooks, servers and rules once in a turn, asks for trust, and warns of what is left out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from outrider.config.catalog.files import FileUse, Source
from outrider.config.catalog.roles import read_roles
from outrider.config.load import project_file
from outrider.config.rules import Rule
from outrider.config.setup.files import settings_files
from outrider.core.agent import Agent
from outrider.core.approvals import Approval
from outrider.core.feature import Command, Feature
from outrider.core.session import Session

if TYPE_CHECKING:
    from outrider.config.setup.hooks import Hook
    from outrider.config.setup.servers import Server
    from outrider.config.setup.trust import Program, Trust


class Setup(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.hooks: list[Hook] = []  # these two could run when the turn began
        self.servers: dict[str, Server] = {}
        self.rules: list[Rule] = []
        self._refused: set[str] = set()  # fingerprints
        self._warned: set[FileUse] = set()

    @property
    def trust(self) -> Trust:
        from outrider.config.setup.trust import Trust

        return Trust(self.session.workspace.project, self.session.workspace.root)

    def commands(self) -> Iterable[Command]:
        yield Command("trust", "Let the project's hooks and MCP servers run", self._command)

    async def _command(self, agent: Agent, arguments: str) -> str:
        self._refused.clear()
        if not await self.read():
            return "Nothing is waiting for trust."
        return "Nothing was trusted. `outrider trust` does it from a terminal."

    async def turn_started(self, agent: Agent) -> None:
        if not agent.is_lead:
            return
        project = self.session.workspace.project
        entries = read_roles(project)[1]
        if waiting := await self.read(entries):
            titles = ", ".join(dict.fromkeys(program.title for program in waiting))
            agent.warn(f"Waiting for trust, and so not run: {titles}. Run `outrider trust`.")
        for entry in entries:
            if entry.loud and entry not in self._warned:
                self._warned.add(entry)
                agent.warn(f"{self.session.workspace.name(entry.path)}: {entry.detail}")

    async def read(self, entries: list[FileUse] | None = None) -> list[Program]:
        """Gives those that still wait for trust, and adds to `entries` what is left out."""
        project, config = self.session.workspace.project, self.session.config
        self.hooks, self.servers, self.rules = [], {}, []
        own = project_file(project)
        hooked = own is not None and own.exists() and Source(own).load(_names_hooks)
        files = settings_files(project)
        if not (files or config.hooks or config.mcp or hooked):
            return []
        from outrider.config.setup.permissions import file_rules
        from outrider.config.setup.programs import read_programs
        from outrider.features.setup.settings import settings_entries

        self.rules = [rule for file in files for rule in file_rules(file, project)[0]]
        programs = read_programs(project, config)
        if entries is not None:
            entries += [*programs.left_out, *settings_entries(project)]
        waiting = await self.untrusted(programs.all())
        self.hooks = [hook for hook in programs.hooks if hook not in waiting]
        self.servers = {
            n: server for n, server in programs.servers.items() if server not in waiting
        }
        return waiting

    async def untrusted(self, programs: Sequence[Program]) -> list[Program]:
        """Those that may not run as they are now. The user is asked once about each version."""
        trust = self.trust
        waiting = trust.waiting(programs)
        if new := {p: mark for p, mark in waiting.items() if mark not in self._refused}:
            from outrider.features.setup.wording import QUESTION, described

            decision = await self.session.user.approve(Approval(QUESTION, described(trust, new)))
            if decision:
                trust.grant(new.values())  # as they were shown, not as they may be by now
                waiting = trust.waiting(programs)
            elif decision.answered:
                self._refused.update(new.values())
        return list(waiting)


def _names_hooks(settings: Source) -> bool:
    return "hooks" in settings.text()
