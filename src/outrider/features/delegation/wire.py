"""The ACP library's transport over a child's pipes, with the limits that its own lacks."""

import asyncio
import json
import time
from typing import Any

import msgspec

from outrider.features.delegation.messages import Envelope
from outrider.workspace.sandbox.process import Confined

_CHUNK = 2**16
_MAX_LINE = 32 * 2**20
# An agent may burst this much output, and then sustain the rate. A message counts as 2 KiB more
# than its size, so that many small ones are a flood too.
_BURST, _RATE, _MESSAGE = 128 * 2**20, 2 * 2**20, 2**11
_MAX_BANNER_LINES = 100


class Wire:
    def __init__(self, process: Confined) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._stdin, self._stdout = process.stdin, process.stdout
        self._buffer = bytearray()
        self._allowance, self._metered = float(_BURST), time.monotonic()
        self._banner_lines = 0
        self.strict = False  # until a task is under way, start-up messages are forgiven
        # Resolves, with the reason, when we stop listening.
        self.offence: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.noise = b""  # the last of its output that was not ACP
        self.draining = asyncio.create_task(self._drain(process.stderr))

    async def send(self, message: dict[str, Any]) -> None:
        self._stdin.write(json.dumps(message).encode() + b"\n")
        await self._stdin.drain()

    async def receive(self) -> dict[str, Any] | None:
        while (line := await self._line()) is not None:
            await asyncio.sleep(0)  # the previous message is handled before this one
            self._meter(_MESSAGE)
            if not line.strip():
                continue
            try:
                message: dict[str, Any] = json.loads(line)  # msgspec refuses half an emoji
                msgspec.convert(message, Envelope)
            except (ValueError, RecursionError):
                self._keep(line + b"\n")
                self._banner_lines += 1
                if self.strict or self._banner_lines > _MAX_BANNER_LINES:
                    self.hang_up("printed something that is not ACP")
            else:
                return message
        self.finished.set_result(None)
        return None

    async def close(self) -> None:
        self._stdin.close()

    def hang_up(self, offence: str) -> None:
        if not self.offence.done():
            self.offence.set_result(offence)

    async def _line(self) -> bytes | None:
        searched = 0
        while not self.offence.done():
            if (end := self._buffer.find(b"\n", searched)) >= 0:
                line = bytes(self._buffer[:end])
                del self._buffer[: end + 1]
                return line
            searched = len(self._buffer)
            if searched > _MAX_LINE:
                self.hang_up(f"sent a message of over {_MAX_LINE >> 20} MB")
            elif chunk := await self._stdout.read(_CHUNK):
                self._meter(len(chunk))
                self._buffer += chunk
            else:
                break
        return None

    async def _drain(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(_CHUNK):
            self._keep(chunk)
            self._meter(len(chunk))

    def _keep(self, noise: bytes) -> None:
        self.noise = (self.noise + noise)[-_CHUNK:]

    def _meter(self, size: int) -> None:
        now = time.monotonic()
        self._allowance = min(_BURST, self._allowance + (now - self._metered) * _RATE) - size
        self._metered = now
        if self._allowance < 0:
            self.hang_up("flooded its output")
