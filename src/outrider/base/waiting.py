"""Waits that Ctrl-C always ends.

Python misses a signal that comes just as it begins to wait, until that wait is over. So these
wake up now and then.
"""

import contextlib
import queue
import select
import sys
from typing import TypeVar

_SECONDS = 0.2
_Item = TypeVar("_Item")


def next_from(items: queue.SimpleQueue[_Item]) -> _Item:
    while True:
        with contextlib.suppress(queue.Empty):
            return items.get(timeout=_SECONDS)


def typed_line() -> str:
    while not select.select([sys.stdin], [], [], _SECONDS)[0]:
        pass
    return input()
