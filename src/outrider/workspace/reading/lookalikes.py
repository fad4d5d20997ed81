"""File names that look the same: é as one character or two, or the thin space in a screenshot's."""

import os
import re
import unicodedata
from pathlib import Path

_SPACES = re.compile("[\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]")


def usual(name: str) -> str:
    """As a model would type it."""
    return name if name.isascii() else _SPACES.sub(" ", unicodedata.normalize("NFC", name))


def as_on_disk(path: Path) -> Path:
    """`path`, with each name that is not there replaced by the only one that looks like it."""
    text = str(path)
    if (text.isascii() and " " not in text) or os.path.lexists(path) or len(path.parts) > 200:
        return path
    found = Path(path.anchor)
    for name in path.parts[bool(path.anchor) :]:
        if not os.path.lexists(found / name):
            try:
                alike = [p.name for p in found.iterdir() if usual(p.name) == usual(name)]
            except OSError:
                alike = []
            name = alike[0] if len(alike) == 1 else name
        found /= name
    return found
