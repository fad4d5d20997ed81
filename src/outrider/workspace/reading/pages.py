"""Show a file, or the parts of it that were asked for, and a folder as a list."""

import difflib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.base.phrases import some
from outrider.workspace.editing.text import is_binary, split_lines
from outrider.workspace.reading.definitions import definitions
from outrider.workspace.reading.headings import is_document
from outrider.workspace.reading.keys import is_data
from outrider.workspace.reading.places import Definition

# Sizes in lines and characters.
PAGE = (500, 30_000)  # a file or a class that fits comes whole
OPENING = (60, 3_000)  # of a longer one, beside its outline
FIRST_PAGE = (250, 9_000)  # of one that has no outline
LARGEST_PAGE = (3_000, 120_000)
LINE_CHARS = 2_000
OUTLINE_CHARS = 3_000
MAX_PARTS = 50
FOLDER_ENTRIES = 300

_LINES = re.compile(r"L?(\d{1,20})?(?: ?([-:,]|\.\.) ?L?(\d{1,20})?)?")

Label = Callable[[int, str], str]


def bare(number: int, line: str) -> str:
    return line


def numbered(number: int, line: str) -> str:
    return f"{number}|{line}"


@dataclass(frozen=True)
class Page:
    text: str
    lines: list[int]  # the numbers of the lines shown, counted from 1


def page(
    data: bytes,
    name: str,
    parts: Sequence[str] = (),
    *,
    label: Label = bare,
    room: int = LARGEST_PAGE[1],
) -> Page:
    """A part is a definition's name, or lines: `10-20`, `10-` to the end, `-20` the last twenty."""
    if is_binary(data):
        raise ToolError(
            f"{name} is binary ({len(data)} bytes). Use read_image for a picture, "
            "or bash with file, xxd or iconv."
        )
    if len(parts) > MAX_PARTS:
        raise ToolError(f"That is over {MAX_PARTS} parts. Ask for fewer, or for the whole file.")
    if not (lines := split_lines(data)):
        return Page(f"[{name} is empty]", [])
    return _Reader(lines, name, label, min(room, LARGEST_PAGE[1])).read(parts)


class _Reader:
    def __init__(self, lines: list[str], name: str, label: Label, room: int) -> None:
        self._lines, self._name, self._label, self._room = lines, name, label, room
        self._all = range(1, len(lines) + 1)
        self._notes: list[str] = []

    @cached_property
    def _defined(self) -> list[Definition]:
        return definitions(self._lines, self._name)

    def read(self, parts: Sequence[str]) -> Page:
        spans = [span for part in parts for span in self._find(part.strip())]
        if parts and not spans:
            raise ToolError(" ".join(self._notes))
        text: list[str] = []
        numbers: list[int] = []
        unshown: list[str] = []
        room = self._room
        for span in _merged(spans or [self._opened(self._all)]):
            if room <= 0 or len(numbers) == LARGEST_PAGE[0]:
                unshown.append(f"{span[0]}-{span[-1]}")
                continue
            span = self._fitting(span, (LARGEST_PAGE[0] - len(numbers), room))
            if span != self._all:
                text.append(f"[Lines {span[0]}-{span[-1]} of {len(self._all)}]")
            shown = [self._line(number) for number in span]
            room -= sum(map(len, shown))
            text += shown
            numbers += span
        if unshown:
            self._notes.append(f"There was no room for lines {some(unshown, MAX_PARTS)}.")
        return Page("\n".join([*text, *(f"[{note}]" for note in self._notes)]), numbers)

    def _find(self, part: str) -> list[range]:
        match = _LINES.fullmatch(part)
        if not (match and (match[1] or match[3])):
            return self._named(part)
        first, last = max(1, int(match[1] or 0)), int(match[3] or 0)
        if not match[1]:
            return [self._all[-max(1, last) :]]
        if first > len(self._all) and (sections := self._sections(part)):  # such as `## 2024`
            return sections
        if first > len(self._all) or 0 < last < first:
            self._notes.append(f"There are no lines {part}: {self._name} has {len(self._all)}.")
            return []
        if match[2] and not last:
            return [self._fitting(self._all[first - 1 :], PAGE)]
        return [self._all[first - 1 : last or first]]

    def _named(self, part: str) -> list[range]:
        if found := self._called(part.lstrip("# ")) or self._sections(part):
            return found
        # Models also write `def total(self)`, `Cart::total` and `total, add`.
        plain = re.sub(r"\(.*?(?:\)(?=,)|$)", "", part[:LINE_CHARS]).replace("::", ".")
        if len(several := [each.strip() for each in plain.split(",") if each.strip()]) > 1:
            return [span for each in several[:MAX_PARTS] for span in self._find(each)]
        name = (plain.strip(",").split() or [part])[-1]
        if not (found := self._called(name)):
            advice = self._advice(part, name)
            self._notes.append(f"{part[:100]} is not defined in {self._name}. {advice}")
        return found

    def _called(self, name: str) -> list[range]:
        found: list[range] = []
        if is_data(self._name):  # `version` is the one at the top, and `tool` all of its tables
            found = _merged(d.lines for d in self._defined if f"{d.name}.".startswith(f"{name}."))
        found = found or [d.lines for d in self._defined if f".{d.name}".endswith(f".{name}")]
        return [self._opened(span) for span in found]

    def _advice(self, part: str, name: str) -> str:
        """Enough for the next call to be the right one."""
        own = name.rpartition(".")[2][:100]
        known = {d.name.rpartition(".")[2]: d.name for d in self._defined}
        close = difflib.get_close_matches(
            own, known, n=5, cutoff=0.8 if is_data(self._name) else 0.5
        )
        similar = f"Similar: {', '.join(map(known.__getitem__, close))}. " if close else ""
        for text in filter(None, (part, own)):
            word = re.compile(rf"(?<!\w){re.escape(text)}(?!\w)")
            if places := [str(n) for n, line in enumerate(self._lines, 1) if word.search(line)]:
                return f"{similar}Lines with `{text[:100]}`: {some(places, 8)}."
        return similar.strip() or "Try grep."

    def _sections(self, part: str) -> list[range]:
        """Headings are asked for without their markup, links and dates: `1.2.0`."""
        if not (is_document(self._name) and (wanted := _plain(part))):
            return []
        begins = re.compile(rf"v?{re.escape(wanted)}(?![\w.-])")
        return [self._opened(d.lines) for d in self._defined if begins.match(_plain(d.name))]

    def _opened(self, span: range) -> range:
        """All of it if it is short. Otherwise its start, and the names in the rest."""
        if (most := self._fitting(span, PAGE)) == span:
            return span
        start = self._fitting(span, OPENING)
        later = (d for d in self._defined if d.outlined and d.lines[0] in span[len(start) :])
        rest = [d for d in later if len(d.lines) > 1]
        if len({d.name for d in rest}) < 3:
            return self._fitting(most, FIRST_PAGE)
        self._notes.append(f"The rest defines: {_outline(rest)}")
        return start

    def _fitting(self, span: range, size: tuple[int, int]) -> range:
        room = min(size[1], self._room)
        for count, number in enumerate(span[: size[0]], 1):
            if (room := room - min(len(self._lines[number - 1]), LINE_CHARS)) < 0:
                return span[:count]
        return span[: size[0]]

    def _line(self, number: int) -> str:
        text = self._label(number, line := self._lines[number - 1])
        if len(text) <= LINE_CHARS:
            return text
        return f"{text[:LINE_CHARS]}[… line cut: {len(line)} characters; see more with bash]"


def _plain(heading: str) -> str:
    return re.sub(r"[#*`\[\]]", "", heading).strip().casefold()


def _merged(spans: Iterable[range]) -> list[range]:
    """In order. A gap of two lines costs less than a new heading."""
    merged: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop + 2:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged


def _outline(found: Sequence[Definition]) -> str:
    """Every name, under its owner. If they are too many, the owners alone."""
    owners: dict[str, list[str]] = {}
    for name, *_ in found:
        owner, _, own = name.partition(".") if " " not in name else (name, "", "")
        owners.setdefault(owner, []).extend(filter(None, [own]))
    whole = ", ".join(f"{o} ({' '.join(inner)})" if inner else o for o, inner in owners.items())
    if len(whole) <= OUTLINE_CHARS:
        return whole
    text = ", ".join(owners) if len(owners) > 1 else whole
    if len(text) > OUTLINE_CHARS:
        text = text[:OUTLINE_CHARS].rpartition(" ")[0]
    return f"{text} … {len(found)} in all; grep finds any"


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
