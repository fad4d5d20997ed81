"""Turning text into lines for the terminal.

Only the terminal's own sixteen colours are used, and no background, so any theme suits.
"""

import io
import os
import re
from collections.abc import Iterator
from itertools import takewhile

from rich.color import ColorSystem
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.text import Text
from rich.theme import Theme

from outrider.ui.cli.text import plain

Piece = str | Text | tuple[str, str]  # a text, or a text and its style
LINE_CHARS = 300  # of a line in a diff
_THEME = {
    "markdown.code": "cyan",
    "markdown.block_quote": "dim",
    "markdown.hr": "dim",
    "markdown.h1": "bold underline",
    **{f"markdown.h{level}": "bold" for level in range(2, 7)},
    "markdown.item.bullet": "dim",
    "markdown.item.number": "dim",
    "markdown.link": "none",
    "markdown.link_url": "underline",
    "markdown.table.border": "dim",
    "markdown.table.header": "bold",
}
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_console = Console(
    file=io.StringIO(), theme=Theme(_THEME), markup=False, emoji=False, highlight=False
)


def paint(shown: RenderableType, width: int) -> list[str]:
    """All that reaches the terminal passes here, and loses its control characters."""
    segments = _console.render(shown, _console.options.update(width=max(width, 10)))
    return ["".join(map(_coloured, _trimmed(line))) for line in Segment.split_lines(segments)]


def _trimmed(line: list[Segment]) -> list[Segment]:
    """Padding would be copied with the text, and would wrap on a resize."""
    while line and not line[-1].text.strip():
        line.pop()
    return [*line[:-1], Segment(line[-1].text.rstrip(), line[-1].style)] if line else []


def _coloured(segment: Segment) -> str:
    text, style = plain(segment.text), segment.style
    if style and os.environ.get("NO_COLOR"):
        style = style.without_color
    return style.render(text, color_system=ColorSystem.STANDARD) if style else text


def joined(*pieces: Piece) -> Text:
    safe = (
        (plain(p[0]), p[1]) if isinstance(p, tuple) else p if isinstance(p, Text) else plain(p)
        for p in pieces
    )
    return Text.assemble(*safe, tab_size=4)


def row(width: int, *pieces: Piece) -> list[str]:
    """One line, cut to fit."""
    text = joined(*pieces)
    text.no_wrap, text.overflow = True, "ellipsis"
    return paint(text, width - 1)


def hanging(width: int, mark: Piece, *pieces: Piece) -> list[str]:
    """Wrapped, with `mark` before the first line and the others indented to match."""
    lead = joined(mark)
    first = "".join(map(_coloured, lead.render(_console, end="")))
    lines = paint(joined(*pieces), width - 1 - lead.cell_len)
    indent = " " * lead.cell_len
    return [
        (indent if n else first) + line if line or not n else "" for n, line in enumerate(lines)
    ]


def verbatim(text: Text | str, style: str = "") -> list[str]:
    """Never cut or broken: the terminal wraps a long line, and copies it as one."""
    whole = joined(text)
    whole.style, whole.no_wrap, whole.overflow = style, True, "ignore"
    return paint(whole, 10**6)


def diff(text: str, width: int, most: int) -> list[str]:
    """One file's unified diff, with line numbers. Only the first `most` lines."""
    rows = list(_numbered(text))
    digits = max((len(number) for number, _, _ in rows), default=0)
    lines = []
    for at, (number, line, style) in enumerate(rows[:most]):
        gutter = Text.assemble((f"  {number:>{digits}} ", "dim"), (line[:1] + " ", style))
        code = joined((line[1:LINE_CHARS] + "…" * bool(line[LINE_CHARS:]), style))
        around = "".join(other[:1] for _, other, _ in rows[max(0, at - 2) : at + 3])
        if line[:1] in "+-" and re.fullmatch(r"[^+-]*-\+[^+-]*", around):
            _stress(code, plain(rows[at + (1 if line[0] == "-" else -1)][1][1:]))
        lines += hanging(width, gutter, code)
    if rows[most:]:
        lines += row(width, (f"  … {len(rows) - most:,} more lines; /diff has all", "dim"))
    return lines


def _stress(line: Text, other: str) -> None:
    """Of a line that replaces just one other, the part that differs."""
    start = _shared(line.plain, other)
    end = _shared(line.plain[start:][::-1], other[start:][::-1])
    line.stylize("bold", start, len(line) - end)


def _shared(one: str, other: str) -> int:
    return len(list(takewhile(bool, map(str.__eq__, one, other))))


def _numbered(text: str) -> Iterator[tuple[str, str, str]]:
    old = new = None
    for line in text.removesuffix("\n").split("\n"):
        if hunk := _HUNK.match(line):
            if old is not None:
                yield "", "⋮", "dim"
            old, new = int(hunk[1]), int(hunk[2])
        elif old is None or new is None or line.startswith("\\"):
            if not line.startswith(("--- ", "+++ ")):
                yield "", f" {line}", "dim"
        elif line.startswith("-"):
            yield str(old), line, "red"
            old += 1
        else:
            yield str(new), line or " ", "green" if line.startswith("+") else "dim"
            old, new = old + (not line.startswith("+")), new + 1


def whole_diff(text: str) -> list[str]:
    """Exactly as it is, for an approval or for copying."""
    styles = {"+": "green", "-": "red", "@": "cyan"}
    lines = text.removesuffix("\n").split("\n")
    styled = (
        joined((line, "bold" if line.startswith(("--- ", "+++ ")) else styles.get(line[:1], "")))
        for line in lines
    )
    return verbatim(Text("\n").join(styled))
