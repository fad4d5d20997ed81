"""Asks a model again after a failure that may pass, and says so while the user waits."""

import asyncio
import math
import time

import msgspec

from outrider.core import events
from outrider.core.agent import Agent
from outrider.core.feature import Feature, Halt, ModelRequest, Step
from outrider.core.messages import Failure, ResponseEvent
from outrider.core.models.failures import explain
from outrider.core.models.fallback import PASSING
from outrider.core.session import Session

LONGEST_WAIT = 120  # seconds of Retry-After that are honoured
PAUSES = (0.5, 1, 2, 4, 8)  # where the provider names none
PAUSES_WHEN_BUSY = (*PAUSES, 16, 30, 30)  # rate limits are counted by the minute
PAUSES_IF_NEVER_REACHED = (0,)  # its address is wrong, or it is off
PAUSES_AFTER_SILENCE = (0, 0)  # each try has taken minutes already
TICK = 10  # seconds between the notices of a countdown
SILENCE = 20  # seconds before a provider is called silent


class _Retry(msgspec.Struct):
    count: int = 0
    cause: str = ""
    pause: float = 0


class Retries(Feature):
    follows = ("core.models.routing",)  # which tries the fallbacks first
    precedes = ("features.costs.budget",)  # nothing is reserved during a wait

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._answered: set[str] = set()
        self._retries: dict[str, _Retry] = {}
        self._watches: dict[int, asyncio.TimerHandle] = {}

    async def before_step(self, agent: Agent, step: Step) -> None:
        self._retries[agent.id] = _Retry()

    def request_failed(self, agent: Agent, failure: Failure) -> bool:
        """Reached only when there is no model left to fall back to."""
        if failure.code not in PASSING:
            return False
        retry, pauses = self._retries[agent.id], self._pauses(agent, failure)
        asked = (failure.provider_retry_after_ms or 0) / 1000
        if retry.count < len(pauses) and asked <= LONGEST_WAIT:
            retry.cause = f"{agent.route.name} failed ({failure.status or failure.code})"
            retry.pause, retry.count = asked or pauses[retry.count], retry.count + 1
            return True
        reason = explain(failure, agent.route, self.session.config, self.session.advice)
        if asked > LONGEST_WAIT:
            reason += f" It asks for a pause of {math.ceil(asked / 60)} minutes."
        agent.turn.halt = Halt("error", reason)
        return True  # the retry meets the halt, where the host would begin retries of its own

    def _pauses(self, agent: Agent, failure: Failure) -> tuple[float, ...]:
        if failure.code == "TRANSPORT" and agent.route.provider not in self._answered:
            return PAUSES_IF_NEVER_REACHED
        if failure.code == "TIMEOUT" and not failure.status:
            return PAUSES_AFTER_SILENCE
        return PAUSES_WHEN_BUSY if failure.code == "RATE_LIMIT" or failure.status == 529 else PAUSES

    async def before_request(self, agent: Agent, request: ModelRequest) -> None:
        if (retry := self._retries.get(agent.id)) and retry.cause and not request.event.purpose:
            cause, retry.cause = retry.cause, ""
            await _count_down(agent, cause, retry.pause)
        self._watch(agent, request, SILENCE)

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        if watch := self._watches.pop(request.id, None):
            watch.cancel()
        if request.streamed or response.succeeded or (response.failure and response.failure.status):
            self._answered.add(request.event.provider)

    def _watch(self, agent: Agent, request: ModelRequest, after: float) -> None:
        def look() -> None:
            quiet = 0 if agent.busy else time.monotonic() - agent.active_at
            if quiet < SILENCE:
                return self._watch(agent, request, SILENCE - quiet)
            text = f"{request.model} has been silent for {quiet:.0f} s; still waiting."
            agent.emit(events.Notice(text=text))
            return self._watch(agent, request, SILENCE if quiet < 3 * SILENCE else 3 * SILENCE)

        self._watches[request.id] = asyncio.get_running_loop().call_later(after, look)

    async def close(self) -> None:
        for watch in self._watches.values():
            watch.cancel()


async def _count_down(agent: Agent, cause: str, seconds: float) -> None:
    while True:
        when = f" in {math.ceil(seconds)} s" if seconds > 1 else ""
        agent.emit(events.Notice(text=f"{cause}; trying again{when}."))
        await asyncio.sleep(pause := seconds % TICK or min(seconds, TICK))
        if (seconds := round(seconds - pause)) <= 0:
            return
