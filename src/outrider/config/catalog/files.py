"""Finding and reading Markdown that a user, or a repository we do not trust, supplies."""

import os
import stat
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import msgspec

from outrider.base.errors import UsageError
from outrider.base.paths import git_root, home

T = TypeVar("T")

BUILT_IN = Path(__file__).parent
MAX_BYTES = 1024 * 1024
MAX_DEPTH = 6
MAX_ENTRIES = 10_000
DEPENDENCIES = frozenset({"node_modules", "__pycache__", ".git", ".venv", "site-packages"})


class FileUse(NamedTuple):
    """What has become of a set-up file, or of one part of it."""

    path: Path
    status: Literal["used", "waiting for trust", "unsupported"]
    detail: str
    loud: bool = False  # a session warns of it, besides listing it


class Source(msgspec.Struct, frozen=True):
    """A path, and the repository it must stay inside. The user's own files may link anywhere."""

    path: Path
    repository: Path | None = None

    def __truediv__(self, name: str) -> "Source":
        return Source(self.path / name, self.repository)

    def is_file(self) -> bool:
        """Whether this is a regular file that may be read: no pipe, device or escaping link."""
        return self._is(stat.S_ISREG)

    def text(self, limit: int = MAX_BYTES) -> str:
        """The file's text with LF line ends. UsageError if it cannot or may not be read."""
        if not self.is_file():
            raise UsageError(f"{self.path}: missing, not a regular file, or a link that leads out.")
        try:
            # Non-blocking, in case a pipe has just taken the file's place.
            with os.fdopen(os.open(self.path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                data = file.read(limit + 1) or b""
        except OSError as error:
            raise UsageError(f"{self.path}: {error.strerror}. Make it readable.") from None
        if len(data) > limit:
            raise UsageError(f"{self.path}: larger than {limit // 1024} KiB. Shorten it.")
        if b"\0" in data:
            raise UsageError(f"{self.path}: not UTF-8 text. Save it as UTF-8.")
        return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")

    def reason(self, error: Exception) -> str:
        """The message, for a place that names the file already."""
        text = str(error).removeprefix(f"{self.path}: ").removeprefix(f"{self.path} is ")
        return text[:1].upper() + text[1:]

    def load(self, parse: "Callable[[Source], T]") -> T:
        """`parse(self)`, remembered until the file changes."""
        try:
            info = self.path.stat()
        except OSError:
            return parse(self)
        version = (info.st_dev, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
        result: T = _remembered(parse, self, version)  # type: ignore[assignment]
        return result

    def children(self) -> "list[Source]":
        """This folder's entries by name, without hidden ones; none if it is not a folder."""
        if not self._is(stat.S_ISDIR):
            return []
        try:
            names = sorted(entry.name for entry in self.path.iterdir())
        except OSError:
            return []
        # An unprintable name could not be shown to the model or the user.
        return [self / n for n in names[:MAX_ENTRIES] if n.isprintable() and not n.startswith(".")]

    def walk(self, *suffixes: str) -> "Iterator[Source]":
        """Files below this folder whose names end in a suffix (in any case), shallowest first."""
        pending, seen = [(self, 0)], set()
        for folder, depth in pending:
            children = folder.children()
            if not children or (real := folder.path.resolve()) in seen:
                continue
            seen.add(real)
            for child in children:
                name = child.path.name.lower()
                if name.endswith(suffixes) and child.is_file():
                    yield child
                elif depth < MAX_DEPTH and len(pending) < MAX_ENTRIES and name not in DEPENDENCIES:
                    pending.append((child, depth + 1))

    def _is(self, kind: Callable[[int], bool]) -> bool:
        try:
            if not kind(self.path.stat().st_mode):
                return False
        except (OSError, ValueError):
            return False
        return self.repository is None or self.path.resolve().is_relative_to(self.repository)


@lru_cache(maxsize=8192)
def _remembered(parse: Callable[[Source], object], source: Source, _version: object) -> object:
    return parse(source)


def project_folders(cwd: Path) -> list[Source]:
    """The git root and each folder down to `cwd`; outside a repository, `cwd` alone."""
    cwd = cwd.resolve()
    return list(_down_to(cwd, git_root(cwd) or cwd))


@lru_cache(maxsize=64)
def _down_to(cwd: Path, root: Path) -> tuple[Source, ...]:
    folders = (*reversed(cwd.parents), cwd)
    return tuple(Source(path, root) for path in folders if path.is_relative_to(root))


def own_pages(cwd: Path, kind: str) -> Iterator[Source]:
    """The user's Markdown files of one kind, such as `roles`, and then the project's."""
    own = Source(home() / kind)
    project = (folder / ".outrider" / kind for folder in project_folders(cwd))
    # In the home directory itself, `.outrider` is the user's and no project's.
    for folder in (own, *(f for f in project if f.path != own.path)):
        yield from (file for file in folder.walk(".md") if file.path.stem.lower() != "readme")


def folders_below(top: Source, touched: Path) -> list[Source]:
    """The folders between `top` and a file below it, outermost first, leaving out dependencies."""
    folder = Path(os.path.realpath((top.path / touched).parent))
    if not folder.is_relative_to(top.path):
        return []
    found = []
    for name in folder.relative_to(top.path).parts:
        if name in DEPENDENCIES:
            break
        top /= name
        found.append(top)
    return found
