"""One running MCP server, through the official SDK."""

import asyncio
import contextlib
import logging
import os
import shlex
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from mcp import Client, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from outrider.base.errors import ToolError, describe
from outrider.base.phrases import some
from outrider.config.setup.servers import Server
from outrider.features.mcp import transports
from outrider.features.mcp.names import namespace
from outrider.workspace.redact import redact

T = TypeVar("T")
START_SECONDS = 300  # `npx` may have to download it first
CALL_SECONDS = 300
MAX_PAGES = 50

# Its logs would quote addresses and messages on the user's terminal. Failures come as exceptions.
for _name in ("mcp", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class McpConnection:
    """`server` has its variables filled in."""

    def __init__(self, server: Server, cwd: Path, env: Mapping[str, str], root: Path) -> None:
        self.server, self._root = server, root
        self.tools: list[types.Tool] = []
        self.prompts: list[types.Prompt] = []
        self.instructions, self.has_resources = "", False
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - until `close`
        self._client: Client | None = None
        self._failure = ""
        self._ready, self._closing = asyncio.Event(), asyncio.Event()
        # The SDK's scopes must be left by the task that entered them.
        self._task = asyncio.create_task(self._live(cwd, env))

    @property
    def ended(self) -> bool:
        return self._closing.is_set()

    async def started(self) -> None:
        await self._ready.wait()
        if self._client is None:
            raise ToolError(self._failure or "It was stopped.")

    async def _live(self, cwd: Path, env: Mapping[str, str]) -> None:
        server = self.server
        way = (
            transports.remote(server)
            if server.url
            else transports.local(server, cwd, env, self._errors)
        )
        info = types.Implementation(name="outrider", version=version("outrider"))
        client = Client(
            way,
            client_info=info,
            list_roots_callback=self._roots,
            validate_tool_results=False,
            cache=None,
        )
        try:
            async with asyncio.timeout(START_SECONDS) as starting, client:
                self.instructions = client.instructions or ""
                self.has_resources = client.server_capabilities.resources is not None
                await self._list(client)
                starting.reschedule(None)
                self._client = client
                self._ready.set()
                await self._closing.wait()
        except Exception as error:
            self._failure = self._explain(error)
        finally:
            self._client = None
            self._closing.set()
            self._ready.set()

    async def _roots(self, context: object) -> types.ListRootsResult:
        return types.ListRootsResult.model_validate({"roots": [{"uri": self._root.as_uri()}]})

    async def _list(self, client: Client) -> None:
        if client.server_capabilities.tools is not None:
            self.tools = await every(client.list_tools, "tools")
        if client.server_capabilities.prompts is not None:
            with contextlib.suppress(Exception):  # its tools are of use without them
                self.prompts = await every(client.list_prompts, "prompts")

    def summary(self) -> list[str]:
        """For `/mcp`."""
        names = some([tool.name for tool in self.tools], 30) or "no tools"
        lines = [f"{self.server.title}: {names}{'; resources' * self.has_resources}."]
        return lines + [f"  {self.usage(p)}: {p.description or p.name}" for p in self.prompts]

    def usage(self, prompt: types.Prompt) -> str:
        given = prompt.arguments or ()
        names = (a.name.upper() if a.required else f"[{a.name.upper()}]" for a in given)
        return " ".join([f"/{namespace(self.server.name)}__{prompt.name}", *names])

    async def refresh(self) -> None:
        """A server's tools may change as it is used."""
        await self.ask(self._list)

    async def ask(self, request: Callable[[Client], Awaitable[T]]) -> T:
        await self.started()
        assert self._client
        try:
            async with asyncio.timeout(CALL_SECONDS):
                return await request(self._client)
        except Exception as error:
            if isinstance(error, ConnectionClosedError | SessionNotFoundError):
                self._closing.set()  # the next call starts it again
            raise ToolError(f"MCP server {self.server.name}: {self._explain(error)}") from None

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, AuthorizationRequiredError):
            return f"You are not signed in. Run: outrider mcp login {shlex.quote(self.server.name)}"
        if isinstance(error, TimeoutError):
            return f"No answer came in {CALL_SECONDS} s."
        text = describe(error) if isinstance(error, Exception) else ""
        if isinstance(error, FileNotFoundError):
            text = f"{error.strerror}: {error.filename}"
        elif isinstance(error, ConnectionClosedError):
            size = os.fstat(self._errors.fileno()).st_size
            last = os.pread(self._errors.fileno(), 2000, max(0, size - 2000))
            text = " ".join(redact(last.decode(errors="replace")).split())[-300:] or text
        for _, value in (*self.server.headers, ("", self.server.url.partition("?")[2])):
            text = text.replace(value, "…") if len(value) > 8 else text
        return redact(text)[:2000] or type(error).__name__

    async def close(self) -> None:
        if not self._ready.is_set():
            self._task.cancel()
        self._closing.set()
        await asyncio.wait([self._task], timeout=5)
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)
        self._errors.close()


async def every(fetch: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """The items of all the pages of a list."""
    items, cursor = [], None
    for _ in range(MAX_PAGES):
        page = await fetch(cursor=cursor)
        items += getattr(page, field)
        if not (cursor := page.next_cursor):
            break
    return items
