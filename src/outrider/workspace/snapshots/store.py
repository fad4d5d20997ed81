"""Snapshots of a workspace: taking them, comparing them, and planning the way back."""

import asyncio
import contextlib
import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from outrider.base.errors import OutriderError
from outrider.base.locks import try_lock
from outrider.base.paths import home
from outrider.workspace.editing.change import Change
from outrider.workspace.snapshots import modes
from outrider.workspace.snapshots.capture import Captured, Indexer, Limits, TooLargeError, is_plain
from outrider.workspace.snapshots.ignores import covered
from outrider.workspace.snapshots.repository import (
    EXECUTABLE,
    FILE,
    SKIPPED,
    Repository,
    TreeEntry,
    joined,
    split,
)
from outrider.workspace.snapshots.restore import mode_of, plan, unseen

_REFUSAL_SECONDS = 600  # how long a workspace found too large is not measured again
_DAY = 24 * 3600
_UNUSED_DAYS = 30


class Snapshots:
    """A snapshot is a git tree id: equal ids mean equal files. Paths are absolute.

    Beside each tree lies a note of what existed but was ignored, so that undo can tell a new file
    from one that only came into view. Its age tells `prune` when the tree was last taken.
    """

    def __init__(self, workspace: Path, store: Path, limits: Limits | None = None) -> None:
        self.workspace = workspace.resolve()
        self.skipped: list[Path] = []  # too large or unreadable, as of the latest `take`
        self._limits = limits or Limits()
        key = hashlib.sha256(os.fsencode(self.workspace)).hexdigest()[:20]
        self._repository = Repository(self.workspace, store.resolve() / key)
        self._private = [
            f"{folder.relative_to(self.workspace)}/"
            for folder in (home().resolve(), store.resolve(), self._repository.folder)
            if self.workspace in folder.parents
        ]
        self._capture = Indexer(self._repository, self._private, self._limits)
        self._included: set[str] = set()
        self._latest: tuple[Captured, str] | None = None
        self._refusal: tuple[float, TooLargeError] | None = None

    async def take(self, *, with_modes: bool = False) -> str:
        """Permissions take a pass over every file, so ask for them only to restore to this one."""
        if self.workspace == Path("/"):
            raise TooLargeError(self.workspace, "it is the whole file system")
        if self._refusal and time.monotonic() < self._refusal[0]:
            raise self._refusal[1]
        async with self._repository.locked():
            self._add_to_list("forced", self._included)
            try:
                captured = await self._capture.run()
            except TooLargeError as error:
                self._refusal = time.monotonic() + _REFUSAL_SECONDS, error
                raise
            tree = captured.tree
            if self._latest and self._latest[0] == captured and self._has(self._latest[1]):
                tree = self._latest[1]
            elif captured.skipped:
                tree = await self._repository.overlay(tree, captured.skipped)
            self._note(tree, captured.ignored)
            if with_modes:
                await modes.record(self._repository, tree)
            self._latest = captured, tree
            self.skipped = [self.workspace / name for name in captured.skipped]
            return tree

    def include(self, paths: Iterable[Path]) -> None:
        """Puts these files in later snapshots even if they are ignored."""
        self._included.update(name for path in paths if (name := self._name(path)))

    async def amend(self, tree: str, changes: Iterable[Change]) -> str:
        """`tree` with the earlier state of the ignored files among `changes`, which it includes.

        Call it before committing each edit and go on with the id it returns. The first state
        given for a file stands. Unless a file was ignored, git is not run.
        """
        files = (change for change in changes if not change.was_link)
        named = [(name, change) for change in files if (name := self._name(change.path))]
        self._included.update(name for name, _ in named)
        async with self._repository.locked():
            ignored = self._ignored(tree)
            hidden = {name: change for name, change in named[::-1] if unseen(name, ignored)}
            entries = {}
            for name, change in hidden.items():
                if change.before is not None and len(change.before) <= self._limits.file_bytes:
                    hashing = ("hash-object", "-w", "--no-filters", "--stdin")
                    blob = await self._repository.make(*hashing, stdin=[change.before])
                    executable = mode_of(self.workspace / name) == EXECUTABLE
                    entries[name] = TreeEntry(EXECUTABLE if executable else FILE, blob)
            known = [name for name in hidden if name in entries or hidden[name].before is None]
            if entries:
                bits = modes.load(self._repository, tree) | modes.unusual(self.workspace, entries)
                tree = await self._repository.overlay(tree, entries)
                modes.save(self._repository, tree, bits)
            self._note(tree, ignored | {f"/{name}" for name in known})
            return tree

    async def without(self, tree: str, paths: Iterable[Path]) -> str:
        """`tree` with these files marked as skipped, so that no restore from it touches them."""
        names = [str(path.relative_to(self.workspace)) for path in paths]
        if not names:
            return tree
        async with self._repository.locked():
            ignored, entries = (
                self._ignored(tree),
                dict.fromkeys(names, TreeEntry(SKIPPED, "1" * 40)),
            )
            tree = await self._repository.overlay(tree, entries)
            self._note(tree, ignored)
            return tree

    async def changed(self, a: str, b: str) -> list[Path]:
        if a == b:
            return []
        async with self._repository.locked():
            return [self.workspace / name for name in await self._diff(a, b)]

    async def changes(
        self, a: str, b: str, only: Callable[[Path], bool] | None = None
    ) -> list[Change]:
        """With contents, so without skipped files. A symlink's content is its target."""
        if a == b:
            return []
        async with self._repository.locked():
            pairs = {
                self.workspace / name: (old, new)
                for name, (old, new) in (await self._diff(a, b)).items()
                if SKIPPED not in (old.mode, new.mode)
            }
            wanted = await asyncio.to_thread(list, filter(only, pairs))
            blobs = await self._repository.contents(e for path in wanted for e in pairs[path])
        return [Change(p, blobs.get(pairs[p][0].id), blobs.get(pairs[p][1].id)) for p in wanted]

    async def changed_lines(self, a: str, b: str) -> int:
        """Lines added plus lines removed, in text files."""
        async with self._repository.locked():
            self._require(a, b)
            output = await self._repository.git("diff-tree", "-r", "--shortstat", "-M", a, b)
        return sum(map(int, re.findall(rb"(\d+) (?:insertion|deletion)", output)))

    async def plan_restore(self, before: str, after: str) -> tuple[list[Change], list[Path]]:
        """The changes that lead from `after` back to `before`, and the files left alone.

        Those are the files changed since `after`, skipped ones, and ones that `before` ignored.
        """
        async with self._repository.locked():
            diff = await self._diff(before, after)
            ignored, bits = self._ignored(before), modes.load(self._repository, before)
            blobs = await self._repository.contents(e for pair in diff.values() for e in pair)
        return await asyncio.to_thread(plan, self.workspace, diff, ignored, blobs, bits)

    async def modes(self, tree: str) -> dict[str, int]:
        """The permissions of its files and folders, where they are not 644 or 755."""
        async with self._repository.locked():
            return modes.load(self._repository, tree)

    def claim_tidying(self) -> bool:
        """True once a day, for whichever process asks first."""
        stamp = self._repository.folder / "tidied"
        if stamp.exists() and time.time() - stamp.stat().st_mtime < _DAY:
            return False
        stamp.touch()
        return True

    def drop_forsaken(self) -> list[Path]:
        """Deletes the snapshots of workspaces that are gone or long unused, and names those."""
        dropped = []
        for folder in self._repository.folder.parent.iterdir():
            with contextlib.suppress(OSError), (folder / "mutex").open() as mutex:
                workspace = Path(os.fsdecode((folder / "workspace").read_bytes()))
                days = (time.time() - os.fstat(mutex.fileno()).st_mtime) / _DAY
                # A missing one gets a day, as its disk may only be unplugged.
                if days > (_UNUSED_DAYS if workspace.is_dir() else 1) and try_lock(mutex.fileno()):
                    shutil.rmtree(folder)
                    dropped.append(workspace)
        return dropped

    async def prune(self, keep: Iterable[str], grace_seconds: float = _DAY) -> None:
        """Drops all other snapshots, except recent ones, which another process may be using."""
        kept = set(keep)
        async with self._repository.locked():
            notes = list((self._repository.folder / "notes").iterdir())
            cutoff = time.time() - grace_seconds
            old = {n for n in notes if n.name not in kept and n.stat().st_mtime <= cutoff}
            for note in old:
                note.unlink()
                (self._repository.folder / "modes" / note.name).unlink(missing_ok=True)
            if old:
                await self._repository.keep_only(note.name for note in notes if note not in old)

    async def _diff(self, a: str, b: str) -> dict[str, tuple[TreeEntry, TreeEntry]]:
        self._require(a, b)
        return await self._repository.diff(a, b)

    def _name(self, path: Path) -> str | None:
        real = Path(os.path.realpath(self.workspace / path))
        name = str(real.relative_to(self.workspace)) if self.workspace in real.parents else ""
        return name if is_plain(name) and not covered(name, self._private) else None

    def _has(self, tree: str) -> bool:
        return tree.isalnum() and (self._repository.folder / "notes" / tree).exists()

    def _require(self, *trees: str) -> None:
        for tree in trees:
            if not self._has(tree):
                raise OutriderError(
                    f"{self.workspace} has no snapshot {tree[:12]}: it was pruned, "
                    "or taken in another folder. Only recent turns can be undone."
                )

    def _ignored(self, tree: str) -> set[str]:
        self._require(tree)
        return set(split(self._repository.load(f"notes/{tree}")))

    def _note(self, tree: str, ignored: set[str]) -> None:
        self._add_to_list(f"notes/{tree}", ignored)
        (self._repository.folder / "notes" / tree).touch()

    def _add_to_list(self, file: str, names: set[str]) -> None:
        listed = set(split(self._repository.load(file)))
        if not names <= listed:
            self._repository.save(file, joined(listed | names))
