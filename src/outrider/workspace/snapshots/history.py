"""Keeps the user's git repositories: commits, branches, stashes, HEAD, the index and settings.

They are read as plain files. Running git in them would obey settings that anyone may have written.
"""

import contextlib
import os
import re
import shutil
import stat
import time
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec
from xxhash import xxh3_128_hexdigest

from outrider.base.paths import git_root
from outrider.workspace.sandbox.policy import real
from outrider.workspace.snapshots.ignores import common_folder, git_folder
from outrider.workspace.snapshots.large import place
from outrider.workspace.snapshots.repository import GitError, Repository, joined, split

STORES = ("objects/", "lfs/objects/", "annex/objects/")  # a file in them never changes
_PASSING = re.compile(
    r".*\.lock|(?:FETCH|ORIG)_HEAD|AUTO_MERGE|\w+_EDITMSG|gc\.\w+|fsmonitor.*|lfs/(?!objects).+"
    r"|info/refs|objects/info/(?!alternates).+|objects/.*(?:tmp|multi-pack|bitmap).*"
    r"|objects/maintenance.*|(?:.*/)?\.outrider-.*"
)
_FILE_BYTES = 256 << 20  # anything larger in `.git` is some tool's cache
# In one go. A copy survives even writing in place, so hard links are for what is past these.
_COPIED_FILES, _COPIED_BYTES = 2_000, 64 << 20
_SETTLED_NS = 100_000_000  # a younger file could change again within the same tick of its clock


class GitState(msgspec.Struct):
    """For each git folder, its files' ids by name.

    A ref is given by its text, packed or not. A folder of objects ends in a slash, and has the id
    of its listing. A `.git` that is a file is listed under the folder that holds it.
    """

    folders: dict[str, dict[str, str]] = {}
    foreign: list[str] = []  # those whose HEAD and index belong to another worktree


def git_folders(workspace: Path, nested: Collection[str]) -> tuple[list[Path], list[Path]]:
    """Those of the workspace with their submodules' and worktrees', and the `.git` files."""
    roots = [*filter(None, [git_root(workspace)]), *(workspace / name for name in sorted(nested))]
    pending = [real(git_folder(root)) for root in roots]
    pending += [real(common_folder(folder)) for folder in pending]
    found: list[Path] = []
    while pending:
        folder = pending.pop(0)
        if folder not in found and (folder / "HEAD").is_file():
            found.append(folder)
            pending += [*_inner(folder / "modules"), *_inner(folder / "worktrees")]
    return found, [root / ".git" for root in roots if (root / ".git").is_file()]


def _inner(parent: Path) -> Iterator[Path]:
    """A submodule's name may have slashes."""
    with contextlib.suppress(OSError):
        for folder in sorted(parent.iterdir()):
            if not folder.is_symlink():
                yield from [folder] if (folder / "HEAD").is_file() else _inner(folder)


def packed_refs(content: bytes) -> dict[str, str]:
    lines = (line.partition(" ") for line in os.fsdecode(content).splitlines())
    return {name: id for id, _, name in lines if name.startswith("refs/")}


class GitHistory:
    """`keep`, `save`, `read`, `staged` and `prune` need the repository's lock."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._folder = repository.folder / "history"
        self.objects = self._folder / "objects"  # of all the repositories, as git lays them out
        self._seen: dict[str, tuple[str, str]] = {}  # by path: how it looked, and its id
        self._still: dict[str, tuple[str, str]] = {}
        self._files = self._bytes = 0
        self.unkept: set[str] = set()  # folders of objects that could not all be kept

    def keep(self) -> str:
        """Returns the id of the state."""
        return self.save(self.read())

    def save(self, state: GitState) -> str:
        id = self._store(msgspec.msgpack.encode(_portable(state)))
        (self._folder / "states" / id).touch()
        return id

    def read(self) -> GitState:
        workspace = self.repository.workspace
        for name in ("files", "states", "objects/pack"):
            (self._folder / name).mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(msgspec.DecodeError):  # it is only a cache
            saved = self.repository.load("history/seen")
            self._seen = (
                msgspec.msgpack.decode(saved, type=dict[str, tuple[str, str]]) if saved else {}
            )
        self._still, self.unkept = {}, set()
        self._files, self._bytes = _COPIED_FILES, _COPIED_BYTES
        folders, pointers = git_folders(workspace, self.repository.listed("repositories"))
        own = {real(git_folder(pointer.parent)) for pointer in pointers}
        shared = {real(common_folder(folder)) for folder in own} - own
        state = GitState()
        for folder in folders:
            state.folders[str(folder)] = self._read_folder(folder)
            if folder not in own and (folder.parent.name == "worktrees" or folder in shared):
                state.foreign.append(str(folder))
        for pointer in pointers:
            state.folders[str(pointer.parent)] = {".git": self._file(str(pointer), pointer.stat())}
        if self._still != self._seen:
            self.repository.save("history/seen", msgspec.msgpack.encode(self._still))
        return state

    def load(self, id: str) -> GitState:
        folders, foreign = msgspec.msgpack.decode(self.content(id))
        return GitState(
            {
                os.fsdecode(folder): dict(zip(*[iter(split(files))] * 2, strict=True))
                for folder, files in folders
            },
            split(foreign),
        )

    def content(self, id: str) -> bytes:
        return self.file(id).read_bytes()

    def file(self, id: str) -> Path:
        """An id may end in the file's permissions."""
        return self._folder / "files" / id.partition(":")[0]

    def kept_object(self, name: str) -> Path:
        return self._folder / name

    async def staged(self, index: str) -> bytes:
        """What an index holds, without the file times that every `git status` may renew."""
        try:
            return await self.repository.git("ls-files", "-s", "-v", "-z", index=self.file(index))
        except GitError:  # a format that only its own repository can read
            return index.encode()

    async def knows(self, blob: str) -> bool:
        """Whether a repository had this object when they were last kept."""
        if not self.objects.is_dir():
            return False
        async with self.repository.locked():
            asking, ids = ("cat-file", "--batch-check"), [f"{blob}\n".encode()]
            return b"blob" in await self.repository.git(*asking, stdin=ids, objects=self.objects)

    def prune(self, keep: Collection[str], cutoff: float) -> None:
        used: set[Path] = set()
        listings: set[tuple[str, str]] = set()
        for note in self._folder.glob("states/*"):
            if note.name not in keep and note.stat().st_mtime <= cutoff:
                note.unlink()
                continue
            used.add(self.file(note.name))
            for files in self.load(note.name).folders.values():
                used.update(self.file(id) for n, id in files.items() if not n.startswith("refs/"))
                listings.update(pair for pair in files.items() if pair[0].endswith("/"))
        unused = set(self._folder.glob("files/*")) - used
        if not unused:
            return
        (self._folder / "seen").unlink(missing_ok=True)
        for file in unused:
            file.unlink()
        if (self.repository.folder / "objects/info/alternates").exists():
            return  # the snapshots still borrow from them: see `seed`
        needed = {
            f"{self._folder}/{f}{name}" for f, id in listings for name in split(self.content(id))
        }
        for store in STORES:
            for folder, _, names in os.walk(self._folder / store):
                for path in {os.path.join(folder, name) for name in names} - needed:  # noqa: PTH118
                    Path(path).unlink()

    def _read_folder(self, folder: Path) -> dict[str, str]:
        files: dict[str, str] = {}
        pending = [""]
        while pending:
            inner = pending.pop()
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                if inner.startswith(STORES) and inner != "objects/info/":
                    files[inner] = self._listing(folder, inner)
                    if inner == "objects/" or not inner.startswith("objects/"):
                        inside = os.scandir(folder / inner)
                        pending += [
                            f"{inner}{e.name}/" for e in inside if e.is_dir(follow_symlinks=False)
                        ]
                    continue
                for entry in list(os.scandir(folder / inner)):
                    name = inner + entry.name
                    if name in ("modules", "worktrees") or _PASSING.fullmatch(name):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{name}/")
                    elif id := self._entry(name, entry):
                        files[name] = id
        if packed := files.pop("packed-refs", None):
            files = packed_refs(self.content(packed)) | files
        return files

    def _entry(self, name: str, entry: os.DirEntry[str]) -> str | None:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            status = entry.stat(follow_symlinks=False)
            if stat.S_ISLNK(status.st_mode) and not name.startswith("refs/"):
                return f"{self._store(os.readlink(os.fsencode(entry.path)))}:link"  # noqa: PTH115
            if stat.S_ISREG(status.st_mode) and status.st_size <= _FILE_BYTES:
                if name.startswith("refs/"):
                    return os.fsdecode(Path(entry.path).read_bytes()).strip()
                return self._file(entry.path, status)
        return None

    def _file(self, path: str, status: os.stat_result) -> str:
        id = self._recall(path, status)
        id = id or f"{self._store(Path(path).read_bytes())}:{status.st_mode & 0o777:o}"
        return self._remember(path, status, id)

    def _listing(self, folder: Path, inner: str) -> str:
        path = f"{folder}/{inner}"
        status = os.lstat(path)
        if not (id := self._recall(path, status)):
            entries = (e for e in os.scandir(path) if e.is_file(follow_symlinks=False))
            names = sorted(e.name for e in entries if not _PASSING.fullmatch(inner + e.name))
            target = self._folder / inner
            target.mkdir(parents=True, exist_ok=True)
            for name in set(names) - {entry.name for entry in os.scandir(target)}:
                try:
                    self._keep_object(path + name, f"{target}/{name}", inner)
                except FileNotFoundError:  # git is packing
                    names.remove(name)
                except OSError:
                    self.unkept.add(path)
            id = self._store(joined(names))
        return id if path in self.unkept else self._remember(path, status, id)

    def _keep_object(self, source: str, target: str, inner: str) -> None:
        self._files -= 1
        if self._files >= 0 and (size := os.lstat(source).st_size) <= self._bytes:
            self._bytes -= size
        else:
            with contextlib.suppress(OSError):  # another disk, or another user's file
                return os.link(source, target)
            free = shutil.disk_usage(self._folder).free
            if 2 * os.lstat(source).st_size > free or not inner.startswith("objects/"):
                raise OSError("too large to copy")
        return place(Path(source), Path(target), link=False)

    def _recall(self, path: str, status: os.stat_result) -> str | None:
        look, id = self._seen.get(ascii(path), ("", ""))
        return id if look == _look(status) else None

    def _remember(self, path: str, status: os.stat_result, id: str) -> str:
        if time.time_ns() - status.st_ctime_ns > _SETTLED_NS and status.st_ctime_ns % 10**9:
            self._still[ascii(path)] = _look(status), id
        return id

    def _store(self, content: bytes) -> str:
        id = xxh3_128_hexdigest(content)
        if not self.file(id).exists():
            self.repository.save(f"history/files/{id}", content)
        return id


def _look(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"


def _portable(state: GitState) -> object:
    """As bytes, since a name need not be UTF-8."""
    return [
        (os.fsencode(folder), joined(part for pair in sorted(files.items()) for part in pair))
        for folder, files in sorted(state.folders.items())
    ], joined(state.foreign)
