"""Where Outrider keeps its own files, where a project begins, and how a path is shown."""

import os
from functools import lru_cache
from pathlib import Path

# The variable by which a client names its sidecar's temporary folders, to remove them after a crash
SCRATCH_PREFIX = "OUTRIDER_SCRATCH_PREFIX"


def home() -> Path:
    """`OUTRIDER_HOME`, else `~/.outrider`. It may not exist yet."""
    return folder_in("OUTRIDER_HOME", "~/.outrider").absolute()


def folder_in(variable: str, default: str) -> Path:
    return _expanded(os.environ.get(variable) or default, os.environ.get("HOME"))


@lru_cache(maxsize=64)
def _expanded(path: str, _home: str | None) -> Path:
    """Making paths is most of what it costs to look for files that are not there."""
    return Path(path).expanduser()


def scratch_prefix() -> str:
    return os.environ.get(SCRATCH_PREFIX, "outrider-")


def git_root(start: Path) -> Path | None:
    """The enclosing repository, found without running git on a folder that is not trusted."""
    return next((folder for folder, git in _upwards(start) if git.exists()), None)


@lru_cache(maxsize=256)
def _upwards(start: Path) -> tuple[tuple[Path, Path], ...]:
    return tuple((folder, folder / ".git") for folder in (start, *start.parents))


def journal() -> Path:
    """Where an edit is noted while it is being written, so that a crash cannot leave half."""
    return home() / "journal"


def relative(path: Path, cwd: Path) -> str:
    """A path as it is shown: from `cwd` if it lies inside, and printable whatever its bytes."""
    shown = path.relative_to(cwd) if path.is_relative_to(cwd) else path
    return bytes(shown).decode(errors="replace")
