"""Show a file a page at a time, and a folder as a list."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.workspace.editing.hashline import tag
from outrider.workspace.editing.text import is_binary, split_lines

# Sizes in lines and characters.
PAGE = (500, 30_000)  # a file that fits comes whole
OPENING = (250, 9_000)  # of a longer file, which the model may only need one part of
LARGEST_PAGE = (3_000, 120_000)
LINE_CHARS = 2_000
OUTLINE_ENTRIES = 40
OUTLINED_LINES = 100_000  # a longer file is generated, and an outline would not help
FOLDER_ENTRIES = 300

_DEFINITION = re.compile(
    r"[ \t]{0,4}(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|internal|static"
    r"|abstract|final|async|unsafe|data) )*"
    r"(?:def|class|function\*?|func(?: \([^)]*\))?|fn|fun|impl(?:<[^>]*>)?|trait|struct|enum"
    r"|interface|type|module|namespace) [\w$]+(?: for \w+)?"
    r"|export (?:const|let) [\w$]+"
    r"|[ \t]{1,4}(?:public|private|protected) [\w<>\[\], ]{1,80}(?=\()"
    r"|[A-Za-z_][\w:<>]{0,40} [\w:*& ]{1,80}(?=\([^;]*$)"
)
_HEADING = re.compile(r"#{1,4} .{1,70}")


@dataclass(frozen=True)
class Page:
    text: str
    lines: range  # the numbers of the lines shown, counted from 1


def page(
    data: bytes,
    name: str,
    offset: int | None,
    limit: int | None,
    *,
    hashline: bool = False,
    room: int = LARGEST_PAGE[1],
) -> Page:
    if (offset or 0) < 0 or (limit is not None and limit < 1):
        raise ToolError("offset is a line number counted from 1, and limit is at least 1.")
    if is_binary(data):
        raise ToolError(
            f"{name} is binary ({len(data)} bytes). Use read_image for a picture, "
            "or bash with file, xxd or iconv."
        )
    lines = split_lines(data)
    first = offset or 1
    if not lines:
        return Page(f"[{name} is empty]", range(1, 1))
    if first > len(lines):
        raise ToolError(f"offset {first} is past the end: {name} has {len(lines)} lines.")

    size = PAGE if limit is None else (min(limit, LARGEST_PAGE[0]), LARGEST_PAGE[1])
    shown = _numbered(lines, first, (size[0], min(size[1], room)), hashline)
    opening = first == 1 and limit is None and len(shown) < len(lines)
    if opening:
        shown = _numbered(lines, first, (OPENING[0], min(OPENING[1], room // 2)), hashline)
    numbers = range(first, first + len(shown))
    if numbers.stop <= len(lines):
        shown.append(
            f"[Lines {first}-{numbers[-1]} of {len(lines)}. Continue with offset={numbers.stop}]"
        )
    if opening and len(lines) <= OUTLINED_LINES:
        shown += _outline(lines, numbers.stop, name)
    return Page("\n".join(shown), numbers)


def _numbered(lines: Sequence[str], first: int, size: tuple[int, int], hashline: bool) -> list[str]:
    most, room = size
    shown = []
    for number, line in enumerate(lines[first - 1 : first - 1 + most], first):
        text = tag(number, line) if hashline else f"{number}|{line}"
        if len(text) > LINE_CHARS:
            text = f"{text[:LINE_CHARS]}[… line cut: {len(line)} characters; see more with bash]"
        shown.append(text)
        if (room := room - len(text)) < 0:
            break
    return shown


def _outline(lines: Sequence[str], first: int, name: str) -> list[str]:
    pattern = _HEADING if name.lower().endswith((".md", ".mdx", ".markdown")) else _DEFINITION
    found = [
        (number, match[0][:80].rstrip())
        for number, line in enumerate(lines[first - 1 :], first)
        if (match := pattern.match(line, 0, 200))
    ]
    if not found:
        return []
    outer = [entry for entry in found if not entry[1][0].isspace()]
    chosen = outer if len(found) > OUTLINE_ENTRIES and len(outer) >= 10 else found
    chosen = chosen[:: -(-len(chosen) // OUTLINE_ENTRIES)]
    part = f", {len(chosen)} of {len(found)} entries; grep finds any" if chosen != found else ""
    return [f"[Outline of the rest{part}]", *(f"{number}: {text}" for number, text in chosen)]


def listing(folder: Path) -> str:
    """Names in order, folders first and marked with a slash."""
    try:
        with os.scandir(folder) as entries:
            found = sorted((not os.path.isdir(entry), entry.name) for entry in entries)  # noqa: PTH112
    except OSError as error:
        raise ToolError(f"Cannot list {folder}: {error.strerror}.") from None
    names = [name if is_file else f"{name}/" for is_file, name in found[:FOLDER_ENTRIES]]
    if len(found) > FOLDER_ENTRIES:
        names.append(f"[{len(found) - FOLDER_ENTRIES} more entries; narrow them with glob]")
    return os.fsencode("\n".join(names)).decode(errors="replace") or "[The folder is empty]"
