"""Applies edits made to the shown text to the real bytes, leaving the rest as it was."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from outrider.base.errors import ToolError
from outrider.workspace.editing import text as view
from outrider.workspace.editing.linediff import differences, shared_start


class Splice(NamedTuple):
    """Put `lines` in place of `EditedText.lines[start:stop]`."""

    start: int
    stop: int
    lines: list[str]


class EditedText:
    def __init__(self, path: Path, data: bytes) -> None:
        if view.is_binary(data):
            raise ToolError(f"{path} is a binary file. Change it with a shell command.")
        self.path = path
        self._encoding = view.encoding_of(data)
        self._raw = self._encoding.decode(data)
        self.legacy = not self._raw.isascii() and bool(view.UNDECODABLE.search(self._raw))
        self._has_crlf = "\r\n" in self._raw

    @cached_property
    def text(self) -> str:
        """What the model was shown, with LF endings."""
        return view.to_lf(view.displayable(self._raw))

    @cached_property
    def lines(self) -> list[str]:
        return view.lines_of(view.displayable(self._raw))

    def replace(self, spans: Iterable[tuple[int, int]], new: str) -> bytes:
        """Put `new` in place of each of the ordered spans of `text`."""
        edits = ((self._offset(start), self._offset(stop), new) for start, stop in spans)
        return self._encoding.encode(self._apply(self._raw, edits))

    def overwrite(self, content: str) -> bytes:
        content = content.removeprefix("\ufeff") if self._encoding.bom else content
        if "\n" in self._raw:  # otherwise there are no endings to follow
            content = view.to_lf(content)
        result = self._apply(self._raw, [(0, len(self._raw), content)], whole=True)
        return self._encoding.encode(result)

    def splice(self, splices: Iterable[Splice]) -> bytes:
        """Apply splices that all count lines as they are now. Insertions keep their order."""
        raw = self._raw
        unfinished = bool(raw) and not raw.endswith("\n")
        if unfinished:  # lend the last line an ending, and take one back afterwards
            raw += "\r\n" if raw.endswith("\r") else self._ending_at(len(raw))
        starts = [*self._starts, len(raw)]
        edits, reached = [], 0
        for start, stop, lines in sorted(splices, key=lambda splice: splice[:2]):
            if start < reached:
                raise ToolError(
                    f"Two edits overlap at line {start + 1} of {self.path}. Merge them into one."
                )
            edits.append((starts[start], starts[stop], "".join(f"{line}\n" for line in lines)))
            reached = stop
        result = self._apply(raw, edits)
        return self._encoding.encode(_body(result) if unfinished else result)

    @cached_property
    def _starts(self) -> list[int]:
        """Where each line starts in the lossless text."""
        return list(accumulate(map(len, view.with_endings(self._raw)), initial=0))[:-1]

    @cached_property
    def _crlfs(self) -> list[int]:
        """The offsets in `text` of the newlines that stand for CRLF."""
        pieces = self._raw.split("\r\n")[:-1]
        return [end - 1 for end in accumulate(len(piece) + 1 for piece in pieces)]

    def _offset(self, shown: int) -> int:
        return shown + bisect_left(self._crlfs, shown) if self._has_crlf else shown

    def _ending_at(self, offset: int) -> str:
        """The ending of the line at `offset`; for the last line, the file's last ending."""
        if not self._has_crlf:
            return "\n"
        following = bisect_right(self._starts, offset)
        if following == len(self._starts) and self._raw.endswith("\n"):
            return _ending(self._raw)
        end = self._starts[min(following, len(self._starts) - 1)]
        return "\r\n" if self._raw.endswith("\r\n", 0, end) else "\n"

    def _apply(self, raw: str, edits: Iterable[tuple[int, int, str]], whole: bool = False) -> str:
        parts: list[str] = []
        typed: list[str] = []
        position = 0
        for start, stop, new in edits:
            if not new.isascii() and view.UNDECODABLE.search(new):
                raise ToolError("The new text holds half a surrogate pair. Send valid Unicode.")
            if self.legacy or (self._has_crlf and "\n" in new):
                new = self._merge(raw[start:stop], new, self._ending_at(start), typed)
            parts += raw[position:start], new
            position = stop
        result = "".join(parts) + raw[position:]
        if self.legacy:
            converted = whole and not view.UNDECODABLE.search(result)
            self._refuse_damage("".join(typed), converted)
        return result

    def _merge(self, old: str, new: str, ending: str, typed: list[str]) -> str:
        """`new`, reusing whatever it repeats of `old`. What is really new is added to `typed`."""
        kept, wanted = view.with_endings(old), view.with_endings(new)
        shown = view.with_endings(view.to_lf(view.displayable(old)))
        parts: list[str] = []
        position = 0
        for start, stop, new_start, new_stop in differences(shown, wanted):
            parts += kept[position:start]
            for index, line in enumerate(wanted[new_start:new_stop], start):
                if kept:
                    ending = _ending(kept[min(index, max(stop - 1, 0))]) or ending
                body = line.removesuffix("\n")
                if self.legacy and not body.isascii():
                    body = _restore(_body(kept[index]) if index < stop else "", body, typed)
                parts.append(body + ending if line.endswith("\n") else body)
            position = stop
        return "".join(parts + kept[position:])

    def _refuse_damage(self, typed: str, converted: bool) -> None:
        """Only an overwrite that leaves no legacy byte may turn the file into UTF-8."""
        if view.PLACEHOLDER in typed:
            raise ToolError(
                f"{view.PLACEHOLDER} stands for bytes of {self.path} that are not UTF-8, and "
                "writing it would destroy them. Make smaller edits that leave those in place."
            )
        if not (typed.isascii() or converted):
            raise ToolError(
                f"{self.path} is not UTF-8, so non-ASCII text would mix two encodings. "
                "Use ASCII or escapes, or make this edit in the shell in the file's own encoding."
            )


def _ending(line: str) -> str:
    return "\r\n" if line.endswith("\r\n") else "\n" if line.endswith("\n") else ""


def _body(line: str) -> str:
    return line.removesuffix(_ending(line))


def _restore(old: str, new: str, typed: list[str]) -> str:
    """Give a changed line back the real bytes of its unchanged start and end."""
    shown = view.displayable(old)
    shorter = min(len(old), len(new))
    head = shared_start(shown, new, shorter)
    while 0 < head < len(old) and not old[head - 1].isascii() and not old[head].isascii():
        head -= 1  # a cut inside a run of such bytes could split a character
    tail = shared_start(reversed(shown), reversed(new), shorter - head)
    while 0 < tail < len(old) and not old[-tail].isascii() and not old[-tail - 1].isascii():
        tail -= 1
    typed.append(new[head : len(new) - tail])
    return old[:head] + typed[-1] + old[len(old) - tail :]
