"""The folders where Outrider, dsh, omo, opencode and Claude Code keep their Markdown."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from outrider.base.paths import home
from outrider.config.catalog.files import BUILT_IN, Source, project_folders

_IN_PROJECT = (".claude", ".opencode", ".omo", ".agents", ".dsh", ".outrider")


def user_folders() -> list[Source]:
    """Outrider's own comes last."""
    users = (
        _setting("CLAUDE_CONFIG_DIR", "~/.claude"),
        _setting("XDG_CONFIG_HOME", "~/.config") / "opencode",
        Path.home() / ".opencode",
        Path.home() / ".omo",
        _setting("DSH_AGENTS_HOME", "~/.agents"),
        Path.home() / ".dsh",
        _setting("DSH_HOME", "~/.dsh"),  # in a dsh that we started, this is our own
        home(),
    )
    return [*map(Source, dict.fromkeys(users))]


def places(cwd: Path, kind: Literal["skill", "command"]) -> Iterator[Source]:
    """Built in, then the user's, then the project's. Later ones win."""
    projects = (folder / name for folder in project_folders(cwd) for name in _IN_PROJECT)
    yield Source(BUILT_IN / f"{kind}s")
    for base in (*user_folders(), *projects):
        yield base / kind  # opencode's older spelling
        yield base / f"{kind}s"


def _setting(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()
