"""How a terminal shows attempts, in `run`, `attempts` and the chat."""

from collections.abc import Sequence

from outrider.core.results import AttemptResult
from outrider.runtime.view.standings import AttemptLine, line
from outrider.ui.cli.text import cost, one_line, plain

_HEADINGS = ("#", "Model", "Verdict", "Fixed", "Broken", "Size", "Cost", "")


def state(attempt: AttemptResult) -> str:
    """What it is doing, or how it ended."""
    return one_line(attempt.doing or attempt.status or "working", 160)


def table(attempts: Sequence[AttemptResult]) -> list[str]:
    rows = [_HEADINGS, *(_cells(line(attempt)) for attempt in attempts)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _cells(row: AttemptLine) -> tuple[str, ...]:
    notes = ["applied"] * row.applied + ["weakened tests"] * row.weakened
    if row.fails_tests_of:
        notes.append(f"fails the tests of {', '.join(map(str, row.fails_tests_of))}")
    return (
        str(row.number),
        plain(row.model) or "-",
        row.status or "unfinished",
        *("-" if count is None else str(count) for count in (row.fixed, row.broken)),
        "+{} -{}".format(*row.size) if row.size else "no change" if row.unchanged else "-",
        cost(row.usage),
        "; ".join(notes),
    )
