"""Group the lines of an output of any size in one pass and bounded memory.

Lines that differ only in their numbers form one group. Whole blocks go through the methods of
`bytes`, and only the first line of a group is looked at by itself.
"""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from typing import BinaryIO

from outrider.workspace.reading.lines import MARKERS, tidy, trouble_in

BLOCK = 2**18
MAX_GROUPS = 12_000  # past this, only lines with a sign of an error are still collected
_DIGITS = b"0123456789"


@dataclass(slots=True)
class Group:
    first: int  # index of its first line
    text: str
    pattern: str  # the text without the numbers that vary
    count: int


class Scan:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._starts: list[int] = []  # each block's first line
        self._offsets: list[int] = []
        self._loaded: tuple[int, list[bytes]] = (-1, [])
        self._groups: dict[int, Group] = {}
        self._constants = _constants(file.read(2**16))
        self.total = 0
        file.seek(0)
        while True:
            offset, block = file.tell(), self._block()
            if not block:
                break
            self._starts.append(self.total)
            self._offsets.append(offset)
            if len(self._groups) < MAX_GROUPS:
                self._group_all(block)
            else:
                self._group_marked(block)
            self.total += block.count(b"\n")
        self.groups = list(self._groups.values())
        self.complete = len(self.groups) < MAX_GROUPS

    def line(self, index: int) -> str:
        block = bisect_right(self._starts, index) - 1
        if block != self._loaded[0]:
            self._file.seek(self._offsets[block])
            self._loaded = block, self._block().split(b"\n")
        lines, at = self._loaded[1], index - self._starts[block]
        return tidy(lines[at]) if at < len(lines) else ""  # a running job may rewrite its output

    def pattern(self, text: str) -> str:
        return self._without_numbers(text.encode() + b"\n").decode().strip()

    def _block(self) -> bytes:
        """Whole lines. One too long for a block loses its middle, apart from an error there."""
        block = self._file.read(BLOCK)
        trouble = last = b""
        piece = block
        while piece and not piece.endswith(b"\n"):
            piece = self._file.readline(BLOCK)
            trouble = trouble or trouble_in(last)
            last = (last[-200:] if piece else last) + piece
        block += trouble + last
        return block + b"\n" if block and not block.endswith(b"\n") else block

    def _without_numbers(self, data: bytes) -> bytes:
        for constant in self._constants:
            data = data.replace(constant, constant[:1] + b"usual" + constant[-1:])
        return data.translate(None, _DIGITS)

    def _group_all(self, block: bytes) -> None:
        keys = self._without_numbers(block).split(b"\n")[:-1]
        lines: list[bytes] = []
        at = 0
        for key, count in Counter(keys).items():  # in order of first appearance
            if group := self._groups.get(hash(key)):
                group.count += count
            elif len(self._groups) < MAX_GROUPS:
                lines, at = lines or block.split(b"\n"), keys.index(key, at)
                self._add(key, lines[at], self.total + at, count)
            else:
                self._group_marked(block)
                return

    def _group_marked(self, block: bytes) -> None:
        for marker in MARKERS:
            end = 0
            for _ in range(3):
                if (at := block.find(marker, end)) < 0 or len(self._groups) >= 3 * MAX_GROUPS:
                    break
                line = block[block.rfind(b"\n", 0, at) + 1 : (end := block.index(b"\n", at))]
                if hash(key := self._without_numbers(line + b"\n")[:-1]) not in self._groups:
                    self._add(key, line, self.total + block.count(b"\n", 0, at), 1)

    def _add(self, key: bytes, line: bytes, index: int, count: int) -> None:
        text = tidy(line)
        self._groups[hash(key)] = Group(index, text, self.pattern(text), count)


def _constants(sample: bytes) -> list[bytes]:
    """Numbers that hardly vary, like status 200 or 0 failures: a line with another is different."""
    numbers = Counter(re.findall(rb"[ =]\d{1,5}[ ,;\n]", sample))
    often = max(10, sample.count(b"\n") // 5)
    return [number for number, count in numbers.most_common(3) if count >= often]
