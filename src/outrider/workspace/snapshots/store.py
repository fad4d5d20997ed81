"""Snapshots of a workspace: taking them, comparing them, and planning the way back."""

import asyncio
import contextlib
import hashlib
import os
import re
import shutil
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from outrider.base.errors import OutriderError
from outrider.base.paths import home
from outrider.workspace.editing.change import Change
from outrider.workspace.sandbox.policy import real
from outrider.workspace.snapshots import folders, modes
from outrider.workspace.snapshots.capture import Captured, Indexer, Limits, TooLargeError
from outrider.workspace.snapshots.history import GitHistory
from outrider.workspace.snapshots.ignores import covered, is_plain
from outrider.workspace.snapshots.large import LargeFiles, stand_in
from outrider.workspace.snapshots.losses import Losses
from outrider.workspace.snapshots.outputs import Outputs
from outrider.workspace.snapshots.repository import (
    ABSENT,
    EXECUTABLE,
    FILE,
    NOTHING,
    SKIPPED,
    SYMLINK,
    Repository,
    TreeEntry,
    joined,
    split,
    to_the_end,
)
from outrider.workspace.snapshots.restore import RestorePlan, Wish, mode_of, plan, unseen
from outrider.workspace.snapshots.seed import seed

_REFUSAL_SECONDS = 600  # how long a workspace found too large is not measured again
DAY = 24 * 3600
_ABSENT = "//"  # in a note, before a left-out name that `widened` found free


class Kept(NamedTuple):
    """A state that can be gone back to."""

    tree: str
    history: str  # of the git repositories
    losses: Losses  # watches what it does not hold
    outputs: Outputs
    folders: frozenset[str]  # those that the tree does not show, such as empty ones


class Snapshots:
    """A snapshot is a git tree id: equal ids mean equal files. Paths are absolute.

    Beside each tree lies a note of what existed but was left out, so that undo can tell a new file
    from one that only came into view. Its age tells `prune` when the tree was last taken.
    """

    def __init__(self, workspace: Path, store: Path, limits: Limits | None = None) -> None:
        self.workspace = workspace.resolve()
        self._limits = limits or Limits()
        key = hashlib.sha256(os.fsencode(self.workspace)).hexdigest()[:20]
        self.folder = store.resolve() / key
        self._repository = Repository(self.workspace, self.folder)
        self._private = [
            f"{folder.relative_to(self.workspace)}/"
            for folder in (home().resolve(), store.resolve(), self.folder)
            if self.workspace in folder.parents
        ]
        self._capture = Indexer(self._repository, self._private, self._limits)
        self.history = GitHistory(self._repository)
        self.large = LargeFiles(self._repository, self._limits.copy_bytes)
        self._included: set[str] = set()
        self._latest: tuple[Captured, str] | None = None
        self._refusal: tuple[float, TooLargeError] | None = None

    async def take(self) -> str:
        """Enough to compare with. To be able to go back to it, use `keep`."""
        async with self._measuring():
            return (await self._take())[1]

    async def keep(self) -> Kept:
        """With permissions, large files and git's history."""
        async with self._measuring():
            await seed(self._repository, self.history, self._limits.file_bytes)
            captured, tree, unrecorded = await self._take_with_folders()
            await modes.record(self._repository, tree)
            history = await to_the_end(self.history.keep)
            exposed = await to_the_end(lambda: self.large.keep(captured.skipped))
            bulky = self._repository.listed("bulky") & captured.ignored
            losses = await asyncio.to_thread(Losses, self.large, exposed, bulky)
            losses.at_risk |= self.history.unkept
            others = {*bulky, *self._private}
            outputs = await to_the_end(lambda: Outputs(self.large, captured.ignored, others))
            if (ids := {e.id for e in outputs.copied.values()}) != self._repository.listed(
                "outputs"
            ):
                self._repository.save("outputs", joined(ids))
            return Kept(tree, history, losses, outputs, unrecorded)

    async def folders_made(self, since: Kept, files: Iterable[str]) -> list[str]:
        """The outermost of the folders around these files that did not exist then."""
        async with self._repository.locked():
            return await folders.made_for(self._repository, files, since.tree, since.folders)

    @contextlib.asynccontextmanager
    async def _measuring(self) -> AsyncIterator[None]:
        if self.workspace == Path("/"):
            raise TooLargeError(self.workspace, "it is the whole file system")
        if self._refusal and time.monotonic() < self._refusal[0]:
            raise self._refusal[1]
        try:
            async with self._repository.locked():
                yield
        except TooLargeError as error:
            self._refusal = time.monotonic() + _REFUSAL_SECONDS, error
            raise

    async def _take(self) -> tuple[Captured, str]:
        self._repository.add_to_list("forced", self._included)
        captured = await self._capture.run()
        tree = captured.tree
        if self._latest and self._latest[0] == captured and self._has(self._latest[1]):
            tree = self._latest[1]
        elif captured.skipped:
            tree = await self._repository.overlay(tree, captured.skipped)
        self._note(tree, captured.ignored)
        self._latest = captured, tree
        return self._latest

    async def _take_with_folders(self) -> tuple[Captured, str, frozenset[str]]:
        """Each walks the whole workspace. They can go side by side if the index stays as it is."""
        repository = self._repository
        head = repository.load("HEAD")
        early = asyncio.create_task(folders.unrecorded(repository))
        try:
            captured, tree = await self._take()
            same = repository.load("HEAD") == head
            return captured, tree, await (early if same else folders.unrecorded(repository))
        finally:
            early.cancel()
            await asyncio.gather(early, return_exceptions=True)

    async def ignored(self, paths: Iterable[Path]) -> set[Path]:
        """Those that git's ignore rules match now, whether or not they are tracked."""
        names = [
            f"./{path.relative_to(self.workspace)}"
            for path in paths
            if real(path.parent) == path.parent
        ]
        if not names:
            return set()
        async with self._repository.locked():
            asking = ("check-ignore", "--no-index", "-z", "--stdin")
            found = await self._repository.git(*asking, stdin=[joined(names)], fine=(0, 1))
        return {self.workspace / name for name in split(found)}

    async def left_out(self, tree: str) -> list[Path]:
        """The outermost files and folders that exist but that `export` does not write."""
        async with self._repository.locked():
            names = {name for name in self._ignored(tree) if not name.startswith("/")}
            for line in split(await self._repository.git("ls-tree", "-rdz", tree)):
                if line.startswith(SKIPPED):
                    name = line.partition("\t")[2]
                    with contextlib.suppress(OSError):
                        if (self.workspace / name).stat().st_size > self._limits.copy_bytes:
                            names.add(name)
        outer = (n for n in names if not covered(n.rstrip("/").rpartition("/")[0] + "/", names))
        return sorted(path for name in outer if os.path.lexists(path := self.workspace / name))

    async def export(self, tree: str, folder: Path) -> None:
        """Writes a snapshot's files into an empty folder, with the large ones that are kept."""
        async with self._repository.locked():
            self._require(tree)
            git, scratch = self._repository.git, self.folder / "scratch"
            await git("read-tree", tree, index=scratch)
            await git("checkout-index", "-a", f"--prefix={folder.absolute()}/", index=scratch)
            for line in split(await git("ls-files", "-s", "-z", index=scratch)):
                if line.startswith(SKIPPED):
                    name, entry = line.partition("\t")[2], TreeEntry(*line.split()[:2])
                    (folder / name).rmdir()
                    await to_the_end(partial(self.large.export, name, entry, folder / name))

    def include(self, paths: Iterable[Path]) -> None:
        """Puts these files in later snapshots even if they would be left out."""
        self._included.update(name for path in paths if (name := self._name(path)))

    async def amend(self, tree: str, changes: Iterable[Change]) -> str:
        """`tree` with the earlier state of the left-out files among `changes`, which it includes.

        Call it before committing each edit and go on with the id it returns. The first state
        given for a file stands. Unless a file was left out, git is not run.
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

    async def overlaid(self, tree: str, entries: Mapping[str, TreeEntry]) -> str:
        """`tree` with these entries put in."""
        if not entries:
            return tree
        async with self._repository.locked():
            ignored, bits = self._ignored(tree), modes.load(self._repository, tree)
            tree = await self._repository.overlay(tree, entries)
            self._note(tree, ignored)
            if bits:
                modes.save(self._repository, tree, modes.load(self._repository, tree) | bits)
            return tree

    async def widened(self, tree: str, entries: Mapping[str, TreeEntry]) -> str:
        """`tree` with those of the entries that it left out. `NOTHING` says that one was absent."""
        if not entries:
            return tree
        async with self._repository.locked():
            ignored = self._ignored(tree)
        hidden = {name: entry for name, entry in entries.items() if unseen(name, ignored)}
        tree = await self.overlaid(tree, {n: e for n, e in hidden.items() if e != NOTHING})
        async with self._repository.locked():
            self._note(tree, {_ABSENT + name for name in hidden if hidden[name] == NOTHING})
        return tree

    async def widened_to(self, tree: str, names: Iterable[str]) -> str:
        """`tree`, which has just been taken, with these files even if it left them out."""
        if not (entries := dict.fromkeys(names, NOTHING)):
            return tree
        async with self._repository.locked():
            ignored = self._ignored(tree)
            for name in entries:
                if unseen(name, ignored) and real(path := self.workspace / name) == path:
                    entries[name] = stand_in(name, path.stat()) if path.is_file() else NOTHING
            present = {name: entry for name, entry in entries.items() if entry != NOTHING}
            await to_the_end(lambda: self.large.keep(present))
        return await self.widened(tree, entries)

    async def altered(self, tree: str, changes: Mapping[str, Change]) -> str:
        """`tree` as it would be after these changes, by relative name. No file is touched."""
        entries, blobs = dict.fromkeys(changes, NOTHING), []
        for name, change in changes.items():
            if (content := change.after) is not None:
                blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False)
                mode = SYMLINK if change.link else EXECUTABLE if change.mode else FILE
                entries[name] = TreeEntry(mode, blob.hexdigest())
                blobs.append(b"blob\ndata %d\n%b\n" % (len(content), content))
        async with self._repository.locked():
            await self._repository.git(
                "fast-import", "--quiet", "--depth=0", stdin=[b"".join(blobs)]
            )
        return await self.overlaid(tree, entries)

    def discard(self) -> None:
        """Deletes them all, as their workspace is being deleted."""
        shutil.rmtree(self.folder, ignore_errors=True)

    async def diff(self, a: str, b: str) -> dict[str, tuple[TreeEntry, TreeEntry]]:
        """By relative name."""
        if a == b:
            return {}
        async with self._repository.locked():
            return await self._diff(a, b)

    async def changed(self, a: str, b: str) -> list[Path]:
        return [self.workspace / name for name in await self.diff(a, b)]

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
        return [
            Change(
                path,
                blobs.get(old.id),
                blobs.get(new.id),
                mode=0o755 if new.mode == EXECUTABLE else None,
                link=new.mode == SYMLINK,
                was_link=old.mode == SYMLINK,
            )
            for path in wanted
            for old, new in [pairs[path]]
        ]

    async def changed_lines(self, a: str, b: str) -> int:
        """Lines added plus lines removed, in text files."""
        async with self._repository.locked():
            self._require(a, b)
            output = await self._repository.git("diff-tree", "-r", "--shortstat", "-M", a, b)
        return sum(map(int, re.findall(rb"(\d+) (?:insertion|deletion)", output)))

    async def plan_restore(self, wishes: Mapping[str, Wish]) -> RestorePlan:
        """What it takes to grant the wishes. The files as they are must have been kept."""
        async with self._repository.locked():
            entries = (entry for wish in wishes.values() for entry in (wish.old, wish.new))
            blobs = await self._repository.contents(entries)
        return await asyncio.to_thread(plan, self.workspace, wishes, blobs, self.large)

    async def modes(self, tree: str) -> dict[str, int]:
        """The permissions of its files and folders, where they are not 644 or 755."""
        async with self._repository.locked():
            return modes.load(self._repository, tree)

    async def prune(self, keep: Iterable[str], grace_seconds: float = DAY) -> None:
        """Drops all other snapshots, except recent ones, which another process may be using."""
        kept = set(keep)
        async with self._repository.locked():
            notes = list((self.folder / "notes").iterdir())
            cutoff = time.time() - grace_seconds
            old = {n for n in notes if n.name not in kept and n.stat().st_mtime <= cutoff}
            for note in old:
                note.unlink()
                (self.folder / "modes" / note.name).unlink(missing_ok=True)
            left = [note.name for note in notes if note not in old]
            if old:
                await self._repository.keep_only(left)
            await self.large.prune(left)
            await to_the_end(lambda: self.history.prune(kept, cutoff))

    async def _diff(self, a: str, b: str) -> dict[str, tuple[TreeEntry, TreeEntry]]:
        """A file that only came into view is no change."""
        self._require(a, b)
        diff, left_out = await self._repository.diff(a, b), self._ignored(a)
        return {
            name: (old, new)
            for name, (old, new) in diff.items()
            if old.mode != ABSENT
            or not unseen(name, left_out)
            or (new.mode == SKIPPED and _ABSENT + name in left_out)
        }

    def _name(self, path: Path) -> str | None:
        real = Path(os.path.realpath(self.workspace / path))
        name = str(real.relative_to(self.workspace)) if self.workspace in real.parents else ""
        return name if is_plain(name) and not covered(name, self._private) else None

    def _has(self, tree: str) -> bool:
        return tree.isalnum() and (self.folder / "notes" / tree).exists()

    def _require(self, *trees: str) -> None:
        for tree in trees:
            if not self._has(tree):
                raise OutriderError(
                    f"{self.workspace} has no snapshot {tree[:12]}: it was pruned, "
                    "or taken in another folder. Only recent turns can be undone."
                )

    def _ignored(self, tree: str) -> set[str]:
        self._require(tree)
        return self._repository.listed(f"notes/{tree}")

    def _note(self, tree: str, ignored: set[str]) -> None:
        self._repository.add_to_list(f"notes/{tree}", ignored)
        (self.folder / "notes" / tree).touch()
