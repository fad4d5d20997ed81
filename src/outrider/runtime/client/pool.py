"""Keeps a runtime warm between runs, and replaces it when it dies or providers or keys change."""

import asyncio
from collections.abc import Awaitable, Sequence

from outrider.base.errors import UsageError
from outrider.base.rpc import Disconnected
from outrider.config.schema import Config
from outrider.core.models.credentials import saved_keys
from outrider.core.models.default import in_use
from outrider.core.models.providers import DEEPSEEK_KEY, Endpoint
from outrider.core.results import Image, Result, RunRequest
from outrider.runtime.client.prepare import check_task
from outrider.runtime.client.runtime import Listener, Runtime


class Pool:
    def __init__(self) -> None:
        self._runtimes: list[Runtime] = []
        self._keys: dict[Runtime, dict[str, str]] = {}  # those that were saved when it started
        self._closing: set[asyncio.Task[None]] = set()

    def runtime(self, config: Config) -> Runtime:
        """Starts one if need be, without waiting for it."""
        providers = in_use(config)
        # A key for any other provider is no reason to lose the shells and jobs.
        used = {DEEPSEEK_KEY, *(Endpoint(*each).key_variable for each in providers.items())}
        keys = {variable: key for variable, key in saved_keys().items() if variable in used}
        for runtime in self._runtimes:
            if runtime.alive and runtime.providers == providers and self._keys[runtime] == keys:
                return runtime
        self._runtimes.append(Runtime(providers))
        self._keys[self._runtimes[-1]] = keys
        return self._runtimes[-1]

    async def run(self, request: RunRequest, config: Config, listener: Listener) -> Result:
        runtime = self.runtime(config)
        return await runtime.run(request, listener, self.retire_others(runtime))

    def retire_others(self, runtime: Runtime) -> Awaitable[object] | None:
        """An idle one may hold the next session open, and dsh lets only one process do that."""
        for stale in [r for r in self._runtimes if r is not runtime and not r.running]:
            self._runtimes.remove(stale)
            del self._keys[stale]
            closing = asyncio.create_task(stale.close())
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)
        return asyncio.shield(asyncio.gather(*self._closing)) if self._closing else None

    def running(self, session_id: str) -> Runtime | None:
        return next((r for r in self._runtimes if session_id in r.running), None)

    async def release(self, session_id: str) -> None:
        """So that another process can open the session."""
        for runtime in [r for r in self._runtimes if r.alive]:
            await runtime.call("close", {"session_id": session_id})

    async def steer(
        self,
        session_id: str | None,
        text: str,
        attached: Sequence[str] = (),
        images: Sequence[Image] = (),
    ) -> str | bool:
        """A command's reply, or else whether a turn took the words. None is the only session."""
        check_task(text)
        found = [(r, id) for r in self._runtimes for id in r.running if session_id in (None, id)]
        if len(found) > 1:
            raise UsageError("Several sessions are running. Give the session_id of one.")
        try:
            return await found[0][0].steer(found[0][1], text, attached, images) if found else False
        except Disconnected:  # its `run` reports that
            return False

    def stop(self, session_id: str | None = None) -> None:
        for runtime in self._runtimes:
            runtime.stop(session_id)

    async def close(self) -> None:
        while self._runtimes:
            await self._runtimes.pop().close()
        await asyncio.gather(*self._closing)
