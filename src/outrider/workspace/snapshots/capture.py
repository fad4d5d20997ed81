"""Brings the private index up to date with the workspace."""

import asyncio
import contextlib
import io
import os
import stat
import time
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice, takewhile
from operator import methodcaller
from pathlib import Path

import msgspec

from outrider.base.errors import OutriderError
from outrider.base.paths import git_root
from outrider.workspace.snapshots.ignores import covered, git_folder, is_plain, outer_rules
from outrider.workspace.snapshots.large import stand_in
from outrider.workspace.snapshots.remade import RULES, Remade
from outrider.workspace.snapshots.repository import (
    NOTHING,
    SKIPPED,
    GitError,
    Repository,
    TreeEntry,
    joined,
    split,
    to_the_end,
)

_PACK_FROM = 200  # files; from here on one pack is quicker than a file for each object


class Limits(msgspec.Struct, frozen=True):
    file_bytes: int = 10 << 20  # a larger file is kept beside the tree: see `large`
    copy_bytes: int = 256 << 20  # and one larger than this, by a hard link
    ignored_files: int = 20_000  # new in one snapshot; an ignored folder with more is left out
    ignored_bytes: int = 512 << 20
    files: int = 300_000  # new or changed in one snapshot, like total_bytes
    total_bytes: int = 4 << 30
    scan_seconds: int = 20


class TooLargeError(OutriderError):
    def __init__(self, workspace: Path, reason: str) -> None:
        super().__init__(
            f"{workspace} is too large for snapshots and undo: {reason}. "
            "Work in a project's folder, or list the bulky folders in .gitignore."
        )


class Survey(msgspec.Struct):
    dirty: set[str] = set()
    ignored: set[str] = set()  # a folder ends in a slash
    repositories: set[str] = set()  # the folders of nested ones
    indexed: set[str] = set()  # of the dirty ones
    unrecorded: bool = False  # the index is ahead of HEAD, as after a crash


class Captured(msgspec.Struct, frozen=True):
    tree: str
    ignored: set[str]  # what exists but is left out
    skipped: dict[str, TreeEntry]


class Indexer:
    def __init__(self, repository: Repository, private: list[str], limits: Limits) -> None:
        self._repository = repository
        self._workspace = repository.workspace
        self._private = private
        self._limits = limits
        self._tracked: dict[Path, tuple[object, list[str]]] = {}

    async def run(self) -> Captured:
        rules = outer_rules(self._workspace, self._private)
        if rules != self._repository.load("info/exclude"):
            self._repository.save("info/exclude", rules)
        if self._repository.load("info/caches") != RULES:
            self._repository.save("info/caches", RULES)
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
            await to_the_end(lambda: self._take_in_ignored(scan))
        repository.add_to_list("repositories", scan.repositories)
        if scan.ignored:
            wanted = [name for name in repository.listed("forced") if covered(name, scan.ignored)]
            wanted += await self._tracked_but_left_out(scan.ignored)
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
                        scan.repositories = {name[:-1] for name in entered}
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
            *("-c", f"core.excludesFile={self._repository.folder}/info/caches"),
            *("status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames"),
            "--ignore-submodules=dirty",  # else git runs in one, obeying its settings, unconfined
        )
        if output.count(b"\0") > self._limits.files:
            raise TooLargeError(self._workspace, f"it has more than {self._limits.files:,} files")
        return await asyncio.to_thread(self._parse, output)

    def _parse(self, output: bytes) -> Survey:
        scan, remade = Survey(), Remade(self._workspace)
        for line in split(output):
            staged, unstaged, name = line[0], line[1], line[3:]
            # A .gitignore can take back the outer rules, so they are applied again.
            if staged == "!" or (
                staged == "?" and (self._is_private(name) or remade(name, ignored=False))
            ):
                scan.ignored.add(name)
            elif unstaged != " ":
                scan.dirty.add(name)
            if staged not in "?!":
                scan.indexed.add(name)
                scan.unrecorded |= staged != " "
        return scan

    def _is_private(self, name: str) -> bool:
        return name.startswith(tuple(self._private))

    def _take_in_ignored(self, scan: Survey) -> None:
        """Makes the ignored files dirty, short of what can be made again or is too bulky.

        Once they are in the index, git watches them like any other and lists only new ones.
        """
        remade, known = Remade(self._workspace), self._repository.listed("bulky")
        bulky, room, space = (
            known & scan.ignored,
            self._limits.ignored_files,
            self._limits.ignored_bytes,
        )
        left_out = set(bulky)
        # Single files first, as `.env` matters more than a folder of data.
        for name in sorted(scan.ignored - bulky, key=lambda n: (n[-1] == "/", n.count("/"), n)):
            found = dict(islice(self._walk(name, remade, scan, left_out), room + 1))
            size = sum(size for size in found.values() if size <= self._limits.file_bytes)
            if len(found) > room or size > space:
                bulky.add(name)
            else:
                scan.dirty.update(found)
                room, space = room - len(found), space - size
        scan.ignored = bulky | {name for name in left_out if not covered(name, bulky)}
        if bulky != known:
            self._repository.save("bulky", joined(bulky))

    def _walk(
        self, top: str, remade: Remade, scan: Survey, left_out: set[str]
    ) -> Iterator[tuple[str, int]]:
        """The files at or under `top`, with their sizes."""
        pending = [top]
        while pending:
            name = pending.pop()
            if self._is_private(name) or remade(name, ignored=True):
                left_out.add(name)
                continue
            with contextlib.suppress(OSError):
                if not name.endswith("/"):
                    yield name, os.lstat(f"{self._workspace}/{name}").st_size
                    continue
                for entry in list(os.scandir(f"{self._workspace}/{name}")):
                    if entry.name.lower() == ".git":
                        scan.repositories.add(name[:-1])
                    else:
                        pending.append(
                            name + entry.name + "/" * entry.is_dir(follow_symlinks=False)
                        )

    async def _tracked_but_left_out(self, left_out: set[str]) -> list[str]:
        """A tracked file is covered wherever it lies."""
        nested = (self._workspace / name for name in self._repository.listed("repositories"))
        found = []
        for root in filter(None, (git_root(self._workspace), *nested)):
            tracked, inner = await self._index_of(root), f"{root}/"
            for path in (f"{self._workspace}/{name}" for name in left_out):
                if not path.startswith(inner) and not inner.startswith(path):
                    continue
                start = path[len(inner) :]
                rest = (tracked[n] for n in range(bisect_left(tracked, start), len(tracked)))
                found += [inner + n for n in takewhile(methodcaller("startswith", start), rest)]
        names = (path.removeprefix(f"{self._workspace}/") for path in found)
        return [
            n for n in names if covered(n, left_out) and is_plain(n) and not self._is_private(n)
        ]

    async def _index_of(self, root: Path) -> list[str]:
        """Reads the user's index as data, with our settings, and only when it has changed."""
        if not (index := git_folder(root) / "index").is_file():
            return []
        version = stand_in("", index.stat())
        if version != self._tracked.get(root, (None,))[0]:
            names = []
            with contextlib.suppress(GitError):  # a format that only its own repository can read
                names = split(await self._repository.git("ls-files", "-z", index=index))
            self._tracked[root] = version, sorted(names)
        return self._tracked[root][1]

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
                skipped[name] = stand_in(name, status)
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
