"""The CPU time of the programs that this thread starts, and of all their descendants."""

import ctypes
import os
import platform
import resource
import struct
import sys

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_SOFTWARE, _TASK_CLOCK, _CLOSE_ON_EXEC = 1, 1, 8
# Off in this process, inherited, and on from `exec`. Leaving the kernel out is what lets any user
# open it; this clock runs during system calls all the same.
_FLAGS = 1 | 1 << 1 | 1 << 5 | 1 << 6 | 1 << 12


def _reaped_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _open_counter() -> int:
    number = _PERF_EVENT_OPEN.get(platform.machine())
    if sys.platform != "linux" or number is None:
        return -1
    event = struct.pack("IIQ24xQ16x", _SOFTWARE, 64, _TASK_CLOCK, _FLAGS)
    return int(ctypes.CDLL(None).syscall(number, event, 0, -1, -1, _CLOSE_ON_EXEC))


class TreeClock:
    """`getrusage` knows only of processes that somebody waited for, and nobody waits for those
    that end with their PID namespace, as a sandboxed shell does. Linux's task clock counts them.

    Where the system refuses that clock, `whole` is false and the time is a lower bound.
    """

    def __init__(self) -> None:
        self._counter, self._reaped = _open_counter(), _reaped_s()
        self.whole = self._counter >= 0

    def stop(self) -> float:
        """Seconds since this was made."""
        reaped = _reaped_s() - self._reaped
        if not self.whole:
            return reaped
        with os.fdopen(self._counter, "rb", buffering=0) as counter:
            # The clock stops before a process's memory is freed, so each can be the larger.
            return max(reaped, int.from_bytes(counter.read(8), sys.byteorder) / 1e9)
