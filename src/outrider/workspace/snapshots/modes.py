"""Permission bits, which git does not keep. Without them undo could publish a private file."""

import asyncio
import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from outrider.workspace.snapshots.repository import Repository, joined, split, to_the_end

_USUAL = (0o644, 0o755)
# Looking at every file of a large workspace on every turn would double the cost of its snapshots.
_LARGE, _TRUSTED_SECONDS = 10_000, 600


async def record(repository: Repository, tree: str) -> None:
    """Note the permissions for `tree`, which has just been taken."""
    looked, _, previous = repository.load("modes-latest").decode().partition(" ")
    recent = previous and time.time() - float(looked) < _TRUSTED_SECONDS
    if recent and (repository.folder / "modes" / previous).exists():
        names = set(await repository.diff(previous, tree) if previous != tree else ())
        known = {n: mode for n, mode in load(repository, previous).items() if n not in names}
    else:
        names, known = set(split(await repository.git("ls-files", "-z"))), {}
        await to_the_end(lambda: _find_repositories(repository, names))
        looked = str(time.time() if len(names) > _LARGE else 0)
    save(repository, tree, known | await asyncio.to_thread(unusual, repository.workspace, names))
    repository.save("modes-latest", f"{looked} {tree}".encode())


def _find_repositories(repository: Repository, names: set[str]) -> None:
    """git does not point out a nested repository whose files are in the index already."""
    folders, found = names, set()
    while folders := {name.rpartition("/")[0] for name in folders} - {""}:
        found |= {f for f in folders if os.path.lexists(f"{repository.workspace}/{f}/.git")}
    repository.save(
        "repositories",
        joined(
            found
            | {
                name
                for name in repository.listed("repositories")
                if os.path.lexists(repository.workspace / name / ".git")
            }
        ),
    )


def unusual(workspace: Path, names: Iterable[str]) -> dict[str, int]:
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


def save(repository: Repository, tree: str, modes: dict[str, int]) -> None:
    repository.save(f"modes/{tree}", joined(f"{mode:03o}{name}" for name, mode in modes.items()))


def load(repository: Repository, tree: str) -> dict[str, int]:
    return {entry[3:]: int(entry[:3], 8) for entry in split(repository.load(f"modes/{tree}"))}
