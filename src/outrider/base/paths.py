"""Where Outrider keeps its own files, where a project begins, and how a path is shown."""

import os
from pathlib import Path

# The variable by which a client names its sidecar's temporary folders, to remove them after a crash
SCRATCH_PREFIX = "OUTRIDER_SCRATCH_PREFIX"


def home() -> Path:
    """`OUTRIDER_HOME`, else `~/.outrider`. It may not exist yet."""
    return Path(os.environ.get("OUTRIDER_HOME") or "~/.outrider").expanduser().absolute()


def scratch_prefix() -> str:
    return os.environ.get(SCRATCH_PREFIX, "outrider-")


def git_root(start: Path) -> Path | None:
    """The enclosing repository, found without running git on a folder that is not trusted."""
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


def journal() -> Path:
    """Where an edit is noted while it is being written, so that a crash cannot leave half."""
    return home() / "journal"


def relative(path: Path, cwd: Path) -> str:
    """A path as it is shown: from `cwd` if it lies inside, and printable whatever its bytes."""
    shown = path.relative_to(cwd) if path.is_relative_to(cwd) else path
    return bytes(shown).decode(errors="replace")
