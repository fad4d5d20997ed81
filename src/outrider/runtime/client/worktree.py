"""`--worktree`: the session's folder is a worktree, made before the session begins."""

import asyncio
import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from outrider.config.schema import Config
from outrider.core.models.advice import ADVICE, sentence
from outrider.core.results import RunRequest
from outrider.workspace.copies.worktree import make, place, require_writing
from outrider.workspace.sandbox.environment import without_secrets
from outrider.workspace.workspace import Workspace


def enter_worktree(request: RunRequest, name: str, config: Config) -> None:
    cwd, keys = Path(request.cwd), [p.api_key_env for p in config.providers.values()]
    step = ADVICE[request.interface].change("another --permission", "another `permission`")
    require_writing(config.permission, sentence(step))
    with contextlib.closing(Workspace(cwd)) as workspace, ThreadPoolExecutor(1) as thread:
        policy = workspace.policy(config.permission)
        env = without_secrets(os.environ, [key for key in keys if key])
        # In a thread, as the caller may have an event loop running.
        making = thread.submit(asyncio.run, make(workspace, place(cwd, name), policy, env))
        request.cwd = str(making.result())
