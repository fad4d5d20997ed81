"""Notices an agent that repeats the same calls and gets the same results."""

import json
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

Repetition = Literal["ok", "warn", "stalled"]

LONGEST_CYCLE = 4
ROUNDS = 3  # identical rounds that earn the warning
POLLING_ROUNDS = 30

_VOLATILE = re.compile(
    r"""
    \d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*
    | \b\d\d?:\d\d:\d\d(?:[.,]\d+)?
    | \b(?:\d+[hm]\ ?){0,2}\d+(?:\.\d+)?\ ?(?:[nµum]?s|secs?|(?:milli)?seconds?|minutes?)\b
    | \b(?:duration(?:_ms)?|elapsed|time|seed|pid)"?[:=\ ]+[\d.:]+
    | \b0x[0-9a-f]{8,}
    | \b(?:saved|output|log)(?:\ (?:to|in|at)|:)\ \S*/\S+
    | \btask_id\ \w+ | "id":\ "job\d+"
    | /out-\w+\.log | /pytest-\d+ | /tmp\w{8}\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WAITING_TOOL = re.compile(
    r"^job$|wait|sleep|poll|(?:job|task|background|bash)_?(?:output|status|list)"
)
_WAITING_COMMAND = re.compile(
    r"(?:^|[;&|(\n]|\bdo\b)[ \t]*"
    r"(?:sleep|wait|gh (?:run (?:watch|view)|pr checks)|(?:kubectl|docker) (?:wait|rollout))\b"
)


def is_waiting(tool: str, arguments: object) -> bool:
    command = arguments.get("command", "") if isinstance(arguments, Mapping) else ""
    return bool(_WAITING_TOOL.search(tool) or _WAITING_COMMAND.search(str(command)))


def without_noise(text: str) -> str:
    return _VOLATILE.sub("", text)


@dataclass
class _Call:
    request: str
    result: str
    waits: bool

    def repeats(self, other: "_Call") -> bool:
        """Only lines that differ are searched for noise, and only up to the first real change."""
        return self.request == other.request and all(
            mine == theirs or _VOLATILE.sub("", mine) == _VOLATILE.sub("", theirs)
            for mine, theirs in zip_longest(
                self.result.splitlines(), other.result.splitlines(), fillvalue=""
            )
        )


class Cycles:
    """Watches one agent's calls. Start a new one when the user speaks."""

    def __init__(self) -> None:
        self._recent: deque[_Call] = deque(maxlen=LONGEST_CYCLE)  # newest first
        self._streaks = [0] * LONGEST_CYCLE  # calls in a row that equal the one 1, 2, … before

    def observe(self, tool: str, arguments: object, result: str) -> Repetition:
        waits = is_waiting(tool, arguments)
        if isinstance(arguments, Mapping):
            # A new caption does not make a new call.
            arguments = {key: value for key, value in arguments.items() if key != "description"}
        call = _Call(json.dumps([tool, arguments], sort_keys=True, default=str), result, waits)

        verdict: Repetition = "ok"
        for index, earlier in enumerate(self._recent):
            length = index + 1
            streak = self._streaks[index] + 1 if call.repeats(earlier) else 0
            self._streaks[index] = streak
            waits = waits or (index > 0 and self._recent[index - 1].waits)
            warn_at = ((POLLING_ROUNDS if waits else ROUNDS) - 1) * length
            # One call of grace at least: it may have been sent before the warning was read.
            if streak >= warn_at + max(length, 2):
                verdict = "stalled"
            elif streak == warn_at and verdict == "ok":
                verdict = "warn"
        self._recent.appendleft(call)
        return verdict
