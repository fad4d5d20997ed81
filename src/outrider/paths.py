"""Where Outrider keeps its own files."""

import os
from pathlib import Path


def home() -> Path:
    """`OUTRIDER_HOME`, else `~/.outrider`. It may not exist yet."""
    return Path(os.environ.get("OUTRIDER_HOME") or "~/.outrider").expanduser().absolute()


def git_root(start: Path) -> Path | None:
    """The enclosing repository, found without running git on a folder that is not trusted."""
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)
