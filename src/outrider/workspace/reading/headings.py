"""The sections of a Markdown document, under headings that are marked with # or underlined."""

import re
from collections.abc import Iterator, Sequence

from outrider.workspace.reading.places import Definition

_LONGEST = 70  # characters of a name
_MARKED = re.compile(r"(#{1,6}) +(.+)")
_UNDERLINE = re.compile(r" {0,3}(=+|--+)\s*")
_NO_TITLE = re.compile(r" {4}|\s*(?:$|[|>]|(?:[-*+]|\d+[.)])\s|[-=_*]+\s*$)")  # as in a list
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")


def is_document(name: str) -> bool:
    return name.lower().endswith((".md", ".mdx", ".markdown"))


def sections(lines: Sequence[str]) -> list[Definition]:
    found: list[Definition] = []
    opened: list[tuple[int, int]] = []  # the level and the place in `found`
    for number, level, title in _headings(lines):
        while opened and opened[-1][0] >= level:
            above = found[at := opened.pop()[1]]
            found[at] = above._replace(lines=range(above.lines.start, number))
        opened.append((level, len(found)))
        found.append(Definition(title[:_LONGEST].strip(), range(number, len(lines) + 1)))
    return found


def _headings(lines: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """The line, level and text of each."""
    fence = title = ""
    skipped = _front_matter(lines)
    for number, line in enumerate(lines[skipped:], skipped + 1):
        above, title, mark = title, "", _FENCE.match(line)
        if fence:
            fence = "" if mark and mark[1].startswith(fence) else fence
        elif mark:
            fence = mark[1]
        elif marked := _MARKED.match(line):
            yield number, len(marked[1]), marked[2]
        elif above and _UNDERLINE.fullmatch(line):
            yield number - 1, 1 if "=" in line else 2, above
        elif not _NO_TITLE.match(line):
            title = line


def _front_matter(lines: Sequence[str]) -> int:
    """How many lines it has. Its last would pass for an underline."""
    return lines.index("---", 1) + 1 if "---" in lines[:1] and "---" in lines[1:] else 0
