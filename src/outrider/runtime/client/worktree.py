"""`--worktree`: the session's folder is a worktree, made before the session begins."""

import asyncio
import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from outrider.config.schema import Config
from outrider.workspace.copies.worktree import make, place
from outrider.workspace.sandbox.environment import without_secrets
from outrider.workspace.workspace import Workspace


def enter_worktree(cwd: Path, name: str, config: Config) -> Path:
    keys = [p.api_key_env for p in config.providers.values() if p.api_key_env]
    with contextlib.closing(Workspace(cwd)) as workspace, ThreadPoolExecutor(1) as thread:
        policy, env = workspace.policy(config.permission), without_secrets(os.environ, keys)
        # In a thread, as the caller may have an event loop running.
        return thread.submit(asyncio.run, make(workspace, place(cwd, name), policy, env)).result()
