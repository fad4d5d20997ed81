"""What an agent may write. The shell and the file tools obey the same policy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Permission = Literal["read-only", "workspace-write", "full-access"]
PERMISSIONS: tuple[Permission, ...] = ("read-only", "workspace-write", "full-access")


def weakest(*permissions: Permission) -> Permission:
    return min(permissions, key=PERMISSIONS.index)


@dataclass(frozen=True)
class Policy:
    permission: Permission
    workspace: Path
    also_writable: tuple[Path, ...] = ()  # such as the planner's folder, under read-only too

    @property
    def writable(self) -> tuple[Path, ...]:
        """The folders open to writing, short of full access."""
        own = (self.workspace,) if self.permission == "workspace-write" else ()
        return own + self.also_writable

    def allows_write(self, path: Path) -> bool:
        """Judged by where `path` really leads, so a symlink opens no way out."""
        real = path.resolve()
        return self.permission == "full-access" or any(map(real.is_relative_to, self.writable))
