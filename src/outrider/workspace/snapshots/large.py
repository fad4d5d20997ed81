"""Files too large for a tree. It holds a stand-in, and the file is kept under the stand-in's id."""

import contextlib
import filecmp
import hashlib
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from outrider.workspace.snapshots.repository import SKIPPED, Repository, TreeEntry, split

_COPIES = 4  # one snapshot copies at most so many times the size of the largest copy
_SPARE_BYTES = 1 << 30  # of the disk, which copies leave free


def stand_in(name: str, status: os.stat_result) -> TreeEntry:
    """Changes whenever the file is written, without reading it, and survives a restore."""
    facts = repr((name, status.st_size, status.st_mtime_ns)).encode()
    return TreeEntry(SKIPPED, hashlib.sha1(facts, usedforsecurity=False).hexdigest())


def place(source: Path, target: Path, *, link: bool) -> None:
    """Puts a copy or a hard link at `target`, whole or not at all."""
    draft = target.with_name(f".outrider-{os.urandom(8).hex()}.new")
    try:
        if link:
            os.link(source, draft)
        else:
            draft.touch(0o600)
            shutil.copy2(source, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


class LargeFiles:
    """A copy survives anything. A hard link is free, and survives all but writing in place."""

    def __init__(self, repository: Repository, copy_bytes: int) -> None:
        self.workspace = repository.workspace
        self._repository, self._copy_bytes = repository, copy_bytes
        self._folder = repository.folder / "large"

    def keep(self, entries: Mapping[str, TreeEntry]) -> dict[str, TreeEntry]:
        """Returns those of which there is no copy."""
        if not entries:
            return {}
        self._folder.mkdir(exist_ok=True)
        room = min(_COPIES * self._copy_bytes, shutil.disk_usage(self._folder).free - _SPARE_BYTES)
        copies = {entry.name for entry in os.scandir(self._folder)}
        entries = {name: entry for name, entry in entries.items() if entry.id not in copies}
        for name, entry in entries.items():
            if self.kept(name, entry):
                continue
            with contextlib.suppress(OSError):
                path = self.workspace / name
                size = path.stat().st_size
                if size <= min(room, self._copy_bytes) and os.access(path, os.R_OK):
                    place(path, self._folder / entry.id, link=False)
                    room -= size
                else:
                    place(path, self._folder / f"{entry.id}.link", link=True)
        return {n: entry for n, entry in entries.items() if not (self._folder / entry.id).exists()}

    def kept(self, name: str, entry: TreeEntry) -> Path | None:
        copy, link = self._folder / entry.id, self._folder / f"{entry.id}.link"
        return copy if copy.exists() else link if _matches(link, name, entry) else None

    def is_current(self, name: str, entry: TreeEntry) -> bool:
        path = self.workspace / name
        return os.path.realpath(path) == str(path) and _matches(path, name, entry)

    def differs(self, name: str, entry: TreeEntry) -> bool:
        """Whether there is a copy, and the file now holds something else."""
        with contextlib.suppress(OSError):
            return not filecmp.cmp(self._folder / entry.id, self.workspace / name, shallow=False)
        return False

    def restore(self, name: str, entry: TreeEntry) -> None:
        if source := self.kept(name, entry):
            place(source, self.workspace / name, link=source.suffix == ".link")

    def export(self, name: str, entry: TreeEntry, target: Path) -> None:
        """Never a link, through which a command could write to the user's file."""
        source = self.workspace / name if self.is_current(name, entry) else self.kept(name, entry)
        if source and os.access(source, os.R_OK) and source.stat().st_size <= self._copy_bytes:
            place(source, target, link=False)

    async def prune(self, trees: Iterable[str]) -> None:
        unused = {file.name.removesuffix(".link") for file in self._folder.glob("*")}
        unused -= self._repository.listed("outputs")
        for tree in trees:
            if unused:  # -d lists the stand-ins and the folders, but no files
                lines = split(await self._repository.git("ls-tree", "-rdz", tree))
                unused -= {line.split()[2] for line in lines}
        for file in self._folder.glob("*"):
            if file.name.removesuffix(".link") in unused:
                file.unlink()


def _matches(path: Path, name: str, entry: TreeEntry) -> bool:
    try:
        return stand_in(name, path.lstat()) == entry
    except OSError:
        return False
