"""Moving along a chain of models when one fails."""

import time
from collections.abc import Callable, Iterable, Sequence

from outrider.core.messages import Failure
from outrider.core.models.route import Route

PASSING = frozenset(
    {"RATE_LIMIT", "SERVER", "TRANSPORT", "TIMEOUT", "STREAM_CLOSED", "EMPTY_RESPONSE"}
    | {"MALFORMED_RESPONSE"}
)
_LASTING = frozenset({"QUOTA", "ACCOUNT_QUOTA", "UNKNOWN_MODEL", "NOT_A_MODEL"})


def moves_on(failure: Failure) -> bool:
    """Not where another model would fail alike, or would hide what the user has to put right."""
    return failure.code in PASSING | _LASTING


class Cooldowns:
    """The models that failed lately, shared by every agent."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._until: dict[str, float] = {}

    def mark(self, route: Route, seconds: float) -> None:
        self._until[route.name] = self._clock() + seconds

    def clear(self, model: str) -> None:
        self._until.pop(model, None)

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
