"""Which folders a turn made. Git keeps only files, and an empty folder may be the user's own."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from outrider.workspace.sandbox.policy import real
from outrider.workspace.snapshots.ignores import covered
from outrider.workspace.snapshots.repository import Repository, split


async def unrecorded(repository: Repository) -> frozenset[str]:
    """The outermost folders that exist but have no file in the index. Each ends in a slash."""
    names = split(await repository.git("ls-files", "--others", "--directory", "-z"))
    return frozenset(name for name in names if name.endswith("/"))


async def made_for(
    repository: Repository, files: Iterable[str], tree: str, beside: Collection[str]
) -> list[str]:
    """The outermost folders around `files` that were neither in `tree` nor `beside` it."""
    around = {PurePosixPath(name).parent for name in files if "/" in name}
    if not around:
        return []
    had = set(split(await repository.git("ls-tree", "-rdz", "--name-only", tree)))
    ways = ([*map(str, reversed(folder.parents[:-1])), str(folder)] for folder in around)
    first = {next((name for name in way if name not in had), "") for way in ways}
    return sorted(name for name in first if name and not covered(f"{name}/", beside))


def remove_emptied(root: Path, removed: Iterable[str], made: Collection[str]) -> None:
    """Of the folders around the removed files, those that were `made` and now hold nothing."""
    listing = {f"{name}/" for name in made}
    around = {folder for name in removed for folder in PurePosixPath(name).parents}
    for folder in sorted(around, reverse=True):
        path = root / folder
        with contextlib.suppress(OSError):
            ours = covered(f"{folder}/", listing) and real(path) == path
            # The user's shell would be left in a folder that is gone.
            if ours and _is_empty(path) and not Path.cwd().is_relative_to(path):
                shutil.rmtree(path)


def _is_empty(folder: Path) -> bool:
    """Bytecode does not count: left behind, it makes Python import the folder as a package."""
    with os.scandir(folder) as entries:
        return all(
            _is_empty(Path(entry.path))
            if entry.is_dir(follow_symlinks=False)
            else folder.name == "__pycache__" and entry.name.endswith(".pyc")
            for entry in entries
        )
