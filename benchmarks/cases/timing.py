"""Times in milliseconds. A gap runs from the end of a reply to the next request."""

import itertools
import time

from world import World

from cases.interfaces import Open, Send
from outrider.testing import Request

Figures = dict[str, float]


def gaps(requests: list[Request]) -> list[float]:
    return [1000 * (b.received - a.answered) for a, b in itertools.pairwise(requests)]


def timed(world: World, *arguments: str) -> float:
    started = time.monotonic()
    world.cli(*arguments).check_returncode()
    return 1000 * (time.monotonic() - started)


def first_request(world: World, session: Open, resume: bool = False) -> float:
    """Milliseconds from opening a session to its first request."""
    before, world.sent = len(world.requests), time.monotonic()
    session(resume)("Go on.")
    return 1000 * (world.requests[before].received - world.sent)


def took(world: World, send: Send, text: str, **options: object) -> float:
    world.sent = time.monotonic()
    send(text, **options)
    return 1000 * (time.monotonic() - world.sent)


def since_reply(world: World) -> float:
    """From the start of the model's last reply until now."""
    return 1000 * (time.monotonic() - world.requests[-1].received)
