"""The ignore rules that git would not find by itself in a private repository."""

import os
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from outrider.base.paths import git_root

_MAX_RULES_BYTES = 1 << 20


def covered(name: str, listing: Collection[str]) -> bool:
    """Whether the listing has this file or, with a closing slash, a folder around it."""
    return name in listing or any(
        name[: slash.end()] in listing for slash in re.finditer("/", name)
    )


def is_plain(name: str) -> bool:
    """Whether a relative name stays in the workspace and out of every `.git`."""
    return {"", ".", "..", ".git"}.isdisjoint(name.lower().split("/"))


def git_folder(root: Path) -> Path:
    """Where a repository keeps its index; in a worktree or submodule `.git` only points there."""
    return root / (_read(root / ".git").partition("gitdir:")[2].strip() or ".git")


def common_folder(own: Path) -> Path:
    """Where the objects and branches are, which linked worktrees share."""
    return own / _read(own / "commondir").strip()


def outer_rules(workspace: Path, private: Collection[str]) -> bytes:
    """Rules from outside the workspace, weakest first, then the `private` folders."""
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    rules = _read(settings / "git" / "ignore").splitlines()
    if root := git_root(workspace):
        shared = common_folder(git_folder(root))
        rules += _seen_from(workspace, root, shared / "info" / "exclude")
        for folder in reversed(workspace.parents):
            if folder.is_relative_to(root):
                rules += _seen_from(workspace, folder, folder / ".gitignore")
    rules += ["/" + re.sub(r"([*?\[\\ ])", r"\\\1", folder) for folder in private]
    return os.fsencode("\n".join(rules))


def _seen_from(workspace: Path, folder: Path, file: Path) -> Iterator[str]:
    """The rules of an outer folder, restated for the workspace.

    One that ignores the whole workspace is dropped: someone chose to work there.
    """
    way_down = workspace.relative_to(folder).parts
    for line in _read(file).splitlines():
        negation = "!" if line.startswith("!") else ""
        pattern = line.removeprefix("!").rstrip()
        if not pattern or line.startswith("#"):
            continue
        if "/" not in pattern.rstrip("/"):
            if not any(fnmatchcase(part, pattern.rstrip("/")) for part in way_down):
                yield line
            continue
        segments = pattern.lstrip("/").split("/")
        for part in way_down:
            if segments and segments[0] != "**":
                segments = segments[1:] if fnmatchcase(part, segments[0]) else []
        rest = "/".join(segments)
        if rest and not (way_down and rest in ("*", "**")):
            yield f"{negation}/{rest}"


def _read(file: Path) -> str:
    try:
        if file.is_file() and file.stat().st_size <= _MAX_RULES_BYTES:
            return file.read_text("utf-8-sig", errors="surrogateescape").replace("\0", "")
    except OSError:
        pass
    return ""
