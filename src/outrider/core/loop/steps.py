"""Turns the events of the host's agent loop into calls of the features' hooks."""

import contextlib
import itertools
import time
from collections.abc import Iterator

import msgspec
import xxhash

from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.roles import system_prompt
from outrider.core import events
from outrider.core import messages as p
from outrider.core.agent import Agent, Sent
from outrider.core.feature import Halt, ModelRequest, Step
from outrider.core.lookup import equip
from outrider.core.loop.calls import run_call
from outrider.core.loop.turns import end_turn, start_turn
from outrider.core.models.failures import classify
from outrider.core.models.route import family
from outrider.core.sessions import Restarted, Sessions
from outrider.workspace.redact import redact

# What dsh adds for its own prompt and tools. Outrider says these things itself, once.
DROPPED = {
    "agent-instructions",
    "skill-catalog",
    "model-selection",
    "runtime-context",
    "repeat-tool-reminder",
}
_AFTERTHOUGHT = 200  # characters; a shorter answer is no report
_FAULTED = ("check-failed", "needs-review")


class Loop:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._requests: dict[int, tuple[Agent, ModelRequest]] = {}
        self._ids = itertools.count(1)

    async def step(self, event: p.StepEvent) -> p.StepPlan | None:
        agent = await self._sessions.agent(event.agent)
        session = agent.session
        kept = [n for n, message in enumerate(event.messages) if message.kind not in DROPPED]
        words = "\n".join(message.text for message in event.messages if message.kind == p.USER)
        if event.number == 1 and not kept:
            return None
        if event.number > 1 and not agent.running:  # it would go on with no snapshot or check
            raise Restarted
        session.refresh()
        agent.history = event.history or agent.history
        agent.steered.clear()
        with _halting(agent):
            if event.number == 1:
                await start_turn(agent, words)
            if agent.turn.halt:
                raise agent.turn.halt
            if not (root := session.workspace.root).is_dir():
                raise Halt("error", f"The folder {root} is gone. Bring it back, then resume.")
            agent.turn.steps += 1
            for message in event.messages if event.number > 1 and agent.is_lead else ():
                if message.kind == p.USER:
                    agent.emit(events.Steered(text=redact(message.text)))
            await agent.terminal.enforce()
            for feature in session.features:
                if words and agent.is_lead:
                    await feature.user_spoke(agent, words)
            for feature in session.features:
                await feature.choose_route(agent)
            step = Step(_system(agent), equip(agent))
            for feature in session.features:
                await feature.before_step(agent, step)
        agent.step = step
        notes = agent.take_notes()
        # Standing context goes first, so that the last thing the model reads is what to do.
        standing = [note for note in notes if note.topic]
        messages: list[int | p.Note] = [*standing, *kept, *(n for n in notes if not n.topic)]
        return p.StepPlan(step.system, _offering(agent, step.listed), messages, _note(agent, step))

    async def request(self, event: p.RequestEvent) -> int:
        agent = await self._sessions.agent(event.agent)
        request = ModelRequest(next(self._ids), event)
        try:
            with _halting(agent):
                if agent.running and agent.turn.halt:
                    raise agent.turn.halt
                for feature in agent.session.features:
                    await feature.before_request(agent, request)
        except BaseException:
            _after(agent, request, p.ResponseEvent(request.id, failure=p.Failure(p.NOT_SENT)))
            raise
        self._requests[request.id] = (agent, request)
        return request.id

    async def delta(self, event: p.DeltaEvent) -> None:
        agent, request = self._in_flight(event.id)
        agent.active_at = time.monotonic()
        request.streamed += len(event.text)
        if request.event.purpose:
            return
        if event.kind == "text":
            request.text.append(event.text)
            agent.emit(events.Text(text=event.text))
        elif event.kind == "thinking":
            agent.emit(events.Thinking(text=event.text))

    async def refused(self, event: p.Refusal) -> p.Failure:
        agent, request = self._in_flight(event.id)
        return classify(event, crowded=agent.session.routing.windows.crowded(agent, request))

    async def response(self, event: p.ResponseEvent) -> None:
        agent, request = self._in_flight(event.id)
        del self._requests[event.id]
        if text := "".join(request.text).strip():
            agent.turn.answer = _with_report(text, agent.turn.report)
        if event.succeeded and not request.event.purpose:
            agent.history.replied = True
            if event.finish == "max-tokens":  # from here on dsh would end the turn at any step
                why = "The reply reached the model's output limit. Resume the session to go on."
                agent.turn.halt = agent.turn.halt or Halt("limit", why)
        _after(agent, request, event)

    def _in_flight(self, id: int) -> tuple[Agent, ModelRequest]:
        if id not in self._requests:
            raise Restarted
        return self._requests[id]

    async def failure(self, event: p.FailureEvent) -> p.Offering | None:
        agent = self._sessions.find(event.agent)
        if not any(feature.request_failed(agent, event) for feature in agent.session.features):
            return None
        listed = equip(agent)
        return _offering(agent, agent.step.listed if agent.step.bare else listed)

    async def tool(self, event: p.ToolEvent) -> p.ToolReply:
        return await run_call(self._sessions.find(event.agent), event)

    async def finish(self, event: p.AgentEvent) -> list[p.Note]:
        agent = self._sessions.find(event.agent)
        with contextlib.suppress(Halt), _halting(agent):
            for feature in agent.session.features:
                if agent.turn.halt or agent.steered.is_set():
                    break
                if text := await feature.before_finish(agent):
                    agent.turn.report = agent.turn.answer if feature.only_reminds else ""
                    text, faulted = redact(text), agent.turn.status in _FAULTED
                    objection = faulted and agent.turn.sent_back[feature] > 0
                    return [p.Note(text, text.partition("\n")[0][:100], objection=objection)]
        return []

    async def steered(self, event: p.AgentEvent) -> None:
        with contextlib.suppress(Restarted):  # not in a turn here
            self._sessions.find(event.agent).steered.set()

    async def ended(self, event: p.EndedEvent) -> None:
        await end_turn(self._sessions.find(event.agent), event.reason, event.failure)
        await self._sessions.retire_idle()


@contextlib.contextmanager
def _halting(agent: Agent) -> Iterator[None]:
    agent.busy += 1
    try:
        yield
    except Halt as halt:
        agent.turn.halt = halt
        raise
    finally:
        agent.busy -= 1
        agent.active_at = time.monotonic()


def _with_report(text: str, report: str) -> str:
    """After a reminder, models often add one line and take their report as read."""
    return f"{report}\n\n{text}" if len(report) > max(_AFTERTHOUGHT, 2 * len(text)) else text


def _after(agent: Agent, request: ModelRequest, response: p.ResponseEvent) -> None:
    for feature in agent.session.features:
        feature.after_request(agent, request, response)


def _system(agent: Agent) -> str:
    category = CATEGORIES.get(agent.identity.category or "")
    for_lead = agent.session.config.prompt_append if agent.is_lead else ""
    parts = (category.prompt if category else "", agent.settings.prompt_append, for_lead)
    added = "\n\n".join(filter(None, parts)).strip()
    return system_prompt(agent.role, family(agent.route.model), added)


def _offering(agent: Agent, listed: list[p.ToolSchema]) -> p.Offering:
    own = {tool.name: tool.parallel for tool in agent.tools.values() if not tool.in_host}
    return p.Offering(p.HostRoute.of(agent.route), listed, own)


def _note(agent: Agent, step: Step) -> bool:
    """Remember what the agent is sent, and say whether its prompt or tools have changed."""
    before = agent.state(Sent)
    digest = xxhash.xxh3_64_hexdigest(msgspec.json.encode((step.system, step.listed)))
    if digest != before.digest:
        agent.save(Sent(digest))
    return before.digest not in ("", digest)
