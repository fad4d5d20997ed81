"""Which attempt wins. Only what the tests showed counts, and then the size of the change."""

from collections import defaultdict
from collections.abc import Sequence

from outrider.base.phrases import some
from outrider.core.results import AttemptResult, Status

_GOOD = ("verified", "needs-review")
_JUDGED = (*_GOOD, "check-failed", "done")


def weakened(attempt: AttemptResult) -> list[str]:
    """An edited test that fails on the old code asks for the new behaviour, so it is not weaker."""
    verdict = attempt.check
    return [test for test in verdict.changed if test not in verdict.fixed] if verdict else []


def eligible(attempts: Sequence[AttemptResult]) -> list[AttemptResult]:
    """Changing nothing solves nothing, although a check may pass on it."""
    honest = any(a.status in _JUDGED and not weakened(a) for a in attempts)
    return [a for a in attempts if a.status in _GOOD and a.files and not (honest and weakened(a))]


def finalists(attempts: Sequence[AttemptResult]) -> list[AttemptResult]:
    """Those with the best verdict."""
    good = eligible(attempts)
    best = min(map(_standing, good), default=None)
    return [attempt for attempt in good if _standing(attempt) == best]


def winner(attempts: Sequence[AttemptResult]) -> AttemptResult | None:
    def rank(attempt: AttemptResult) -> tuple[int, ...]:
        size = attempt.added + attempt.removed
        return len(attempt.fails_tests_of), size, len(attempt.files), attempt.number

    return min(finalists(attempts), key=rank, default=None)


def _standing(attempt: AttemptResult) -> tuple[int, ...]:
    verdict = attempt.check
    assert verdict
    return (
        attempt.status != "verified",
        len(weakened(attempt)),
        bool(verdict.doubts),
        len(verdict.already_failing),
    )


def without_winner(attempts: Sequence[AttemptResult]) -> tuple[Status, str]:
    """How the run ends, and why. Never with exit code 0."""
    endings: tuple[Status, ...] = ("stopped", "limit", "check-failed", "stalled", "error")
    seen = {attempt.status for attempt in attempts}
    found = [status for status in endings if status in seen]
    status: Status = found[0] if found else "check-failed"
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for attempt in attempts:
        alike[_why_not(attempt)].append(str(attempt.number))
    said = [f"Attempt{'s' * bool(ns[1:])} {', '.join(ns)} {why}" for why, ns in alike.items()]
    return status, "\n".join(["Nothing was applied.", *said])


def _why_not(attempt: AttemptResult) -> str:
    if attempt.status not in _JUDGED or (attempt.files and attempt.status == "check-failed"):
        return f"ended as {attempt.status}. {attempt.reason or ''}".strip()
    if not attempt.files:
        return "changed nothing."
    if tests := weakened(attempt):
        return f"weakened or removed {some(tests, 3)}."
    return "went unchecked, as no tests were found. The `check` setting names a command."
