"""Where the controls are: git's hooks and settings, and those of Outrider and other tools."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from outrider.workspace.sandbox.policy import real

IN_GIT = ("hooks", "config", "config.worktree", "commondir", "info/attributes")
CONFIGS = ("config", "config.worktree")
# Each runs code when its tool opens the folder or commits, not when someone chooses to run it.
_TOOLS = """
    .outrider .envrc .husky .githooks .mcp.json opencode.json opencode.jsonc .opencode/opencode.json
    .opencode/opencode.jsonc .opencode/plugin .opencode/plugins .opencode/tool .opencode/tools
    .claude/settings.json .claude/settings.local.json .claude/hooks .codex/config.toml
    .codex/hooks.json .gemini/settings.json .cursor/mcp.json .cursor/hooks.json .pi/extensions
    .pi/settings.json .omp/extensions .omp/hooks .omp/tools .omp/mcp.json .vscode/settings.json
    .vscode/tasks.json .vscode/mcp.json .zed/settings.json .idea/watcherTasks.xml
    .idea/startup.xml .mise.toml mise.toml
"""
# These give agents their rights.
_TOOLS += ".claude/agents .opencode/agent .opencode/agents .opencode/mode .opencode/modes"
# These do so only once a hook of git's calls them.
_CALLED = (".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "lefthook-local.yml")
_POINTS = re.compile(rb"""(?im)^\s*(hookspath|path)\s*=\s*"?([^"\r\n#;]+)""")
_MAX_FILES = 2_000  # in each folder


class ControlPlaces:
    """Links are followed when it is made. One that appears later is a change like any other."""

    def __init__(self, root: Path, repositories: Iterable[Path], pointers: Iterable[Path]) -> None:
        self.root, self.repositories = root, list(dict.fromkeys([root / ".git", *repositories]))
        self.whole: set[str] = set()  # a file, or a folder with all that it holds
        self.ways = {str(root / ".git"), *map(str, pointers)}  # of note only if not a folder
        present, hooked = {entry.name for entry in os.scandir(root)}, False
        for folder in self.repositories:
            self.add_repository(folder)
            for path in self._named_in(folder / "config"):
                self._add(path)
            hooked = hooked or any(file.suffix != ".sample" for file in folder.glob("hooks/*"))
        for name in (*_TOOLS.split(), *(_CALLED if hooked else ())):
            first = name.partition("/")[0]
            self.whole.add(f"{root}/{name}")
            self.ways.add(f"{root}/{first}")
            if first in present:
                self._add(root / name)
        for link in [path for path, status in self.files() if stat.S_ISLNK(status.st_mode)]:
            if link in self.whole or link not in self.ways:  # such as a hook kept among the sources
                self._add(Path(link))

    def add_repository(self, folder: Path) -> None:
        if folder not in self.repositories:
            self.repositories.append(folder)
        self.whole.update(f"{folder}/{name}" for name in IN_GIT)

    def holds(self, path: Path) -> bool:
        folded = {name.casefold() for name in self.whole}  # on macOS, .VSCode is .vscode
        return any(str(place).casefold() in folded for place in (path, *path.parents))

    def files(self) -> Iterator[tuple[str, os.stat_result]]:
        ends = []  # nothing lies beneath these
        for path in self.ways:
            try:
                status = os.lstat(path)
            except OSError:
                ends.append(f"{path}/")
                continue
            if not stat.S_ISDIR(status.st_mode):
                ends.append(f"{path}/")
                yield path, status
        beyond = tuple(ends)
        for top in [top for top in self.whole if not f"{top}/".startswith(beyond)]:
            pending, room = [top], _MAX_FILES
            while pending and (room := room - 1):
                with suppress(OSError):
                    if not stat.S_ISDIR((status := os.lstat(path := pending.pop())).st_mode):
                        yield path, status
                    else:
                        pending += (
                            e.path for e in os.scandir(path) if not e.name.endswith(".sample")
                        )

    def _add(self, path: Path) -> None:
        if self.root in (target := real(path)).parents and not (target / ".git").exists():
            self.whole.add(str(target))

    def _named_in(self, config: Path) -> Iterator[Path]:
        """The folder of hooks, and the files that the settings include."""
        with suppress(OSError):
            for key, value in _POINTS.findall(config.read_bytes() if config.is_file() else b""):
                start = config.parent if key.lower() == b"path" else config.parent.parent
                yield start / os.fsdecode(value.strip().replace(b"\0", b""))
