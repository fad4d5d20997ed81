"""Folders that a tool has made read-only, as Go and Bazel do. They stop every user but root."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def _open_to_owner(folder: Path) -> int | None:
    """The mode that it had, if that was changed."""
    with suppress(OSError):
        mode = folder.lstat().st_mode
        if stat.S_ISDIR(mode) and ~mode & stat.S_IRWXU:
            folder.chmod(mode | stat.S_IRWXU)
            return mode
    return None


def remove_tree(folder: Path) -> None:
    """Delete as much of it as can be deleted. No link is followed."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        _open_to_owner(folder)
        for parent, names, _ in os.walk(folder):
            for name in names:
                _open_to_owner(Path(parent, name))
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def made_writable(root: Path, files: Iterable[Path]) -> Iterator[None]:
    """Meanwhile the folders from `root` down to each of `files` are open to their owner."""
    parents = {file.parent for file in files}
    folders = {f for parent in parents for f in (parent, *parent.parents) if f.is_relative_to(root)}
    direct = (folder for folder in sorted(folders) if Path(os.path.realpath(folder)) == folder)
    modes = [(folder, mode) for folder in direct if (mode := _open_to_owner(folder))]
    try:
        yield
    finally:
        for folder, mode in reversed(modes):
            with suppress(OSError):
                if Path(os.path.realpath(folder)) == folder and folder.is_dir():
                    folder.chmod(mode)
