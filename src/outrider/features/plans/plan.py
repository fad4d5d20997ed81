"""A plan's tasks, read from its checkboxes."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_HEADING = re.compile(r"(#{1,6})[ \t]+(.*)")
_BOX = re.compile(r"[ \t>]*(?:[-*+]|\d+[.)])\s+\[(.?)\]\s+(\S.*)")


class Item(msgspec.Struct, frozen=True):
    title: str  # with its number, if it has one
    done: bool
    blocked: bool = False


class Plan(msgspec.Struct, frozen=True):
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
    """Every box outside a code block, wherever it stands, so that none is left open unseen."""
    boxes = filter(None, map(_BOX.match, _unfenced(markdown)))
    return [Item(box[2].strip(), box[1].lower() == "x", box[1] == "~") for box in boxes]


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
