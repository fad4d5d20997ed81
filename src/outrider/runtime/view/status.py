"""The strip by the composer: progress, the check, and how the latest turn ended."""

import asyncio
import time
from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct

from outrider.base.errors import OutriderError
from outrider.core.models.advice import sentence
from outrider.core.results import Todo, Verdict
from outrider.core.session import Session
from outrider.features.check.feature import Check
from outrider.features.plans.plan_mode import Planning
from outrider.features.solo.task import SoloTask
from outrider.runtime.view.activity import TurnEnding
from outrider.runtime.view.progress import progress
from outrider.workspace.undo import Direction, Timeline

MAX_OUTPUT = 4000  # characters
MAX_TESTS = 50  # of each kind
WATCH = 1.0  # seconds between two looks at the files, at least
WATCH_SHARE = 0.15  # of the time for those looks, however large the repository
_EVIDENCE = ("broken", "changed", "already_failing", "fixed", "prove_nothing")


class Evidence(Struct):
    kind: str  # the list of the verdict
    tests: list[str]
    count: int


class CheckState(Struct):
    state: Literal["verified", "needs-review", "failing", "stale"]
    command: str
    summary: str = ""
    output: str = ""
    evidence: list[Evidence] = []
    acceptable: bool = False  # `/accept` would settle it


class Status(Struct):
    plan: str | None  # its name, if `items` are a plan's and not a to-do list
    items: list[Todo]
    planning: bool
    round: tuple[int, int] | None  # of solo: this one, and the last allowed
    check: CheckState | None
    outcome: TurnEnding
    directions: list[Direction]  # in which there is a turn to take


@dataclass(frozen=True)
class _Look:
    """One comparison of the files with those of a verdict."""

    snapshot: str
    same: bool
    writes: int  # that the session had begun
    lasts: float  # until this time


class Statuses:
    def __init__(self) -> None:
        self._looks: WeakKeyDictionary[Session, _Look] = WeakKeyDictionary()

    async def of(self, session: Session) -> Status:
        lead, check = session.lead, await self._check(session)
        plan, items = progress(session)
        timeline = Timeline(session.store.changes, session.workspace.root, session.id)
        rounds = lead.state(SoloTask).round
        return Status(
            plan=plan,
            items=items,
            planning=lead.state(Planning).on,
            round=(rounds, session.config.solo.max_rounds) if rounds else None,
            check=check,
            outcome=_outcome(session, check),
            directions=[] if session.front.running else timeline.possible(),
        )

    async def outdated(self, session: Session, shown: CheckState | None) -> None:
        """Returns once that check no longer holds, whoever changed the files.

        A stale one is not watched: each look would store another copy of a growing log.
        """
        if shown is None or shown.state == "stale":
            await asyncio.Event().wait()
        while look := self._looks.get(session):
            await asyncio.sleep(max(0, look.lasts - time.monotonic()))
            if await self._check(session) != shown:
                return

    async def _check(self, session: Session) -> CheckState | None:
        verdict = session.feature(Check).verdict
        if verdict is None or verdict.status == "done":
            return None
        if not await self._fresh(session, verdict):
            return CheckState("stale", verdict.command)
        lists = {kind: getattr(verdict, kind) for kind in _EVIDENCE}
        open_to_review = verdict.status == "needs-review" or bool(verdict.already_failing)
        return CheckState(
            state="failing" if verdict.status == "check-failed" else verdict.status,
            command=verdict.command,
            summary=verdict.summary,
            output=verdict.output[-MAX_OUTPUT:],
            evidence=[Evidence(k, ids[:MAX_TESTS], len(ids)) for k, ids in lists.items() if ids],
            acceptable=open_to_review
            and not (verdict.status == "verified" or verdict.broken or session.front.running),
        )

    async def _fresh(self, session: Session, verdict: Verdict) -> bool:
        changes, look, began = session.changes, self._looks.get(session), time.monotonic()
        writes = changes.writes_begun
        # While agents work, a snapshot for each view is too dear, so any write of theirs counts.
        if session.front.running and look and look.snapshot == verdict.snapshot:
            if not look.same or look.writes != writes:
                return False
            if began < look.lasts:
                return True
        try:
            same = await changes.snapshots.take() == verdict.snapshot
        except (OutriderError, OSError):  # a folder too large to snapshot
            same = verdict.status != "verified" and verdict.snapshot.endswith(f"-{writes}")
        now = time.monotonic()
        lasts = now + max(WATCH, (now - began) / WATCH_SHARE)
        self._looks[session] = _Look(verdict.snapshot, same, writes, lasts)
        return same


def _outcome(session: Session, check: CheckState | None) -> TurnEnding:
    """How the latest turn ended, without what has stopped being true since."""
    if (front := session.front).running:
        return TurnEnding(warnings=front.turn.warnings)
    ending = msgspec.structs.replace(session.lead.state(TurnEnding))
    if ending.status in ("needs-review", "check-failed"):
        if check is None or check.state in ("stale", "verified"):
            ending.status, ending.reason = "done", None
    elif ending.status in ("limit", "stalled") and "go on" not in (ending.reason or ""):
        ending.reason = f"{ending.reason} {sentence(session.advice.go_on)}"
    records = session.store.changes.recent(session.workspace.root, session.id)
    latest = max(records, key=lambda record: (record.point, record.id), default=None)
    if latest and latest.kind == "undo":
        ending.files = [name for name in ending.files if name in latest.details.left]
    return ending
