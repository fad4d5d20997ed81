"""A hard cap on what the whole agent tree spends.

A request is sent only if the cap would still not be reached were every request in flight to cost
its worst case. So near the cap agents take turns, and at most one request passes it. The worst case
is never taken to be less than the dearest request so far, in case the provider bills past it.
"""

import asyncio
import math

import msgspec

from outrider.config.schema import Config
from outrider.core.agent import Agent, State
from outrider.core.feature import Feature, Halt, ModelRequest
from outrider.core.messages import ResponseEvent
from outrider.core.models.advice import sentence
from outrider.core.models.prices import cost
from outrider.core.models.providers import model_of
from outrider.core.results import Question, Usage
from outrider.core.session import Session
from outrider.core.sessions import Carried
from outrider.features.costs.answers import new_limit
from outrider.features.costs.ledger import price_now

LONGEST_REPLY = 256_000  # tokens, where neither the request nor the catalogue states a limit


class Raised(State):
    """Limits that the user raised when asked. Each holds until its setting changes."""

    key = "budget"
    inherited = True
    limits: dict[str, tuple[float, float]] = {}  # noqa: RUF012  setting -> (its value, the limit)


class Meter(msgspec.Struct, frozen=True):
    """Dollars, or tokens for a model with no known price."""

    setting: str

    def show(self, amount: float) -> str:
        if self is TOKENS:
            return f"{amount:,.0f} unpriced tokens"
        places = 1 - math.floor(math.log10(amount)) if 0 < amount < 0.1 else 2
        whole, _, part = f"{amount:,.{places}f}".partition(".")
        return f"${whole}.{part.rstrip('0'):0<2}"

    def read(self, usage: Usage) -> float:
        return (usage.cost_usd or 0) if self is DOLLARS else usage.unpriced_tokens


DOLLARS = Meter("budget_usd")
TOKENS = Meter("unpriced_token_cap")
_UNPRICED = "raise unpriced_token_cap, or give the model a price"


def _longest_reply(config: Config, request: ModelRequest) -> int:
    entry = model_of(config, request.model).entry
    return entry.max_tokens if entry else LONGEST_REPLY


class Budget(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._reserved: dict[int, tuple[Meter, float]] = {}
        self._released = asyncio.Event()
        self._deciding = asyncio.Lock()
        self._declined = False

    def limit(self, meter: Meter = DOLLARS) -> float:
        configured: float = getattr(self.session.config, meter.setting)
        base, raised = self.session.lead.state(Raised).limits.get(meter.setting, (0, 0))
        return raised if base == configured else configured

    @property
    def carried(self) -> Usage:
        return self.session.lead.state(Carried).usage

    def own_limit(self) -> float:
        """The dollars that the session's own ledger may reach."""
        return self.limit() - DOLLARS.read(self.carried)

    def spent(self, meter: Meter = DOLLARS) -> float:
        own = self.session.store.ledger.total(self.session.id)
        return meter.read(own) + meter.read(self.carried)

    async def admit(self, meter: Meter = DOLLARS) -> None:
        """Return once there is room for one more request. Raises Halt if there never will be."""
        ledger = self.session.store.ledger
        async with self._deciding:
            while True:
                held = [amount for kind, amount in self._reserved.values() if kind is meter]
                least = meter.read(ledger.dearest(self.session.id)) if held else 0
                if self.spent(meter) + sum(max(least, h) for h in held) < self.limit(meter):
                    return
                if held:
                    self._released.clear()
                    await self._released.wait()
                else:
                    await self._ask_to_raise(meter)

    async def turn_ended(self, agent: Agent) -> None:
        if agent.is_lead:  # not at its start, which a compaction can precede
            self._declined = False

    async def before_request(self, agent: Agent, request: ModelRequest) -> None:
        config = self.session.config
        rate = price_now(config, request.model)
        # No token is shorter than a byte.
        prompt, reply = (
            request.event.size,
            request.event.max_tokens or _longest_reply(config, request),
        )
        if rate is None:
            agent.warn(
                f"{request.model} has no known price, so the session is capped at "
                f'{self.limit(TOKENS):,.0f} tokens on it. Set [prices."{request.model}"] in '
                "config.toml to count it in dollars."
            )
            await self.admit(DOLLARS)  # it is not free, so it stops when the dollars are gone too
            meter, worst = TOKENS, float(prompt + reply)
        else:
            dearest = max(cost(rate, prompt, 0, 0, reply), cost(rate, 0, 0, prompt, reply))
            meter, worst = DOLLARS, dearest
        await self.admit(meter)
        self._reserved[request.id] = (meter, worst)

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        self._reserved.pop(request.id, None)
        self._released.set()

    async def _ask_to_raise(self, meter: Meter) -> None:
        session, spent = self.session, self.spent(meter)
        configured = getattr(session.config, meter.setting)
        used = f"The budget of {meter.show(self.limit(meter))} is used up ({meter.show(spent)})."
        higher = max(spent, self.limit(meter)) + configured
        yes = f"Raise it to {meter.show(higher)}"
        text, wanted = used, 0.0
        while wanted <= spent:
            question = Question(text, [yes, "Stop here"])
            answers = None if self._declined else await session.user.ask([question])
            said = answers[0].strip() if answers else ""
            limit = higher if said == yes else new_limit(said, self.limit(meter), higher)
            if said not in ("", *question.options):
                session.lead.tell(f"{used} Asked whether to raise it, the user said: {said}")
            if limit is None or (text != used and limit <= spent):
                self._declined = True  # one answer holds for every agent that is waiting
                step = session.advice.raise_budget if meter is DOLLARS else _UNPRICED
                raise Halt("limit", f"{used} {sentence(step)}")
            text, wanted = f"{used} {meter.show(limit)} would leave nothing to spend.", limit
        limits = session.lead.state(Raised).limits
        session.lead.save(Raised(limits | {meter.setting: (configured, wanted)}))
