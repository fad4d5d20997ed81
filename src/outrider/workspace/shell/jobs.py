"""Commands that run in the background, each in a confined shell of its own."""

import asyncio
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from subprocess import PIPE
from typing import TYPE_CHECKING

from outrider.base.errors import ToolError
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.sandbox.process import Confined, spawn
from outrider.workspace.shell.bash import UNATTENDED, bash, field
from outrider.workspace.shell.capture import Capture

if TYPE_CHECKING:
    from outrider.workspace.shell.tty import Tty

PAUSE, TTY_PAUSE = 1.0, 0.4  # seconds
# The trap keeps a job such as `server &` alive for as long as the server runs.
_DRIVER = """IFS= read -r -d '' __outrider_command; exec </dev/null; trap wait EXIT; \
eval -- "$__outrider_command\""""


@dataclass
class Job:
    id: str
    command: str
    output: Path
    exit_code: int | None = None  # None while it runs; 137 once killed


@dataclass
class _Entry:
    job: Job
    process: Confined
    capture: Capture
    ended: asyncio.Task[None]
    tty: "Tty | None"
    seen: int = 0


class Jobs:
    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._numbers = count(1)

    async def start(
        self,
        command: str,
        policy: Policy,
        *,
        cwd: Path,
        env: Mapping[str, str],
        scratch: Path,
        cache: Path | None = None,
        tty: bool = False,
    ) -> Job:
        """With `tty` it runs on a terminal, and can be typed into."""
        script = field(command)
        if not cwd.is_dir():
            raise ToolError(f"{cwd} is not a directory. Give one that exists.")
        terminal = _new_tty() if tty else None
        output, theirs = (terminal.ours, terminal.theirs) if terminal else os.pipe()
        with ExitStack() as always, ExitStack() as on_failure:
            (on_failure if terminal else always).callback(os.close, theirs)
            on_failure.callback(os.close, output)
            capture = Capture(output, scratch)
            on_failure.callback(capture.close)
            on_failure.callback(capture.finish)
            process = await spawn(
                terminal.command(bash(command)) if terminal else bash(_DRIVER),
                policy,
                cwd=cwd,
                env={**env, **UNATTENDED, **({"TERM": "xterm"} if terminal else {})},
                scratch=scratch,
                cache=cache,
                stdin=theirs if terminal else PIPE,
                stdout=theirs,
                stderr=theirs,
            )
            on_failure.pop_all()
        if process.stdin:
            process.stdin.write(script)
        job = Job(f"job{next(self._numbers)}", command, capture.path)
        ended = asyncio.create_task(_follow(job, process, capture, output, terminal))
        self._entries[job.id] = _Entry(job, process, capture, ended, terminal)
        return job

    async def wait(self, id: str, timeout: float | None) -> Job:
        """The job, once it has ended or `timeout` has passed. Giving up does not stop it."""
        entry = self._entry(id)
        await asyncio.wait([entry.ended], timeout=timeout)
        return entry.job

    async def settle(self, id: str, timeout: float) -> Job:
        """Like `wait`, but a pause after new output is enough, since a server never ends."""
        entry = self._entry(id)
        pause = TTY_PAUSE if entry.tty else PAUSE
        for _ in range(math.ceil(timeout / pause)):
            size = entry.capture.size
            await self.wait(id, pause)
            if entry.ended.done() or entry.seen < size == entry.capture.size:
                break
        return entry.job

    async def type(self, id: str, text: str, keys: Sequence[str] = ()) -> None:
        entry = self._entry(id)
        if entry.tty is None:
            raise ToolError(f"{id} has no terminal. Start it again, giving bash tty: true.")
        if entry.job.exit_code is not None:
            raise ToolError(f"{id} has ended, so nothing was typed.")
        await entry.tty.type(text, keys)

    def screen(self, id: str) -> str | None:
        """What its terminal shows, if the program draws on it."""
        entry = self._entry(id)
        if entry.tty is None:
            return None
        entry.tty.follow(entry.capture, answer=entry.job.exit_code is None)
        return entry.tty.screen()

    async def kill(self, id: str) -> Job:
        await self._entry(id).process.kill()
        return await self.wait(id, None)

    def running(self) -> list[Job]:
        return [entry.job for entry in self._entries.values() if entry.job.exit_code is None]

    async def new_output(self, id: str) -> Path:
        """A file of what the job has printed since the last call."""
        entry = self._entry(id)
        start, entry.seen = entry.seen, entry.capture.size
        return await entry.capture.copy(start, entry.seen)

    async def close(self, spared: Sequence[Job] = ()) -> None:
        """Kill and forget every other job."""
        doomed = [id for id, entry in self._entries.items() if entry.job not in spared]
        entries = [self._entries.pop(id) for id in doomed]
        await asyncio.gather(*(entry.process.kill() for entry in entries))
        for entry in entries:
            await entry.ended
            entry.capture.close()

    def _entry(self, id: str) -> _Entry:
        if id not in self._entries:
            known = ", ".join(self._entries) or "none"
            raise ToolError(f"There is no job {id!r}. Jobs started: {known}.")
        return self._entries[id]


def _new_tty() -> "Tty":
    from outrider.workspace.shell.tty import Tty  # few sessions need a terminal emulator

    return Tty()


async def _follow(
    job: Job, process: Confined, capture: Capture, output: int, tty: "Tty | None"
) -> None:
    exited = asyncio.create_task(process.wait())
    ends, pause = (exited, capture.full), 0.1 if tty else None
    try:
        while not (await asyncio.wait(ends, timeout=pause, return_when=asyncio.FIRST_COMPLETED))[0]:
            if tty:
                tty.follow(capture, answer=True)
        await process.kill()
        size = -1
        while tty and size < (size := capture.size):  # a terminal gives little at each read
            await asyncio.sleep(0.02)
    finally:
        capture.finish()
        os.close(output)
        if tty:
            os.close(tty.theirs)
    job.output, job.exit_code = capture.path, await exited
