"""Permission bits, which git does not keep. Without them undo could publish a private file."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from outrider.snapshots.repository import joined, split

_USUAL = (0o644, 0o755)


def unusual_modes(workspace: Path, names: Iterable[str]) -> dict[str, int]:
    """Of these files and the folders around them."""
    pending, modes = set(names), {}
    root = os.open(workspace, os.O_RDONLY)
    try:
        while pending:
            for name in pending:
                try:
                    mode = os.lstat(name, dir_fd=root).st_mode
                except OSError:
                    continue
                if mode & 0o777 not in _USUAL and not stat.S_ISLNK(mode):
                    modes[name] = mode & 0o777
            pending = {name.rpartition("/")[0] for name in pending} - {""}
    finally:
        os.close(root)
    return modes


def encode(modes: dict[str, int]) -> bytes:
    return joined(f"{mode:03o}{name}" for name, mode in modes.items())


def decode(saved: bytes) -> dict[str, int]:
    return {entry[3:]: int(entry[:3], 8) for entry in split(saved)}
