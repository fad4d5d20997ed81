"""Records what every request costs, and what each break of the cached prefix cost."""

import time
from datetime import UTC, datetime

from outrider.config.schema import Config, Price
from outrider.core import events
from outrider.core.agent import Agent, Sent, State
from outrider.core.feature import Feature, ModelRequest
from outrider.core.messages import NOT_SENT, Failure, ResponseEvent, Tokens
from outrider.core.models.prices import BYTES_PER_TOKEN, cost, price
from outrider.core.session import Session
from outrider.core.store.ledger import Entry

_AFTER_ACCEPTANCE = ("EMPTY_RESPONSE", "MALFORMED_RESPONSE", "STREAM_CLOSED", "TIMEOUT")


class Prefix(State):
    """What the provider should have cached from the agent's latest answered step."""

    key = "prefix"
    model: str = ""
    role: str = ""
    prompt: str = ""
    epoch: int = 0
    tokens: int = 0


def price_now(config: Config, model: str) -> Price | None:
    return price(model, config.prices, datetime.now(UTC), config.providers)


class Accounting(Feature):
    follows = ("features.costs.budget",)  # a request that is still waiting is not entered

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._open: dict[int, Entry] = {}

    async def before_request(self, agent: Agent, request: ModelRequest) -> None:
        entry = self._open[request.id] = Entry(
            session=self.session.id,
            agent=agent.id,
            role=agent.role.name,
            model=request.model,
            purpose=request.event.purpose or "step",
            started=time.time(),
            estimated=True,
            break_cause=_break_cause(agent, request),
        )
        self._write(entry, _estimate(agent, request, entry))  # so that a crash hides no spend

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        entry = self._open.pop(request.id, None)
        if entry is None:
            return
        failure, usage = response.failure, response.usage or Tokens()
        if failure and failure.code == NOT_SENT:
            self.session.store.ledger.remove(entry)
            return
        stopped = response.finish in (None, "aborted")
        entry.outcome = "cancelled" if stopped else failure.code if failure else "ok"
        entry.seconds = time.time() - entry.started
        if usage != Tokens():
            # A reply that broke off may have reported only its input.
            streamed = 0 if response.succeeded else request.streamed // BYTES_PER_TOKEN
            entry.estimated = streamed > usage.output_tokens
            usage.output_tokens = max(usage.output_tokens, streamed)
        elif failure and not (stopped or request.streamed or _accepted(failure)):
            entry.estimated, entry.break_cause = False, None  # a refusal is not billed
        else:
            usage = _estimate(agent, request, entry)
        self._write(entry, usage)
        if response.succeeded and not request.event.purpose:
            sent, epoch = agent.state(Sent).digest, agent.history.epoch
            agent.save(Prefix(entry.model, entry.role, sent, epoch, entry.input_tokens))
        total = self.session.store.ledger.total(self.session.id)
        context = entry.input_tokens + entry.output_tokens
        agent.emit(events.Spent(total, entry.model, context))

    def _write(self, entry: Entry, tokens: Tokens) -> None:
        fresh, cached = tokens.input_tokens, tokens.cache_read_tokens
        written, output = tokens.cache_write_tokens, tokens.output_tokens
        entry.input_tokens = fresh + cached + written
        entry.cached_tokens, entry.output_tokens, entry.break_cost_usd = cached, output, None
        if rate := price_now(self.session.config, entry.model):
            entry.cost_usd = cost(rate, fresh, cached, written, output)
            if entry.break_cause:
                before = self.session.agents[entry.agent].state(Prefix).tokens
                lost = max(0, min(before, entry.input_tokens) - cached)
                again = min(lost, written)
                unbroken = cost(rate, fresh - lost + again, cached + lost, written - again, output)
                entry.break_cost_usd = round(entry.cost_usd - unbroken, 10)
        self.session.store.ledger.write(entry)


def _accepted(failure: Failure) -> bool:
    """Whether the provider took the request on before it failed, and so may bill it."""
    cut = failure.code in _AFTER_ACCEPTANCE or "stream ended" in failure.message.lower()
    return cut and failure.status is None


def _estimate(agent: Agent, request: ModelRequest, entry: Entry) -> Tokens:
    total, before = request.event.size // BYTES_PER_TOKEN, agent.state(Prefix).tokens
    if request.event.purpose or entry.break_cause:
        cached = 0
    else:  # it extends the previous request, whose size the provider gave
        total, cached = max(total, before), before
    return Tokens(total - cached, request.streamed // BYTES_PER_TOKEN, cached)


def _break_cause(agent: Agent, request: ModelRequest) -> str | None:
    before = agent.state(Prefix)
    if not before.model or request.event.purpose:
        return None
    causes = {
        "role changed": before.role != agent.role.name,
        "model changed": before.model != request.model,
        "compaction": before.epoch != agent.history.epoch,
        "prompt or tools changed": before.prompt != agent.state(Sent).digest,
        "history pruned": request.event.rewritten,
    }
    return next((cause for cause, holds in causes.items() if holds), None)
