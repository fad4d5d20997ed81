"""A persistent, confined bash, driven over pipes."""

import asyncio
import os
import shlex
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE

from outrider.base.errors import ToolError
from outrider.workspace.sandbox.caches import CACHE_VARIABLES
from outrider.workspace.sandbox.home import HomeWatch
from outrider.workspace.sandbox.options import without_options
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.sandbox.process import Confined, spawn
from outrider.workspace.shell.bash import UNATTENDED, bash, field
from outrider.workspace.shell.capture import Capture
from outrider.workspace.shell.descendants import tree_size
from outrider.workspace.shell.tilde import Tilde

# Requests arrive on descriptor 61 as NUL-terminated fields: directory, command. Reports leave on
# 62: status, directory, and a script that restores the exports and functions. Output goes to 63.
# The loop's own streams lead nowhere, which hides it from `set -x` and DEBUG traps; the `for`
# absorbs a stray `break`. It is one line, so that bash's line numbers count from the command.
_DRIVER = r"""
exec 61<&0 62>&1 63>&2 </dev/null >&2;
__outrider_report() {
  builtin set +eu +o pipefail;
  builtin printf '%s\0%s\0' "$1" "$PWD" >&62 || builtin exit;
  builtin export -p >&62;
  builtin declare -f >&62;
  builtin printf '\0' >&62;
};
trap '{ __outrider_report exit; } >/dev/null 2>&1' EXIT;
printf '\0' >&62;
while IFS= builtin read -r -d '' -u 61 __outrider_dir &&
      IFS= builtin read -r -d '' -u 61 __outrider_command; do
  builtin export -n __outrider_dir __outrider_command;
  for _ in once; do
    { [[ $PWD == "$__outrider_dir" && . -ef $PWD ]] || builtin cd -- "$__outrider_dir" 2>&63; } &&
    builtin eval -- "$__outrider_command" </dev/null >&63 2>&63 61<&- 62>&- 63>&-;
  done;
  __outrider_report "$?";
done >/dev/null 2>&1
""".replace("\n", " ")
_BASH_SETS = ("_", "PWD", "OLDPWD", "SHLVL")
_OURS = ("TMPDIR", *CACHE_VARIABLES, *UNATTENDED)


@dataclass(frozen=True)
class Ran:
    exit_code: int | None  # None if we stopped it: a time-out, or too much output
    output: Path  # stdout and stderr, in the order written
    size: int
    timed_out: bool
    restarted: bool  # the shell ended, and with it unexported variables and `command &` processes
    cwd: Path  # where the next command runs
    note: str = ""  # what the sandbox has to add


class Shell:
    """When bash exits or is stopped, the next one gets its directory, exports and functions."""

    def __init__(
        self,
        policy: Policy,
        cwd: Path,
        scratch: Path,
        env: Mapping[str, str],
        cache: Path | None = None,
    ) -> None:
        self.policy = policy
        self.cwd = self._first_cwd = cwd.absolute()
        self._scratch, self._env, self._cache = scratch, dict(env), cache
        self._process: Confined | None = None
        self._output = -1
        self._greeted = False
        self._state = b""
        self._turn = asyncio.Lock()
        self._lost: Path | None = None  # its folder, since that vanished
        self._idle_size: int | None = None  # of its process tree
        self._tilde: Tilde | None = None
        self._home: HomeWatch | None = None

    @property
    def lingering(self) -> bool:
        """Whether a process that a command started is still there. True if that cannot be told."""
        if not (self._process and self._process.alive and self._greeted):
            return False
        size = tree_size(self._process.pid)
        return size is None or size != self._idle_size

    def require_cwd(self) -> Path:
        """Refuses, once, a command that was meant for a folder which is gone."""
        cwd, lost, self._lost = self._usable_cwd(), self._lost, None
        if lost:
            raise ToolError(
                f"Not run: the shell's folder, {lost}, no longer exists. The shell is now in "
                f"{cwd}. Send the command again if it should run there."
            )
        return cwd

    async def start(self) -> None:
        """Optional: start bash now, so that the first command need not wait for it."""
        async with self._turn:
            await self._running()

    async def run(self, command: str, *, timeout: float, workdir: Path | None = None) -> Ran:
        """Run `command`. `workdir` applies to this command alone and may be relative to `cwd`."""
        script = field(command)
        async with self._turn:
            if not (workdir and workdir.is_absolute()):
                self.require_cwd()
            process = await self._running()
            if workdir and not (self.cwd / workdir).is_dir():
                raise ToolError(f"{self.cwd / workdir} is not a directory. Give one that exists.")
            if not self._tilde and "HOME" in process.replaced:
                self._tilde = Tilde(process.replaced["HOME"])
            if self._tilde:
                script = os.fsencode(self._tilde.prefix(command)) + script
            request = field(str(self.cwd / (workdir or ""))) + script
            with closing(Capture(self._output, self._scratch)) as capture:
                reply = asyncio.create_task(self._exchange(process, request, stay=bool(workdir)))
                finished = False
                try:
                    done, _ = await asyncio.wait(
                        (reply, capture.full), timeout=timeout, return_when=asyncio.FIRST_COMPLETED
                    )
                    finished = reply in done and not capture.full.done()
                finally:
                    try:
                        if not finished:
                            reply.cancel()
                            await process.kill()
                    finally:
                        capture.finish()
            return Ran(
                exit_code=reply.result() if finished else None,
                output=capture.path,
                size=capture.size,
                timed_out=not done,
                restarted=process.returncode is not None,
                cwd=self._usable_cwd(),
                note=self._tilde.note(command) if self._tilde else "",
            )

    async def exported(self) -> dict[str, str]:
        """The exported variables, less those that the shell and the sandbox set for themselves."""
        if not self._state:
            return dict(self._env)
        # The leading NUL parts the listing from anything a background process has printed.
        ran = await self.run(
            r"builtin printf '\0'; builtin command /usr/bin/env -0",
            timeout=30,
            workdir=self._usable_cwd(),
        )
        listing = os.fsdecode(ran.output.read_bytes()).split("\0")[1:-1]
        ran.output.unlink()
        if ran.exit_code != 0:
            raise ToolError("The shell's variables could not be read. Unset any that are huge.")
        found = dict(entry.split("=", 1) for entry in listing if "=" in entry)
        found = without_options(found, self._process.options if self._process else {})
        replaced = self._process.replaced if self._process else {}
        ours = (*_OURS, *(name for name, value in replaced.items() if found.get(name) == value))
        theirs = {k: v for k, v in found.items() if k not in _BASH_SETS and k not in ours}
        return theirs | {name: self._env[name] for name in ours if name in self._env}

    async def close(self) -> None:
        """End the shell and all it started, interrupting any command that is running."""
        if self._process:
            await self._process.kill()
        async with self._turn:
            await self._discard()

    def _usable_cwd(self) -> Path:
        """The directory may have been deleted, perhaps by the last command."""
        choices = (self.cwd, self._first_cwd, *self._first_cwd.parents)
        if (usable := next(filter(os.path.isdir, choices))) != self.cwd:
            self.cwd, self._lost = usable, self.cwd
        return self.cwd

    def _outdated(self) -> bool:
        """A sandbox knows the home folder as it was: a new file is unreadable, a new login open."""
        return bool(self._tilde and self._home and self._home.has_grown() and not self.lingering)

    async def _running(self) -> Confined:
        cwd = self._usable_cwd()
        if self._process and self._process.alive and not self._outdated():
            return self._process
        await self._discard()
        self._home = HomeWatch()
        env = self._env | UNATTENDED
        if self._state:  # it sets every variable that bash can name, and must not revive the unset
            env = {
                name: value
                for name, value in env.items()
                if not name.isidentifier() or name == "HOME"
            }
        output, theirs = os.pipe()
        try:
            self._process = await spawn(
                bash(_DRIVER),
                self.policy,
                cwd=cwd,
                env=env,
                scratch=self._scratch,
                cache=self._cache,
                stdin=PIPE,
                stdout=PIPE,
                stderr=theirs,
            )
        except BaseException:
            os.close(output)
            raise
        finally:
            os.close(theirs)
        self._output, self._greeted = output, False
        return self._process

    async def _discard(self) -> None:
        process, self._process = self._process, None
        if process:
            os.close(self._output)
            await process.kill()

    async def _exchange(self, process: Confined, request: bytes, *, stay: bool) -> int:
        """Send one command and return its exit code."""
        assert process.stdin and process.stdout
        reports = process.stdout

        async def report() -> list[bytes]:
            return [(await reports.readuntil(b"\0"))[:-1] for _ in range(3)]

        with suppress(asyncio.IncompleteReadError):
            try:
                if not self._greeted:
                    await reports.readuntil(b"\0")  # after whatever BASH_ENV printed
                    self._idle_size = tree_size(process.pid)
                    if self._state:
                        restore = b"exec 2>/dev/null\n" + self._state + _proxies(process)
                        process.stdin.write(field(str(self.cwd)) + restore)
                        await report()
                    self._greeted = True
                process.stdin.write(request)
                status, cwd, self._state = await report()
            except asyncio.LimitOverrunError:
                await process.kill()
            else:
                if not stay and cwd.startswith(b"/"):
                    self.cwd = Path(os.fsdecode(cwd))
                if status.isdigit():
                    return int(status)
        return await process.wait()


def _proxies(process: Confined) -> bytes:
    """Where the sandbox sets proxy variables, each new shell has a port of its own."""
    ours = (f"{k}={v}" for k, v in process.replaced.items() if k.upper().endswith("_PROXY"))
    return field("".join(f"\nexport {shlex.quote(setting)}" for setting in ours))
