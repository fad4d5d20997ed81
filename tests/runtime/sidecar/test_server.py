import signal
import socket
import subprocess
import sys

STUBBORN = """
import asyncio, contextlib
from outrider.runtime.sidecar import server

async def stubborn():
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

server.EXITING, tasks = 1, []
asyncio.run(server.serve(None, lambda *_: tasks.append(asyncio.create_task(stubborn()))))
"""


def test_a_task_that_never_ends_does_not_keep_the_sidecar_alive(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path))
    dsh, sidecar = socket.socketpair()
    dsh.close()
    with sidecar:
        done = subprocess.run([sys.executable, "-c", STUBBORN], stdin=sidecar, timeout=30)
    assert done.returncode == -signal.SIGALRM
