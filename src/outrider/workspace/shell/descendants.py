"""Counting a process's descendants. It is done at every step, so not by listing all processes."""

import contextlib
import io
import os
from pathlib import Path

_KNOWN = Path("/proc/thread-self/children").exists()


def tree_size(pid: int) -> int | None:
    """None where the system does not tell."""
    if not _KNOWN:
        return None
    size, pending = 0, [pid]
    while pending:
        size += 1
        with contextlib.suppress(OSError):  # it has just ended
            tasks = f"/proc/{pending.pop()}/task"
            for task in os.listdir(tasks):  # noqa: PTH208  paths would take most of the time
                with io.FileIO(f"{tasks}/{task}/children") as children:
                    pending += map(int, children.readall().split())
    return size
