"""What one agent has been shown of each file."""

import os
import threading
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from xxhash import xxh3_64_intdigest, xxh3_128_digest

from outrider.base.errors import ToolError
from outrider.workspace.editing.change import Change
from outrider.workspace.editing.text import split_lines

# Forgetting costs a second read and never loses data, so the oldest entries simply go.
MAX_FILES = 10_000
MAX_LINES = 1_000_000


@dataclass
class _File:
    digest: bytes
    read: bool = False
    lines: "array[int]" = field(default_factory=lambda: array("Q"))  # 0 where never shown


class Seen:
    def __init__(self) -> None:
        self._files: dict[str, _File] = {}  # least recently used first
        self._lock = threading.Lock()

    def record(self, path: Path, data: bytes, lines: Iterable[int] | None = None) -> None:
        """The agent read or wrote `data`: the given line numbers (from 1), or all of it."""
        self.glimpse(path, data, lines, read=True)

    def glimpse(
        self, path: Path, data: bytes, numbers: Iterable[int] | None, *, read: bool = False
    ) -> None:
        """A few lines were quoted to the agent: enough to edit them, not to overwrite the file."""
        numbers = None if numbers is None else list(numbers)
        lines = split_lines(data, -1 if numbers is None else max([0, *numbers]))
        digest, key = xxh3_128_digest(data), os.path.realpath(path)
        with self._lock:
            file = self._files[key] = self._files.pop(key, _File(digest))
            file.read = read or (file.read and file.digest == digest)
            file.digest = digest
            for number in range(1, len(lines) + 1) if numbers is None else numbers:
                if 1 <= number <= len(lines):
                    if number > len(file.lines):
                        file.lines.frombytes(bytes(8 * (number - len(file.lines))))
                    file.lines[number - 1] = _fingerprint(lines[number - 1])
            self._trim()

    def wrote(self, changes: Iterable[Change]) -> None:
        """The agent's own edits were committed. Lines it has not been shown stay unshown."""
        for change in changes:
            if change.link or (change.was_link and change.after is None):
                continue
            key = os.path.realpath(change.path)
            if change.after is None:
                with self._lock:
                    self._files.pop(key, None)
            elif change.before is None and change.origin is None:
                self.record(change.path, change.after)
            elif file := self._files.get(key):
                file.digest = xxh3_128_digest(change.after)

    def is_stale(self, path: Path, current: bytes | None) -> bool:
        file = self._files.get(os.path.realpath(path))
        return file is not None and (current is None or xxh3_128_digest(current) != file.digest)

    def require_fresh(self, path: Path, current: bytes | None) -> None:
        """Refuse a file that changed since it was seen. One never seen passes."""
        if self.is_stale(path, current):
            if current is None:
                raise ToolError(f"{path} was deleted after you read it. Create it if you need it.")
            raise ToolError(
                f"{path} has changed since you read it. Read it again with the file tool, not the "
                "shell, then retry. For an edit, the lines around it are enough."
            )

    def require_read(self, path: Path) -> None:
        file = self._files.get(os.path.realpath(path))
        if file is None or not file.read:
            raise ToolError(
                f"{path} already exists. Read it before overwriting it (with the file tool, not "
                "the shell), or edit it."
            )

    def unshown(self, path: Path, lines: list[str], numbers: Iterable[int]) -> list[int]:
        """The line numbers at which the agent last saw something else, or nothing."""
        file = self._files.get(os.path.realpath(path))
        shown = file.lines if file else array("Q")
        return [n for n in numbers if n > len(shown) or shown[n - 1] != _fingerprint(lines[n - 1])]

    def _trim(self) -> None:
        if len(self._files) > MAX_FILES:
            del self._files[next(iter(self._files))]
        *older, newest = self._files.values()
        room = MAX_LINES - len(newest.lines)
        for file in reversed(older):
            room -= len(file.lines)
            if room < 0:
                del file.lines[:]


def _fingerprint(line: str) -> int:
    return xxh3_64_intdigest(line.encode()) | 1
