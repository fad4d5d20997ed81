"""Edits by exact text: replace, overwrite and insert."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from outrider.base.errors import ToolError
from outrider.workspace.editing.change import Planned
from outrider.workspace.editing.document import EditedText, Splice
from outrider.workspace.editing.files import MAX_BYTES, Draft
from outrider.workspace.editing.nearest import explain_miss
from outrider.workspace.editing.seen import Seen
from outrider.workspace.editing.text import PLACEHOLDER, lines_of, to_lf

MAX_LISTED = 8


class Replacement(NamedTuple):
    path: Path
    old: str
    new: str
    everywhere: bool = False


def plan_replace(replacements: Sequence[Replacement], seen: Seen) -> Planned:
    """Each applies to what those before it leave. An empty `old` creates or fills a file."""
    draft = Draft(seen)
    for number, replacement in enumerate(replacements, 1):
        try:
            _replace(draft, *replacement)
        except ToolError as error:
            if len(replacements) == 1:
                raise
            # The error may quote text that an earlier edit wrote, and that is not on disk.
            state = " on the text that the earlier ones would leave" * (number > 1)
            raise ToolError(
                f"No edit was made, because edit {number} failed{state}. {error}"
            ) from None
    return draft.planned()


def _replace(draft: Draft, path: Path, old: str, new: str, replace_all: bool) -> None:
    if not old:
        if draft.read(path):
            raise ToolError("The old text is empty. Quote the text to replace or to add next to.")
        draft.put(path, EditedText(path, b"").overwrite(new))
        return
    document = draft.open(path)
    text, old, new = document.text, to_lf(old), to_lf(new)
    if old == new:
        raise ToolError("The old and new text are the same (line endings are always kept).")
    starts = list(islice(_find(text, old, step=1), MAX_LISTED + 1))
    if not starts:
        hint = explain_miss(document.lines, lines_of(old))
        raise ToolError(f"The old text is not in {path}. {hint}")
    if len(starts) > 1 and not replace_all:
        numbers = dict.fromkeys(str(text.count("\n", 0, s) + 1) for s in starts[:MAX_LISTED])
        raise ToolError(
            f"The old text matches more than once in {path}, at line {', '.join(numbers)}"
            f"{', …' * (len(starts) > MAX_LISTED)}. Add surrounding lines, or replace all."
        )
    if len(starts) > 1:
        total = text.count(old)
        if total * (len(new) - len(old)) > MAX_BYTES:
            raise ToolError(f"{path} would be over {MAX_BYTES >> 20} MB. Match less.")
        # In Shift JIS, GBK and Big5 the second byte of a character may look like ASCII.
        if document.legacy and "@" <= old[0] <= "~" and PLACEHOLDER + old in text:
            raise ToolError(
                f"{path} is not UTF-8, and a match that follows {PLACEHOLDER} may be half of a "
                "character. Replace the matches one by one, or add the text before them."
            )
        draft.notes.append(f"Replaced {total} matches.")
    spans = ((start, start + len(old)) for start in _find(text, old, step=len(old)))
    draft.put(path, document.replace(spans, new))


def plan_write(path: Path, content: str, seen: Seen) -> Planned:
    """Create or overwrite. Writing what is already there plans no change."""
    draft = Draft(seen)
    before = draft.read(path)
    if before:
        document = draft.open(path)
        seen.require_read(path)
    else:
        document = EditedText(path, b"")
    after = document.overwrite(content)
    if after == before:
        draft.notes.append("The file already holds this text (line endings are always kept).")
    draft.put(path, after)
    return draft.planned()


def plan_insert(path: Path, after_line: int, text: str, seen: Seen) -> Planned:
    """Insert whole lines after line `after_line`; 0 is the top."""
    draft = Draft(seen)
    document = draft.open(path)
    if not 0 <= after_line <= len(document.lines):
        raise ToolError(
            f"{path} has no line {after_line}. Insert after 0 (the top) to {len(document.lines)}."
        )
    draft.put(path, document.splice([Splice(after_line, after_line, lines_of(text) or [""])]))
    return draft.planned()


def _find(text: str, part: str, step: int) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + step)
