"""Choose the lines of a long output that are worth their tokens."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, zip_longest

from outrider.workspace.reading.lines import Level, is_detail, kind, level
from outrider.workspace.reading.scan import Group, Scan

_WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,7}|[A-Z]{1,3}|\d{1,3}|[!-/:-@\[-`{-~]{1,2}|\s\s+|\S")
_GAP_COST = 30
_MOST_KINDS = 60  # more than any budget has room for


def weight(text: str) -> int:
    """Length in characters of prose; paths, numbers and hashes cost more tokens than it does."""
    return max(len(text), 3 * len(_TOKEN.findall(text))) + 3


class Digest:
    """Lines are taken in order of worth until the budget is spent, and shown in their own order."""

    def __init__(self, scan: Scan, budget: int, *, failed: bool) -> None:
        self._scan, self._budget, self._spent = scan, budget, 0
        self._kept: dict[int, str] = {}
        self._repeats: dict[int, int] = {}  # by the line where a message first appears
        self._messages: Counter[str] = Counter()
        self._by_level: dict[Level, list[Group]] = {each: [] for each in Level}
        for group in scan.groups:
            self._by_level[level(group.text)].append(group)
        words: Counter[str] = Counter()
        for group in scan.groups:
            for word in set(_WORD.findall(group.pattern)):
                words[word] += group.count
        self._usual = {word for word, count in words.items() if count >= max(5, scan.total / 30)}
        self._shapes: Counter[str] = Counter()
        for group in scan.groups:
            self._shapes[self._shape(group.pattern)] += group.count
        self._choose(failed)

    def _choose(self, failed: bool) -> None:
        last = self._scan.total - 1
        errors = self._kinds(self._by_level[Level.ERROR])
        suspects = self._kinds(self._by_level[Level.SUSPECT])
        leads = [groups[0].first for groups in errors[:_MOST_KINDS]]
        doubts = [groups[0].first for groups in suspects[:_MOST_KINDS]]
        odd = self._odd()

        self._take([last, 0], 0.5)
        self._take(leads[:1], 0.6)
        self._take([last - 1, last - 2, 1], 0.3)
        self._take(leads, 0.5)
        self._take(odd[:3], 0.6)
        self._take(doubts[:5], 0.65)
        explained = [*leads[:6], *doubts[: 0 if leads else 4]] if failed else leads[:2]
        self._take(_in_turns(map(self._context, explained)), 0.85)
        self._take(self._run(last, -1, 8 if failed else 25), 0.9)
        self._take(leads, 0.95)
        self._take(_in_turns([doubts[:15], odd[:20], self._run(0, 1, 6)]), 0.95)
        self._take(_in_turns(map(self._context, [*leads[6:12], *doubts[:3], *odd[:2]])), 1)
        # A repeated message still names a different place each time.
        more = _in_turns((group.first for group in groups[1:12]) for groups in errors or suspects)
        self._take(islice(more, _MOST_KINDS), 1)
        if len(self._shapes) > self._scan.total / 4:  # little repetition: the ends say the most
            self._take(_in_turns([self._run(last, -1, 60), self._run(0, 1, 30)]), 1)

    def _shape(self, pattern: str) -> str:
        """The pattern with only its usual words, so that lines made by one template agree."""
        masked = _WORD.sub(lambda word: word[0] if word[0] in self._usual else "\0", pattern)
        return re.sub(r"\0(?:[ ./:-]*\0)+", "\0", re.sub(r"(\W)\1+", r"\1", masked))

    def _kinds(self, groups: list[Group]) -> list[list[Group]]:
        """Groups by message: the first message, then the others from the rarest shape on."""
        kinds: dict[str, list[Group]] = {}
        for group in sorted(groups, key=lambda group: group.first):
            kinds.setdefault(kind(group.text), []).append(group)
        for message, alike in kinds.items():
            self._messages[message] = self._repeats[alike[0].first] = sum(g.count for g in alike)
        ranked = list(kinds.values())
        ranked[1:] = sorted(ranked[1:], key=lambda alike: self._is_routine(alike[0].pattern))
        return ranked

    def _is_routine(self, pattern: str) -> bool:
        shape = self._shape(pattern)
        return shape != "\0" and self._shapes[shape] >= max(20, self._scan.total / 10)

    def _odd(self) -> list[int]:
        """Rare lines among uniform ones, the least like the rest first."""

        def familiarity(group: Group) -> tuple[float, int]:
            words = _WORD.findall(group.pattern)
            return sum(word in self._usual for word in words) / len(words), -len(words)

        rare = [
            group
            for group in self._by_level[Level.PLAIN]
            if group.count <= 3
            and _WORD.search(group.pattern)
            and self._shapes[shape := self._shape(group.pattern)] <= (30 if shape == "\0" else 5)
        ]
        return [group.first for group in sorted(rare, key=familiarity)]

    def _context(self, index: int) -> Iterator[int]:
        """What explains a line, nearest first: its heading, its details and what led to it."""

        def unrelated(text: str) -> bool:
            if level(text) == Level.PLAIN:
                return not is_detail(text) and self._is_routine(self._scan.pattern(text))
            return self._messages[kind(text)] > 10

        if self._scan.line(index)[:1].isspace():
            above = range(index - 1, max(-1, index - 500), -1)
            for heading in above:
                if (text := self._scan.line(heading))[:1].strip():
                    if level(text) != Level.PASSING:
                        yield heading
                    break
        after = list(self._run(index + 1, 1, 12, unrelated))
        before = list(self._run(index - 1, -1, 6, unrelated))
        yield from _in_turns([after[::2], after[1::2], before])

    def _run(
        self, start: int, step: int, length: int, stop: Callable[[str], bool] = lambda _: False
    ) -> Iterator[int]:
        """Consecutive lines, for as long as they say something new."""
        seen: Counter[str] = Counter()
        for index in range(start, start + step * length, step):
            if not 0 <= index < self._scan.total:
                return
            if _WORD.search(text := self._scan.line(index)):
                seen[pattern := self._scan.pattern(text)] += 1
                if seen[pattern] > 2 or stop(text) or level(text) == Level.PASSING:
                    return
            yield index

    def _take(self, indexes: Iterable[int], share: float) -> None:
        for index in indexes:
            if index in self._kept or not 0 <= index < self._scan.total:
                continue
            text = self._scan.line(index)
            if (repeats := self._repeats.get(index, 1)) > 2:
                text += f"  [{repeats} like this]"
            gaps = 1 - (index - 1 in self._kept) - (index + 1 in self._kept)
            cost = weight(text) + gaps * _GAP_COST
            if self._spent + cost <= self._budget * share:
                self._kept[index] = text
                self._spent += cost

    def render(self, lines_above: int = 0) -> str:
        shown, following = [], 0
        for index in [*sorted(self._kept), self._scan.total]:
            if index > following + 1:
                shown.append(f"[… lines {lines_above + following + 1}-{lines_above + index}]")
            elif index > following and self._scan.line(following):
                shown.append(f"[… line {lines_above + index}]")
            if text := self._kept.get(index):
                shown.append(text)
            following = index + 1
        return "\n".join(shown)

    def left_out(self) -> str:
        """What the cut lines held, such as '19990 passing, 12 error'."""
        names = {Level.ERROR: "error", Level.SUSPECT: "warning", Level.PASSING: "passing"}
        counts = Counter({each: sum(g.count for g in self._by_level[each]) for each in names})
        counts.subtract(level(self._scan.line(index)) for index in sorted(self._kept))
        least = "" if self._scan.complete else "+"
        return ", ".join(f"{counts[at]}{least} {names[at]}" for at in names if counts[at] > 0)


def _in_turns(sources: Iterable[Iterable[int]]) -> Iterator[int]:
    return (index for turn in zip_longest(*sources) for index in turn if index is not None)
