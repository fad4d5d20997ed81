"""How a terminal shows attempts, in `run`, `attempts` and the chat."""

from collections.abc import Sequence

from outrider.core.results import AttemptResult
from outrider.features.attempts.choosing import weakened
from outrider.ui.cli.text import cost, one_line, plain

_HEADINGS = ("#", "Model", "Verdict", "Fixed", "Broken", "Size", "Cost", "")


def state(attempt: AttemptResult) -> str:
    """What it is doing, or how it ended."""
    return one_line(attempt.doing or attempt.status or "working", 160)


def table(attempts: Sequence[AttemptResult]) -> list[str]:
    rows = [_HEADINGS, *map(_cells, attempts)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _cells(attempt: AttemptResult) -> tuple[str, ...]:
    verdict, notes = attempt.check, ["applied"] * attempt.applied
    notes += ["weakened tests"] * bool(weakened(attempt))
    if attempt.fails_tests_of:
        notes.append(f"fails the tests of {', '.join(map(str, attempt.fails_tests_of))}")
    return (
        str(attempt.number),
        plain(attempt.model),
        attempt.status or "unfinished",
        str(len(verdict.fixed)) if verdict else "-",
        str(len(verdict.broken)) if verdict else "-",
        f"+{attempt.added} -{attempt.removed}" if attempt.files else "no change",
        cost(attempt.usage),
        "; ".join(notes),
    )
