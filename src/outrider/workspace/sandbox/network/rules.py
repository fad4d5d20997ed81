"""What may be reached: by default, by the user's settings, or once they have been asked."""

import asyncio
import ipaddress
import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from outrider.workspace.sandbox.network.registries import HostPort, Sources, sources

Destination = HostPort | str  # a host's port, or a Unix socket: its path, or `@` and its name
HOST = re.compile(r"[a-z0-9_.-]{1,253}|[0-9a-f:.]{2,45}")
_WITH_PORT = re.compile(r"([^:]+|\[.+\]):(\d+)")


class Network:
    """The defaults, with nobody to ask. A session overrides the first four members."""

    @property
    def open(self) -> bool:
        return False

    @property
    def can_ask(self) -> bool:
        return False

    def patterns(self) -> Iterable[str]:
        """What the user has allowed, in the form of `allowed_hosts`."""
        return ()

    async def ask(self, destination: Destination) -> bool | None:
        """Whether the user allows it, or None if nobody is there."""
        return None

    def __init__(self) -> None:
        self.refused: dict[Destination, bool] = {}  # not yet reported; True if the user refused
        self.answers: dict[str, bool] = {}  # by `subject`, so that a retry does not ask again
        self.names: list[str] = []  # those that commands have looked up; see `names.py`
        self.supervisors: set[int] = set()  # of the sandboxes that are running
        self.waiting: set[asyncio.Future[bool | None]] = set()
        self._asking = asyncio.Lock()

    def __eq__(self, other: object) -> bool:
        """It is consulted at each connection, so policies that differ only in it are the same."""
        return isinstance(other, Network)

    def __hash__(self) -> int:
        return 0

    @cached_property
    def sources(self) -> Sources:
        return sources()

    def allows(self, destination: Destination) -> bool:
        """Without asking. Port 0 stands for any port of the host."""
        if isinstance(destination, HostPort):
            host, port = destination
            if is_loopback(host):
                return True
            if any(host == h and port in (0, p) for h, p in self.sources.hosts):
                return True
        if self.answers.get(subject(destination)):
            return True
        return any(matches(pattern, destination) for pattern in self.patterns())

    async def permit(self, destination: Destination) -> bool:
        """Asks if need be, and notes a refusal."""
        if self.allows(destination):
            return True
        async with self._asking:
            if self.allows(destination):  # given while this one waited its turn
                return True
            answer = self.answers.get(subject(destination))
            if answer is None and self.can_ask:
                asked = asyncio.ensure_future(self.ask(destination))
                self.waiting.add(asked)
                asked.add_done_callback(self.waiting.discard)
                if (answer := await asked) is not None:
                    self.answers[subject(destination)] = answer
        if not answer:
            self.refused[destination] = answer is not None
        return bool(answer)


def subject(destination: Destination) -> str:
    """What an approval covers, as `allowed_hosts` would name it."""
    return destination.host if isinstance(destination, HostPort) else destination


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def matches(pattern: str, destination: Destination) -> bool:
    if isinstance(destination, str):
        if pattern.startswith(("/", "~/")):
            return fnmatchcase(destination, os.path.realpath(Path(pattern).expanduser()))
        return pattern == destination
    host, port = destination
    if named := _WITH_PORT.fullmatch(pattern):
        if port not in (0, int(named[2])):
            return False
        pattern = named[1]
    pattern = pattern.strip("[]").rstrip(".").lower()
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(pattern, strict=False)
    except ValueError:
        return host.endswith(pattern[1:]) if pattern.startswith("*.") else host == pattern
