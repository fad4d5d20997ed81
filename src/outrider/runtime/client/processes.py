"""Starting dsh and the sidecar. Each ends when its socket closes, so neither can outlive us.

The command line starts them before it imports the rest of itself, so little is imported here.
"""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from outrider.base.errors import OutriderError
from outrider.base.paths import SCRATCH_PREFIX, home
from outrider.hosts.dsh.launch import Headless, headless_environment

SIDECAR = (sys.executable, "-P", "-X", "utf8", "-m", "outrider.runtime.sidecar")
_waiting: list["Processes"] = []


class Processes:
    """dsh waits to be composed, and the sidecar for calls on `socket`."""

    def __init__(self) -> None:
        self.log = tempfile.TemporaryFile()  # noqa: SIM115  whoever takes them closes it
        self.scratch_prefix = f"outrider-{os.urandom(3).hex()}"
        self.socket, client_end = socket.socketpair()
        bridge_end, sidecar_end = socket.socketpair()
        log = sys.stderr.buffer if os.environ.get("OUTRIDER_DEBUG") else self.log
        own = {"OUTRIDER_HOME": str(home()), SCRATCH_PREFIX: self.scratch_prefix}
        with client_end, bridge_end, sidecar_end, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(self.log)
            on_failure.enter_context(self.socket)
            self.dsh = Headless(bridge_end, log)
            on_failure.callback(self.dsh.discard)
            self.sidecar = subprocess.Popen(
                [*SIDECAR, str(client_end.fileno())],
                cwd="/",
                env=os.environ | own,
                stdin=sidecar_end.fileno(),
                stdout=log,
                stderr=log,
                pass_fds=[client_end.fileno()],
                start_new_session=True,
            )
            on_failure.pop_all()

    def discard(self) -> None:
        self.sidecar.kill()
        self.dsh.discard()
        self.sidecar.wait()
        self.socket.close()
        self.log.close()


@contextlib.contextmanager
def head_start() -> Iterator[None]:
    """Start them now, for the first runtime that is made inside the block."""
    try:
        with contextlib.suppress(OutriderError, OSError):  # it recurs where it can be explained
            _waiting.append(Processes())
        yield
    finally:
        while _waiting:
            _waiting.pop().discard()


def take() -> Processes:
    """Those with a head start, unless a key has been saved since."""
    if _waiting and _waiting[0].dsh.environment != headless_environment():
        _waiting.pop().discard()
    return _waiting.pop() if _waiting else Processes()
