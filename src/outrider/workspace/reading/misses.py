"""Why a search may have found nothing."""

import os
from collections import deque
from pathlib import Path

from outrider.base.paths import git_root, relative
from outrider.base.phrases import some
from outrider.config.catalog.files import DEPENDENCIES

MAX_FOLDERS = 2_000
MAX_LINKS = 8
_IGNORE_FILES = (".gitignore", ".ignore", ".rgignore")


def nothing(what: str, folder: Path, cwd: Path) -> str:
    """Names the links that were passed over, and blames ignore rules only where there are some."""
    if not folder.is_dir():
        return f"No {what}."
    links: list[str] = []
    root = git_root(folder)
    above = [folder, *(p for p in folder.parents if p.is_relative_to(root or cwd))]
    ignoring = any((parent / name).exists() for parent in above for name in _IGNORE_FILES)
    pending = deque([str(folder)])
    for _ in range(MAX_FOLDERS):
        if not pending:
            break
        for entry in _entries(pending.popleft()):
            ignoring |= entry.name in _IGNORE_FILES
            if entry.name in DEPENDENCIES or entry.name == "venv":
                continue
            if not entry.is_symlink():
                pending += [entry.path] * entry.is_dir()
            elif os.path.exists(entry.path):  # noqa: PTH110 - false for a loop too
                name = relative(Path(os.path.normpath(entry.path)), cwd)
                links.append(f"{name}{'/' * entry.is_dir()}")
    text = f"No {what}."
    if links:
        links.sort(key=lambda name: (not name.endswith("/"), name))
        text += f" Links are not followed, unless path names one: {some(links, MAX_LINKS)}."
    return text + " Ignored files are skipped, unless path names them." * ignoring


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []
