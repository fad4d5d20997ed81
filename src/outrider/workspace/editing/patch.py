"""Finds where a patch's hunks belong, and plans the changes."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate, groupby, islice
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.workspace.editing.change import Planned
from outrider.workspace.editing.document import EditedText, Splice
from outrider.workspace.editing.files import Draft
from outrider.workspace.editing.nearest import clip, explain_miss, indent, plain
from outrider.workspace.editing.patch_syntax import Hunk, parse
from outrider.workspace.editing.seen import Seen

MAX_CANDIDATES = 8
Normalise = Callable[[str], str]
_PASSES: tuple[Normalise, ...] = (str, str.rstrip, str.strip, plain)  # strictest first


def plan_patch(text: str, cwd: Path, seen: Seen, expand: Callable[[str], Path] = Path) -> Planned:
    draft = Draft(seen)
    for section in parse(text):
        path = cwd / expand(section.path)
        if section.action == "Add":
            draft.create(path, section.content)
        elif section.action == "Delete":
            draft.delete(path)
        else:
            if section.hunks:
                document = draft.open(path)
                draft.put(path, document.splice(_splices(document, section.hunks, draft.notes)))
            if section.move_to:
                draft.move(path, cwd / expand(section.move_to))
    planned = draft.planned()
    if not planned.changes:
        raise ToolError("The patch would leave every file as it is.")
    return planned


class _Finder:
    """Searches for runs of lines as substrings, which stays fast on repetitive files."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self._views: dict[Normalise, tuple[str, list[int]]] = {}

    def run(self, wanted: list[str], start: int) -> list[int]:
        """Where `wanted` begins, from line `start` on, in the strictest pass that finds it."""
        for normalise in _PASSES:
            if found := self._search(normalise, "\n".join(map(normalise, wanted)) + "\n", start):
                return found
        return []

    def anchor(self, text: str, start: int) -> list[int]:
        """An anchor is a whole line, or failing that the start of one."""
        whole = self._search(plain, plain(text) + "\n", start)
        return whole or self._search(plain, plain(text), start)

    def _search(self, normalise: Normalise, needle: str, start: int) -> list[int]:
        return list(islice(self._matches(normalise, "\n" + needle, start), MAX_CANDIDATES + 1))

    def _matches(self, normalise: Normalise, needle: str, start: int) -> Iterator[int]:
        if normalise not in self._views:
            lines = list(map(normalise, self.lines))
            offsets = list(accumulate((len(line) + 1 for line in lines), initial=0))
            self._views[normalise] = "\n".join(["", *lines, ""]), offsets
        text, offsets = self._views[normalise]
        found = text.find(needle, offsets[start])
        while 0 <= found < offsets[-1]:
            yield bisect_left(offsets, found)
            found = text.find(needle, found + 1)


def _splices(document: EditedText, hunks: list[Hunk], notes: list[str]) -> Iterator[Splice]:
    finder = _Finder(document.lines)
    cursor = 0
    for number, hunk in enumerate(hunks, 1):
        name = f"Hunk {number} of {document.path}"
        position = _place(finder, hunk, cursor, name)
        found = document.lines[position : position + len(hunk.old)]
        if found != hunk.old:
            hunk = _reindented(hunk, found, document.lines, name)
            notes.append(f"{name} matched line {position + 1} apart from spacing or punctuation.")
        elif not (found or hunk.anchors or hunk.at_end) and document.lines:
            notes.append(f"{name} has no context, so it went at the end of the file.")
        cursor = position + len(found)
        for is_context, group in groupby(hunk.lines, key=lambda line: line[0] == " "):
            run = list(group)
            stop = position + sum(mark != "+" for mark, _ in run)
            if not is_context:
                yield Splice(position, stop, [text for mark, text in run if mark == "+"])
                cursor = stop  # the next hunk may repeat this one's trailing context
            position = stop


def _place(finder: _Finder, hunk: Hunk, cursor: int, name: str) -> int:
    """The one line at which the hunk starts. Hunks out of order are found too."""
    old, lines = hunk.old, finder.lines
    if not old and (hunk.at_end or not hunk.anchors):
        return len(lines)
    if hunk.at_end and (tail := finder.run(old, max(0, len(lines) - len(old)))):
        return tail[0]
    places = _places(finder, hunk, cursor) or (_places(finder, hunk, 0) if cursor else [])
    if len(places) == 1:
        return places[0]
    if places:
        raise ToolError(
            f"{name} fits more than once, at line "
            f"{', '.join(str(place + 1) for place in places[:MAX_CANDIDATES])}. "
            "Add context lines, or name the enclosing definition after `@@`."
        )
    for anchor in hunk.anchors:
        if not finder.anchor(anchor, 0):
            hint = explain_miss(lines, [anchor])
            raise ToolError(f"{name}: no line matches the anchor {clip(anchor)!r}. {hint}")
    if not old or finder.run(old, 0):
        raise ToolError(f"{name} does not come after its `@@` anchors. Correct or drop them.")
    raise ToolError(f"{name} does not match. {explain_miss(lines, old)}")


def _places(finder: _Finder, hunk: Hunk, cursor: int) -> list[int]:
    old = hunk.old
    if not hunk.anchors:
        return finder.run(old, cursor)
    outer, *inner = hunk.anchors
    scopes = finder.anchor(outer, cursor) or finder.anchor(outer, 0)
    if len(scopes) > MAX_CANDIDATES:  # too common to tell places apart
        return finder.run(old, max(scopes[0], cursor)) if old else scopes
    for anchor in inner:
        scopes = [line for scope in scopes for line in finder.anchor(anchor, scope + 1)[:1]]
    if not old:
        return sorted({scope + 1 for scope in scopes})
    return sorted({line for scope in scopes for line in finder.run(old, max(scope, cursor))[:1]})


def _reindented(hunk: Hunk, found: list[str], lines: list[str], name: str) -> Hunk:
    """Indent added lines as the file does; refuse when the matched lines don't show how."""
    pairs = {(indent(a), indent(b)) for a, b in zip(hunk.old, found, strict=True) if a.strip()}
    if all(sent == real for sent, real in pairs):
        return hunk
    indents = dict(pairs)
    result = []
    for mark, text in hunk.lines:
        if mark == "+" and text.strip():
            if len(indents) < len(pairs) or indent(text) not in indents:
                raise ToolError(f"{name} is indented wrongly. {explain_miss(lines, hunk.old)}")
            text = indents[indent(text)] + text.lstrip()
        result.append((mark, text))
    return Hunk(hunk.anchors, result, hunk.at_end)
