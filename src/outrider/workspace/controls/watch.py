"""Keeps on disk what a guard knows, so that the next start can finish what this one could not."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from outrider.base.atomic import replace_file
from outrider.base.locks import try_lock

_BEAT_SECONDS, _GRACE_NS = 1, 3 * 10**9


class Left(NamedTuple):
    """By a session that ended while a command could run."""

    state: bytes
    between_turns: bool  # so the user was free to edit
    until: int  # commands end with their session, so none wrote later than this


class Watch:
    """A file that is locked while its session lives. Its time is when a command last could run."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.path = folder, folder / os.urandom(8).hex()
        self._file: BinaryIO | None = None
        self._state = b""
        self._beating: asyncio.Task[None] | None = None

    def begin(self, state: bytes, *, between_turns: bool) -> None:
        """Call before a command runs, and when the state changes while one may."""
        state = bytes([between_turns]) + state
        with suppress(OSError):  # on a full disk, commands are still watched from memory
            if state != self._state:
                self._write(state)
            os.utime(self.path)
        self._beating = self._beating or asyncio.create_task(self._beat())

    def end(self) -> None:
        """No command can be running, and all that they changed has been dealt with."""
        if self._beating:
            self._stop()
            with suppress(OSError):
                os.utime(self.path, (0, 0))

    def close(self) -> None:
        """Unless `end` came first, the next start in this folder takes over."""
        if not self._beating:
            with suppress(OSError):
                self.path.unlink()
        self._stop()
        if self._file:
            self._file.close()

    def leave_word(self, word: bytes) -> None:
        """For the next session in this folder."""
        replace_file(self.path.with_suffix(".word"), word, 0o600)

    def words(self) -> Iterator[bytes]:
        for path in self._folder.glob("*.word"):
            with suppress(OSError):  # another session has taken it
                word = path.read_bytes()
                path.unlink()
                yield word

    @staticmethod
    def is_held(path: Path) -> bool:
        with suppress(OSError), path.open("rb") as file:
            return not try_lock(file.fileno())
        return False

    def left(self, name: str | None = None) -> Iterator[Left]:
        """Each is deleted once the caller has dealt with it."""
        for path in sorted(self._folder.glob(name or "?" * len(self.path.name))):
            with suppress(OSError), path.open("rb") as file:
                if try_lock(file.fileno()) and path.stat().st_ino == os.fstat(file.fileno()).st_ino:
                    if last := os.fstat(file.fileno()).st_mtime_ns:
                        between_turns, until = file.read(1) == b"\1", last + _GRACE_NS
                        yield Left(file.read(), between_turns, until)
                    path.unlink()

    def _write(self, state: bytes) -> None:
        self._folder.mkdir(exist_ok=True)
        draft = self.path.with_suffix(".new")
        file = draft.open("wb")
        try:
            try_lock(file.fileno())
            file.write(state)
            file.flush()
            draft.replace(self.path)
            self._state, self._file, file = state, file, self._file or file
        finally:
            if file is not self._file:
                file.close()

    def _stop(self) -> None:
        if self._beating:
            self._beating.cancel()
        self._beating = None

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            with suppress(OSError):
                os.utime(self.path)
