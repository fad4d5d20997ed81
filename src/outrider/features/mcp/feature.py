"""The user's MCP servers: started when the model first searches, and never listed in a request."""

import asyncio
import contextlib
import functools
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from outrider.base.errors import OutriderError, ToolError
from outrider.base.paths import scratch_prefix
from outrider.core.agent import Agent
from outrider.core.feature import Feature, Step
from outrider.core.messages import ToolSchema
from outrider.core.session import Session
from outrider.core.tool import Call, Tool, ToolResult
from outrider.features.mcp.names import namespace
from outrider.workspace.redact import redact

PATIENCE = 20  # seconds; a slower server goes on starting, and a later search finds its tools
MAX_DESCRIPTION = 2_000
MAX_RESULT = 30_000


@dataclass
class _Use:
    """One agent's dealings with the servers."""

    starts: dict[str, asyncio.Task[None]] = field(default_factory=dict)  # in this turn
    schemas: list[ToolSchema] = field(default_factory=list)


class Mcp(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._uses: defaultdict[str, _Use] = defaultdict(_Use)

    def _servers(self, agent: Agent) -> list[str]:
        """Those that the agent may use now. A server runs outside the sandbox."""
        return [
            name
            for name, server in self.session.config.mcp.items()
            if (server.read_only or agent.policy.permission != "read-only")
            and agent.may_use(self._tool(name, ToolSchema(namespace(name), "", {})))
        ]

    def _tool(self, server: str, schema: ToolSchema) -> Tool[Any]:
        return Tool(
            schema.name,
            schema.description[:MAX_DESCRIPTION],
            dict,
            functools.partial(self._call, server),
            writes=True,
            groups=("mcp", namespace(server)),
            parameters=schema.parameters or {"type": "object"},
            in_host=True,
        )

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        for server in self._servers(agent):
            prefix, schemas = f"{namespace(server)}__", self._uses[agent.id].schemas
            yield from (self._tool(server, s) for s in schemas if s.name.startswith(prefix))

    async def before_step(self, agent: Agent, step: Step) -> None:
        if servers := self._servers(agent):
            agent.tell(f"MCP servers, whose tools `tool` finds: {', '.join(servers)}.", "mcp")
        elif "mcp" in agent.history.topics:
            agent.tell("No MCP server is open to you now.", "mcp")

    async def discover_tools(self, agent: Agent) -> None:
        servers, use = self._servers(agent), self._uses[agent.id]
        if not servers:
            return
        new = {
            n: asyncio.create_task(self._start(agent, n)) for n in servers if n not in use.starts
        }
        use.starts |= new
        if new:
            await asyncio.wait(new.values(), timeout=PATIENCE)
        for name in (name for name, start in new.items() if not start.done()):
            _report(agent, f"The MCP server {name} has not answered in {PATIENCE} s.")
        use.schemas = await self.session.host.tools(agent.id)

    async def _start(self, agent: Agent, name: str) -> None:
        try:
            await self._connect(agent, name)
        except OutriderError:
            why = _last_words(self._log(agent, name)) or "No MCP answer came."
            _report(agent, f"The MCP server {name} did not start; check [mcp.{name}]. {why}")

    async def _call(self, server: str, call: Call, arguments: dict[str, Any]) -> ToolResult:
        if server not in self._servers(call.agent):
            raise ToolError(f"The MCP server {server} is no longer open to you.")
        await self._connect(call.agent, server)
        result = await call.in_host(arguments)
        if result.failed:
            result.text = f"MCP server {server}: {result.text}"
        if len(result.text) > MAX_RESULT:
            whole = self.session.workspace.scratch / f"mcp-{call.id}.txt"
            whole.write_text(redact(result.text), encoding="utf-8", errors="replace")
            result.text = f"{result.text[:MAX_RESULT]}\n[Cut for size; all of it is in {whole}.]"
        return result

    async def _connect(self, agent: Agent, name: str) -> None:
        session, env = self.session, agent.terminal.clean_environment()
        server, log = session.config.mcp[name], self._log(agent, name)
        await session.host.start_mcp(agent.id, name, server, session.workspace.root, env, log)

    def _log(self, agent: Agent, name: str) -> Path:
        return Path(self._logs.name) / f"{namespace(name)}-{agent.id}.log"

    @functools.cached_property
    def _logs(self) -> "tempfile.TemporaryDirectory[str]":
        """Not in the session's scratch folder, where an agent could put a link in a log's place."""
        return tempfile.TemporaryDirectory(prefix=scratch_prefix())

    async def turn_ended(self, agent: Agent) -> None:
        """So a server that failed is tried once in each turn."""
        for start in self._uses.pop(agent.id, _Use()).starts.values():
            start.cancel()

    async def close(self) -> None:
        if "_logs" in vars(self):
            self._logs.cleanup()


def _report(agent: Agent, problem: str) -> None:
    agent.warn(problem)
    agent.tell(f"{problem}\nGo on without it.")


def _last_words(log: Path) -> str:
    with contextlib.suppress(OSError), log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2000))
        return " ".join(redact(file.read().decode(errors="replace")).split())[-300:]
    return ""
