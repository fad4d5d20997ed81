"""The team panel: the tree of agents, and what each has spent."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct

from outrider.core.results import Usage
from outrider.core.session import Session
from outrider.core.store.history import AgentRecord
from outrider.features.costs.budget import DOLLARS, TOKENS, Budget
from outrider.runtime.view.activity import Action, Live

NEAR = 0.8  # of a limit


class Fallback(Struct):
    failed: str
    code: str
    next: str


class TeamRow(Struct):
    id: str
    depth: int
    role: str
    label: str
    status: str  # a Status, `running`, or `interrupted` if its process was killed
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
            member = TeamRow(
                id=record.id,
                depth=depth,
                role=record.role,
                label=record.label,
                status="running" if action else record.status or "interrupted",
                reason=None if action else live.reasons.get(record.id),
                action=action,
                models=list(dict.fromkeys(models[record.id])),
                fallbacks=fallbacks[record.id],
                usage=_sum(spent[record.id]),
            )
            members += [member, *below(record.id, depth + 1)]
        return members

    roles = sorted(ledger.by_role(session.id).items(), key=lambda pair: -(pair[1].cost_usd or 0))
    total = ledger.total(session.id)
    return TeamView(below(None, 0), dict(roles), total, _allowance(session, total))


def _allowance(session: Session, total: Usage) -> Allowance:
    meter = TOKENS if total.cost_usd is None else DOLLARS
    spent, limit = meter.read(total), session.feature(Budget).limit(meter)
    return Allowance(
        "tokens" if meter is TOKENS else "dollars", spent, limit, spent >= NEAR * limit
    )


def _sum(parts: list[Usage]) -> Usage:
    total = Usage(*(sum(getattr(p, name) or 0 for p in parts) for name in Usage.__struct_fields__))
    if parts and all(part.cost_usd is None for part in parts):
        total.cost_usd = None
    return total
