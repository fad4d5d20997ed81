"""The team panel: the tree of agents, and what each has spent."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct

from outrider.core.children import ParentCalls
from outrider.core.results import Usage
from outrider.core.session import Session
from outrider.core.store.history import AgentRecord
from outrider.features.check.records import load
from outrider.features.costs.budget import DOLLARS, TOKENS, Budget
from outrider.runtime.view.activity import Action, Live, TurnEnding
from outrider.runtime.view.status import CheckState

NEAR = 0.8  # of a limit


class Fallback(Struct):
    failed: str
    code: str
    next: str


class TeamRow(Struct):
    id: str
    parent: str | None
    calls: list[str]  # the parent's, which gave it work
    depth: int
    role: str
    label: str
    status: str  # a Status, `queued`, `running`, `stale`, or `interrupted` if it was killed
    reason: str | None
    action: Action | None
    models: list[str]
    fallbacks: list[Fallback]
    usage: Usage


class Allowance(Struct):
    unit: Literal["dollars", "tokens"]  # tokens while no model has a price
    spent: float
    limit: float
    near: bool


class TeamView(Struct):
    agents: list[TeamRow]  # each after its parent
    roles: dict[str, Usage]  # the dearest first
    total: Usage
    carried: Usage  # from before it was branched
    whole: Usage  # the two together
    budget: Allowance


def team(session: Session, live: Live) -> TeamView:
    ledger = session.store.ledger
    models: defaultdict[str, list[str]] = defaultdict(list)
    spent: defaultdict[str, list[Usage]] = defaultdict(list)
    for entry in ledger.by_agent(session.id):
        models[entry.id].append(entry.model)
        spent[entry.id].append(entry.usage)
    fallbacks: defaultdict[str, list[Fallback]] = defaultdict(list)
    for agent, *taken in ledger.fallbacks(session.id):
        fallbacks[agent].append(Fallback(*taken))
    children: defaultdict[str | None, list[AgentRecord]] = defaultdict(list)
    for record in session.store.history.agents(session.id):
        children[record.parent].append(record)

    def below(parent: str | None, depth: int) -> list[TeamRow]:
        members = []
        for record in children[parent]:
            action = live.working[record.id].action if record.id in live.working else None
            status, reason = ("running", None) if action else _standing(session, record)
            member = TeamRow(
                id=record.id,
                parent=parent,
                calls=load(session.store.history, record.id, ParentCalls).calls,
                depth=depth,
                role=record.role,
                label=record.label,
                status=status,
                reason=reason,
                action=action,
                models=list(dict.fromkeys(models[record.id])),
                fallbacks=fallbacks[record.id],
                usage=Usage.of(spent[record.id]),
            )
            members += [member, *below(record.id, depth + 1)]
        return members

    roles = sorted(ledger.by_role(session.id).items(), key=lambda pair: -(pair[1].cost_usd or 0))
    total, carried = ledger.total(session.id), session.feature(Budget).carried
    whole = Usage.of([total, carried])
    return TeamView(below(None, 0), dict(roles), total, carried, whole, _allowance(session, whole))


def follow_check(view: TeamView, check: CheckState | None) -> None:
    """A row holds the verdict that its turn ended with, which an edit or an accept outdates."""
    state = check.state if check else "done"
    now = "check-failed" if state == "failing" else state
    for row in view.agents:
        if row.status in ("verified", "needs-review", "check-failed") and row.status != now:
            if row.parent is None:
                row.status, row.reason = now, None
            elif row.status == "verified":
                row.status = "done"


def _standing(session: Session, record: AgentRecord) -> tuple[str, str | None]:
    """The status of an agent that is not at work, and the reason for it."""
    if record.status is None:
        children = session.children
        waiting = "queued" if record.id in children.queued else "interrupted"
        return "running" if children.holds_slot(record.id) else waiting, None
    ending = load(session.store.history, record.id, TurnEnding)
    if (record.status, ending.status) == ("error", "interrupted"):
        return ending.status, None
    reason = ending.reason if ending.status == record.status else None
    return record.status, reason or record.detail.get("failure")


def _allowance(session: Session, total: Usage) -> Allowance:
    meter = TOKENS if total.cost_usd is None else DOLLARS
    spent, limit = meter.read(total), session.feature(Budget).limit(meter)
    return Allowance(
        "tokens" if meter is TOKENS else "dollars", spent, limit, spent >= NEAR * limit
    )
