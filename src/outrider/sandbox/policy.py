"""What an agent may write. The shell and the file tools obey the same policy."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from outrider.paths import home
from outrider.sandbox.git import git_controls

Permission = Literal["read-only", "workspace-write", "full-access"]
PERMISSIONS: tuple[Permission, ...] = ("read-only", "workspace-write", "full-access")


def weakest(*permissions: Permission) -> Permission:
    return min(permissions, key=PERMISSIONS.index)


def real(path: Path) -> Path:
    """Like `Path.resolve`, which before Python 3.13 raises on a symlink loop."""
    return Path(os.path.realpath(path))


@dataclass(frozen=True)
class Policy:
    permission: Permission
    workspace: Path
    also_writable: tuple[Path, ...] = ()  # such as the planner's folder, under read-only too

    @property
    def writable(self) -> tuple[Path, ...]:
        """The folders open to writing, short of full access."""
        own = (real(self.workspace),) if self.permission == "workspace-write" else ()
        return own + self._granted

    @property
    def protected(self) -> tuple[Path, ...]:
        """What stays closed inside the workspace, because it steers programs outside the sandbox.

        These paths may not exist. `also_writable` overrides them.
        """
        workspace, granted = real(self.workspace), self._granted
        paths = map(real, (home(), workspace / ".outrider", *git_controls(workspace)))
        return tuple(
            path
            for path in dict.fromkeys(paths)
            if path not in workspace.parents and not any(map(path.is_relative_to, granted))
        )

    def allows_write(self, path: Path) -> bool:
        """Judged by where `path` really leads, so a symlink opens no way out."""
        if self.permission == "full-access":
            return True
        target = real(path)
        if any(map(target.is_relative_to, self._granted)):
            return True
        if not any(map(target.is_relative_to, self.writable)):
            return False
        folded = Path(str(target).casefold())  # on macOS, .GIT/config is .git/config
        return not any(folded.is_relative_to(str(closed).casefold()) for closed in self.protected)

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
