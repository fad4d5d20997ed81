"""Moving along a chain of models when one fails."""

import time
from collections.abc import Callable, Iterable, Sequence

from outrider.core.models.route import Route

_MODEL_FAILED = frozenset(
    {"RATE_LIMIT", "QUOTA", "ACCOUNT_QUOTA", "SERVER", "TRANSPORT", "TIMEOUT", "STREAM_CLOSED"}
    | {"EMPTY_RESPONSE", "UNKNOWN_MODEL"}
)
# Another model would fail alike, or would hide a mistake that the user has to put right.
_FINAL = frozenset({"AUTH", "CONTEXT_WINDOW_EXCEEDED", "ABORTED"})


def retryable(code: str | None, status: int | None) -> bool:
    """Whether another model should get the request, from the host's code and the HTTP status."""
    if code in _FINAL:
        return False
    return code in _MODEL_FAILED or status in (402, 404, 408, 425, 429) or (status or 0) >= 500


class Cooldowns:
    """The models that failed lately, shared by every agent."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._until: dict[str, float] = {}

    def mark(self, route: Route, seconds: float) -> None:
        self._until[route.name] = self._clock() + seconds

    def pick(self, routes: Sequence[Route], tried: Iterable[Route] = ()) -> Route | None:
        """The first route that this step has not `tried` and that is not cooling down.

        None means that the chain is exhausted. A step always gets one attempt: if every model
        is cooling down, on the one that has rested longest.
        """
        now = self._clock()
        spent = {route.name for route in tried}
        for route in routes:
            if route.name not in spent and self._until.get(route.name, now) <= now:
                return route
        return None if spent else min(routes, key=lambda r: self._until[r.name], default=None)
