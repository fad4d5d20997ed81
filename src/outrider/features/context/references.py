"""`@path` in Markdown, and which files such a reference may bring in."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from outrider.config.catalog.files import Source
from outrider.workspace.sandbox.private import is_private, private_files
from outrider.workspace.secrets.files import is_secret_file

_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})")
_SPAN = re.compile(r"(`+)[^`]{1,2000}\1")
_REFERENCE = re.compile(r"(?<![^\s(\[*])@((?:\\ |[^\s`])+)")
_PUNCTUATION = ".,;:!?)]*\"'。，）"
_OF_A_FILE = re.compile(r"^(~|\.\.?)?/.|\.(md|mdc|mdx|txt)$", re.IGNORECASE)


def prose_lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it lies outside fenced code."""
    fence = ""
    for line in text.split("\n"):
        mark, inside = _FENCE.match(line), bool(fence)
        if mark and not fence and "`" not in line[mark.end() :]:
            fence = mark[1]
        elif mark and fence and mark[1].startswith(fence) and not line[mark.end() :].strip():
            fence = ""
        yield line, not (inside or fence)


def references(text: str, folder: Path, *, folders: bool = False) -> Iterator[Path]:
    """The paths named outside code. `@types/node` and `@ann` are passed over unless they exist."""
    lines = (line for line, prose in prose_lines(text) if prose and "@" in line)
    for word in dict.fromkeys(w for line in lines for w in _REFERENCE.findall(_SPAN.sub("", line))):
        word = word.replace("\\ ", " ")
        spellings = [word, word.partition("#")[0].rstrip(_PUNCTUATION)]
        paths = [locate(name, folder) for name in spellings if name]
        exists = os.path.exists if folders and "/" in word else os.path.isfile
        if found := next(filter(exists, paths), None):
            yield found
        elif _OF_A_FILE.search(spellings[-1]) and not os.path.isdir(paths[-1]):  # noqa: PTH112
            yield paths[-1]


def locate(name: str, folder: Path) -> Path:
    return Path(os.path.normpath(folder / os.path.expanduser(name)))  # noqa: PTH111


def refusal(source: Source, *, folders: bool = False) -> str:
    """Why this file may not be put before the model, if it may not."""
    real = Path(os.path.realpath(source.path))
    if source.repository and not real.is_relative_to(source.repository):
        return "It lies outside the project."
    secret = is_secret_file(source.path) or is_secret_file(real) or ".git" in real.parts
    if secret or is_private(real, private_files()):
        return "It may hold secrets."
    return "" if source.is_file() or (folders and real.is_dir()) else "There is no such file."
