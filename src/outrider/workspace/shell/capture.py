"""Moving a command's output from a pipe to a file, never holding much of it in memory."""

import asyncio
import os
import tempfile
from contextlib import suppress
from pathlib import Path

MAX_OUTPUT = 2**30
_CHUNK = 2**20  # the most a pipe can hold, so one read empties it


class Capture:
    """Copies from `pipe` to a new file in `scratch` until `finish`.

    Commands can write to `scratch`, so the file is created exclusively and used by descriptor.
    """

    def __init__(self, pipe: int, scratch: Path) -> None:
        self._pipe = pipe
        self._loop = asyncio.get_running_loop()
        self._file, self.path = _new_file(scratch)
        self.size = 0
        self.full: asyncio.Future[str] = self._loop.create_future()  # why the command must stop
        os.set_blocking(pipe, False)
        self._loop.add_reader(pipe, self._copy)

    async def copy(self, start: int, end: int) -> Path:
        """A part of the output, as a new file."""
        return await asyncio.to_thread(_copy_part, os.dup(self._file), start, end, self.path.parent)

    def read(self, start: int) -> bytes:
        return os.pread(self._file, self.size - start, start)

    def finish(self) -> None:
        """Take what is still in the pipe, without waiting for background writers to close it."""
        self._copy()
        self._loop.remove_reader(self._pipe)
        with suppress(OSError):  # a full disk
            if self.full.done():
                self._write(f"\n[Stopped: {self.full.result()}.]\n".encode())
            if not self._in_place():  # as after `rm -rf "$TMPDIR"/*`
                self.path = _copy_part(os.dup(self._file), 0, self.size, self.path.parent)

    def close(self) -> None:
        os.close(self._file)

    def _copy(self) -> None:
        if self.full.done():
            return
        try:
            chunk = os.read(self._pipe, _CHUNK)
            self._write(chunk)
        except BlockingIOError:
            return
        except OSError as error:
            self.full.set_result(f"the output could not be saved ({error.strerror})")
        else:
            if self.size > MAX_OUTPUT:
                self.full.set_result(f"the output passed the limit of {MAX_OUTPUT >> 20} MiB")
        if self.full.done() or not chunk:
            self._loop.remove_reader(self._pipe)

    def _write(self, data: bytes) -> None:
        while data:
            written = os.write(self._file, data)
            self.size += written
            data = data[written:]

    def _in_place(self) -> bool:
        try:
            return os.path.samestat(self.path.lstat(), os.fstat(self._file))
        except OSError:
            return False


def _copy_part(source: int, start: int, end: int, folder: Path) -> Path:
    """Closes `source`."""
    try:
        copy, path = _new_file(folder)
        with os.fdopen(copy, "wb") as file:
            for offset in range(start, end, _CHUNK):
                file.write(os.pread(source, min(_CHUNK, end - offset), offset))
        return path
    finally:
        os.close(source)


def _new_file(folder: Path) -> tuple[int, Path]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(prefix="out-", suffix=".log", dir=folder)
    return descriptor, Path(name)
