"""Making a command read-only when dsh, not the sidecar, is the one that starts it."""

import asyncio
import os
import sys
from pathlib import Path

from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.sandbox.process import spawn

_CONTROL = 7  # the descriptor on which dsh talks to the process
_NEEDED = ("PATH", "HOME", "DSH_HOME", "OUTRIDER_HOME", "OUTRIDER_SANDBOX")  # dsh passes on none


def prefix() -> list[str]:
    """The words that go before the command."""
    settings = [f"{name}={os.environ[name]}" for name in _NEEDED if name in os.environ]
    return ["/usr/bin/env", *settings, sys.executable, "-P", "-m", __name__]


async def _run(argv: list[str]) -> int:
    root = Path("/")
    policy = Policy("read-only", root)
    process = await spawn(
        argv, policy, cwd=root, env=os.environ, scratch=None, stdout=1, stderr=2, keep=[_CONTROL]
    )
    return await process.wait()


if __name__ == "__main__":
    sys.exit(asyncio.run(_run(sys.argv[1:])))
