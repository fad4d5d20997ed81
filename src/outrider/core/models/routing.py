"""Which model each request goes to, and where it goes when that one fails."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from outrider.config.catalog.notices import notice
from outrider.config.catalog.roles import Role
from outrider.config.names import check_names
from outrider.core import events
from outrider.core.agent import Agent, State
from outrider.core.feature import Feature, ModelRequest
from outrider.core.messages import Failure, HostRoute, ResponseEvent
from outrider.core.models.default import default_route
from outrider.core.models.fallback import PASSING, moves_on
from outrider.core.models.keywords import wants_ultrawork
from outrider.core.models.providers import model_of
from outrider.core.models.resolve import Chain, reachable
from outrider.core.models.roles import role_chain
from outrider.core.models.route import DEEPSEEK, Offer, Route
from outrider.core.models.windows import Windows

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
        self._spoke: dict[str, set[str]] = {}  # agent -> the models that answered in its turn
        self._busy: dict[str, Route] = {}  # agent -> the step's first model whose failure may pass
        self.windows = Windows()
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
        self._spoke[agent.id] = set()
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
        self._busy.pop(agent.id, None)
        first, role = resolved.routes[0], agent.role.name
        route = self.session.services.cooldowns.pick(resolved.routes) or first
        agent.route = self._fit(agent, route)
        if route != first:
            if self._diverted.get(first.name) != route.name:
                agent.warn(f"{first.name} failed lately; {role} falls back to {route.name}.")
            self._diverted[first.name] = route.name
        elif self._diverted.pop(first.name, None):
            agent.emit(events.Notice(text=f"{role} is back on {first.name}."))
        own, effort = agent.settings, agent.is_lead and self.session.config.effort
        if own.model or own.fallbacks or own.temperature is not None or effort:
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
            effort=self.session.flags.get("effort"),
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
        if self.windows.learn(agent, failure):
            agent.route = self._fit(agent, agent.route)
            return True
        if not moves_on(failure):
            return False
        failed, tried = agent.route, self._tried[agent.id]
        cooldowns = self.session.services.cooldowns
        cooldowns.mark(failed, self.session.config.fallback_cooldown)
        tried.append(failed)
        cause = f"{failed.name} failed ({failure.status or failure.code})"
        routes = self._chains[agent.id].routes
        following = cooldowns.pick(routes, tried)
        if failure.code in PASSING:
            self._busy.setdefault(agent.id, failed)
        elif not following and tried.count(failed) == 1:  # a busy model is still worth waiting for
            following = self._busy.pop(agent.id, None)
        if following:
            agent.route = self._fit(agent, following)
            self._diverted[routes[0].name] = following.name
            agent.warn(f"{cause}; {agent.role.name} falls back to {following.name}.")
            return True
        return False

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        if response.succeeded:
            self.session.services.cooldowns.clear(request.model)
            self.windows.answered(agent, request, response.usage)
            if not request.event.purpose:
                self._spoke.setdefault(agent.id, set()).add(request.model)

    def _fit(self, agent: Agent, route: Route) -> Route:
        """Some providers refuse to reason in a turn whose earlier calls lack their reasoning."""
        spoke = self._spoke.get(agent.id, set()) - {route.name}
        if route.provider == DEEPSEEK:  # whose models take each other's
            spoke = {name for name in spoke if not name.startswith(f"{DEEPSEEK}/")}
        if spoke and model_of(self.session.config, route.name).reasons_only_from_the_start:
            route = replace(route, effort="off")
        return self.windows.fit(route)
