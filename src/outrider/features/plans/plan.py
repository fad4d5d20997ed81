"""A plan's tasks, read from its checkboxes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_HEADING = re.compile(r"(#{1,6})[ \t]+(.*)")
_BOX = re.compile(r"([ \t]*)(?:[-*+]|\d+[.)])\s+\[(.?)\]\s+(\S.*)")
_TASK_SECTION = re.compile(r"\W*(todos?|to-dos?|final verification wave)\W*$", re.IGNORECASE)
_NUMBERED = re.compile(r"[*_]*F?\d+[.):]", re.IGNORECASE)


@dataclass(frozen=True)
class Item:
    title: str  # with its number, if it has one
    done: bool
    blocked: bool = False


@dataclass(frozen=True)
class Plan:
    path: Path
    items: list[Item]

    @property
    def done(self) -> int:
        return sum(item.done for item in self.items)

    @property
    def finished(self) -> bool:
        """A plan without checkboxes has nothing to show that it is finished."""
        return bool(self.items) and all(item.done for item in self.items)


def parse_items(markdown: str) -> list[Item]:
    """The numbered boxes under TODOs and Final Verification Wave; else all the outermost boxes."""
    boxes: list[tuple[int, Item]] = []
    tasks: list[Item] = []
    section = 0  # the heading level of the task section we are in
    numbered_work = False
    for line in _unfenced(markdown):
        if heading := _HEADING.match(line):
            if _TASK_SECTION.match(heading[2]):
                section = len(heading[1])
            elif len(heading[1]) <= section:
                section = 0
        elif box := _BOX.match(line):
            item = Item(box[3].strip(), box[2].lower() == "x", box[2] == "~")
            boxes.append((len(box[1].expandtabs(4)), item))
            if section and not box[1] and (number := _NUMBERED.match(item.title)):
                tasks.append(item)
                # Numbered final checks alone must not hide unnumbered work.
                numbered_work |= "f" not in number[0].lower()
    if numbered_work:
        return tasks
    outermost = min((indent for indent, _ in boxes), default=0)
    return [item for indent, item in boxes if indent == outermost]


def title(markdown: str) -> str:
    """The first heading, or else the first line."""
    headings = (heading[2] for line in _unfenced(markdown) if (heading := _HEADING.match(line)))
    return next(headings, markdown.strip().partition("\n")[0])


def _unfenced(markdown: str) -> Iterator[str]:
    opened = ""
    for line in markdown.splitlines():
        fence = _FENCE.match(line)
        if not opened and fence:
            opened = fence[1]
        elif not opened:
            yield line
        elif fence and fence[1].startswith(opened) and not fence[2].strip():
            opened = ""
