"""Runs one command and sees to it that none of its descendants outlives it, or its owner.

A script for `python -I -S`. One runs beside every shell, so it imports as little as it can.
Its argument is a socket. The owner sends the command on it; when the socket closes, which the
kernel does even after `kill -9`, everything is killed. A parent-death signal would not do: it
cannot tell the death of the owner from the end of the thread that started us.
"""
# ruff: noqa: PTH120, PTH123, PTH208

import _signal as signal  # type: ignore[import-not-found]
import ctypes
import marshal
import os
import select
import sys

LINUX = sys.platform == "linux"
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 36, 38
LANDLOCK_RESTRICT_SELF = 446
CAPABILITY_VERSION = 0x20080522
FILE_CAPABILITIES = 0b1011  # CHOWN, DAC_OVERRIDE, FOWNER
libc = ctypes.CDLL(None, use_errno=True)


def check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def prctl(option: int, value: int) -> None:
    check(libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def fork_guarded(orders: "dict[str, object]", ruleset: int | None) -> int:
    """Fork a child whose sockets, and some of whose writes, are put to us first."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    sys.path.append(os.path.dirname(__file__))
    from guard.serve import Guard  # type: ignore[import-not-found]

    try:
        return int(Guard(orders, ruleset).fork())
    except OSError as error:
        sys.exit(
            f"The sandbox cannot confine the network here ({error.strerror}), as happens inside "
            'another sandbox. To do without, set network = "open" in your config.toml.'
        )


def restrict(ruleset: int) -> None:
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    # With all its capabilities, root could still read the keys in /proc/PID/environ.
    header, sets = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    check(libc.capget(header, sets))
    kept = sets[1] & FILE_CAPABILITIES
    check(libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))
    check(libc.syscall(LANDLOCK_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def become(argv: list[str], env: dict[str, str], cwd: str, ruleset: int | None) -> None:
    try:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these
            signal.signal(number, signal.SIG_DFL)
        if ruleset is not None:
            restrict(ruleset)
        if LINUX:
            prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        os.chdir(cwd)
        os.execve(argv[0], argv, env)
    except (OSError, ValueError) as error:
        print(f"Cannot start {argv[0]}: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(126)


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    if LINUX:
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{name}/stat", "rb") as file:
                    parent = file.read().rpartition(b")")[2].split()[1]
            except (OSError, IndexError):
                continue
            children.setdefault(int(parent), []).append(int(name))
    else:
        with os.popen("exec /bin/ps -axo pid=,ppid=") as table:
            for pid, ppid in map(str.split, table):
                children.setdefault(int(ppid), []).append(int(pid))
    found = children.pop(os.getpid(), [])
    for member in found:
        found += children.pop(member, [])
    return found


def kill_descendants() -> None:
    """Orphans are handed to us, so having no child left means having no descendant left."""
    try:
        while True:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            killed = [pid for pid in descendants() if libc.kill(pid, signal.SIGKILL) == 0]
            if not killed:
                return  # the rest belong to another user
            select.select([], [], [], 0.002)
    except ChildProcessError:
        return


def watch(child: int, lifeline: int, signals: int) -> int | None:
    """The child's exit code, or None if it is to be stopped."""
    events = select.poll()
    for descriptor in (lifeline, signals):
        events.register(descriptor, select.POLLIN)
    while lifeline not in (ready := dict(events.poll())):
        if signals in ready and set(os.read(signals, 4096)) != {signal.SIGCHLD}:
            break
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
    return None


def main() -> None:
    lifeline = int(sys.argv[1])
    os.set_inheritable(lifeline, False)
    try:
        with open(lifeline, "rb", closefd=False) as file:
            command, orders = marshal.loads(file.read(int(sys.argv[2])))
    except EOFError:
        return  # the owner is gone already
    if LINUX:
        prctl(PR_SET_CHILD_SUBREAPER, 1)
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    child = os.fork() if orders is None else fork_guarded(orders, command[3])
    if child == 0:
        become(*command)
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # so that the owner notices when the child closes one
        os.dup2(null, stream)
    try:
        code = watch(child, lifeline, signals)
    finally:
        kill_descendants()
    if code is None and not LINUX:
        os.killpg(0, signal.SIGKILL)  # macOS hands orphans to launchd; most are still in our group
    os._exit(128 + signal.SIGKILL if code is None else code)


if __name__ == "__main__":
    main()
