"""Reading the files an edit names, and gathering what it would do to them."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.workspace.editing.change import Change, Planned
from outrider.workspace.editing.document import EditedText
from outrider.workspace.editing.seen import Seen
from outrider.workspace.sandbox.private import require_public

MAX_BYTES = 50 * 2**20


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the system's complaints about `path` into a ToolError."""
    try:
        yield
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "not a valid path"
        raise ToolError(f"Cannot use {str(path)[:300]!r}: {reason}. Check the path.") from error


def load(path: Path, limit: int | None = MAX_BYTES) -> bytes | None:
    """A regular file's bytes, or None if it is absent. Never blocks on a pipe or device."""
    with explained(path):
        require_public(path)
    return contents(path, limit)


def contents(path: Path, limit: int | None = None) -> bytes | None:
    """Like `load`, for a path that is known to be open to agents."""
    with explained(path):
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, socket or device"
            raise ToolError(f"{path} is {kind}. Name a regular file.")
        if limit is not None and status.st_size > limit:
            raise ToolError(f"{path} is over {limit >> 20} MB. Use a shell command on it.")
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read()


def link_target(path: Path) -> bytes | None:
    with explained(path):
        return os.fsencode(os.readlink(path)) if path.is_symlink() else None  # noqa: PTH115


def locate(path: Path, *, follow: bool = True) -> Path:
    """Where `path` really is; without `follow`, a final symlink stands for itself."""
    with explained(path):
        if follow:
            return Path(os.path.realpath(path))
        return Path(os.path.realpath(path.parent), path.name)


class Draft:
    """The disk as it would be after the operations so far. Nothing is written."""

    def __init__(self, seen: Seen) -> None:
        self.notes: list[str] = []
        self._seen = seen
        self._files: dict[Path, Change] = {}

    def read(self, path: Path) -> bytes | None:
        return self._entry(path).after

    def open(self, path: Path) -> EditedText:
        """An existing text file, unchanged since the agent last saw it."""
        return EditedText(path, self._existing(self._entry(path)))

    def put(self, path: Path, data: bytes) -> None:
        self._store(replace(self._entry(path), after=data))

    def create(self, path: Path, content: str) -> None:
        entry = self._vacant(path)
        if entry.before is None or entry.was_link:
            self.put(path, EditedText(path, b"").overwrite(content))
        else:  # deleted and added again, which is an overwrite
            self.put(path, EditedText(path, entry.before).overwrite(content))

    def delete(self, path: Path) -> None:
        entry = self._entry(path, follow=False)
        self._existing(entry)
        self._store(replace(entry, after=None, link=False))

    def move(self, path: Path, to: Path) -> None:
        if locate(path, follow=False) == locate(to, follow=False):
            return
        source = self._entry(path, follow=False)
        self.delete(path)
        mode = source.mode
        if mode is None and source.before is not None and not source.was_link:
            with explained(path):
                mode = stat.S_IMODE(path.stat().st_mode)
        origin = source.origin or source.before
        target = self._vacant(to)
        self._store(replace(target, after=source.after, mode=mode, link=source.link, origin=origin))

    def planned(self) -> Planned:
        changes = [
            change
            for change in self._files.values()
            if (change.before, change.was_link) != (change.after, change.link)
        ]
        for change in changes:
            if change.before is not None and change.after is not None:
                with explained(change.path):
                    if change.path.exists() and change.path.stat().st_nlink > 1:
                        self.notes.append(f"Other hard links to {change.path} keep the old text.")
        return Planned(changes, list(dict.fromkeys(self.notes)))

    def _entry(self, path: Path, *, follow: bool = True) -> Change:
        own = self._files.get(locate(path, follow=False))
        if own and not (follow and own.link):
            return own
        if own and not own.was_link:
            raise ToolError(f"{path} is a symlink that this call moves. Edit it in another call.")
        if not follow and (target := link_target(path)) is not None:
            return Change(path, target, target, link=True, was_link=True)
        real = locate(path)
        if real not in self._files:
            data = load(path)
            self._files[real] = Change(path, data, data)
        return self._files[real]

    def _store(self, change: Change) -> None:
        if len(change.after or b"") > MAX_BYTES:
            raise ToolError(f"{change.path} would be over {MAX_BYTES >> 20} MB. Use the shell.")
        follow = not (change.link or change.was_link)
        self._files[locate(change.path, follow=follow)] = change

    def _existing(self, entry: Change) -> bytes:
        if entry.after is None:
            raise ToolError(f"{entry.path} does not exist. Check the path, or create the file.")
        if entry.before is not None and not entry.was_link:
            self._seen.require_fresh(entry.path, entry.before)
        return entry.after

    def _vacant(self, path: Path) -> Change:
        entry = self._entry(path, follow=False)
        if entry.after is not None:
            raise ToolError(f"{path} already exists. Edit it, or delete it first.")
        return entry
