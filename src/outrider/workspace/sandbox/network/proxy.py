"""A proxy that passes on only what is for an allowed host. It speaks HTTP and SOCKS 5.

On Linux it stands before the user's own proxy. On macOS it is the only way out.
"""

import asyncio
import ipaddress
import re
from asyncio import StreamReader, StreamWriter
from contextlib import ExitStack, closing, suppress

from outrider.workspace.sandbox.network.names import names_of
from outrider.workspace.sandbox.network.registries import HostPort, endpoint
from outrider.workspace.sandbox.network.rules import HOST, Network

_REQUEST = re.compile(rb"(\w+) (?:https?://)?([\w.:\[\]-]+)(/\S*)? HTTP/1\.[01]\r\n")
_END = b"\r\n\r\n"
_REFUSED = (
    b"HTTP/1.1 403 Not allowed by the sandbox\r\nContent-Length: 0\r\nConnection: close" + _END
)
_SOCKS, _PASSWORD, _SOCKS_REFUSED = b"\5", 2, b"\5\2\0\1" + bytes(6)


class Relay:
    """One client's connection. Without `upstream`, the user's proxy, hosts are reached directly."""

    def __init__(
        self,
        network: Network,
        upstream: HostPort | None,
        reader: StreamReader,
        writer: StreamWriter,
    ) -> None:
        self._network, self._upstream = network, upstream
        self._reader, self._writer = reader, writer
        self._opened = ExitStack()

    async def run(self) -> None:
        broken = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)
        with self._opened, suppress(*broken):
            first = await self._reader.readexactly(1)
            if first == _SOCKS and self._upstream:
                await self._socks(self._upstream)
            else:
                await self._http(first + await self._reader.readuntil(_END))

    async def _http(self, head: bytes) -> None:
        if not (target := await self._target(head)):
            return
        reader, writer = await self._open(self._upstream or target)
        if head.startswith(b"CONNECT "):
            reply = b"HTTP/1.1 200 OK" + _END
            if self._upstream:
                writer.write(head)
                reply = await reader.readuntil(_END)
            if reply[9:10] == b"2":
                self._writer.write(reply)
                await self._tunnel(reader, writer)
            else:  # no tunnel, so what the client sends next would be a request that nobody saw
                kept = re.sub(rb"(?i)\r\n(content-length|transfer-encoding):[^\r]*", b"", reply)
                self._writer.write(kept[:-2] + b"Content-Length: 0\r\nConnection: close" + _END)
            return
        requests = asyncio.create_task(self._requests(head, target, writer))
        self._opened.callback(requests.cancel)
        await _pump(reader, self._writer)

    async def _requests(self, head: bytes, first: HostPort, writer: StreamWriter) -> None:
        """Each request on a connection names its own host."""
        with closing(writer), suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            while True:
                writer.write(
                    head if self._upstream else re.sub(rb"http://[^/ ]+", b"", head, count=1)
                )
                await self._body(head.lower(), writer)
                head = await self._reader.readuntil(_END)
                target = await self._target(head)
                if not target or head.startswith(b"CONNECT "):
                    return
                if not self._upstream and target != first:
                    return

    async def _body(self, head: bytes, writer: StreamWriter) -> None:
        if b"\r\ntransfer-encoding:" in head:
            size = -1
            while size:
                writer.write(line := await self._reader.readline())
                size = int(line.partition(b";")[0], 16)
                await self._copy(size + 2, writer)
        elif length := re.search(rb"\r\ncontent-length: *(\d+)", head):
            await self._copy(int(length[1]), writer)

    async def _copy(self, size: int, writer: StreamWriter) -> None:
        while size > 0:
            writer.write(part := await self._reader.readexactly(min(size, 2**16)))
            await writer.drain()
            size -= len(part)

    async def _target(self, head: bytes) -> HostPort | None:
        """The host that a request is for, unless it is refused."""
        request = _REQUEST.match(head)
        secure = b" https://" in head.partition(b"\r\n")[0]
        target = request and endpoint(f"{'https' if secure else 'http'}://{request[2].decode()}")
        if target and HOST.fullmatch(target.host) and await self._network.permit(target):
            return target
        self._writer.write(_REFUSED)
        return None

    async def _socks(self, upstream: HostPort) -> None:
        reader, writer = await self._open(upstream)
        writer.write(_SOCKS + await self._counted())
        self._writer.write(method := await reader.readexactly(2))
        if method[1] == _PASSWORD:
            writer.write(await self._reader.readexactly(1) + await self._counted())
            writer.write(await self._counted())
            self._writer.write(await reader.readexactly(2))
        _, command, _, kind = await self._reader.readexactly(4)
        if kind == 3:
            host = (await self._counted())[1:].decode().lower()
        else:
            packed = await self._reader.readexactly(4 if kind == 1 else 16)
            host = names_of(ipaddress.ip_address(packed), self._network)[0]
        port = await self._reader.readexactly(2)
        target = HostPort(host, int.from_bytes(port))
        if command == 1 and HOST.fullmatch(host) and await self._network.permit(target):
            writer.write(b"\5\1\0\3" + bytes([len(host)]) + host.encode() + port)
            await self._tunnel(reader, writer)
        else:
            self._writer.write(_SOCKS_REFUSED)

    async def _counted(self) -> bytes:
        size = await self._reader.readexactly(1)
        return size + await self._reader.readexactly(size[0])

    async def _open(self, target: HostPort) -> tuple[StreamReader, StreamWriter]:
        reader, writer = await asyncio.open_connection(*target)
        self._opened.callback(writer.close)
        return reader, writer

    async def _tunnel(self, reader: StreamReader, writer: StreamWriter) -> None:
        await asyncio.gather(_pump(self._reader, writer), _pump(reader, self._writer))


async def _pump(source: StreamReader, sink: StreamWriter) -> None:
    try:
        while data := await source.read(2**18):
            sink.write(data)
            await sink.drain()
        sink.write_eof()
    except (OSError, RuntimeError):  # either side has gone
        sink.close()
