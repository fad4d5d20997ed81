"""The strip by the composer: progress, the check, and how the latest turn ended."""

import contextlib
from typing import Literal
from weakref import WeakKeyDictionary

from msgspec import Struct

from outrider.base.errors import OutriderError
from outrider.core.results import Todo, Verdict
from outrider.core.session import Session
from outrider.features.check.feature import Check
from outrider.features.plans.plan_mode import Planning
from outrider.features.plans.start_work import StartWork
from outrider.features.plans.todos import TodoList
from outrider.features.solo.task import SoloTask
from outrider.runtime.view.activity import TurnEnding
from outrider.workspace.undo import Direction, Timeline

MAX_OUTPUT = 4000  # characters


class CheckState(Struct):
    state: Literal["verified", "needs-review", "failing", "stale"]
    command: str
    summary: str
    output: str


class Status(Struct):
    plan: str | None  # its name, if `items` are a plan's and not a to-do list
    items: list[Todo]
    planning: bool
    round: tuple[int, int] | None  # of solo: this one, and the last allowed
    check: CheckState | None
    outcome: TurnEnding
    directions: list[Direction]  # in which there is a turn to take


def _progress(session: Session) -> tuple[str | None, list[Todo]]:
    """The session's plan while it has open boxes, and else the lead's to-do list."""
    todos = [todo for todo in session.lead.state(TodoList).todos if todo.status != "cancelled"]
    for feature in session.features:
        plan = feature.plan() if isinstance(feature, StartWork) else None
        if plan and plan.items and not (plan.finished and todos):
            return session.workspace.name(plan.path), [
                Todo(i.title, "completed" if i.done else "blocked" if i.blocked else "pending")
                for i in plan.items
            ]
    return None, todos


class Statuses:
    def __init__(self) -> None:
        # A check's result, and how many writes had begun when it was last known to hold.
        self._held: WeakKeyDictionary[Session, tuple[Verdict, int]] = WeakKeyDictionary()

    async def of(self, session: Session) -> Status:
        lead, check = session.lead, await self._check(session)
        plan, items = _progress(session)
        timeline = Timeline(session.store.changes, session.workspace.root, session.id)
        rounds = lead.state(SoloTask).round
        return Status(
            plan=plan,
            items=items,
            planning=lead.state(Planning).on,
            round=(rounds, session.config.solo.max_rounds) if rounds else None,
            check=check,
            outcome=TurnEnding(warnings=lead.turn.warnings)
            if lead.running
            else lead.state(TurnEnding),
            directions=[] if lead.running else timeline.possible(),
        )

    async def _check(self, session: Session) -> CheckState | None:
        verdict = session.feature(Check).verdict
        if verdict is None or verdict.status == "done":
            return None
        if not await self._fresh(session, verdict):
            return CheckState("stale", verdict.command, "", "")
        state = "failing" if verdict.status == "check-failed" else verdict.status
        return CheckState(state, verdict.command, verdict.summary, verdict.output[-MAX_OUTPUT:])

    async def _fresh(self, session: Session, result: Verdict) -> bool:
        """While agents work their writes are counted: a snapshot for each view is too dear."""
        changes, held = session.changes, self._held.get(session)
        if held is None or held[0] != result:
            held = self._held[session] = (result, changes.writes_begun)
        if not session.lead.running:
            with contextlib.suppress(OutriderError, OSError):  # a folder too large to snapshot
                same = await changes.snapshots.take() == result.snapshot
                self._held[session] = (result, changes.writes_begun if same else -1)
                return same
        return held[1] == changes.writes_begun
