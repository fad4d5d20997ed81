"""The sidecar on the client's own event loop, in place of `runtime.client.runtime.Runtime`."""

import asyncio

import msgspec

from inprocess.host import InProcessHost
from outrider.base.errors import UsageError
from outrider.core.loop.steps import Loop
from outrider.core.session import Services
from outrider.core.sessions import Sessions
from outrider.core.store.store import Store
from outrider.runtime.sidecar.runs import Runs, SessionRef


class InProcessRuntime:
    """It is also the client that `Runs` notifies and calls."""

    alive = True

    def __init__(self, logs, providers):
        self.providers = providers
        self._store, self._host = Store(), InProcessHost(providers, logs)
        self._sessions = Sessions(Services(self._host, self._store))
        self._host.loop = Loop(self._sessions)
        self._runs = Runs(self._sessions, self)
        self._listeners, self._running = {}, set()

    @property
    def running(self):
        return list(self._listeners)

    async def run(self, request, listener, after=None):
        if request.session_id in self._listeners:
            raise UsageError("That session is busy with another task. Wait for it, or stop it.")
        self._listeners[request.session_id] = listener
        self._running.add(asyncio.current_task())
        request.interactive = listener.ask is not None
        try:
            if after:
                await after
            return _sent(await self._runs.run(_sent(request)))
        finally:
            del self._listeners[request.session_id]
            self._running.discard(asyncio.current_task())

    def stop(self, session_id=None):
        for id in self._listeners:
            if session_id in (None, id):
                self._host.notify(self._runs.stop(SessionRef(id)))

    async def close(self):
        self.stop()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._host.close()
        with self._store:
            await self._sessions.close()

    def notify(self, method, event):
        listener = self._listeners.get(event.session_id)
        if listener and listener.on_event:
            listener.on_event(_sent(event))

    async def call(self, method, params):
        return await self._listeners[params["session_id"]].ask(params["questions"])


def _sent(struct):
    """A copy, as the other end of a socket would get it."""
    return msgspec.convert(msgspec.to_builtins(struct, enc_hook=str), type(struct))
