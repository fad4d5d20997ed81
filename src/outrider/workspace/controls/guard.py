"""Remembers the controls, and puts back what a command changed. No sandbox can close them all."""

import hashlib
import os
import re
import shutil
import stat
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from outrider.base.atomic import replace_file
from outrider.base.paths import git_root, home
from outrider.workspace.controls.places import CONFIGS, ControlPlaces
from outrider.workspace.editing.change import Change
from outrider.workspace.sandbox.policy import real
from outrider.workspace.snapshots.history import GitHistory, git_folders
from outrider.workspace.snapshots.ignores import common_folder, git_folder
from outrider.workspace.snapshots.repository import GitError, split

_MAX_BYTES = 64 << 20
_TICK_NS = 20_000_000  # by which the time of a file may lag behind the clock
_HOOK = re.compile(r"/\.git/(?:.*/)?hooks/|/\.husky/_/")
_HOOKS_PATH = re.compile(rb"(?im)^\s*hookspath\b.*")


class Held(NamedTuple):
    mode: int
    content: bytes  # of a link, its target


@dataclass
class PutBack:
    paths: list[Path] = field(default_factory=list)
    failed: list[Path] = field(default_factory=list)
    displaced: Path | None = None  # holds what was there instead, in case it was the user's
    installer: bool = False  # among them is what installs git's hooks

    def saved(self) -> bytes:
        return msgspec.msgpack.encode(self, enc_hook=bytes)

    @classmethod
    def load(cls, saved: bytes) -> "PutBack":
        return msgspec.msgpack.decode(saved, type=cls, dec_hook=lambda _, p: Path(os.fsdecode(p)))


class _Saved(msgspec.Struct):
    """Paths are bytes, since a name need not be UTF-8."""

    began: int
    repositories: list[bytes]
    whole: list[bytes]
    ways: list[bytes]
    known: dict[bytes, Held]


class ControlGuard:
    def __init__(self, history: GitHistory, exempt: Collection[Path]) -> None:
        """`exempt` are the paths that the user has opened by name."""
        self._history, self._repository = history, history.repository
        self._root = history.repository.workspace
        self._began, nested = time.time_ns() - _TICK_NS, self._repository.listed("repositories")
        self.places = ControlPlaces(self._root, *git_folders(self._root, nested))
        self._opened = [f"{path}/" for path in exempt if self.places.holds(path)]
        self._read: dict[str, tuple[object, Held]] = {}
        self._known = self._look()
        self._earlier = set(self._known.items())
        self._stash = self._stash_stamp()

    def holds(self, path: Path) -> bool:
        return self.places.holds(path) and not f"{path}/".startswith(tuple(self._opened))

    def saved(self) -> bytes:
        places = self.places
        lists = (
            sorted(map(os.fsencode, paths))
            for paths in (map(str, places.repositories), places.whole, places.ways)
        )
        known = {os.fsencode(path): held for path, held in sorted(self._known.items())}
        return msgspec.msgpack.encode(
            _Saved(self._began, next(lists), next(lists), next(lists), known)
        )

    def take_over(self, state: bytes, until: int) -> list[Path]:
        """Goes on from another's `saved`. What changed after `until` stands, and is returned."""
        saved, places = msgspec.msgpack.decode(state, type=_Saved), self.places
        places.repositories = [Path(os.fsdecode(path)) for path in saved.repositories]
        places.whole, places.ways = (set(map(os.fsdecode, s)) for s in (saved.whole, saved.ways))
        self._known = {
            name: held
            for path, held in saved.known.items()
            if not f"{(name := os.fsdecode(path))}/".startswith(tuple(self._opened))
        }
        self._began, self._earlier = saved.began, set(self._known.items())
        self.add_repositories()
        now = self._look()
        later = [name for name in self._changed(now) if _last_changed(Path(name)) > until]
        for name in later:
            self._take(name, now.get(name))
        return list(map(Path, later))

    async def suspect(self) -> list[Change]:
        """What `put_back` would take back now."""
        self.add_repositories()
        found, now = [], self._look()
        for name in self._changed(now):
            path, old, new = Path(name), self._known.get(name), now.get(name)
            if not await self._is_fine(path, old, new, self._repository_of(path)):
                found.append(
                    Change(path, old.content if old else None, new.content if new else None)
                )
        return found

    def accept(self, only: Iterable[Path] | None = None) -> list[Path]:
        """Takes the files as they are for the right ones. Returns those that had changed."""
        now = self._look()
        changed = self._changed(now)
        if only is not None:
            changed = sorted({str(real(path)) for path in only}.intersection(changed))
        for path in changed:
            self._take(path, now.get(path))
        self._stash = self._stash_stamp()
        return list(map(Path, changed))

    async def put_back(self, *, git_only: bool = False) -> PutBack:
        """With `git_only`, the others stay as they are, and stay suspect."""
        self.add_repositories()
        done, now = PutBack(), self._look()
        for name in self._changed(now):  # outer ones first, so a link goes before what it hid
            path, old, new = Path(name), self._known.get(name), now.get(name)
            repository = self._repository_of(path)
            if git_only and not repository:
                continue
            if await self._is_fine(path, old, new, repository):
                self._take(name, new)
                continue
            try:
                self._set_aside(path, new, done)
                if old is None and repository and path.name in CONFIGS and path.is_file():
                    await self._unset_refused(path, repository)
                else:
                    _write(path, old)
                done.paths.append(path)
                done.installer |= _installs_hooks(path, old, new)
            except (OSError, GitError):
                done.failed.append(path)
        if done.paths or done.failed:
            self.accept([*done.paths, *done.failed] if git_only else None)
        self._stash = self._stash_stamp()
        return done

    def add_repositories(self) -> None:
        """New submodules and worktrees, and the nested repositories that a snapshot has found."""
        folders = git_folders(self._root, self._repository.listed("repositories"))[0]
        for folder in (folder for folder in folders if folder not in self.places.repositories):
            inner = any(known in folder.parents for known in self.places.repositories)
            if not inner and self._root not in folder.parents:
                continue  # anyone can write a `.git` file that points at another of the user's
            self.places.add_repository(folder)
            familiar = set(self._known.values())
            for name, held in self._look().items():  # it may only have been moved, or copied
                if name.startswith(f"{folder}/") and (
                    held in familiar or _last_changed(Path(name)) < self._began
                ):
                    self._take(name, held)

    def _changed(self, now: dict[str, Held]) -> list[str]:
        return sorted({path for path, _ in now.items() ^ self._known.items()})

    def _take(self, path: str, held: Held | None) -> None:
        self._known.pop(path, None)
        if held:
            self._known[path] = held
            self._earlier.add((path, held))

    def _look(self) -> dict[str, Held]:
        found, ours = {}, (f"{real(home())}/", *self._opened)
        for path, status in self.places.files():
            if f"{path}/".startswith(ours) or status.st_size > _MAX_BYTES:
                continue
            stamp = status.st_ino, status.st_size, status.st_ctime_ns
            young = time.time_ns() - status.st_ctime_ns < 2 * 10**9  # its time may not move yet
            if self._read.get(path, (None,))[0] != stamp:
                self._read[path] = (
                    None if young else stamp,
                    Held(status.st_mode, _content(path, status)),
                )
            found[path] = self._read[path][1]
        return found

    def _repository_of(self, path: Path) -> Path | None:
        around = (folder for folder in self.places.repositories if folder in path.parents)
        return max(around, key=lambda folder: len(folder.parts), default=None)

    async def _is_fine(
        self, path: Path, old: Held | None, new: Held | None, repository: Path | None
    ) -> bool:
        if path.name == ".git":
            return new is None
        if repository is None:
            return (str(path), new) in self._earlier or await self._by_git(path, old, new)
        if not (repository / "HEAD").exists():
            return new is None  # it is gone as a whole, and undo brings it back as a whole
        if path == repository / "commondir":
            return old is None and real(common_folder(repository)) == repository.parent.parent
        if path.name in CONFIGS and new and stat.S_ISREG(new.mode):
            with suppress(GitError):
                return not await self._refused(old.content if old else b"", new.content, repository)
        return False

    async def _by_git(self, path: Path, old: Held | None, new: Held | None) -> bool:
        """Whether a checkout, a rebase or a stash did it, with content from before the turn."""
        if (top := git_root(self._root)) is None:
            return False
        with suppress(GitError):
            async with self._repository.locked():
                listed = await self._repository.git(
                    "ls-files", "-sz", index=git_folder(top) / "index"
                )
            ending = f"\t{path.relative_to(top)}"
            staged = next(
                (line.split()[1] for line in split(listed) if line.endswith(ending)), None
            )
            if new:
                return staged == _blob(new) and await self._history.knows(_blob(new))
            if old and staged is None:
                return self._stash != self._stash_stamp() or await self._history.knows(_blob(old))
        return False

    def _stash_stamp(self) -> int | None:
        with suppress(OSError):
            shared = common_folder(git_folder(git_root(self._root) or self._root))
            return (shared / "logs/refs/stash").stat().st_mtime_ns
        return None

    async def _refused(self, old: bytes, new: bytes, repository: Path) -> list[str]:
        from outrider.workspace.sandbox.guard import git_settings

        listing = ("config", "--file", "-", "--no-includes", "--list", "-z")
        async with self._repository.locked():
            sides = [split(await self._repository.git(*listing, stdin=[c])) for c in (old, new)]
        before, after = map(git_settings.listed, sides)
        return git_settings.refused(before, after, submodule="modules" in repository.parts)

    async def _unset_refused(self, path: Path, repository: Path) -> None:
        """A new repository keeps the settings that it needs."""
        try:
            for key in await self._refused(b"", path.read_bytes(), repository):
                async with self._repository.locked():
                    await self._repository.git(
                        "config", "--file", str(path), "--unset-all", "--", key
                    )
        except GitError:
            path.unlink()
        if path.is_symlink():
            path.unlink()

    def _set_aside(self, path: Path, held: Held | None, done: PutBack) -> None:
        if held is None:
            return
        with suppress(OSError):  # even on a full disk the control must go back
            moment = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
            folder = done.displaced or home() / "displaced" / moment
            target = folder / path.relative_to(self._root if self._root in path.parents else "/")
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(held.content)
            done.displaced = folder


def _installs_hooks(path: Path, old: Held | None, new: Held | None) -> bool:
    if path.name in CONFIGS:
        before, after = (_HOOKS_PATH.findall(held.content if held else b"") for held in (old, new))
        return bool(after) and before != after
    return bool(new and not old and _HOOK.search(str(path)))


def _last_changed(path: Path) -> int:
    """For a file that is gone, the nearest folder tells."""
    for place in (path, *path.parents):
        with suppress(OSError):
            return place.lstat().st_ctime_ns
    return 0


def _blob(held: Held) -> str:
    content = b"blob %d\0%b" % (len(held.content), held.content)
    return hashlib.sha1(content, usedforsecurity=False).hexdigest()


def _content(path: str, status: os.stat_result) -> bytes:
    with suppress(OSError):
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(os.fsencode(path))  # noqa: PTH115 (Path would tidy it)
        if stat.S_ISREG(status.st_mode):
            return Path(path).read_bytes()
    return b""


def _write(path: Path, held: Held | None) -> None:
    if real(path.parent) != path.parent:
        raise OSError("a link is in the way")
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    if held is None or stat.S_ISLNK(held.mode):
        path.unlink(missing_ok=True)
    if held is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(held.mode):
        path.symlink_to(os.fsdecode(held.content))
    else:
        replace_file(path, held.content, stat.S_IMODE(held.mode))
