"""One command in a shell of its own."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.shell.session import Ran, Shell


async def run_once(
    command: str,
    policy: Policy,
    *,
    cwd: Path,
    env: Mapping[str, str],
    scratch: Path,
    timeout: float,
    cache: Path | None = None,
) -> Ran:
    """Run `command` in a fresh shell, then end everything that it started."""
    if not cwd.is_dir():
        raise ToolError(f"{cwd} is not a directory. Give one that exists.")
    shell = Shell(policy, cwd, scratch, env, cache)
    try:
        # In a subshell, so that the command's own EXIT trap runs.
        ran = await shell.run(f"(builtin eval -- {shlex.quote(command)})", timeout=timeout)
        return replace(ran, restarted=False)
    finally:
        await shell.close()
