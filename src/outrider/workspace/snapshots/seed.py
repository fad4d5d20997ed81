"""Starts the first snapshot of a large repository from git's own index, reading no file."""

import asyncio
import contextlib
import os
import re
import shutil
from pathlib import Path

from outrider.workspace.snapshots.history import GitHistory
from outrider.workspace.snapshots.ignores import common_folder, git_folder
from outrider.workspace.snapshots.repository import (
    NOTHING,
    SKIPPED,
    GitError,
    Repository,
    split,
    to_the_end,
)

FROM_BYTES = 400_000  # of the index, which is about 5,000 files
_FILTER = re.compile(rb"filter=(?!lfs\s)")


async def seed(repository: Repository, history: GitHistory, file_bytes: int) -> None:
    """Does nothing if there is a snapshot already, or if the index will not serve."""
    ours, theirs = repository.folder / "index", git_folder(repository.workspace) / "index"
    if ours.exists() or not theirs.is_file() or theirs.stat().st_size < FROM_BYTES:
        return
    await to_the_end(history.keep)
    (repository.folder / "objects/info").mkdir(exist_ok=True)
    repository.save(
        "objects/info/alternates",
        os.fsencode(os.path.relpath(history.objects, repository.folder / "objects")),
    )
    draft = repository.folder / "scratch"
    shutil.copy2(theirs, draft)  # with its time, by which git tells the entries that it may trust
    with contextlib.suppress(GitError):  # a format that only its own repository can read
        lines = split(await repository.git("ls-files", "-s", "-v", "-z", index=draft))
        names = [line.partition("\t")[2] for line in lines]
        if _filters(repository.workspace, names):
            return
        ids = "".join(f"{line[9:49]}\n" for line in lines).encode()
        stored, actual = await asyncio.gather(
            repository.git("cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=[ids]),
            asyncio.to_thread(_sizes, repository.workspace, names),
        )
        # Line endings, encodings and LFS make git store other bytes, which shows in their number.
        # Any flag but H tells git not to look at the file.
        unfit = {
            name: NOTHING
            for line, name, blob, size in zip(
                lines, names, stored.splitlines(), actual, strict=True
            )
            if line[0] != "H" or line[2:8] == SKIPPED or blob != b"%d" % size or size > file_bytes
        }
        if unfit:
            await repository.set_entries(unfit, draft)
            os.utime(draft, ns=(theirs.stat().st_mtime_ns,) * 2)
        tree = await repository.make("write-tree", index=draft)
        commit = await repository.make("commit-tree", "-m", "snapshot", tree)
        draft.replace(ours)
        repository.save("HEAD", commit.encode())
        repository.save("latest", f"{commit} {tree}".encode())


def _filters(workspace: Path, names: list[str]) -> bool:
    """A filter of the user's own could change the bytes and keep their number."""
    files = [workspace / name for name in names if name.endswith(".gitattributes")]
    files += [
        workspace / ".gitattributes",
        common_folder(git_folder(workspace)) / "info/attributes",
    ]
    return any(file.is_file() and _FILTER.search(file.read_bytes()) for file in files)


def _sizes(workspace: Path, names: list[str]) -> list[int]:
    def size(name: str) -> int:
        try:
            return os.lstat(f"{workspace}/{name}").st_size
        except OSError:
            return -1

    return list(map(size, names))
