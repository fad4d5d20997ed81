"""The table of a task's attempts, as the terminal and the page both show it."""

from msgspec import Struct

from outrider.core.results import AttemptResult, Status, Usage
from outrider.features.attempts.choosing import weakened


class AttemptLine(Struct):
    number: int
    model: str
    status: Status | None  # None if it has not finished
    fixed: int | None  # tests; None without a verdict
    broken: int | None
    size: tuple[int, int] | None  # lines added and removed
    unchanged: bool  # if not, and there is no size, its work was lost
    usage: Usage
    applied: bool
    weakened: bool
    fails_tests_of: list[int]


def line(attempt: AttemptResult) -> AttemptLine:
    verdict = attempt.check
    return AttemptLine(
        number=attempt.number,
        model=attempt.model,
        status=attempt.status,
        fixed=len(verdict.fixed) if verdict else None,
        broken=len(verdict.broken) if verdict else None,
        size=(attempt.added, attempt.removed) if attempt.files else None,
        unchanged=not attempt.files and attempt.status not in (None, "error"),
        usage=attempt.usage,
        applied=attempt.applied,
        weakened=bool(weakened(attempt)),
        fails_tests_of=attempt.fails_tests_of,
    )
