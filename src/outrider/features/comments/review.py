"""Finds the filler comments a change adds, and the comments it removes."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from outrider.base.phrases import clipped
from outrider.features.comments.filler import is_filler, words
from outrider.workspace.editing.change import Change, compare
from outrider.workspace.editing.text import decode
from outrider.workspace.reading.definitions import MAX_CHARS, grammar_of

MAX_QUOTE = 120


_SLASH = r"//|/\*|\*/|^\s*\*"
_MARKERS = {
    **dict.fromkeys(("python", "bash", "ruby", "elixir", "yaml"), "#"),
    "php": f"#|{_SLASH}",
    "lua": "--",
    "html": "<!--|-->",
}
# ast-grep panics on a kind of node that the language lacks.
_KINDS = {
    **dict.fromkeys(("rust", "java"), ("line_comment", "block_comment")),
    "kotlin": ("line_comment", "multiline_comment"),
    "swift": ("comment", "multiline_comment"),
    "scala": ("comment", "block_comment"),
}


@dataclass(frozen=True)
class Review:
    filler: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)


class _Comment(NamedTuple):
    text: str
    first: int
    last: int
    trailing: bool
    code: str  # the line it describes


def review(change: Change) -> Review:
    """A deleted file reports nothing, and a moved one only what changed in it."""
    language = grammar_of(change.path.name)
    before, after = change.origin or change.before or b"", change.after
    if not language or after is None or change.link or max(len(before), len(after)) > MAX_CHARS:
        return Review()
    old, new, blocks = compare(before, after)
    changed = (line for a, b, c, d in blocks for line in old[a:b] + new[c:d])
    if not any(map(re.compile(_MARKERS.get(language, _SLASH)).search, changed)):
        return Review()
    was, now = _comments(decode(before), language), _comments(decode(after), language)
    touched = {row for block in blocks for row in range(block.new_start, block.new_stop)}
    dropped = {row for block in blocks for row in range(block.start, block.stop)}
    added, gone = _only_in(now, was, touched), _only_in(was, now, dropped)
    fresh = set(added)
    filler = [
        clipped(" ".join(comment.text for comment in paragraph), MAX_QUOTE)
        for paragraph in _paragraphs(now)
        if paragraph[0] in fresh
        and is_filler("\n".join(comment.text for comment in paragraph), paragraph[-1].code)
    ]
    reworded = {word for comment in added for word in words(comment.text)}
    removed = [
        clipped(" ".join(comment.text for comment in paragraph), MAX_QUOTE)
        for paragraph in _paragraphs(gone)
        if _is_lost({word for comment in paragraph for word in words(comment.text)}, reworded)
    ]
    return Review(filler, removed)


def _comments(source: str, language: str) -> list[_Comment]:
    from ast_grep_py import SgRoot

    lines = [*source.split("\n"), ""]
    root = SgRoot(source, language).root()
    comments = []
    for node in root.find_all(any=[{"kind": kind} for kind in _KINDS.get(language, ["comment"])]):
        text, start = node.text().strip(), node.range().start
        last = start.line + text.count("\n")
        beside = lines[start.line][: min(start.column, 200)].strip()
        code = beside or lines[last + 1][:200]
        comments.append(_Comment(" ".join(text.split()), start.line, last, bool(beside), code))
    return comments


def _only_in(these: list[_Comment], those: list[_Comment], rows: set[int]) -> list[_Comment]:
    """Comments on changed rows that the other side lacks. One that only moved is in both."""
    surplus = Counter(c.text for c in these) - Counter(c.text for c in those)
    found = []
    for comment in these:
        if surplus[comment.text] and not rows.isdisjoint(range(comment.first, comment.last + 1)):
            surplus[comment.text] -= 1
            found.append(comment)
    return found


def _paragraphs(comments: list[_Comment]) -> list[list[_Comment]]:
    """Whole-line comments on consecutive lines are one piece of prose."""
    paragraphs: list[list[_Comment]] = []
    for comment in comments:
        above = paragraphs[-1][-1] if paragraphs else None
        if above and above.last + 1 == comment.first and not (above.trailing or comment.trailing):
            paragraphs[-1].append(comment)
        else:
            paragraphs.append([comment])
    return paragraphs


def _is_lost(old: set[str], new: set[str]) -> bool:
    """A comment most of whose words come back was reworded, not lost."""
    return len(old - new) > len(old & new)
