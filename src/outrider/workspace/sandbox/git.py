"""Which parts of a repository a commit needs, and which make git run commands."""

import os
from pathlib import Path

_CONTROLS = ("hooks", "config", "config.worktree", "commondir", "gitdir")


def git_controls(workspace: Path) -> list[Path]:
    """The files through which a write could make the user's own git run a command."""
    dot_git = workspace / ".git"
    if dot_git.is_file():
        own = _worktree_folder(workspace)
        return [dot_git, *(own / name for name in _CONTROLS if own)]
    nested = [*dot_git.glob("modules/*/"), *dot_git.glob("worktrees/*/")]
    return [folder / name for folder in (dot_git, *nested) for name in _CONTROLS]


def worktree_storage(workspace: Path) -> list[Path]:
    """The folders outside a linked worktree that committing in it writes to."""
    own = _worktree_folder(workspace)
    if own is None:
        return []
    shared = (own.parent.parent / name for name in ("objects", "refs", "logs", "reftable", "lfs"))
    return [own, *(folder for folder in shared if folder.is_dir() and not folder.is_symlink())]


def shared_folder(workspace: Path) -> Path | None:
    """The `.git` folder that holds the branches and settings of this checkout or worktree."""
    if own := _worktree_folder(workspace):
        return own.parent.parent
    dot_git = workspace / ".git"
    return dot_git if dot_git.is_dir() and not dot_git.is_symlink() else None


def _worktree_folder(workspace: Path) -> Path | None:
    """Anyone can write a `.git` file, so it counts only if the repository points back at it."""
    try:
        own = (workspace / _pointer(workspace / ".git").removeprefix("gitdir: ")).resolve()
        back = (own / _pointer(own / "gitdir")).resolve()
    except (OSError, RuntimeError, ValueError):
        return None
    mutual = back == workspace / ".git" and own.parent.name == "worktrees"
    return own if mutual and not own.is_relative_to(workspace) else None


def _pointer(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).strip() if file.is_file() else ""
