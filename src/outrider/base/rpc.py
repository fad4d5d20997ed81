"""A re-entrant JSON-RPC 2.0 peer with cancellation, over lines or LSP's Content-Length frames."""

import asyncio
import contextlib
import itertools
import json
import logging
from collections.abc import Awaitable, Callable
from typing import Any, Literal

import msgspec

from outrider.base.errors import OutriderError, UsageError

MAX_MESSAGE_BYTES = 64 * 2**20  # also the `limit` to give a StreamReader
CANCEL = "$/cancelRequest"
METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL, CANCELLED = -32601, -32602, -32603, -32800

Handler = Callable[[str, Any], Awaitable[Any]]
log = logging.getLogger(__name__)


class RemoteError(OutriderError):
    """The other side answered with an error."""

    def __init__(self, message: str, code: int = INTERNAL) -> None:
        super().__init__(message)
        self.code = code


class Disconnected(OutriderError):
    """The other side went away or stopped making sense."""


class _Failure(msgspec.Struct):
    code: int = INTERNAL
    message: str = ""


class _Message(msgspec.Struct):
    id: int | str | None = None
    method: str | None = None
    params: Any = None
    result: Any = None
    error: _Failure | None = None


_decode = msgspec.json.Decoder(_Message).decode


class Peer:
    """Each incoming message is handled in a task of its own, started in order of arrival."""

    def __init__(
        self,
        name: str,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        handler: Handler,
        framing: Literal["lines", "headers"] = "lines",
    ) -> None:
        self._name, self._reader, self._writer = name, reader, writer
        self._handler, self._framing = handler, framing
        self._ids = itertools.count(1)
        self._waiting: dict[int | str, asyncio.Future[Any]] = {}
        self._working: dict[asyncio.Task[None], int | str | None] = {}
        self._why_closed = f"{name} has stopped"
        self.closed = asyncio.Event()

    async def serve(self) -> None:
        """Read until the connection ends, then fail every open call."""
        try:
            while frame := await self._read():
                self._dispatch(_decode(frame))
        except (ConnectionError, asyncio.IncompleteReadError):
            pass
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            self._why_closed = f"{self._name} sent an unreadable message ({error})"
        finally:
            self.closed.set()
            self._writer.close()
            for future in self._waiting.values():
                if not future.done():
                    future.set_exception(Disconnected(self._why_closed))
            for task in self._working:
                task.cancel()

    async def call(self, method: str, params: object = None) -> Any:
        """Cancelling the caller cancels the request on the other side too."""
        if self.closed.is_set():
            raise Disconnected(self._why_closed)
        number = next(self._ids)
        future = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._send({"id": number, "method": method} | _params(params))
            return await future
        except asyncio.CancelledError:
            self.notify(CANCEL, {"id": number})
            raise
        finally:
            del self._waiting[number]

    def notify(self, method: str, params: object = None) -> None:
        self._send({"method": method} | _params(params))

    def close(self) -> None:
        self._writer.close()

    async def _read(self) -> bytes:
        if self._framing == "lines":
            line = await self._reader.readline()
            return line if line.endswith(b"\n") else b""  # a cut line means the writer died
        length = 0
        while header := (await self._reader.readline()).strip():
            name, _, value = header.partition(b":")
            if name.lower() == b"content-length":
                length = int(value)
        if length > MAX_MESSAGE_BYTES:
            raise ValueError(f"{length} bytes is past the limit")
        return await self._reader.readexactly(length)

    def _send(self, message: dict[str, Any]) -> None:
        body = _encode({"jsonrpc": "2.0"} | message)
        if self._writer.is_closing():
            return
        if self._framing == "lines":
            self._writer.write(body + b"\n")
        else:
            self._writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def _dispatch(self, message: _Message) -> None:
        if message.method == CANCEL:
            wanted = message.params.get("id") if isinstance(message.params, dict) else None
            for task, number in self._working.items():
                if number is not None and number == wanted:
                    # Deferred, so that a task not yet started still gets to answer.
                    asyncio.get_running_loop().call_soon(task.cancel)
        elif message.method is not None:
            task = asyncio.create_task(self._answer(message.id, message.method, message.params))
            self._working[task] = message.id
            task.add_done_callback(self._working.pop)
        elif message.id is not None and (future := self._waiting.get(message.id)):
            with contextlib.suppress(asyncio.InvalidStateError):
                if message.error:
                    future.set_exception(RemoteError(message.error.message, message.error.code))
                else:
                    future.set_result(message.result)

    async def _answer(self, number: int | str | None, method: str, params: Any) -> None:
        try:
            result = await self._handler(method, params)
            if number is not None:
                self._send({"id": number, "result": result})
            return
        except asyncio.CancelledError:
            failure = _Failure(CANCELLED, "cancelled")
        except RemoteError as error:
            failure = _Failure(error.code, str(error))
        except UsageError as error:
            failure = _Failure(INVALID_PARAMS, str(error))
        except OutriderError as error:
            failure = _Failure(INTERNAL, str(error))
        except Exception as error:
            log.exception("%s failed", method)
            failure = _Failure(INTERNAL, f"{method} failed: {type(error).__name__}: {error}")
        if number is not None:
            self._send({"id": number, "error": failure})


def _encode(message: object) -> bytes:
    try:
        return msgspec.json.encode(message, enc_hook=str)
    except UnicodeEncodeError:  # a file name that is not UTF-8 must not cost the whole message
        plain = msgspec.to_builtins(message, enc_hook=str)
        return json.dumps(plain, ensure_ascii=False).encode(errors="replace")


def _params(params: object) -> dict[str, object]:
    return {} if params is None else {"params": params}
