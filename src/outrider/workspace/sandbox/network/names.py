"""The name server of confined commands. A look-up of a host that is not allowed goes no further.

It answers with an address that stands for the name, so a later connection shows which host was
meant, however many others share its real address.
"""

import asyncio
import ipaddress
import socket
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

from outrider.workspace.sandbox.network.registries import HostPort
from outrider.workspace.sandbox.network.rules import HOST, Network, is_loopback

_STAND_INS = ipaddress.IPv4Network("198.19.0.0/16")  # reserved, and never routed
_IPV4, _NO_SUCH_NAME = 1, 3


class NameServer(asyncio.DatagramProtocol):
    def __init__(self, network: Network) -> None:
        self._network = network
        self._answering: set[asyncio.Task[None]] = set()

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        for task in self._answering:
            task.cancel()

    def datagram_received(self, data: bytes, addr: Any) -> None:
        task = asyncio.create_task(self._answer(data, addr))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def _answer(self, query: bytes, sender: Any) -> None:
        labels, at = [], 12
        try:
            while size := query[at]:
                labels.append(query[at + 1 : at + 1 + size].decode("latin-1").lower())
                at += 1 + size
            (kind,) = struct.unpack_from("!H", query, at + 1)
        except (IndexError, struct.error):
            return
        # Every host has an IPv4 stand-in, so other records are empty and need no look-up.
        address = await self._address(".".join(labels)) if kind == _IPV4 else b""
        flags = 0x8180 | (_NO_SUCH_NAME if address is None else 0)
        reply = query[:2] + struct.pack("!5H", flags, 1, bool(address), 0, 0) + query[12 : at + 5]
        if address:
            reply += struct.pack("!HHHIH", 0xC00C, _IPV4, 1, 0, 4) + address
        self._transport.sendto(reply, sender)

    async def _address(self, name: str) -> bytes | None:
        network = self._network
        if not HOST.fullmatch(name):
            return None
        known = [n for n in spellings(name) if network.allows(HostPort(n, 0))]
        if any(is_loopback(n) or n == socket.gethostname().lower() for n in spellings(name)):
            return bytes((127, 0, 0, 1))
        if proxy := {host for host, _ in network.sources.proxies}.intersection(spellings(name)):
            name = proxy.pop()
        elif known:
            name = known[0]
            if not network.sources.proxies and not await resolve(name):
                return None
        else:
            name = spellings(name)[-1]
            if name.endswith(".invalid"):  # tests use it for a host that is not there
                return None
            if not network.can_ask:  # as on a machine that is offline
                network.refused[HostPort(name, 0)] = False
                return None
        if name not in network.names:
            if len(network.names) >= _STAND_INS.num_addresses - 1:
                return None
            network.names.append(name)
        return _STAND_INS[network.names.index(name) + 1].packed


def spellings(name: str) -> list[str]:
    """`name`, and the same less a domain that the resolver may have added to it."""
    searched = (line[1:] for line in _lines("/etc/resolv.conf") if line[0] in ("search", "domain"))
    domains = sorted((f".{domain.rstrip('.')}" for line in searched for domain in line), key=len)
    return [name, *(name.removesuffix(domain) for domain in domains if name.endswith(domain))]


def names_of(address: ipaddress.IPv4Address | ipaddress.IPv6Address, network: Network) -> list[str]:
    """What a command may have meant by `address`, the most telling first."""
    if address in _STAND_INS and 0 < (number := int(address) & 0xFFFF) <= len(network.names):
        return [network.names[number - 1]]
    listed = (line[1:] for line in _lines("/etc/hosts") if line[0] == str(address))
    return [*(name for names in listed for name in names if HOST.fullmatch(name)), str(address)]


async def resolve(host: str) -> list[str]:
    """Its real addresses."""
    with suppress(OSError, UnicodeError):
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return [str(entry[4][0]) for entry in found]
    return []


def _lines(file: str) -> list[list[str]]:
    with suppress(OSError):
        lines = Path(file).read_text(errors="replace").lower().splitlines()
        return [words for line in lines if (words := line.partition("#")[0].split())]
    return []
