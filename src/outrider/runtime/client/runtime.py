"""A running dsh and sidecar, as a client calls them."""

import asyncio
import contextlib
import os
import subprocess
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from outrider.base.errors import OutriderError, UsageError
from outrider.base.folders import remove_tree
from outrider.base.paths import journal
from outrider.base.rpc import INVALID_PARAMS, MAX_MESSAGE_BYTES, Peer, RemoteError
from outrider.config.load import load
from outrider.config.schema import Provider
from outrider.core import events
from outrider.core.models.advice import ADVICE, sentence
from outrider.core.results import Image, Question, Result, RunRequest, Status
from outrider.core.store.store import Store
from outrider.hosts.dsh.headless import headless_patch
from outrider.runtime.client import processes
from outrider.workspace.redact import redact

GRACE = 5  # seconds for a process to end by itself


class Listener(msgspec.Struct, frozen=True):
    on_event: Callable[[events.RunEvent], None] | None = None
    ask: Callable[[Sequence[Question]], Awaitable[list[str] | None]] | None = None


class _Asked(msgspec.Struct):
    session_id: str
    questions: list[Question]


class Runtime:
    """Serves any number of sessions, at once, in any folders. Providers are fixed at its start."""

    def __init__(self, providers: Mapping[str, Provider]) -> None:
        self.providers = providers
        self._listeners: dict[str, Listener] = {}
        self._peer: Peer | None = None
        self._stops: set[asyncio.Task[None]] = set()
        self._connecting = asyncio.Lock()
        self._heard = self._abandoned = False
        self._idle = asyncio.Event()
        self._idle.set()
        patch, started = headless_patch(providers), processes.take()
        started.dsh.compose(patch)
        self._dsh, self._sidecar = started.dsh.process, started.sidecar
        self._socket, self._log = started.socket, started.log
        self._scratch_prefix = started.scratch_prefix

    @property
    def alive(self) -> bool:
        ended = self._abandoned or (self._peer is not None and self._peer.closed.is_set())
        return not ended and self._dsh.poll() is None and self._sidecar.poll() is None

    @property
    def running(self) -> list[str]:
        """The sessions that have a task."""
        return list(self._listeners)

    async def run(
        self, request: RunRequest, listener: Listener, after: Awaitable[object] | None = None
    ) -> Result:
        """`after` is awaited first. The run can be stopped meanwhile."""
        if request.session_id in self._listeners:
            raise UsageError("That session is busy with another task. Wait for it, or stop it.")
        self._listeners[request.session_id] = listener
        self._idle.clear()
        request.interactive = listener.ask is not None
        try:
            return msgspec.convert(await self.call("run", request, after), Result)
        except OutriderError as error:
            if self._abandoned or not (isinstance(error, UsageError) or await self._answers()):
                return await self._crashed(request)
            raise
        finally:
            del self._listeners[request.session_id]
            if not self._listeners:
                self._idle.set()

    async def _answers(self) -> bool:
        """The sidecar may report dsh's death as an ordinary error, just before it ends too."""
        try:
            await self.call("ping", {})
        except OutriderError:
            return False
        return True

    async def ping(self) -> None:
        """Returns once dsh has answered through the sidecar."""
        try:
            await self.call("ping", {})
        except OutriderError as error:
            assert self._peer
            self._peer.close()
            who, said = await self._post_mortem()
            raise OutriderError(
                f"{who} did not start. Reinstall Outrider. {said or error}"
            ) from None

    async def steer(
        self, session_id: str, text: str, attached: Sequence[str], images: Sequence[Image]
    ) -> str | bool:
        """A command's reply, or else whether a turn was there to take the words."""
        said = {"session_id": session_id, "text": text, "attached": attached, "images": images}
        reply: str | bool = await self.call("steer", said)
        return reply

    def stop(self, session_id: str | None = None) -> None:
        """Stop one session, or all. Its `run` then returns with the status `stopped`."""
        stopping = [id for id in self._listeners if session_id in (None, id)]
        if not self._heard and 0 < len(stopping) == len(self._listeners):
            self._abandoned = True  # nothing has begun, so there is no need to wait for start-up
            self._dsh.kill()
            self._sidecar.kill()
            return
        for id in stopping:
            task = asyncio.create_task(self._stop(id))
            self._stops.add(task)
            task.add_done_callback(self._stops.discard)

    async def _stop(self, session_id: str) -> None:
        with contextlib.suppress(OutriderError):  # its `run` reports a dead sidecar
            await self.call("stop", {"session_id": session_id})

    async def call(
        self, method: str, params: object, after: Awaitable[object] | None = None
    ) -> Any:
        async with self._connecting:  # calls keep their order, so a stop follows its run
            if after:
                await after
            if self._peer is None:
                streams = await asyncio.open_connection(sock=self._socket, limit=MAX_MESSAGE_BYTES)
                self._peer = Peer("The sidecar", *streams, self._handle)
                self._serving = asyncio.create_task(self._peer.serve())
        try:
            return await self._peer.call(method, params)
        except RemoteError as error:
            kind = UsageError if error.code == INVALID_PARAMS else OutriderError
            raise kind(str(error)) from None

    async def close(self) -> None:
        """Runs still under way end as `stopped`."""
        self.stop()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), GRACE)
        if self._peer:
            self._peer.close()
            await self._serving
        self._socket.close()
        await asyncio.gather(_reap(self._sidecar), _reap(self._dsh))
        await self._idle.wait()
        self._log.close()
        self._remove_scratch()

    def _remove_scratch(self) -> None:
        """A sidecar does this itself, unless it is killed."""
        for folder in Path(tempfile.gettempdir()).glob(f"{self._scratch_prefix}*"):
            remove_tree(folder)

    async def _handle(self, method: str, params: Any) -> object:
        self._heard = True
        listener = self._listeners.get(params["session_id"], Listener())
        if method == "event" and listener.on_event:
            listener.on_event(msgspec.convert(params, events.RunEvent))
        elif method == "ask" and listener.ask:
            return await listener.ask(msgspec.convert(params, _Asked).questions)
        return None

    async def _crashed(self, request: RunRequest) -> Result:
        session_id, cwd = request.session_id, Path(request.cwd)
        from outrider.workspace.editing.commit import (
            recover,  # rarely needed, so not paid for at start-up
        )

        who, said = await self._post_mortem()
        await asyncio.to_thread(recover, journal())
        go_on = sentence(ADVICE[request.interface].go_on)
        reason = f"{who} stopped unexpectedly, so the run has ended. {go_on}"
        status: Status = "stopped" if self._abandoned else "error"
        reason = "Stopped." if self._abandoned else f"{reason}\n{said}".strip()
        with Store() as store:
            if not store.history.get(session_id):  # the sidecar never got that far
                mode = load(cwd, request.settings).mode
                store.history.begin(session_id, cwd, mode, redact(request.task))
                store.history.save_flags(session_id, request.settings)
            store.history.end(session_id, status)
            usage, agents = store.ledger.total(session_id), store.ledger.by_agent(session_id)
        return Result(session_id, status, "", [], None, [], usage, agents, reason)

    async def _post_mortem(self) -> tuple[str, str]:
        """Which process ended first, and the last that either wrote."""
        who = "dsh" if await _reap(self._sidecar) == 0 else "Outrider's sidecar"
        await _reap(self._dsh)
        self._remove_scratch()
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 10_000))
        return who, redact(self._log.read().decode(errors="replace"))[-1500:].strip()


async def _reap(process: subprocess.Popen[bytes]) -> int:
    deadline = asyncio.get_running_loop().call_later(GRACE, process.kill)
    try:
        return await asyncio.to_thread(process.wait)
    finally:
        deadline.cancel()
