"""The chat's hold on one session of the runtime."""

import asyncio
import contextlib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from outrider.base.errors import OutriderError
from outrider.config.load import load
from outrider.config.schema import Config
from outrider.core.results import Result, RunRequest, Said
from outrider.runtime.client.pool import Pool
from outrider.runtime.client.runtime import Listener

T = TypeVar("T")


class Link:
    """`request` is what every turn has in common."""

    def __init__(self, pool: Pool, request: RunRequest) -> None:
        self.pool, self.id, self.cwd = pool, request.session_id, Path(request.cwd)
        self.request = request
        request.task, request.keeps_jobs, request.interface = "", True, "chat"
        pool.runtime(self.config)  # starts it
        self.opening = asyncio.create_task(self._open())

    @property
    def config(self) -> Config:
        return load(self.cwd, self.request.settings)

    async def _open(self) -> list[Said]:
        """Ahead of the first message, which then need not wait. Gives what was said before."""
        if closing := self.pool.retire_others(self.pool.runtime(self.config)):
            await closing
        said = await self.call("replay", list[Said])
        self.request.resume, self.request.branch = True, None
        return said

    async def call(self, method: str, kind: type[T], params: Any = None) -> T:
        bare = msgspec.structs.replace(self.request, images=[], attached=[])
        runtime = self.pool.running(self.id) or self.pool.runtime(self.config)
        return msgspec.convert(await runtime.call(method, params or bare), kind)

    async def run(self, request: RunRequest, listener: Listener) -> Result:
        self.request.settings = {k: v for k, v in self.request.settings.items() if k != "role"}
        return await self.pool.run(request, self.config, listener)

    async def close(self) -> None:
        """So that another process can open the session."""
        await asyncio.wait([self.opening])
        with contextlib.suppress(OutriderError):
            await self.pool.release(self.id)
