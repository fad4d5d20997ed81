"""Which model each request goes to, and where it goes when that one fails."""

from __future__ import annotations

from typing import TYPE_CHECKING

from outrider.config.catalog.notices import notice
from outrider.config.catalog.roles import Role
from outrider.config.names import check_names
from outrider.core import events
from outrider.core.agent import Agent, State
from outrider.core.feature import Feature, ModelRequest
from outrider.core.messages import Failure, HostRoute
from outrider.core.models.default import default_route
from outrider.core.models.fallback import retryable
from outrider.core.models.keywords import wants_ultrawork
from outrider.core.models.resolve import Chain, reachable
from outrider.core.models.roles import role_chain
from outrider.core.models.route import Offer, Route

if TYPE_CHECKING:
    from outrider.core.session import Session


class Picked(State):
    """The model that the user last chose in the web UI, which forgets it after one request."""

    key = "picked"
    inherited = True
    route: HostRoute | None = None


class Routing(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._offers: list[Offer] = []
        self._ultrawork = False
        self._chains: dict[str, Chain] = {}
        self._tried: dict[str, list[Route]] = {}
        self._failed: dict[str, str] = {}  # agent -> a failure that was left to dsh's retry
        self._diverted: dict[str, str] = {}  # model -> the stand-in that the user heard of
        self._explained: set[str] = set()

    async def offers(self) -> list[Offer]:
        self._offers = self._offers or await self.session.host.models()
        return self._offers

    async def reachable(self) -> list[Offer]:
        """The models that a child may be put on without the user naming them."""
        offers = await self.offers()
        return list(reachable(offers, self._session_route(offers)[0], self.session.config))

    def news(self, child: Agent) -> list[str]:
        """Why the child is not on the model that one would expect, unless that has been said."""
        chain = self._chains.get(child.id)
        news = [note for note in (chain.notes if chain else []) if note not in self._explained]
        self._explained.update(news)
        return news

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self._offers, self._ultrawork, self._diverted = [], False, {}

    async def user_spoke(self, agent: Agent, words: str) -> None:
        if wants_ultrawork(words):
            self._ultrawork = True
            if agent.writes == "workspace":  # a planner must not be told to carry out its plan
                agent.tell(notice("ultrawork"))

    async def choose_route(self, agent: Agent) -> None:
        if agent.is_lead and agent.turn.steps == 1:
            check_names(self.session.config, self.session.workspace.project)
        resolved = self._chains[agent.id] = await self.chain(agent)
        self._tried[agent.id] = []
        self._failed.pop(agent.id, None)
        first, role = resolved.routes[0], agent.role.name
        route = agent.route = self.session.services.cooldowns.pick(resolved.routes) or first
        if route != first:
            if self._diverted.get(first.name) != route.name:
                agent.warn(f"{first.name} failed lately; {role} falls back to {route.name}.")
            self._diverted[first.name] = route.name
        elif self._diverted.pop(first.name, None):
            agent.emit(events.Notice(text=f"{role} is back on {first.name}."))
        if agent.settings.model or agent.settings.fallbacks:
            for note in resolved.notes:
                agent.warn(note)

    async def chain(self, agent: Agent, role: Role | None = None) -> Chain:
        """The agent's routes, or those that it would have in another role."""
        offers = await self.offers()
        route, picked = self._session_route(offers)
        return role_chain(
            role or agent.role,
            self.session.config,
            offers,
            route,
            category=agent.identity.category,
            lead=agent.is_lead,
            picked=picked,
            ultrawork=self._ultrawork,
            model=agent.identity.model,
        )

    def _session_route(self, offers: list[Offer]) -> tuple[Route, bool]:
        session, lead = self.session, self.session.lead
        if not session.services.in_web and (flag := session.flags.get("model")):
            return Route.parse(flag), True
        if session.info.picked not in (None, lead.state(Picked).route):
            lead.save(Picked(session.info.picked))
        if picked := lead.state(Picked).route:
            return picked.route(), True
        host_default = session.info.fallback.route() if session.info.fallback else None
        return default_route(session.config, offers, host_default), False

    def request_failed(self, agent: Agent, failure: Failure) -> bool:
        if not retryable(failure.code, failure.status):
            return False
        failed, tried = agent.route, self._tried[agent.id]
        cooldowns = self.session.services.cooldowns
        cooldowns.mark(failed, self.session.config.fallback_cooldown)
        tried.append(failed)
        cause = f"{failed.name} failed ({failure.status or failure.code})"
        routes = self._chains[agent.id].routes
        if following := cooldowns.pick(routes, tried):
            agent.route, self._diverted[routes[0].name] = following, following.name
            agent.warn(f"{cause}; {agent.role.name} falls back to {following.name}.")
            return True
        self._failed[agent.id] = cause
        return False

    async def before_request(self, agent: Agent, request: ModelRequest) -> None:
        if not request.event.purpose and (cause := self._failed.pop(agent.id, None)):
            agent.emit(events.Notice(text=f"{cause}; trying again."))
