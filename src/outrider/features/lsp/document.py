"""A file as a language server counts it: no BOM, three kinds of line end, UTF-16 columns."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.features.lsp.protocol import Position, TextEdit
from outrider.workspace.editing.text import displayable, encoding_of, lossless

MAX_BYTES = 4 * 2**20
MAX_PLACES = 5
_TOKEN = re.compile(r"\w+|\r\n|.", re.DOTALL)
_LINE_ENDS = {"\r\n", "\r", "\n"}


class ServedFile:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._text = lossless(data)

    @classmethod
    def read(cls, path: Path) -> "ServedFile":
        try:
            if not path.is_file():
                raise ToolError(f"{path} is not a file. Find it with glob.")
            if path.stat().st_size > MAX_BYTES:
                raise ToolError(f"{path} is over {MAX_BYTES >> 20} MB. Use grep and read instead.")
            return cls(path.read_bytes())
        except OSError as error:
            raise ToolError(f"Cannot read {path}: {error.strerror}.") from None

    @cached_property
    def text(self) -> str:
        """Each byte that is not UTF-8 stands as one character, so columns still lead back to it."""
        return displayable(self._text)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", self.text)), len(self.text)]

    def line(self, index: int) -> str:
        if not 0 <= index < len(self._starts) - 1:
            return ""
        return self.text[self._starts[index] : self._starts[index + 1]].rstrip("\r\n")

    def find(self, line: int, symbol: str) -> list[Position]:
        """Where `symbol` stands on a line counted from 1. Of `cart.total`, where `total` does."""
        name = symbol.strip().removesuffix("()")
        if not name:
            raise ToolError("Give symbol: the name as it is written on that line.")
        last = re.split(r"\.|::|->", name)[-1] or name
        text = self.line(line - 1)
        for spelling in (name, last):
            word = re.compile(rf"(?<!\w){re.escape(spelling)}(?!\w)")
            found = list(islice(word.finditer(text), MAX_PLACES))
            leads = sorted((text[: each.end() - len(last)] for each in found), key=_ends_in_string)
            if leads:
                return [Position(line - 1, len(lead.encode("utf-16-le")) // 2) for lead in leads]
        others = [n for n in range(1, len(self._starts)) if word.search(self.line(n - 1))]
        nearest = sorted(sorted(others, key=lambda n: abs(n - line))[:5])
        hint = (
            f"It is on line {', '.join(map(str, nearest))}." if others else "Nor is it elsewhere."
        )
        raise ToolError(f"`{name}` is not on line {line} of this file. {hint}")

    def edited(self, edits: Iterable[TextEdit]) -> bytes:
        """All ranges refer to the text as it is now; insertions at one place keep their order."""
        pieces, done = [], 0
        for edit in sorted(edits, key=lambda edit: edit.range.start):
            start, end = self._offset(edit.range.start), self._offset(edit.range.end)
            if not done <= start <= end:
                raise ToolError("The language server's edits overlap. Make the change with edit.")
            new = edit.new_text
            if self.text.startswith("\r\n", self._offset(Position(edit.range.start.line, 2**31))):
                new = re.sub(r"\r?\n", "\r\n", new)
            new = new.removeprefix("\ufeff") if start == 0 else new
            pieces += [self._text[done:start], _sparing(self._text[start:end], new)]
            done = end
        return encoding_of(self.data).encode("".join([*pieces, self._text[done:]]))

    def _offset(self, position: Position) -> int:
        """A position past the end of its line, or of the file, means that end."""
        before = self.line(position.line).encode("utf-16-le")[: 2 * position.character]
        start = self._starts[min(position.line, len(self._starts) - 1)]
        return start + len(before.decode("utf-16-le", "ignore"))


def _sparing(old: str, new: str) -> str:
    """`new`, with the line ends and stray bytes of `old`: pylsp, for one, replaces a whole file."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    if len(before) == len(after):
        return "".join(
            ours if displayable(ours) == theirs or {ours, theirs} <= _LINE_ENDS else theirs
            for ours, theirs in zip(before, after, strict=True)
        )
    if displayable(old) != old:
        raise ToolError("The language server would alter text that is not UTF-8. Use edit instead.")
    return new


def _ends_in_string(code: str) -> bool:
    """A name in quotes is tried last: some servers would find, and rename, the string."""
    return any(code.count(quote) % 2 for quote in "\"'")
