"""The local services that commands may use unasked. Others may act with the user's rights."""

import re
from contextlib import suppress

import psutil

from outrider.workspace.sandbox.network.registries import HostPort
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
    if isinstance(destination, HostPort):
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
