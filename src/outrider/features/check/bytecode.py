"""Python trusts cached bytecode by size and whole second, so a quick edit can go unseen."""

import contextlib
import glob
import struct
from collections.abc import Iterable
from pathlib import Path


def drop_stale_bytecode(sources: Iterable[Path]) -> bool:
    """Delete what would pass for these files but predates them. True if there was any."""
    dropped = False
    for source in sources:
        folder = source.parent / "__pycache__"
        if source.suffix != ".py" or folder.is_symlink():
            continue
        with contextlib.suppress(OSError):
            status = source.stat()
            stamp = struct.pack("<II", int(status.st_mtime) % 2**32, status.st_size % 2**32)
            for cached in folder.glob(f"{glob.escape(source.stem)}.*.pyc"):
                if cached.is_file() and cached.stat().st_mtime_ns <= status.st_ctime_ns:
                    with cached.open("rb") as file:
                        trusted = file.read(16)[8:] == stamp
                    if trusted:
                        dropped = True
                        cached.unlink()
    return dropped
