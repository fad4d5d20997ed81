"""What an agent may write and reach. The shell and the file tools obey the same policy."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from outrider.base.paths import git_root, home
from outrider.base.rights import Permission
from outrider.workspace.sandbox.git import git_controls
from outrider.workspace.sandbox.network.rules import Network


def real(path: Path) -> Path:
    """Like `Path.resolve`, which before Python 3.13 raises on a symlink loop."""
    return Path(os.path.realpath(path))


def _as_folder(path: Path) -> str:
    return f"{str(path).rstrip('/')}/"


class Unreadable(NamedTuple):
    """What one of the user's rules closes to reading."""

    pattern: str  # a regular expression for whole paths
    places: tuple[Path, ...] = ()  # the same, if it has no wildcard and no exception
    attributes: str = ""  # the same, as lines for git's attributes file


@dataclass(frozen=True)
class Policy:
    permission: Permission
    workspace: Path
    also_writable: tuple[Path, ...] = ()  # such as the planner's folder, under read-only too
    original: Path | None = None  # the folder that `workspace` is a copy of: closed to reading too
    borrowed: tuple[Path, ...] = ()  # what stays readable in `original`, such as dependencies
    network: Network | None = field(default_factory=Network)  # None: all is open
    logins: bool = False  # for a command of the user's own, which may read their credentials
    apart: tuple[Path, ...] = ()  # other attempts' copies: closed to reading too
    unreadable: tuple[Unreadable, ...] = ()

    @property
    def writable(self) -> tuple[Path, ...]:
        """The folders open to writing, short of full access."""
        own = (real(self.workspace),) if self.permission == "workspace-write" else ()
        return own + self._granted

    @property
    def protected(self) -> tuple[Path, ...]:
        """What stays closed inside the workspace, because it steers programs outside the sandbox.

        These paths may not exist. `also_writable` opens one only by naming it or a part of it.
        """
        workspace, granted = real(self.workspace), self._granted
        controls = git_controls(git_root(workspace) or workspace)
        controls += git_controls(workspace)  # for a repository that does not exist yet
        paths = dict.fromkeys(map(real, (home(), workspace / ".outrider", *controls)))
        return tuple(path for path in paths if path not in (*workspace.parents, *granted))

    def allows_write(self, path: Path) -> bool:
        """Judged by where `path` really leads, so a symlink opens no way out."""
        return self.write_test()(path)

    def write_test(self) -> Callable[[Path], bool]:
        """`allows_write` for many paths at once, as it finds the protected places only once."""
        if self.permission == "full-access":
            return lambda _: True
        writable = [_as_folder(folder) for folder in self.writable]
        protected = [_as_folder(path).casefold() for path in self.protected]

        def allows(path: Path) -> bool:
            target = _as_folder(real(path))
            folded = target.casefold()  # on macOS, .GIT/config is .git/config
            opened = [folder.count("/") for folder in writable if target.startswith(folder)]
            closed = [folder.count("/") for folder in protected if folded.startswith(folder)]
            return max(opened, default=0) > max(closed, default=0)  # the innermost decides

        return allows

    @property
    def _granted(self) -> tuple[Path, ...]:
        """`also_writable`, less any folder that a symlink in the repository points elsewhere."""
        workspace = real(self.workspace)
        return tuple(
            real(folder)
            for folder in self.also_writable
            if all(
                real(folder) == workspace / folder.relative_to(root)
                for root in (self.workspace, workspace)
                if folder.is_relative_to(root)
            )
        )
