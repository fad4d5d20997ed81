"""Connects the sidecar to its peers, and closes everything when one of them goes."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable
from typing import Any

from outrider.base.methods import Methods
from outrider.base.paths import journal
from outrider.base.rpc import MAX_MESSAGE_BYTES, Handler, Peer
from outrider.core.loop.steps import Loop
from outrider.core.session import Services
from outrider.core.sessions import Sessions
from outrider.core.store.store import Store
from outrider.hosts.dsh.operations import DshHost
from outrider.runtime.sidecar.runs import Runs
from outrider.workspace.editing.commit import recover

# Seconds after which SIGALRM ends the process, whatever it waits for. Nobody may be left to kill
# it, and asyncio's own shutdown can wait for ever on a subprocess that was just starting.
CLOSING, EXITING = 60, 5


async def _connect(name: str, fd: int, handler: Handler) -> Peer:
    # Node gives a child Unix sockets for its pipes, so either launcher's descriptor will do.
    sock = socket.socket(fileno=fd)
    sock.set_inheritable(False)
    reader, writer = await asyncio.open_connection(sock=sock, limit=MAX_MESSAGE_BYTES)
    return Peer(name, reader, writer, handler)


async def serve(
    client_fd: int | None, extend: Callable[[Sessions, Methods], None] | None = None
) -> None:
    """`extend` adds to what the bridge may call."""
    from_bridge, from_client = Methods(), Methods()
    bridge = await _connect("dsh", os.dup(0), from_bridge)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with Store() as store:
        await asyncio.to_thread(recover, journal())
        host = DshHost(bridge)
        sessions = Sessions(Services(host, store, in_web=client_fd is None))
        host.register(Loop(sessions), from_bridge)
        if extend:
            extend(sessions, from_bridge)
        peers = [bridge]
        if client_fd is not None:
            client = await _connect("The client", client_fd, from_client)
            Runs(sessions, client).register(from_client)
            peers.append(client)
        terminated = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
        waits: list[asyncio.Task[Any]] = [asyncio.create_task(peer.serve()) for peer in peers]
        waits.append(asyncio.create_task(terminated.wait()))
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        signal.alarm(CLOSING)
        bridge.close()  # first, so that dsh can send no further request
        try:
            await sessions.close()
        finally:
            signal.alarm(EXITING)
        await asyncio.sleep(0)  # lets an interrupted run send its result
