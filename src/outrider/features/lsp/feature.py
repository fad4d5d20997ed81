"""The `lsp` tool, and the errors that an edit introduced."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from outrider.base.errors import ToolError
from outrider.core.agent import Agent
from outrider.core.edits import apply
from outrider.core.feature import Feature, Step
from outrider.core.session import Session
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.workspace.editing.change import Change, Planned
from outrider.workspace.sandbox.policy import Policy

if TYPE_CHECKING:
    from outrider.features.lsp.servers import LanguageServers

DESCRIPTION = description(__file__)


class Args(msgspec.Struct, rename="camel"):
    operation: Literal["definition", "references", "hover", "symbols", "diagnostics", "rename"]
    file_path: str = ""
    line: int = 0
    symbol: str = ""
    new_name: str = ""
    query: str = ""


class Lsp(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        # A server may run the project's code, so agents share one only if their rights are equal.
        self._servers: dict[Policy, LanguageServers] = {}
        self._started_under: object = None

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        yield Tool("lsp", DESCRIPTION, Args, self._ask, writes=True)

    async def _ask(self, call: Call, args: Args) -> str | ToolResult:
        servers, path = self._servers_for(call.agent), call.path(args.file_path)
        if args.operation == "symbols":
            return await servers.symbols(path if args.file_path else None, args.query)
        if not args.file_path:
            raise ToolError(f"{args.operation} needs filePath.")
        if args.operation == "diagnostics":
            return await servers.diagnostics(path)
        if args.line < 1 or not args.symbol:
            raise ToolError(f"{args.operation} needs line (from 1) and symbol, a name on it.")
        if args.operation != "rename":
            answer: str = await getattr(servers, args.operation)(path, args.line, args.symbol)
            return answer
        agent = call.agent
        if agent.writes == "nothing" or not any("edit" in t.groups for t in agent.tools.values()):
            raise ToolError("rename edits files, which you may not do. references lists the uses.")
        if not args.new_name:
            raise ToolError("rename needs newName.")
        changes = await servers.rename(path, args.line, args.symbol, args.new_name)
        return await apply(call, lambda: Planned(changes))

    def _servers_for(self, agent: Agent) -> LanguageServers:
        from outrider.features.lsp.servers import LanguageServers

        workspace, policy = self.session.workspace, agent.policy
        if not self._servers:
            self._started_under = self._conditions
        if policy not in self._servers:
            env, configured = agent.terminal.clean_environment(), self.session.config.lsp
            self._servers[policy] = LanguageServers(
                workspace.root, policy, configured, env, workspace.scratch, cache=workspace.cache
            )
        return self._servers[policy]

    @property
    def _conditions(self) -> object:
        return self.session.lead.policy, self.session.config.lsp

    async def before_step(self, agent: Agent, step: Step) -> None:
        if self._servers and self._started_under != self._conditions:
            await self.close()

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> str | None:
        read_only = self.session.workspace.policy("read-only")
        for policy in dict.fromkeys([call.agent.policy, read_only]):
            if policy in self._servers and (new := await self._servers[policy].introduced(changes)):
                return new
        return None

    async def close(self) -> None:
        running, self._servers = self._servers, {}
        await asyncio.gather(*(servers.close() for servers in running.values()))
