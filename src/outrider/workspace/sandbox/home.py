"""The home folder that confined commands see: links to the user's, with room for new files.

A tool can then keep its state wherever it likes, and nothing outside the sandbox ever reads it.
"""

import os
import re
import shutil
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from outrider.workspace.sandbox.credentials import without_logins

NAME = ".home"
_CACHES = (".cache", "Library/Caches")
_SHARED = ("", *_CACHES, ".config", ".local", ".local/share", ".local/state", "Library")
_XDG = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
# How much of one tool's folder is made writable. The rest, such as a browser, is only linked.
_ENTRIES, _CACHE_ENTRIES, _COPIED_BYTES = 24, 64, 2**18
_TILDE = re.compile(r"(?i)(gitdir(?:/i)?:|directory *= *)~/")
_built: dict[Path, object] = {}


def stand_in(folder: Path, hidden: Collection[Path], env: Mapping[str, str]) -> dict[str, str]:
    """Bring `folder` up to date, and return the variables that lead tools to it."""
    home = Path.home()
    texts = {file: text for file, text in without_logins().items() if file.resolve() in hidden}
    texts |= _git_settings(home)
    state = (home, home.stat().st_mtime_ns, set(hidden), texts)
    if _built.get(folder) != state or not folder.is_dir():
        Mirror(home, folder, hidden, texts).build()
        _built[folder] = state
    variables = {"HOME": str(folder)}
    for name in _XDG:
        if Path(env.get(name, "/")) in (home / shared for shared in _SHARED):
            variables[name] = str(folder / Path(env[name]).relative_to(home))
    return variables


class HomeWatch:
    """Tells whether the user's home folder has gained an entry since this was made."""

    def __init__(self) -> None:
        self._stamp, self._names = 0, set[str]()
        with suppress(OSError):
            self._stamp, self._names = Path.home().stat().st_mtime_ns, _names()

    def has_grown(self) -> bool:
        with suppress(OSError):
            return Path.home().stat().st_mtime_ns != self._stamp and not _names() <= self._names
        return False


def _names() -> set[str]:
    return {path.name for path in Path.home().iterdir()}


def _git_settings(home: Path) -> dict[Path, str]:
    """Git compares these paths as text, and would else commit under the wrong name."""
    found = {}
    for file in (home / ".gitconfig", home / ".config/git/config"):
        with suppress(OSError, UnicodeError):
            text, count = _TILDE.subn(lambda m: f"{m[1]}{home.resolve()}/", file.read_text("utf-8"))
            if count:
                found[file] = text
    return found


class Mirror:
    """A folder of links to `home`, less what is `hidden`, and with `texts` in place of some files.

    Commands can write in the copy, so it is reached by descriptors, following no link.
    """

    def __init__(
        self, home: Path, copy: Path, hidden: Collection[Path], texts: Mapping[Path, str]
    ) -> None:
        self._home, self._copy = home, copy
        self._hidden = set(map(str, hidden))
        self._texts = {str(file): text for file, text in texts.items()}
        real = home.resolve()
        inside = [path.relative_to(real) for path in hidden if path.is_relative_to(real)]
        inside += (file.relative_to(home) for file in texts)
        # A closed file is left out, so that a tool finds no login rather than an error.
        self._whole = {*_SHARED, *(str(folder) for path in inside for folder in path.parents)}

    def build(self) -> None:
        # Each folder to fill, with how many more entries may be spent on the tool that it is of.
        pending: deque[tuple[str, list[int]]] = deque([("", [0])])
        while pending:
            name, budget = pending.popleft()
            with suppress(OSError), self._folder(name) as folder:
                for entry in list(os.scandir(self._home / name)):
                    below = f"{name}/{entry.name}".lstrip("/")
                    left = self._budget(below) if name in _SHARED else budget
                    with suppress(OSError):
                        if self._place(entry, below, folder, left):
                            pending.append((below, left))
                self._drop_stale(folder)
                for file, text in self._texts.items():
                    if Path(file).parent == self._home / name:
                        with open(_replace(Path(file).name, folder), "w", encoding="utf-8") as ours:
                            ours.write(text)

    def _budget(self, name: str) -> list[int]:
        hidden_or_library = name.startswith((".", "Library/"))
        return [_CACHE_ENTRIES if name.startswith(_CACHES) else _ENTRIES * hidden_or_library]

    def _place(self, entry: os.DirEntry[str], name: str, folder: int, budget: list[int]) -> bool:
        """True if it is to be a folder of our own, which is still to fill."""
        if entry.path in self._texts:
            return False
        if os.path.realpath(entry.path) in self._hidden:
            os.unlink(entry.name, dir_fd=folder)
        elif entry.is_dir() and (name in self._whole or _fits(entry, budget)):
            with suppress(OSError):  # it may have been a link
                os.unlink(entry.name, dir_fd=folder)
            return True
        elif name.startswith(_CACHES) and _small(entry):
            if not _newer(entry, folder):
                with open(entry, "rb") as theirs, open(_replace(entry.name, folder), "wb") as ours:  # noqa: PTH123
                    shutil.copyfileobj(theirs, ours)
        elif _link_target(entry.name, folder) != entry.path:
            with suppress(FileNotFoundError):
                os.unlink(entry.name, dir_fd=folder)
            os.symlink(entry.path, entry.name, dir_fd=folder)
        return False

    def _drop_stale(self, folder: int) -> None:
        for name in os.listdir(folder):
            target = _link_target(name, folder)
            if target.startswith(f"{self._home}/") and not os.path.lexists(target):
                os.unlink(name, dir_fd=folder)

    @contextmanager
    def _folder(self, name: str) -> Iterator[int]:
        folder = os.open(self._copy.parent, os.O_DIRECTORY)
        try:
            for part in (self._copy.name, *Path(name).parts):
                with suppress(FileExistsError):
                    os.mkdir(part, 0o700, dir_fd=folder)
                folder, above = os.open(part, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder), folder
                os.close(above)
            yield folder
        finally:
            os.close(folder)


def _fits(entry: os.DirEntry[str], budget: list[int]) -> bool:
    """Spends the budget on the entries of a folder, if it suffices."""
    if entry.is_symlink() or not budget[0]:
        return False
    try:
        with os.scandir(entry) as entries:
            count = len(list(islice(entries, budget[0] + 1)))
    except OSError:
        return False
    if count > budget[0]:
        return False
    budget[0] -= count
    return True


def _small(entry: os.DirEntry[str]) -> bool:
    """A program is never copied, as it may look for its other files beside itself."""
    status = entry.stat(follow_symlinks=False)
    plain = entry.is_file(follow_symlinks=False) and not status.st_mode & 0o111
    return plain and status.st_size <= _COPIED_BYTES


def _newer(entry: os.DirEntry[str], folder: int) -> bool:
    with suppress(FileNotFoundError):
        return os.lstat(entry.name, dir_fd=folder).st_mtime_ns >= entry.stat().st_mtime_ns
    return False


def _link_target(name: str, folder: int) -> str:
    with suppress(OSError):
        return os.readlink(name, dir_fd=folder)
    return ""


def _replace(name: str, folder: int) -> int:
    with suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)
    return os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
