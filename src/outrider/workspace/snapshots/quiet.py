"""Tells the user's own edits during a turn from the agents', by when they were made."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

_LAG_NS = 50_000_000  # a file system's clock runs a little behind


class QuietTimes:
    """The times at which nothing of the agents' could write."""

    def __init__(self) -> None:
        self._spans: list[tuple[int, int]] = []
        self._since: int | None = None

    def begin(self) -> None:
        self._since = time.time_ns()

    def end(self) -> None:
        if self._since is not None:
            self._spans.append((self._since, time.time_ns() - _LAG_NS))
        self._since = None

    def last_changed_in_one(self, paths: Iterable[Path]) -> Iterator[Path]:
        for path in paths:
            with contextlib.suppress(OSError):
                at = path.lstat().st_ctime_ns
                precise = at % 10**9  # some file systems keep whole seconds only
                if precise and any(start < at < end for start, end in self._spans):
                    yield path
