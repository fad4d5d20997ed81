"""What every edit format yields: a file's bytes before and after."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from outrider.workspace.editing.linediff import Block, differences
from outrider.workspace.editing.text import displayable, is_binary, lossless, to_lf, with_endings

CONTEXT = 3


@dataclass(frozen=True)
class Change:
    """`None` means absent. A symlink is followed, unless deleted or marked as a link here."""

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None  # permission bits to set; by default a file keeps its own
    link: bool = False  # `path` becomes a symlink, and `after` is its target
    was_link: bool = False  # `path` is a symlink now, and `before` is its target
    origin: bytes | None = None  # for the new half of a move: what the old path held

    @cached_property
    def compared(self) -> tuple[list[str], list[str], list[Block]]:
        return compare(self.before, self.after)


@dataclass(frozen=True)
class Planned:
    changes: list[Change]
    notes: list[str] = field(default_factory=list)  # for the model: repairs and warnings


def compare(before: bytes | None, after: bytes | None) -> tuple[list[str], list[str], list[Block]]:
    """Both sides' lossless lines, with endings, and where they differ."""
    old, new = with_endings(lossless(before or b"")), with_endings(lossless(after or b""))
    return old, new, differences(old, new)


def counts(change: Change) -> tuple[int, int]:
    """Lines added and removed; none for a binary file."""
    if _binary(change):
        return 0, 0
    _, _, blocks = change.compared
    return sum(b.new_stop - b.new_start for b in blocks), sum(b.stop - b.start for b in blocks)


def diff(change: Change, label: str) -> str:
    """A unified diff, for display."""
    if change.before == change.after:
        return ""
    source = "/dev/null" if change.before is None else f"a/{label}"
    target = "/dev/null" if change.after is None else f"b/{label}"
    if _binary(change):
        return displayable(f"Binary files {source} and {target} differ\n")
    old, new, blocks = change.compared
    hunks: list[list[Block]] = []
    for block in blocks:
        if not hunks or block.start - hunks[-1][-1].stop > 2 * CONTEXT:
            hunks.append([])
        hunks[-1].append(block)
    body = "".join(_hunk(old, new, hunk) for hunk in hunks)
    return displayable(to_lf(f"--- {source}\n+++ {target}\n{body}"))


def _binary(change: Change) -> bool:
    return is_binary(change.before or b"") or is_binary(change.after or b"")


def _hunk(old: list[str], new: list[str], blocks: list[Block]) -> str:
    first, last = blocks[0], blocks[-1]
    lead, trail = min(CONTEXT, first.start), min(CONTEXT, len(old) - last.stop)
    position = first.start - lead
    source = _span(position, last.stop + trail)
    target = _span(first.new_start - lead, last.new_stop + trail)
    parts = [f"@@ -{source} +{target} @@\n"]
    for block in blocks:
        parts.append(_marked(" ", old[position : block.start]))
        parts.append(_marked("-", old[block.start : block.stop]))
        parts.append(_marked("+", new[block.new_start : block.new_stop]))
        position = block.stop
    return "".join(parts) + _marked(" ", old[position : position + trail])


def _span(start: int, stop: int) -> str:
    return f"{start + (stop > start)},{stop - start}"


def _marked(mark: str, lines: list[str]) -> str:
    if not lines:
        return ""
    text = mark + mark.join(lines)
    return text if text.endswith("\n") else text + "\n\\ No newline at end of file\n"
