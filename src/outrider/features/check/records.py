"""What is stored of a session's check and of a project's tests, and the user's `accept`."""

import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from outrider.base.errors import UsageError
from outrider.base.phrases import some
from outrider.core.agent import State
from outrider.core.results import Verdict
from outrider.core.store.history import SessionHistory

S = TypeVar("S", bound=State)
SLOW_FOR = 7 * 24 * 3600  # seconds, after which a slow suite is tried again


class Standing(State):
    key = "verdict"
    inherited = True
    verdict: Verdict | None = None  # the latest
    terms: str = ""  # the settings and installed packages that it was reached under
    changed: dict[str, str] = msgspec.field(default_factory=dict)  # see baseline.py
    left: tuple[str, ...] = ()  # the snapshots at which the turns with those changes ended
    paused: bool = False  # only the user has written since the last of them
    # For those files, the snapshots around each edit of the user's.
    users: dict[str, tuple[tuple[str, str], ...]] = msgspec.field(default_factory=dict)
    since: float = 0  # when the unverified work began
    working: float = 0  # when the turn under way began; it stays set after a crash
    start: str | None = None  # the snapshot before a subagent was spoken to directly
    head: str = ""  # git's, when the last turn ended
    outside: tuple[str, ...] = ()  # old failures that the model declared outside the task
    sent: tuple[str, ...] = ()  # digests of the send-backs so far, each with its files


class ProjectTests(State):
    key = "tests"
    known: tuple[str, ...] = ()  # failures that the user accepted
    # By suite: the seconds that it exceeded, and when.
    slow: dict[str, tuple[float, float]] = msgspec.field(default_factory=dict)
    # By suite: how many tests each file had at the last verdict that missed none.
    counts: dict[str, dict[str, int]] = msgspec.field(default_factory=dict)

    def is_slow(self, label: str, limit: float) -> bool:
        exceeded, when = self.slow.get(label, (0, 0))
        return exceeded >= limit and time.time() - when < SLOW_FOR


def load(history: SessionHistory, owner: str | Path, kind: type[S]) -> S:
    saved = history.load(str(owner), kind.key)
    return msgspec.json.decode(saved, type=kind) if saved else kind()


def save(history: SessionHistory, owner: str | Path, state: State) -> None:
    history.save(str(owner), state.key, msgspec.json.encode(state))


def matches(patterns: Iterable[str], test: str) -> bool:
    """A file or a class stands for its tests. Only `*` is special, since ids hold brackets."""
    wild = (re.escape(pattern).replace(r"\*", ".*") for pattern in patterns)
    return any(re.fullmatch(rf"(?s){pattern}(?:(?:::|\[).*)?", test) for pattern in wild)


def accept(history: SessionHistory, session: str, project: Path, files: str) -> Verdict:
    """Take the test changes as intended, and the old failures as known. `files` is a snapshot."""
    standing = load(history, session, Standing)
    verdict = standing.verdict
    if verdict is None or verdict.status in ("verified", "done"):
        raise UsageError("There is nothing to accept: this session has no verdict that needs you.")
    if verdict.snapshot != files:
        raise UsageError(
            "The files have changed since that verdict. Go on with the session to get a new one."
        )
    if verdict.broken:
        raise UsageError(
            f"This work breaks {some(verdict.broken, 3)}, so it cannot be accepted. "
            "Go on with the session, or undo it."
        )
    tests = load(history, project, ProjectTests)
    known = tuple(dict.fromkeys([*tests.known, *verdict.already_failing]))
    save(history, project, msgspec.structs.replace(tests, known=known))
    ran = verdict.passed_tests or (verdict.basis == "exit-code" and verdict.exit_code == 0)
    said = [f"the changes to {some(verdict.changed, 5)}"] if verdict.changed else []
    said += [f"{some(verdict.already_failing, 5)} as known to fail"] * bool(verdict.already_failing)
    verdict = msgspec.structs.replace(
        verdict,
        status="verified" if ran and not verdict.doubts else "done",
        passed=verdict.passed or bool(ran),
        summary=f"You accepted {', and '.join(said) or 'this work, which no test has proven'}.",
    )
    save(history, session, Standing(verdict, standing.terms))
    history.end(session, verdict.status)
    return verdict
