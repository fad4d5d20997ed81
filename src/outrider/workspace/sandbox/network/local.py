"""The local services that commands may use unasked. Others may act with the user's rights."""

import asyncio
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import psutil

from outrider.workspace.sandbox.network.registries import Endpoint
from outrider.workspace.sandbox.network.rules import Destination, Network

# Databases, which loopback reaches anyway; and the system's own list of users and its log.
HARMLESS = re.compile(
    r".*/(\.s\.PGSQL\.\d+|(mysql|mariadb|redis|valkey|mongo|memcached)[^/]*\.sock(et)?)"
    r"|/dev/log|/run/systemd/(journal|userdb)/.*|/var/lib/sss/pipes/nss|/run/nslcd/socket"
)
# These would look a name up for the command. Refused, the C library turns to our name server.
RESOLVERS = re.compile(r"(/var)?/run/(nscd|systemd/resolve|avahi-daemon)/.*")


def served_inside(destination: Destination, network: Network) -> bool:
    """Whether a confined command listens there: on an abstract socket, or on an address of ours."""
    if isinstance(destination, Endpoint):
        own = (entry.address for entries in psutil.net_if_addrs().values() for entry in entries)
        if destination.host not in own:
            return False
    for supervisor in list(network.supervisors):
        with suppress(psutil.Error):
            for process in psutil.Process(supervisor).children(recursive=True):
                with suppress(psutil.Error):
                    if _listens(process, destination):
                        return True
    return False


def _listens(process: psutil.Process, destination: Destination) -> bool:
    if isinstance(destination, str):
        return any(str(each.laddr) == destination for each in process.net_connections("unix"))
    hosts = (destination.host, "0.0.0.0", "::")
    bound = (each.laddr for each in process.net_connections("tcp") if each.status == "LISTEN")
    return any(tuple(address) in [(host, destination.port) for host in hosts] for address in bound)


async def signing_socket(path: str, workspace: Path) -> str | None:
    """What to use for a socket of the user's gpg, if they sign their commits. It is started too.

    For the agent that is its restricted socket, which signs but hands out no key.
    """
    if not await _signs(workspace):
        return None
    listed = (await _output(["gpgconf", "--list-dirs"], Path("/"))).splitlines()
    sockets = {name: unquote(value) for name, _, value in (x.partition(":") for x in listed)}
    for service, usual, safe in (
        ("gpg-agent", "agent-socket", "agent-extra-socket"),
        ("keyboxd", "keyboxd-socket", "keyboxd-socket"),
    ):
        if path == sockets.get(usual):
            await _output(["gpgconf", "--launch", service], Path("/"))
            return sockets.get(safe)
    return None


async def start_signer(workspace: Path) -> None:
    """With the network open, gpg would start an agent in the sandbox, which can read no key."""
    if await _signs(workspace):
        await _output(["gpgconf", "--launch", "gpg-agent"], Path("/"))


async def _signs(workspace: Path) -> bool:
    setting = ["git", "config", "--type=bool", "--get-regexp", r"^(commit|tag)\.gpgsign$"]
    return " true" in await _output(setting, workspace)


async def _output(command: list[str], cwd: Path) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        ran = await asyncio.to_thread(
            subprocess.run, command, cwd=cwd, input=b"", capture_output=True, timeout=10
        )
        return os.fsdecode(ran.stdout)
    return ""
