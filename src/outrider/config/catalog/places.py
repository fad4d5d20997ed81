"""The folders where Outrider, dsh, omo, opencode, Codex and Claude Code keep their Markdown."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from outrider.base.paths import folder_in, home
from outrider.config.catalog.files import BUILT_IN, Source, project_folders

_IN_PROJECT = (".codex", ".claude", ".opencode", ".omo", ".agents", ".dsh", ".outrider")


def claude_home() -> Path:
    return folder_in("CLAUDE_CONFIG_DIR", "~/.claude")


def opencode_home() -> Path:
    return folder_in("XDG_CONFIG_HOME", "~/.config") / "opencode"


def codex_home() -> Path:
    return folder_in("CODEX_HOME", "~/.codex")


def user_folders() -> list[Source]:
    """Outrider's own comes last."""
    users = (
        codex_home(),
        claude_home(),
        opencode_home(),
        Path.home() / ".opencode",
        Path.home() / ".omo",
        folder_in("DSH_AGENTS_HOME", "~/.agents"),
        Path.home() / ".dsh",
        folder_in("DSH_HOME", "~/.dsh"),  # in a dsh that we started, this is our own
        home(),
    )
    return [*map(Source, dict.fromkeys(users))]


def tool_folders(cwd: Path) -> Iterator[Source]:
    """The project's `.claude` and the like, where they exist."""
    for folder in project_folders(cwd):
        yield from (folder / name for name in _IN_PROJECT if _is_folder(folder.path, name))


def places(cwd: Path, kind: Literal["skill", "command"]) -> Iterator[Source]:
    """Built in, then the user's, then the project's. Later ones win."""
    yield Source(BUILT_IN / f"{kind}s")
    for base in (*user_folders(), *tool_folders(cwd)):
        yield base / kind  # opencode's older spelling
        yield base / f"{kind}s"


def agent_folders(cwd: Path) -> Iterator[Source]:
    """Claude Code's and opencode's: the user's, then the project's."""
    opencode = ("mode", "modes", "agent", "agents")
    bases = [(Source(opencode_home()), opencode), (Source(claude_home()), ("agents",))]
    for folder in project_folders(cwd):
        bases += [(folder / ".opencode", opencode), (folder / ".claude", ("agents",))]
    for base, names in bases:
        if _is_folder(base.path, ""):
            yield from (base / name for name in names if _is_folder(base.path, name))


def _is_folder(parent: Path, name: str) -> bool:
    return os.path.isdir(f"{parent}/{name}")  # noqa: PTH112 - several times as fast
