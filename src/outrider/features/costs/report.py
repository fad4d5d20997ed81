"""`/cost`"""

from collections.abc import Iterable

from outrider.base.phrases import counted
from outrider.core.agent import Agent
from outrider.core.feature import Command, Feature
from outrider.core.results import Usage
from outrider.features.costs.budget import DOLLARS, Budget


class CostReport(Feature):
    requires = (Budget,)

    def commands(self) -> Iterable[Command]:
        yield Command("cost", "Show what this session has cost, role by role", self._run)

    async def _run(self, agent: Agent, arguments: str) -> str:
        ledger, id = self.session.store.ledger, self.session.id
        total, limit = ledger.total(id), DOLLARS.show(self.use(Budget).limit())
        lines = [
            f"{_cost(total)} of the budget of {limit}, in {counted(total.requests, 'request')}"
        ]
        roles = sorted(ledger.by_role(id).items(), key=lambda pair: -(pair[1].cost_usd or 0))
        width = max((len(role) for role, _ in roles), default=0)
        for role, usage in roles:
            tokens = f"{usage.input_tokens:,} in ({usage.cache_rate:.0%} cached)"
            lines.append(f"{role:<{width}}  {_cost(usage)}  {tokens}, {usage.output_tokens:,} out")
        if (carried := self.use(Budget).carried).cost_usd:
            lines.append(f"The budget also counts {_cost(carried)} from before this branch.")
        if total.unpriced_tokens:
            lines.append(
                f"{total.unpriced_tokens:,} tokens on models with no price are not counted."
            )
        if total.requests:
            lines.append(f"For each request: outrider runs show {id}")
        return "\n".join(lines)


def _cost(usage: Usage) -> str:
    return "Unknown" if usage.cost_usd is None else f"${usage.cost_usd:,.4f}"
