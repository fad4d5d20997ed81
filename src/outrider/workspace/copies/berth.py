"""A copy that a whole session works in, beside others that it must not see."""

import contextlib
import os
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.base.folders import remove_tree
from outrider.base.locks import try_lock
from outrider.base.paths import git_root
from outrider.base.rights import Permission, Writes
from outrider.workspace.copies.copy import Copy
from outrider.workspace.sandbox.policy import Policy, real
from outrider.workspace.undo import snapshots_of
from outrider.workspace.workspace import Workspace

_MARK = ".outrider-attempt"  # holds the copy's root, and is locked while the copy is in use


class Berth(Copy):
    """Its scratch folder and its own copies lie in `nest`, so closing that folder hides it all."""

    nest: Path

    def __init__(self, source: Workspace, holder: Path) -> None:
        super().__init__(source, holder)
        self.nest = holder
        self.apart: tuple[Path, ...] = ()  # the nests of the others
        self._mark = (holder / _MARK).open("wb", buffering=0)
        try_lock(self._mark.fileno())
        self._mark.write(bytes(self.root))

    def policy(
        self, permission: Permission, writes: Writes = "workspace", writable: Iterable[str] = ()
    ) -> Policy:
        # A folder that the user opened must not be a way into their own.
        policy = super().policy(permission, writes, map(self._borrower.moved, writable))
        return replace(policy, apart=self.apart)

    def path(self, given: str) -> Path:
        """A task may name a file by its path in the user's folder."""
        path = super().path(self._borrower.moved(given))
        if self.closes(path):
            raise ToolError(f"{given} is outside your copy of the project. Use a relative path.")
        return path

    def closes(self, path: Path) -> bool:
        inside = real(path).is_relative_to
        lent = any(map(inside, (self.nest, *self._borrower.borrowed)))
        return not lent and any(map(inside, (self.project, *self.apart)))

    def has_commits(self) -> bool:
        """Its repository begins without a log, so any commit there is its own."""
        top = git_root(self.root)
        log = top / ".git/logs/HEAD" if top and top.is_relative_to(self.nest) else None
        return bool(log and log.is_file() and b"\tcommit" in log.read_bytes())

    def close(self) -> None:
        self.snapshots.discard()
        super().close()
        self._mark.close()


def sweep() -> None:
    """Deletes the copies of processes that were killed before they could."""
    for mark in Path(tempfile.gettempdir()).glob(f"outrider-*/{_MARK}"):
        with contextlib.suppress(OSError), mark.open("rb") as file:
            root, ours = Path(os.fsdecode(file.read())), mark.stat().st_uid == os.getuid()
            if ours and root.is_relative_to(real(mark.parent)) and try_lock(file.fileno()):
                snapshots_of(root).discard()
                remove_tree(mark.parent)
