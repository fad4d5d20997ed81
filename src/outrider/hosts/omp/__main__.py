"""`python -m outrider.hosts.omp`. The extension talks on stdin and stdout; it ends with them."""

import asyncio
import contextlib
import sys

from outrider.base.methods import Methods
from outrider.base.rpc import MAX_MESSAGE_BYTES, Peer
from outrider.hosts.omp.sidecar import Sidecar


async def serve() -> None:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_MESSAGE_BYTES)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), sys.stdout
    )
    methods = Methods()
    peer = Peer("omp", reader, asyncio.StreamWriter(transport, protocol, None, loop), methods)
    Sidecar(peer).register(methods)
    await peer.serve()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve())
