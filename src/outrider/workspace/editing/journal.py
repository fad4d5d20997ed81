"""The record that lets a killed commit be finished or taken back.

An entry lists, before anything is touched, every name the commit will use. Its suffix is its
phase: `.staging` (real files untouched), `.ready` (being swapped in) or `.done`. Entries exist
only while their writer holds the folder's lock, so whoever gets the lock finds only dead ones.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from xxhash import xxh3_128_hexdigest

from outrider.base.errors import ToolError
from outrider.base.locks import try_lock
from outrider.workspace.editing.files import contents, link_target, locate

LOCK_SECONDS = 60
PHASES = (".staging", ".ready", ".done")


def fingerprint(data: bytes | None, link: bool) -> str:
    return "absent" if data is None else f"{'link' if link else 'file'}:{xxh3_128_hexdigest(data)}"


def state_of(path: Path) -> str:
    if locate(path, follow=False) != path:
        return "redirected"  # a folder above it has become a symlink
    target = link_target(path)
    return fingerprint(target or contents(path), target is not None)


class JournalStep(msgspec.Struct, frozen=True):
    """One file. Both versions wait beside it, so going either way takes only a rename."""

    path: Path
    token: str
    before: str
    after: str

    @property
    def staged(self) -> Path:
        return self.path.with_name(f".outrider-{self.token}.new")

    @property
    def backup(self) -> Path:
        return self.path.with_name(f".outrider-{self.token}.old")

    @property
    def swapped(self) -> bool:
        if self.after == "absent":
            return os.path.lexists(self.backup)
        return not os.path.lexists(self.staged)

    @property
    def reverted(self) -> bool:
        return self.swapped and self.before != self.after and self.holds(self.before)

    def holds(self, state: str) -> bool:
        with suppress(ToolError):
            return state_of(self.path) == state
        return False

    def swap(self) -> None:
        if self.after == "absent":
            self.path.replace(self.backup)
        else:
            self.staged.replace(self.path)

    def take_back(self) -> None:
        if not (self.swapped and self.holds(self.after)):
            return
        if self.before == "absent":
            self.path.unlink()
        elif os.path.lexists(self.backup):
            self.backup.replace(self.path)


class JournalEntry(msgspec.Struct):
    file: Path
    steps: list[JournalStep]
    folders: list[Path]  # those the commit creates, outermost first

    def save(self) -> None:
        steps = [[str(step.path), step.token, step.before, step.after] for step in self.steps]
        self.file.write_text(json.dumps([steps, list(map(str, self.folders))]))

    @classmethod
    def read(cls, file: Path) -> "JournalEntry":
        try:
            steps, folders = json.loads(file.read_bytes())
        except ValueError:  # cut short, so nothing else was begun
            steps, folders = [], []
        return cls(
            file, [JournalStep(Path(p), *rest) for p, *rest in steps], list(map(Path, folders))
        )

    def advance(self, phase: str) -> None:
        self.file = self.file.replace(self.file.with_suffix(phase))

    def take_back(self) -> None:
        if self.file.suffix == ".ready":
            for step in reversed(self.steps):
                step.take_back()
            self.advance(".staging")
        self.clear()

    def clear(self) -> None:
        for step in self.steps:
            for leftover in step.staged, step.backup:
                if os.path.lexists(leftover):
                    leftover.unlink()
        if self.file.suffix != ".done":
            for folder in reversed(self.folders):
                with suppress(OSError):  # someone else has put it to use
                    folder.rmdir()
        self.file.unlink(missing_ok=True)

    def settle(self) -> None:
        """Finish a commit that had begun to land, unless the user's own changes are in the way."""
        if self.file.suffix == ".ready":
            waiting = [step for step in self.steps if not step.swapped]
            if (
                len(waiting) < len(self.steps)
                and all(step.holds(step.before) for step in waiting)
                and not any(step.reverted for step in self.steps)
            ):
                with suppress(OSError):
                    for step in waiting:
                        step.swap()
                    self.advance(".done")
        self.take_back()


def entries(journal: Path) -> list[Path]:
    return [file for file in journal.glob("edit-*") if file.suffix in PHASES]


@contextmanager
def exclusive(journal: Path) -> Iterator[None]:
    """Hold the journal against other threads and processes, and settle what dead ones left."""
    journal.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(journal, os.O_RDONLY)
    try:
        deadline = time.monotonic() + LOCK_SECONDS
        while not try_lock(folder):
            if time.monotonic() > deadline:
                raise ToolError("Another Outrider process is stuck in an edit. Try again later.")
            time.sleep(0.005)
        for file in entries(journal):
            with suppress(OSError):  # out of reach for now; the entry stays for the next try
                JournalEntry.read(file).settle()
        yield
    finally:
        os.close(folder)
