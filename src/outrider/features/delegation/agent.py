"""One agent process and the ACP connection to it."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import msgspec

from outrider.base import paths
from outrider.features.delegation.failures import from_error
from outrider.features.delegation.launch import Launch
from outrider.features.delegation.messages import (
    Hello,
    Notification,
    Permission,
    RemoteCall,
    RemoteSession,
    Update,
)
from outrider.features.delegation.outcome import Failed
from outrider.features.delegation.wire import Wire
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.sandbox.process import Confined, spawn

if TYPE_CHECKING:
    from acp.connection import Connection

T = TypeVar("T")
_PROTOCOL = 1
_LAST_WORDS = 600  # characters


class AgentListener(Protocol):
    def hear(self, update: Update) -> None: ...

    async def permits(self, call: RemoteCall) -> bool | None:
        """None once the turn is being cancelled."""


def workroom() -> Path:
    """Where processes start. In a repository, a runtime would load its .env or bunfig.toml."""
    return paths.home() / "agents"


class AgentProcess:
    """Starts when it is made. Failures to start surface in `hello`."""

    _process: Confined
    _wire: Wire
    _connection: Connection

    def __init__(self, name: str, launch: Launch) -> None:
        self.name, self.launch = name, launch
        self.version: str | None = None
        self.retired = False  # it takes no new task
        self.sessions: dict[str, RemoteSession] = {}  # those open in this process
        self._listeners: dict[str, AgentListener] = {}
        self._closing = asyncio.get_running_loop().create_future()
        self._hello: asyncio.Future[Hello | Failed] = asyncio.get_running_loop().create_future()
        # The import takes a second, so it overlaps the agent's own start.
        self._library = asyncio.create_task(asyncio.to_thread(importlib.import_module, "acp"))
        self._life = asyncio.create_task(self._live())

    async def import_library(self) -> None:
        await asyncio.shield(self._library)

    async def hello(self) -> Hello:
        if isinstance(hello := await asyncio.shield(self._hello), Failed):
            raise hello
        return hello

    async def call(self, method: str, reply: type[T], **params: object) -> T:
        from acp import RequestError

        try:
            return msgspec.convert(await self._connection.send_request(method, params) or {}, reply)
        except RequestError as error:
            details = error.data.values() if isinstance(error.data, dict) else [error.data]
            said = "; ".join(str(part) for part in (error, *details) if part)
            raise from_error(self.name, self.launch.redact(said), error.code) from None
        except msgspec.ValidationError as error:
            raise self.reject(f"gave a malformed reply to {method} ({error})") from None
        except ConnectionError:
            raise await self._post_mortem() from None

    async def cancel(self, session: str) -> None:
        with suppress(ConnectionError):
            await self._connection.send_notification("session/cancel", {"sessionId": session})

    @contextmanager
    def listening(self, session: str, listener: AgentListener) -> Iterator[None]:
        self._listeners[session], self._wire.strict = listener, True
        try:
            yield
        finally:
            del self._listeners[session]
            self._wire.strict = bool(self._listeners)

    def reject(self, offence: str) -> Failed:
        """Give up on an agent that breaks the protocol. All its runs fail."""
        self.retired = True
        self._wire.hang_up(offence)
        return Failed("protocol", self._explain(f"{self._wire.offence.result()} and was stopped"))

    def close(self) -> asyncio.Task[None]:
        """The task ends once the process and all its descendants are dead."""
        self.retired = True
        self._closing.cancel()
        return self._life

    async def _live(self) -> None:
        try:
            workroom().mkdir(parents=True, exist_ok=True)
            self._process = await spawn(
                self.launch.argv,
                Policy("full-access", workroom()),
                cwd=workroom(),
                env=self.launch.env,
                scratch=None,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
            )
        except (OSError, ValueError) as error:
            self.retired = True
            self._hello.set_result(Failed("setup", f"{self.name} could not start: {error}"))
            return
        try:
            await self._converse()
        finally:
            self.retired = True
            await self._process.kill()

    async def _converse(self) -> None:
        self._wire = Wire(self._process)
        await self.import_library()
        from acp.connection import Connection

        async with Connection(self._handle, self._wire) as self._connection:
            greeting = asyncio.create_task(self._greet())
            ends = [self._closing, self._wire.offence, self._wire.finished]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            self.retired = True
        if not self._wire.offence.done():  # its stdin is closed, which asks it to exit
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), self.launch.grace)
        await self._process.kill()
        await greeting

    async def _greet(self) -> None:
        try:
            hello = await self.call(
                "initialize", Hello, protocolVersion=_PROTOCOL, clientCapabilities={}
            )
            if hello.protocol_version != _PROTOCOL:
                raise self.reject(f"speaks ACP {hello.protocol_version}, not {_PROTOCOL},")
        except Failed as failed:
            self.retired = True
            self._hello.set_result(failed)
        else:
            if info := hello.agent_info:
                self.version = f"{info.name} {info.version}".strip()
            self._hello.set_result(hello)

    async def _handle(self, method: str, params: Any, notification: bool) -> object:
        from acp import RequestError

        try:
            if method == "session/update":
                # History replayed by session/load has no listener, and is not even read.
                if listener := self._listeners.get(
                    msgspec.convert(params, RemoteSession).session_id or ""
                ):
                    listener.hear(msgspec.convert(params, Notification).update)
            elif method == "session/request_permission":
                return {"outcome": await self._decide(msgspec.convert(params, Permission))}
            elif not notification:
                raise RequestError.method_not_found(method)
        except msgspec.ValidationError as error:
            self.reject(f"sent a malformed {method} ({error})")
        return None

    async def _decide(self, request: Permission) -> dict[str, str]:
        listener = self._listeners.get(request.session_id)
        allowed = await listener.permits(request.tool_call) if listener else None
        # Never "always": the agent would remember it, and stop asking.
        kind = "allow_once" if allowed else "reject_once"
        option = next((o for o in request.options if o.kind == kind), None)
        if option and allowed is not None:
            return {"outcome": "selected", "optionId": option.option_id}
        return {"outcome": "cancelled"}

    async def _post_mortem(self) -> Failed:
        self.retired = True
        if self._wire.offence.done():
            return self.reject(self._wire.offence.result())
        if self._closing.done():
            return Failed("crash", f"{self.name} was shut down. Resume the session to go on.")
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await self._process.wait()
                await asyncio.wait([self._wire.draining])
        code = self._process.returncode
        how = "closed its output" if code is None else f"exited with code {code}"
        return Failed("crash", self._explain(how))

    def _explain(self, what: str) -> str:
        noise = self.launch.redact(self._wire.noise.decode(errors="replace")).strip()
        return (
            f"{self.name} {what}. Try again, or check that agents.{self.name}.command starts an "
            "ACP agent." + (f" Its last output:\n{noise[-_LAST_WORDS:]}" if noise else "")
        )
