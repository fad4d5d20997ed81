"""Which model each request goes to, and where it goes when that one fails."""

import msgspec

from outrider.catalog.categories import CATEGORIES
from outrider.catalog.notices import notice
from outrider.core.agent import Agent, State
from outrider.core.feature import Feature
from outrider.core.session import Session
from outrider.host.protocol import Failure, HostRoute
from outrider.routing.fallback import retryable
from outrider.routing.keywords import wants_ultrawork
from outrider.routing.resolve import Chain, Preference, chain
from outrider.routing.route import Offer, Route
from outrider.routing.session import default_route


class Picked(State):
    """The model that the user last chose in the web UI, which forgets it after one request."""

    key = "picked"
    route: HostRoute | None = None


class Routing(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._offers: list[Offer] = []
        self._ultrawork = False
        self._chains: dict[str, Chain] = {}
        self._tried: dict[str, list[Route]] = {}

    async def offers(self) -> list[Offer]:
        self._offers = self._offers or await self.session.host.models()
        return self._offers

    def notes(self, agent: Agent) -> list[str]:
        """Why the agent is not on the model that one would expect."""
        return self._chains[agent.id].notes if agent.id in self._chains else []

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self._offers, self._ultrawork = [], False

    async def user_spoke(self, agent: Agent, words: str) -> None:
        if wants_ultrawork(words):
            self._ultrawork = True
            if agent.writes == "workspace":  # a planner must not be told to carry out its plan
                agent.tell(notice("ultrawork"))

    async def choose_route(self, agent: Agent) -> None:
        resolved = self._chains[agent.id] = await self.chain(agent)
        self._tried[agent.id] = []
        agent.route = self.session.services.cooldowns.pick(resolved.routes) or resolved.routes[0]
        if agent.is_lead and agent.settings.model:
            for note in resolved.notes:
                agent.warn(note)

    async def chain(self, agent: Agent) -> Chain:
        offers, role, settings = await self.offers(), agent.role, agent.settings
        route, chosen = self._session_route(offers)
        if agent.identity.model:
            settings = msgspec.structs.replace(settings, model=agent.identity.model)
        defaults = Preference(role.models, role.effort, role.temperature)
        if category := CATEGORIES.get(agent.identity.category or ""):
            defaults = Preference(category.models, category.effort, role.temperature)
        # The session's model from config.toml is a choice too, but the role's own is more exact.
        chosen = chosen or bool(self.session.config.model and not settings.model)
        return chain(
            defaults=defaults,
            settings=settings,
            session=route,
            chosen=chosen and agent.is_lead,
            offers=offers,
            ultrawork=self._ultrawork and agent.is_lead,
            lead=agent.is_lead,
            config=self.session.config,
        )

    def _session_route(self, offers: list[Offer]) -> tuple[Route, bool]:
        session, lead = self.session, self.session.lead
        if flag := session.flags.get("model"):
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
        if following := cooldowns.pick(self._chains[agent.id].routes, tried):
            agent.route = following
            agent.warn(f"{cause}; {agent.role.name} falls back to {following.name}.")
            return True
        agent.emit("notice", f"{cause}.")
        return False
