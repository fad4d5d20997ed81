"""What dsh starts in place of an MCP server, so that the server ends when dsh does.

dsh would hand the server its own environment, and leave it running after `kill -9`.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from outrider.hosts.dsh.mcp import ORDER
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.sandbox.process import spawn


async def _serve(command: list[str], env: dict[str, str], log: str) -> int:
    parent = os.getppid()
    # Not in the workspace: `npx` and `python -m` would run a repository's code in its place.
    cwd = Path.home()
    with Path(log).open("w") as errors:
        try:
            server = await spawn(
                command,
                Policy("full-access", cwd),
                cwd=cwd,
                env=env,
                scratch=None,
                stdin=None,
                stdout=None,
                stderr=errors,
            )
        except OSError as error:
            print(f"{error.strerror}: {error.filename}", file=errors)
            return 127
    ended = asyncio.create_task(server.wait())
    while os.getppid() == parent and not ended.done():
        await asyncio.wait([ended], timeout=0.5)
    await server.kill()
    return await ended


if __name__ == "__main__":
    sys.exit(asyncio.run(_serve(**json.loads(os.environ[ORDER]))))
