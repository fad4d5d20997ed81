"""Edits by line tag. A tag's two letters catch slips; `Seen` holds the real evidence."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec
from xxhash import xxh32_intdigest

from outrider.base.errors import ToolError
from outrider.base.phrases import clipped
from outrider.workspace.editing.change import Change, Planned, compare
from outrider.workspace.editing.document import EditedText, Splice
from outrider.workspace.editing.files import Draft
from outrider.workspace.editing.nearest import clip, indent
from outrider.workspace.editing.seen import Seen
from outrider.workspace.editing.text import is_binary, lines_of, split_lines

MAX_EDITS = 1000
MAX_QUOTED = 40
MAX_WIDTH = 2000
_LETTERS = "ZPMQVRWSNKTXJBYH"
_ANCHOR = re.compile(r"(?:>>> )?([0-9]{1,9})#([A-Z]{2})(?:\|.*)?", re.DOTALL | re.IGNORECASE)
_PASTED = re.compile(rf"(?:>>> )?[0-9]+#[{_LETTERS}]{{2}}\|")
_ALPHANUMERIC = re.compile(r"[^\W_]")


class LineEdit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    op: Literal["replace", "append", "prepend"]
    pos: str | None = None
    end: str | None = None
    lines: str | list[str] | msgspec.UnsetType | None = msgspec.UNSET  # null or [] deletes


def tag(number: int, text: str) -> str:
    """`N#HH|text`. Pass the whole line, and shorten the result if need be."""
    return f"{number}#{_letters(number, text)}|{text}"


def plan_hashline(
    path: Path,
    edits: list[LineEdit],
    seen: Seen,
    *,
    delete: bool = False,
    rename: Path | None = None,
) -> Planned:
    """Every tag refers to the file as it is before the call."""
    draft = Draft(seen)
    if delete:
        if edits or rename:
            raise ToolError("`delete` removes the whole file: send it without edits or `rename`.")
        draft.delete(path)
    if len(edits) > MAX_EDITS:
        raise ToolError(f"Over {MAX_EDITS} edits in one call. Use ranges, or several calls.")
    if edits:
        _edit(draft, path, edits, seen)
    if rename:
        draft.move(path, rename)
    planned = draft.planned()
    if not planned.changes:
        raise ToolError(f"These edits would leave {path} as it is.")
    return planned


def fresh_tags(change: Change, seen: Seen) -> str:
    """The changed lines and their neighbours, tagged and recorded as shown. Call after commit."""
    if change.after is None or change.link or is_binary(change.after):
        return ""
    _, _, blocks = compare(change.origin or change.before, change.after)
    numbers = (n for block in blocks for n in range(block.new_start, block.new_stop + 2))
    return _quote(change.path, change.after, numbers, set(), seen)


def _letters(number: int, text: str) -> str:
    text = text.replace("\r", "").rstrip()
    seed = 0 if _ALPHANUMERIC.search(text) else number
    high, low = divmod(xxh32_intdigest(text.encode(), seed) & 0xFF, 16)
    return _LETTERS[high] + _LETTERS[low]


def _edit(draft: Draft, path: Path, edits: list[LineEdit], seen: Seen) -> None:
    data = draft.read(path)
    if data is None and any(edit.pos or edit.end for edit in edits):
        raise ToolError(f"{path} does not exist. To create it, `append` without `pos`.")
    document = EditedText(path, data or b"")
    anchors = [[_anchor(text) for text in (edit.pos, edit.end) if text] for edit in edits]
    holds_tags = any(map(_PASTED.match, document.lines))
    splices: dict[tuple[int, int, str], Splice] = {}
    for edit, ends in zip(edits, anchors, strict=True):
        start, stop = _span(edit, [number for number, _ in ends], len(document.lines))
        lines = _new_lines(edit)
        if not holds_tags and any(map(_PASTED.match, lines)):
            lines = [line[m.end() :] if (m := _PASTED.match(line)) else line for line in lines]
            draft.notes.append("Removed the tags pasted into `lines`; send only the text.")
        key = start, stop, "".join(f"{line}\n" for line in lines)
        if key in splices:
            draft.notes.append("An edit that was sent twice was applied once.")
        splices[key] = Splice(start, stop, lines)
    if data is not None:
        named = [anchor for ends in anchors for anchor in ends]
        _verify(document, data, named, list(splices.values()), seen)
    draft.put(path, document.splice(splices.values()))
    for splice in splices.values():
        draft.notes += _warnings(document.lines, splice)


def _anchor(text: str) -> tuple[int, str]:
    if match := _ANCHOR.fullmatch(text.strip()):
        return int(match[1]), match[2].upper()
    raise ToolError(f"{clip(text)!r} is not a line tag. Copy one from a read, such as 12#KT.")


def _span(edit: LineEdit, numbers: list[int], length: int) -> tuple[int, int]:
    if not numbers:
        if edit.op == "replace":
            raise ToolError("`replace` needs `pos`, the tag of the first line to replace.")
        return (length, length) if edit.op == "append" else (0, 0)
    first, last = numbers[0], numbers[-1]
    if first > last:
        raise ToolError(f"`end` (line {last}) comes before `pos` (line {first}). Swap them.")
    if first < 1 or last > length:
        raise ToolError(f"No line {last if first else 0}: the file has {length}. Read it again.")
    if edit.op == "replace":
        return first - 1, last
    return (last, last) if edit.op == "append" else (first - 1, first - 1)


def _new_lines(edit: LineEdit) -> list[str]:
    if edit.lines is msgspec.UNSET or (edit.op != "replace" and edit.lines in (None, [])):
        raise ToolError(f"`{edit.op}` needs `lines`. To delete, `replace` with [].")
    given = [edit.lines] if isinstance(edit.lines, str) else edit.lines or []
    return [line for text in given for line in lines_of(text) or [""]]


def _verify(
    document: EditedText,
    data: bytes,
    anchors: list[tuple[int, str]],
    splices: list[Splice],
    seen: Seen,
) -> None:
    path, lines = document.path, document.lines
    named = {number for number, _ in anchors}
    reached = 0
    for start, stop, _ in sorted(splices):
        named.update(range(max(start, reached) + 1, stop + 1))
        reached = max(reached, stop)
    wrong = {
        number for number, letters in anchors if letters != _letters(number, lines[number - 1])
    }
    wrong.update(seen.unshown(path, lines, named))
    if not named:
        seen.require_fresh(path, data)
        return
    if seen.is_stale(path, data):
        problem = f"{path} has changed since you read it."
    elif wrong:
        problem = f"Lines marked >>> in {path} have moved, or are not what you were shown."
    else:
        return
    around = (n for number in wrong or named for n in range(number - 2, number + 3))
    quoted = _quote(path, data, around, wrong, seen)
    raise ToolError(f"{problem} Check these current tags and retry:\n{quoted}")


def _quote(path: Path, data: bytes, numbers: Iterable[int], marked: set[int], seen: Seen) -> str:
    lines = split_lines(data)
    wanted = sorted({number for number in numbers if 1 <= number <= len(lines)})
    shown = wanted[:MAX_QUOTED]
    seen.glimpse(path, data, shown)
    quoted = []
    for number in shown:
        tagged = ">>> " * (number in marked) + tag(number, lines[number - 1])
        quoted.append(clipped(tagged, MAX_WIDTH))
    if len(wanted) > len(shown):
        quoted.append(f"Read lines {wanted[MAX_QUOTED]}-{wanted[-1]} for more tags.")
    return "\n".join(quoted)


def _warnings(lines: list[str], splice: Splice) -> Iterable[str]:
    """Likely slips are reported and never repaired, since each can be deliberate."""
    start, stop, new = splice
    if not new:
        return
    old = lines[start:stop]
    for index, edge, own in (start - 1, new[0], old[:1]), (stop, new[-1], old[-1:]):
        if 0 <= index < len(lines) and edge.strip() and edge == lines[index] and own != [edge]:
            yield (
                f"Warning: {clip(edge.strip())!r} repeats the line next to it (was line "
                f"{index + 1}), so it now appears twice. Remove one if that is a slip."
            )
    if old and old[0].strip() and indent(old[0]) and new[0].strip() and not indent(new[0]):
        yield f"Warning: line {start + 1} was indented and its replacement is not."
