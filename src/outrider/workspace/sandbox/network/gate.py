"""Tells one sandbox's supervisor where a connection may go. `guard/sockets.py` asks."""

import asyncio
import errno
import ipaddress
import os
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from outrider.workspace.sandbox.network.registries import HostPort
from outrider.workspace.sandbox.network.rules import Network, is_loopback
from outrider.workspace.sandbox.signing import signing_socket

_Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
_LOOPBACK, _DNS = "127.0.0.1", 53
_PEER = 17  # SO_PEERCRED, a name that macOS lacks


class Gate:
    """Its name server and proxies start when a command first needs them, and end with it."""

    def __init__(self, network: Network, workspace: Path) -> None:
        self.address = f"\0outrider-{os.urandom(16).hex()}"
        self.proxy_ports = [port for host, port in network.sources.proxies if is_loopback(host)]
        self._network, self._workspace = network, workspace
        self._running, self._starting = ExitStack(), asyncio.Lock()
        self._ports: dict[HostPort | str | None, int] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def listen(self) -> None:
        server = await asyncio.start_unix_server(self._tracked(self._answer), self.address)
        self._running.callback(server.close)

    def watch(self, supervisor: int) -> None:
        self._network.supervisors.add(supervisor)
        self._running.callback(self._network.supervisors.discard, supervisor)

    async def proxy(self, upstream: HostPort | None) -> int:
        """The port of a proxy that holds its clients to the rules."""
        from outrider.workspace.sandbox.network.proxy import Relay

        async with self._starting:
            if upstream not in self._ports:
                relay = self._tracked(lambda *ends: Relay(self._network, upstream, *ends).run())
                server = await asyncio.start_server(relay, _LOOPBACK, 0)
                self._running.callback(server.close)
                self._ports[upstream] = server.sockets[0].getsockname()[1]
        return self._ports[upstream]

    def close(self) -> None:
        self._running.close()
        for task in self._tasks:
            task.cancel()

    def _tracked(
        self, handle: _Handler
    ) -> Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]:
        async def run(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer):
                await handle(reader, writer)

        def start(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._tasks.add(task := asyncio.create_task(run(reader, writer)))
            task.add_done_callback(self._tasks.discard)

        return start

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, _PEER, 12)
        if struct.unpack("iII", peer)[0] not in self._network.supervisors:
            return
        with suppress(OSError, ValueError):
            kind, _, given = (await reader.readline()).decode().partition(" ")
            if kind == "gpg":
                allowed, code = await self._signer(bytes.fromhex(given)), 0
            elif kind == "unix":
                allowed, code = await self._socket(bytes.fromhex(given)), errno.ECONNREFUSED
            else:
                allowed, code = await self._host(kind, bytes.fromhex(given)), errno.ENETUNREACH
            writer.write((f"yes {allowed.hex()}" if allowed else f"no {code}").encode())

    async def _host(self, kind: str, given: bytes) -> bytes | None:
        """`given` and the result are a port and an address, as they are sent."""
        from outrider.workspace.sandbox.network import names

        network = self._network
        port, address = int.from_bytes(given[:2]), ipaddress.ip_address(given[2:])
        local = is_loopback(str(address))
        meant = [HostPort(name, port) for name in names.names_of(address, network)]
        if port == _DNS and (kind != "tcp" or local):
            return None if kind == "tcp" else _packed(_LOOPBACK, await self._name_server())
        for proxy in network.sources.proxies:
            if proxy in meant or (local and proxy.port == port and is_loopback(proxy.host)):
                return _packed(_LOOPBACK, await self.proxy(proxy)) if kind == "tcp" else None
        target = next(filter(network.allows, meant), None)
        if target is None:
            if kind == "udp":
                return None  # nothing is sent yet: programs do this to learn their own address
            if await self._inside(HostPort(str(address), port)):
                return given
            if not await network.permit(target := meant[0]):
                return None
        if meant[-1].host == str(address):  # it is no stand-in
            return given
        found = [host for host in await names.resolve(target.host) if ":" not in host]
        if found and is_loopback(found[0]) and port in self.proxy_ports:
            return None
        return _packed(found[0], port) if found else None

    async def _socket(self, given: bytes) -> bytes | None:
        from outrider.workspace.sandbox.network import local

        name = os.fsdecode(given).replace("\0", "@")
        if name.startswith("/"):
            if local.RESOLVERS.fullmatch(name) or not Path(name).is_socket():
                return None
            if local.HARMLESS.fullmatch(name):
                return given
        elif f" {name}\n" not in Path("/proc/net/unix").read_text(errors="surrogateescape"):
            return None  # nothing listens, so there is nothing to ask about
        elif await self._inside(name):
            return given
        return given if await self._network.permit(name) else None

    async def _signer(self, given: bytes) -> bytes | None:
        """A NUL alone means that it is a socket like any other."""
        return os.fsencode(await signing_socket(os.fsdecode(given), self._workspace) or "\0")

    async def _inside(self, destination: HostPort | str) -> bool:
        from outrider.workspace.sandbox.network.local import served_inside

        return await asyncio.to_thread(served_inside, destination, self._network)

    async def _name_server(self) -> int:
        from outrider.workspace.sandbox.network.names import NameServer

        async with self._starting:
            if "names" not in self._ports:
                transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
                    lambda: NameServer(self._network), (_LOOPBACK, 0)
                )
                self._running.callback(transport.close)
                self._ports["names"] = transport.get_extra_info("sockname")[1]
        return self._ports["names"]


def _packed(host: str, port: int) -> bytes:
    return port.to_bytes(2) + ipaddress.ip_address(host).packed
