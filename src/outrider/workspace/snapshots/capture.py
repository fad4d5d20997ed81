"""Brings the private index up to date with the workspace."""

import asyncio
import contextlib
import io
import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from outrider.base.errors import OutriderError
from outrider.base.paths import git_root
from outrider.workspace.snapshots.ignores import covered, git_folder, is_cache, outer_rules
from outrider.workspace.snapshots.repository import (
    NOTHING,
    SKIPPED,
    GitError,
    Repository,
    TreeEntry,
    joined,
    skipped_entry,
    split,
)

_PACK_FROM = 200  # files; from here on one pack is quicker than a file for each object


@dataclass(frozen=True)
class Limits:
    file_bytes: int = 10 << 20  # a larger file is skipped
    files: int = 300_000  # new or changed in one snapshot, like total_bytes
    total_bytes: int = 4 << 30
    scan_seconds: int = 20


class TooLargeError(OutriderError):
    def __init__(self, workspace: Path, reason: str) -> None:
        super().__init__(
            f"{workspace} is too large for snapshots and undo: {reason}. "
            "Work in a project's folder, or list the bulky folders in .gitignore."
        )


@dataclass
class Survey:
    dirty: set[str] = field(default_factory=set)
    ignored: set[str] = field(default_factory=set)  # a folder ends in a slash
    indexed: set[str] = field(default_factory=set)  # of the dirty ones
    unrecorded: bool = False  # the index is ahead of HEAD, as after a crash


@dataclass(frozen=True)
class Captured:
    tree: str
    ignored: set[str]
    skipped: dict[str, TreeEntry]


class Indexer:
    def __init__(self, repository: Repository, private: list[str], limits: Limits) -> None:
        self._repository = repository
        self._workspace = repository.workspace
        self._private = private
        self._limits = limits
        self._tracked: tuple[object, list[str]] = (None, [])

    async def run(self) -> Captured:
        rules = outer_rules(self._workspace, self._private)
        if rules != self._repository.load("info/exclude"):
            self._repository.save("info/exclude", rules)
        try:
            return await self._attempt()
        except GitError:
            # A file changed under git's hands, or the index is damaged; it is only a cache.
            (self._repository.folder / "index").unlink(missing_ok=True)
            self._repository.save("HEAD", b"ref: refs/heads/none\n")
            return await self._attempt()

    async def _attempt(self) -> Captured:
        repository, started = self._repository, time.time()
        scan = await self._scan()
        if scan.ignored:
            forced = split(repository.load("forced")) + await self._tracked_but_ignored(scan)
            wanted = [name for name in forced if covered(name, scan.ignored)]
            scan.dirty.update(wanted)
            scan.ignored.update(f"/{name}" for name in wanted)  # see `unseen`
        present, skipped = await asyncio.to_thread(self._sort, scan.dirty)

        commit, _, tree = repository.load("latest").decode().partition(" ")
        current = commit.encode() == repository.load("HEAD") and not scan.unrecorded
        leaving = (scan.dirty & scan.indexed).difference(present)
        if leaving:
            await repository.set_entries(dict.fromkeys(leaving, NOTHING))
        if len(present) >= _PACK_FROM:
            await repository.git("fast-import", "--quiet", "--depth=0", stdin=self._blobs(present))
        if present:
            update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            await repository.git(*update, stdin=[joined(present)])
            # git reads files as young as the index again, which catches same-second edits.
            os.utime(repository.folder / "index", (started - 0.05, started - 0.05))
        if leaving or present or not current:
            tree = await repository.make("write-tree")
            commit = await repository.make("commit-tree", "-m", "snapshot", tree)
            repository.save("HEAD", commit.encode())
            repository.save("latest", f"{commit} {tree}".encode())
        return Captured(tree, scan.ignored, skipped)

    async def _scan(self) -> Survey:
        entered: set[str] = set()
        try:
            async with asyncio.timeout(self._limits.scan_seconds):
                while True:
                    scan = await self._status()
                    nested = {name for name in scan.dirty if name.endswith("/")}
                    scan.dirty -= nested
                    if nested <= entered:
                        return scan
                    # git enters a nested repository only if the index has something inside it.
                    # The next status reports these entries as deleted, which removes them again.
                    seed, name = TreeEntry(SKIPPED, "1" * 40), f".outrider-{os.urandom(8).hex()}"
                    await self._repository.set_entries({n + name: seed for n in nested})
                    entered |= nested
        except TimeoutError:
            reason = f"listing its files takes more than {self._limits.scan_seconds} s"
            raise TooLargeError(self._workspace, reason) from None

    async def _status(self) -> Survey:
        output = await self._repository.git(
            *("status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames"),
            "--ignore-submodules=dirty",  # else git runs in one, obeying its settings, unconfined
        )
        if output.count(b"\0") > self._limits.files:
            raise TooLargeError(self._workspace, f"it has more than {self._limits.files:,} files")
        return await asyncio.to_thread(self._parse, output)

    def _parse(self, output: bytes) -> Survey:
        scan = Survey()
        for line in split(output):
            staged, unstaged, name = line[0], line[1], line[3:]
            # A .gitignore can take back the outer rules, so they are applied again.
            if staged == "!" or (staged == "?" and self._always_ignored(name)):
                scan.ignored.add(name)
            elif unstaged != " ":
                scan.dirty.add(name)
            if staged not in "?!":
                scan.indexed.add(name)
                scan.unrecorded |= staged != " "
        return scan

    def _always_ignored(self, name: str) -> bool:
        return is_cache(name) or name.startswith(tuple(self._private))

    async def _tracked_but_ignored(self, scan: Survey) -> list[str]:
        """Reads the user's index as data, with our settings, and only when it has changed."""
        root = git_root(self._workspace)
        if not root or not (index := git_folder(root) / "index").is_file():
            return []
        version = skipped_entry(index.stat())
        if version != self._tracked[0]:
            names = []
            with contextlib.suppress(GitError):  # a format that only its own repository can read
                names = split(await self._repository.git("ls-files", "-z", index=index))
            prefix = "".join(f"{part}/" for part in self._workspace.relative_to(root).parts)
            inside = (name[len(prefix) :] for name in names if name.startswith(prefix))
            ignored = (
                name
                for name in inside
                if covered(name, scan.ignored) and is_plain(name) and not self._always_ignored(name)
            )
            self._tracked = version, await asyncio.to_thread(list, ignored)
        return self._tracked[1]

    def _sort(self, names: set[str]) -> tuple[list[str], dict[str, TreeEntry]]:
        """The files to record and those to skip; the other names are no longer files."""
        present, skipped, total = [], {}, 0
        real_folders: dict[str, bool] = {}
        for name in sorted(names):
            path = f"{self._workspace}/{name}"
            folder = path.rpartition("/")[0]
            if folder not in real_folders:
                real_folders[folder] = os.path.realpath(folder) == folder
            try:
                status = os.lstat(path)
            except OSError:
                continue
            regular = stat.S_ISREG(status.st_mode)
            if not real_folders[folder] or not (regular or stat.S_ISLNK(status.st_mode)):
                continue
            if regular and (
                status.st_size > self._limits.file_bytes or not os.access(path, os.R_OK)
            ):
                skipped[name] = skipped_entry(status)
            else:
                present.append(name)
                total += status.st_size
        if total > self._limits.total_bytes:
            reason = f"its files hold more than {self._limits.total_bytes >> 20:,} MiB"
            raise TooLargeError(self._workspace, reason)
        return present, skipped

    def _blobs(self, names: list[str]) -> Iterator[bytes]:
        """Fills one pack ahead of `update-index`, which stores whatever is missed here."""
        chunk = bytearray()
        for name in names:
            with contextlib.suppress(OSError):
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                with io.FileIO(os.open(f"{self._workspace}/{name}", flags)) as file:
                    content = file.read() or b""
                chunk += b"blob\ndata %d\n%b\n" % (len(content), content)
            if len(chunk) > 1 << 20:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk)


def is_plain(name: str) -> bool:
    """Whether a relative name stays in the workspace and out of every `.git`."""
    return {"", ".", "..", ".git"}.isdisjoint(name.lower().split("/"))
