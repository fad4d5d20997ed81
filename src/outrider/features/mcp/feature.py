"""MCP servers: started when the model first searches, and never listed in a request."""

from __future__ import annotations

import asyncio
import functools
import importlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outrider.base.errors import OutriderError, ToolError, UsageError
from outrider.core.agent import Agent
from outrider.core.feature import Command, Feature, Step
from outrider.core.session import Session
from outrider.core.tool import Call, Tool
from outrider.features.mcp.names import namespace
from outrider.features.setup.feature import Setup
from outrider.workspace.redact import redact

if TYPE_CHECKING:
    from outrider.config.setup.servers import Server
    from outrider.features.mcp.connection import McpConnection

PATIENCE = 20  # seconds; a slower server goes on starting, and a later search finds its tools
MAX_INSTRUCTIONS = 4_000


class Mcp(Feature):
    requires = (Setup,)
    follows = ("features.setup.feature",)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._running: dict[Server, McpConnection] = {}  # one of each, for all the session's agents
        self._opening = asyncio.Lock()
        self._starts: dict[str, asyncio.Task[str]] = {}  # in this turn; each gives its problem
        self._searched: defaultdict[str, set[str]] = defaultdict(set)  # by agent

    def _servers(self, agent: Agent) -> dict[str, Server]:
        """Those that the agent may use now. A server runs outside the sandbox."""
        return {
            name: server
            for name, server in self.use(Setup).servers.items()
            if (server.read_only or agent.policy.permission != "read-only") and _open(agent, name)
        }

    def _found(self, agent: Agent) -> list[tuple[Server, McpConnection]]:
        """Those that it has searched, and that are or were running."""
        servers = (s for n, s in self._servers(agent).items() if n in self._searched[agent.id])
        return [(server, self._running[server]) for server in servers if server in self._running]

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        for server, connection in self._found(agent):
            from outrider.features.mcp import offers

            yield from offers.tools(connection, functools.partial(self._for_call, server))

    async def before_step(self, agent: Agent, step: Step) -> None:
        if servers := self._servers(agent):
            agent.tell(f"MCP servers, whose tools `tool` finds: {', '.join(servers)}.", "mcp")
        elif "mcp" in agent.history.topics:
            agent.tell("No MCP server is open to you now.", "mcp")
        for server, connection in self._found(agent):
            if text := redact(connection.instructions.strip())[:MAX_INSTRUCTIONS]:
                agent.tell(f"The MCP server {server.name} says:\n{text}", f"mcp:{server.name}")

    async def discover_tools(self, agent: Agent) -> None:
        servers = self._servers(agent)
        self._searched[agent.id].update(servers)
        for problem in await self._start(servers):
            if problem not in self.session.lead.turn.warnings or not agent.is_lead:
                agent.warn(problem)
                agent.tell(f"{problem}\nGo on without it.")

    async def _start(self, servers: dict[str, Server]) -> list[str]:
        """Each is tried once in a turn. Gives what went wrong."""
        new = {
            n: asyncio.create_task(self._try(s))
            for n, s in servers.items()
            if n not in self._starts
        }
        self._starts |= new
        if new:
            await asyncio.to_thread(importlib.import_module, "outrider.features.mcp.offers")
            await asyncio.wait(new.values(), timeout=PATIENCE)
        problems = (
            start.result() if start.done() else f"The MCP server {name} has not answered yet."
            for name in servers
            for start in [self._starts[name]]
        )
        return list(filter(None, problems))

    async def _try(self, server: Server) -> str:
        try:
            earlier = self._running.get(server)
            if (connection := await self._connect(server)) is earlier:
                await connection.refresh()
        except OutriderError as error:
            where = self.session.workspace.name(server.path)
            return f"The MCP server {server.name}, set in {where}, did not start. {error}"
        return ""

    async def _for_call(self, server: Server, call: Call) -> McpConnection:
        if server.name not in self._servers(call.agent):
            raise ToolError(f"The MCP server {server.name} is no longer open to you.")
        return await self._connect(server)

    async def _connect(self, server: Server) -> McpConnection:
        await asyncio.to_thread(importlib.import_module, "outrider.features.mcp.offers")
        from outrider.features.mcp.connection import McpConnection

        setup, root = self.use(Setup), self.session.workspace.root
        async with self._opening:
            if (connection := self._running.get(server)) is None or connection.ended:
                if connection:
                    await connection.close()
                if await setup.untrusted([server]):
                    raise ToolError("It has changed since it was trusted. Run `outrider trust`.")
                project = setup.trust.folder(server) if server.base else root
                filled = server.filled(project)
                # In a repository that is not trusted, `npx` or `python -m` could run its code.
                cwd = (project if server.base else Path.home()) / filled.cwd
                env = self.session.lead.terminal.clean_environment()
                env["CLAUDE_PROJECT_DIR"] = str(project)
                connection = self._running[server] = McpConnection(filled, cwd, env, root)
        await connection.started()
        return connection

    def commands(self) -> Iterable[Command]:
        about = "List the MCP servers, or use one's prompt"
        yield Command("mcp", about, self._command, "[server prompt arguments]")

    async def _command(self, agent: Agent, line: str) -> str | None:
        """`/mcp__notes__review x` comes here as `notes__review x`."""
        setup = self.use(Setup)
        waiting = await setup.read() if not agent.running else []
        if not line:
            held = [f"{p.title}: waiting for trust." for p in waiting if p.title.startswith("MCP")]
            return (
                "\n".join([*await self._overview(setup.servers), *held]) or "No MCP server is set."
            )
        first, _, rest = line.partition(" ")
        server, joined, prompt = first.partition("__")
        if not joined:
            prompt, _, rest = rest.strip().partition(" ")
        known = {namespace(name).lower(): each for name, each in setup.servers.items()}
        if not (chosen := known.get(f"mcp__{server}".lower())):
            raise UsageError(f"There is no MCP server {server!r} that may run. /mcp lists them.")
        connection = await self._connect(chosen)
        from outrider.features.mcp.offers import prompt_text

        text = await prompt_text(connection, prompt, rest, self.session.workspace.scratch)
        agent.tell(f"That command means:\n{text}")
        return None

    async def _overview(self, servers: dict[str, Server]) -> list[str]:
        lines = []
        for problem, server in zip(
            await asyncio.gather(*(self._start({n: s}) for n, s in servers.items())),
            servers.values(),
            strict=True,
        ):
            lines += problem or self._running[server].summary()
        if not self.session.lead.running:
            self._forget_starts()
        return lines

    async def turn_ended(self, agent: Agent) -> None:
        if not agent.is_lead:
            self._searched.pop(agent.id, None)
            return
        self._forget_starts()

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:  # a server that was changed or removed
            for server in self._running.keys() - self.use(Setup).servers.values():
                await self._running.pop(server).close()

    def _forget_starts(self) -> None:
        for start in self._starts.values():
            start.cancel()
        self._starts = {}

    async def close(self) -> None:
        self._forget_starts()
        await asyncio.gather(*(connection.close() for connection in self._running.values()))


def _open(agent: Agent, server: str) -> bool:
    """Whether it may use all of the server's tools, or one that its role names."""
    group = namespace(server)
    names = [group, *(tool for tool in agent.role.tools or () if tool.startswith(f"{group}__"))]
    return any(agent.may_use(Tool(name, "", dict, _idle, groups=("mcp", group))) for name in names)


async def _idle(call: Call, arguments: object) -> str:
    raise NotImplementedError
