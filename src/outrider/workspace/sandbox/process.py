"""Starting a process that obeys a policy and leaves nothing running behind it."""

import asyncio
import errno
import marshal
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from outrider.workspace.sandbox.confinement import Confinement
from outrider.workspace.sandbox.policy import Policy, real

Stream = int | IO[Any] | None  # as for subprocess.Popen
_SUPERVISOR = str(Path(__file__).with_name("supervisor.py"))


class Confined:
    """A running process tree. `pid` is its supervisor's; a stream is None unless it is a pipe."""

    def __init__(
        self, supervisor: subprocess.Popen[bytes], lifeline: socket.socket, how: Confinement
    ) -> None:
        self.pid = supervisor.pid
        self.options, self.replaced = how.options, how.replaced  # what became of its variables
        self._how = how
        if how.gate:
            how.gate.watch(self.pid)
        self.stdin: asyncio.StreamWriter | None = None
        self.stdout: asyncio.StreamReader | None = None
        self.stderr: asyncio.StreamReader | None = None
        self._supervisor, self._lifeline = supervisor, lifeline
        self._readers: list[asyncio.ReadTransport] = []
        self._ended = asyncio.Event()
        self._killed = False
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(lifeline, self._reap)

    @property
    def returncode(self) -> int | None:
        return self._supervisor.returncode

    @property
    def alive(self) -> bool:
        """False as soon as it has ended or been told to."""
        return not self._killed and self.returncode is None

    async def wait(self) -> int:
        """The exit code (128 + N after signal N). By then every descendant is dead too."""
        await self._ended.wait()
        return self._supervisor.returncode

    async def kill(self) -> None:
        """Kill the whole tree and close its pipes. Harmless if it has ended."""
        self._killed = True
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
        try:
            await self.wait()
        finally:
            for reader in self._readers:
                reader.close()

    def _reap(self) -> None:
        """The supervisor never writes, so the lifeline is readable only as it exits."""
        self._loop.remove_reader(self._lifeline)
        self._lifeline.close()
        with suppress(OSError):  # in case the supervisor itself was killed
            os.killpg(self.pid, signal.SIGKILL)
        self._supervisor.wait()
        self._how.close()
        if self.stdin and not self.stdin.is_closing():
            self.stdin.transport.abort()
        self._ended.set()

    async def _connect(self, limit: int) -> None:
        # Not asyncio's subprocess: when collected it kills the supervisor, orphaning the rest.
        if pipe := self._supervisor.stdin:
            transport, protocol = await self._loop.connect_write_pipe(
                lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), pipe
            )
            self.stdin = asyncio.StreamWriter(transport, protocol, None, self._loop)
        if pipe := self._supervisor.stdout:
            self.stdout = await self._reader(pipe, limit)
        if pipe := self._supervisor.stderr:
            self.stderr = await self._reader(pipe, limit)

    async def _reader(self, pipe: IO[bytes], limit: int) -> asyncio.StreamReader:
        reader = asyncio.StreamReader(limit)
        protocol = asyncio.StreamReaderProtocol(reader)
        transport, _ = await self._loop.connect_read_pipe(lambda: protocol, pipe)
        self._readers.append(transport)
        return reader


async def spawn(
    argv: Sequence[str | Path],
    policy: Policy,
    *,
    cwd: Path,
    env: Mapping[str, str],
    scratch: Path | None,
    cache: Path | None = None,
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream = subprocess.DEVNULL,
    stderr: Stream = subprocess.DEVNULL,
    keep: Sequence[int] = (),  # more descriptors for it to inherit
    limit: int = 2**24,
) -> Confined:
    """Start `argv` under `policy`. Raises FileNotFoundError if the program or `cwd` is missing.

    `scratch` becomes TMPDIR and is writable under every policy. `cache` receives package
    managers' downloads under workspace-write. Both are created if need be.
    """
    cwd = cwd.absolute()
    if not cwd.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such directory", str(cwd))
    command = [_locate(str(argv[0]), cwd, env), *map(str, argv[1:])]
    if policy.permission != "workspace-write":
        cache = None  # a reader must not plant anything for a writer to install
    scratch_variable = {"TMPDIR": str(scratch.absolute())} if scratch else {}
    scratch, cache = scratch and real(scratch), cache and real(cache)
    for folder in filter(None, (scratch, cache)):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    how = Confinement(command, {**env, **scratch_variable}, cwd)

    with ExitStack() as passed, ExitStack() as on_failure:
        on_failure.callback(how.close)
        if policy.permission != "full-access":
            await how.apply(policy, scratch, cache)
        if how.descriptor is not None:
            passed.callback(os.close, how.descriptor)
        # `env` may come from an agent. Sent this way, an LD_PRELOAD in it acts only once confined.
        order = marshal.dumps(((how.command, how.env, str(cwd), how.ruleset), how.guard))
        lifeline, theirs = socket.socketpair()
        passed.enter_context(theirs)
        supervisor = subprocess.Popen(
            [sys.executable, "-I", "-S", _SUPERVISOR, str(theirs.fileno()), str(len(order))],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env={
                k: v for k, v in os.environ.items() if k.startswith(("LD_LIBRARY", "LC_", "LANG"))
            },
            pass_fds=[fd for fd in (theirs.fileno(), how.descriptor, *keep) if fd is not None],
            start_new_session=True,
        )
        on_failure.pop_all()

    lifeline.setblocking(False)
    process = Confined(supervisor, lifeline, how)
    try:
        await process._connect(limit)
        await asyncio.get_running_loop().sock_sendall(lifeline, order)
    except BaseException:
        await process.kill()
        raise
    return process


def _locate(program: str, cwd: Path, env: Mapping[str, str]) -> str:
    name = str(cwd / program) if os.sep in program else program
    found = shutil.which(name, path=env.get("PATH", os.defpath))
    if found is None:
        raise FileNotFoundError(errno.ENOENT, "No such program", program)
    return str(Path(found).absolute())
