"""Counting a process's descendants. It is done at every step, so not by listing all processes."""

import contextlib
import os
from pathlib import Path

_KNOWN = Path("/proc/thread-self/children").exists()


def tree_size(pid: int) -> int | None:
    """None where the system does not tell."""
    if not _KNOWN:
        return None
    size, pending = 0, [str(pid)]
    while pending:
        size += 1
        with contextlib.suppress(OSError):  # it has just ended
            for task in list(os.scandir(f"/proc/{pending.pop()}/task")):
                pending += Path(task.path, "children").read_text().split()
    return size
