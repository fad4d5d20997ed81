"""The ways to reach a server. Imported with the SDK, when a server is first needed."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import IO

import anyio
import httpx2
from mcp import types
from mcp.client._transport import TransportStreams
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from outrider.config.setup.servers import Server
from outrider.features.mcp.oauth import signed_in
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.sandbox.process import spawn

MAX_MESSAGE = 64 * 2**20
GRACE = 0.5  # seconds for a server to end by itself
_TIMEOUT = httpx2.Timeout(30, read=600)


@contextlib.asynccontextmanager
async def remote(server: Server) -> AsyncIterator[TransportStreams]:
    headers = dict(server.headers)
    auth = None if "authorization" in map(str.lower, headers) else signed_in(server.url)
    if server.sse:
        async with sse_client(server.url, headers, timeout=30, auth=auth) as streams:
            yield streams
        return
    async with (
        httpx2.AsyncClient(headers=headers, timeout=_TIMEOUT, auth=auth) as http,
        streamable_http_client(
            server.url, http_client=http, max_sse_event_size=MAX_MESSAGE
        ) as both,
    ):
        yield both


@contextlib.asynccontextmanager
async def local(
    server: Server, cwd: Path, env: Mapping[str, str], errors: IO[bytes]
) -> AsyncIterator[TransportStreams]:
    """Not the SDK's own, which would leave the server running after `kill -9`."""
    pipe = asyncio.subprocess.PIPE
    process = await spawn(
        server.command,
        Policy("full-access", cwd),
        cwd=cwd,
        env={**env, **dict(server.env)},
        scratch=None,
        stdin=pipe,
        stdout=pipe,
        stderr=errors,
        limit=MAX_MESSAGE,
    )
    stdin, stdout = process.stdin, process.stdout
    assert stdin and stdout
    arriving, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
    sent, leaving = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with arriving:
            while line := await stdout.readline():
                with contextlib.suppress(ValueError):  # servers also print banners there
                    message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                    await arriving.send(SessionMessage(message))

    async def write() -> None:
        async for each in leaving:
            text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
            stdin.write(f"{text}\n".encode())

    pumps = [asyncio.create_task(read()), asyncio.create_task(write())]
    try:
        yield received, sent
    finally:
        for pump in pumps:
            pump.cancel()
        try:
            stdin.close()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), GRACE)
        finally:
            await process.kill()
            await asyncio.gather(*pumps, return_exceptions=True)
