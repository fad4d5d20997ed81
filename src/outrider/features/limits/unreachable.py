"""Gives up early on a server that has never answered: its address is wrong, or it is off."""

from outrider.core.agent import Agent
from outrider.core.feature import Feature, Halt, ModelRequest
from outrider.core.messages import Failure, ResponseEvent
from outrider.core.models.failures import explain
from outrider.core.session import Session

ATTEMPTS = 2  # dsh would make six, over a quarter of a minute, as suits a connection that drops


class Unreachable(Feature):
    follows = ("core.models.routing",)  # which tries the fallbacks first

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._answered: set[str] = set()
        self._failures: dict[str, int] = {}

    async def turn_started(self, agent: Agent) -> None:
        self._failures[agent.id] = 0

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        if request.streamed or response.succeeded or (response.failure and response.failure.status):
            self._answered.add(request.event.provider)

    def request_failed(self, agent: Agent, failure: Failure) -> bool:
        """Reached only when there is no model left to fall back to."""
        if failure.code != "TRANSPORT" or agent.route.provider in self._answered:
            return False
        self._failures[agent.id] += 1
        if self._failures[agent.id] >= ATTEMPTS:
            agent.turn.halt = Halt("error", explain(failure, agent.route, self.session.config))
        return agent.turn.halt is not None  # the retry then meets the halt, without dsh's pause
