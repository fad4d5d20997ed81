"""Which lines differ, in near-linear time. difflib takes minutes on large or repetitive files."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress, count
from operator import ne
from typing import NamedTuple


class Block(NamedTuple):
    """`old[start:stop]` became `new[new_start:new_stop]`."""

    start: int
    stop: int
    new_start: int
    new_stop: int


def shared_start(old: Iterable[str], new: Iterable[str], limit: int) -> int:
    """How many leading items are equal, up to `limit`, the length of the shorter at most."""
    return min(limit, next(compress(count(), map(ne, old, new)), limit))


def differences(old: list[str], new: list[str]) -> list[Block]:
    shorter = min(len(old), len(new))
    head = shared_start(old, new, shorter)
    tail = shared_start(reversed(old), reversed(new), shorter - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    blocks: list[Block] = []
    i = j = 0
    for stop, new_stop in [*_landmarks(old, new), (len(old), len(new))]:
        if i < stop or j < new_stop:
            blocks += _walk(old, new, Block(i, stop, j, new_stop))
        i, j = stop + 1, new_stop + 1
    return [Block(a + head, b + head, c + head, d + head) for a, b, c, d in blocks]


def _landmarks(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest ordered run of lines that occur once on each side, as in patience diff."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: j for j, line in enumerate(new) if in_new[line] == 1 == in_old.get(line)}
    pairs = [(i, place[line]) for i, line in enumerate(old) if line in place]
    tops: list[int] = []
    depths = []
    for _, j in pairs:
        depth = bisect_left(tops, j)
        tops[depth : depth + 1] = [j]
        depths.append(depth)
    run: list[tuple[int, int]] = []
    for pair, depth in zip(reversed(pairs), reversed(depths), strict=True):
        if depth == len(tops) - 1 - len(run):
            run.append(pair)
    return run[::-1]


def _walk(old: list[str], new: list[str], gap: Block) -> Iterator[Block]:
    i, stop, j, new_stop = gap
    while i < stop and j < new_stop and old[stop - 1] == new[new_stop - 1]:
        stop, new_stop = stop - 1, new_stop - 1
    while i < stop or j < new_stop:
        if i < stop and j < new_stop and old[i] == new[j]:
            i, j = i + 1, j + 1
        else:
            block = _until_shared_line(old, new, Block(i, stop, j, new_stop))
            yield block
            i, j = block.stop, block.new_stop


def _until_shared_line(old: list[str], new: list[str], gap: Block) -> Block:
    start, stop, new_start, new_stop = gap
    passed_old: dict[str, int] = {}
    passed_new: dict[str, int] = {}
    for step in range(max(stop - start, new_stop - new_start)):
        i, j = start + step, new_start + step
        if i < stop and j < new_stop and old[i] == new[j]:
            return Block(start, i, new_start, j)
        if i < stop:
            if old[i] in passed_new:
                return Block(start, i, new_start, passed_new[old[i]])
            passed_old.setdefault(old[i], i)
        if j < new_stop:
            if new[j] in passed_old:
                return Block(start, passed_old[new[j]], new_start, j)
            passed_new.setdefault(new[j], j)
    return gap
