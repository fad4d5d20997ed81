"""Keeps a runtime warm between runs, and replaces it when it dies or the providers change."""

import asyncio

from outrider.config.schema import Config
from outrider.core.results import Result, RunRequest
from outrider.runtime.client.runtime import Listener, Runtime


class Pool:
    def __init__(self) -> None:
        self._runtimes: list[Runtime] = []
        self._closing: set[asyncio.Task[None]] = set()

    def runtime(self, config: Config) -> Runtime:
        """Starts one if need be, without waiting for it."""
        for runtime in self._runtimes:
            if runtime.alive and runtime.providers == config.providers:
                return runtime
        self._runtimes.append(Runtime(config.providers))
        return self._runtimes[-1]

    async def run(self, request: RunRequest, config: Config, listener: Listener) -> Result:
        runtime = self.runtime(config)
        # An idle one may hold this very session open, and dsh lets only one process do that.
        for stale in [r for r in self._runtimes if r is not runtime and not r.busy]:
            self._runtimes.remove(stale)
            closing = asyncio.create_task(stale.close())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)
        after = asyncio.shield(asyncio.gather(*self._closing)) if self._closing else None
        return await runtime.run(request, listener, after)

    def stop(self, session_id: str | None = None) -> None:
        for runtime in self._runtimes:
            runtime.stop(session_id)

    async def close(self) -> None:
        while self._runtimes:
            await self._runtimes.pop().close()
        await asyncio.gather(*self._closing)
