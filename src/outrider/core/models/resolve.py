"""From a role's wishes, the user's settings and the models on offer to the routes to try."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import get_args

from outrider.config.schema import FOLLOW_SESSION, Config, Effort, RoleSettings, Ultrawork
from outrider.core.models.prices import price
from outrider.core.models.route import (
    CLOUDS,
    DEEPSEEK,
    DEEPSEEK_EFFORTS,
    Offer,
    Route,
    bare,
    family,
)

_EFFORTS: tuple[str, ...] = get_args(Effort)
_RELEASE = re.compile(r"(-preview)?([-@](20\d\d-?)?[01]\d-?[0-3]\d|-latest)?$")
_FIXED_TEMPERATURE = ("gpt", "claude", "kimi")  # their reasoning models refuse another
_DEFAULT_CONFIG = Config()


@dataclass(frozen=True)
class Preference:
    """What a role's or category's own file asks for. No models: follow the session."""

    models: tuple[str, ...] = ()
    effort: str | None = None
    temperature: float | None = None


@dataclass(frozen=True)
class Chain:
    routes: list[Route]  # never empty: the first to try, then its fallbacks
    notes: list[str]  # for the user: why this is not what they might expect


def chain(
    *,
    defaults: Preference,
    settings: RoleSettings | None,
    session: Route,
    chosen: bool,
    offers: Sequence[Offer],
    ultrawork: bool = False,
    lead: bool = False,
    config: Config = _DEFAULT_CONFIG,
) -> Chain:
    """The routes for one agent. `offers` holds only the providers that can be called.

    `chosen`: this is the lead and the user picked the session's model, so that model wins.
    `lead`: this is the lead, whoever picked. `config` supplies the user's providers and prices.
    """
    settings = settings or RoleSettings()
    boost = settings.ultrawork if ultrawork else Ultrawork()
    catalogue = _Catalogue(offers, session)
    own = catalogue.session
    preferred = _preferred(defaults.models, reachable(offers, session, config), session)

    pinned = catalogue.configured(settings.model)
    listed = [offer for name in settings.fallbacks or () if (offer := catalogue.configured(name))]
    if chosen:
        first = own
        if pinned not in (None, own):
            catalogue.note(f"{session.name} was chosen for this session, so it is used.")
    elif pinned:
        first = pinned
    elif settings.model and listed:
        first = listed[0]
    else:
        first = preferred[0] if preferred else own
        if defaults.models and {own, *offers} == {own}:
            catalogue.note("It is the only model available.")
        elif defaults.models and not preferred:
            catalogue.note("No preferred model is available, so the session's is used.")

    if settings.fallbacks is not None:
        rest = listed
    elif chosen or (lead and pinned):
        rest = [offer for offer in (*preferred, own) if _no_dearer(offer, first, config)]
    else:
        rest = [*preferred, own]
    boosted = catalogue.configured(boost.model)

    # An effort that the user set was meant for one model, and goes nowhere else.
    efforts: dict[Offer | None, str | None] = {pinned if settings.model else first: settings.effort}
    if boost.effort:
        efforts[boosted if boost.model else first] = boost.effort
    if chosen and not efforts.get(own):
        efforts[own] = session.effort

    def route(offer: Offer) -> Route:
        base = session if offer == own else Route(offer.provider, offer.model)
        effort = _nearest(efforts.get(offer) or defaults.effort, offer.efforts) or base.effort
        fixed = offer.efforts and family(offer.model) in _FIXED_TEMPERATURE
        wishes = (settings.temperature, None if fixed else defaults.temperature, base.temperature)
        temperature = next((wish for wish in wishes if wish is not None), None)
        max_tokens = settings.max_tokens or base.max_tokens
        return Route(offer.provider, offer.model, effort, temperature, max_tokens)

    order = dict.fromkeys([boosted or first, first, *rest])
    return Chain([route(offer) for offer in order], catalogue.notes)


@dataclass
class _Catalogue:
    """Finds the models that the user named, and keeps the notes on those that it cannot."""

    offers: Sequence[Offer]
    route: Route
    notes: list[str] = field(default_factory=list)

    @property
    def session(self) -> Offer:
        return self._find(self.route) or Offer(self.route.provider, self.route.model)

    def configured(self, name: str | None) -> Offer | None:
        if name is None:
            return None
        if name in (FOLLOW_SESSION, self.route.name):
            return self.session
        wanted = Route.parse(name)
        if wanted.provider not in {self.route.provider, *(each.provider for each in self.offers)}:
            self.note(f"{name} is skipped: the provider {wanted.provider} is not set up.")
            return None
        if not (offer := self._find(wanted)):
            self.note(f"{name} is skipped: {wanted.provider} does not list that model.")
        return offer

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _find(self, wanted: Route) -> Offer | None:
        for offer in self.offers:
            if (offer.provider, offer.model.lower()) == (wanted.provider, wanted.model.lower()):
                return offer
        # DeepSeek's list is advisory: the provider takes any id.
        unlisted = wanted.provider == DEEPSEEK
        return Offer(DEEPSEEK, wanted.model, DEEPSEEK_EFFORTS) if unlisted else None


def reachable(offers: Sequence[Offer], session: Route, config: Config) -> Sequence[Offer]:
    """Work that the user gave to a server of their own stays there, whatever keys are set."""
    if session.provider in CLOUDS and session.provider not in config.providers:
        return offers
    return [offer for offer in offers if offer.provider == session.provider]


def _preferred(models: Iterable[str], offers: Sequence[Offer], session: Route) -> list[Offer]:
    """For each model and provider the best match, the session's provider first."""
    found: list[Offer] = []
    for model in models:
        best: dict[str, Offer] = {}
        for offer in offers:
            if bare(offer.model) == bare(model):
                best[offer.provider] = offer
            elif _spelling(model) in (name := _spelling(offer.model), _RELEASE.sub("", name)):
                best.setdefault(offer.provider, offer)
        found += best.values()
    return sorted(found, key=lambda offer: offer.provider != session.provider)


def _spelling(model: str) -> str:
    return bare(model).removeprefix("claude-").replace(".", "-")


def _no_dearer(offer: Offer, limit: Offer, config: Config) -> bool:
    """False where a price is unknown, since it might be higher."""
    if offer == limit:
        return True
    now = datetime.now(UTC)
    most = price(f"{limit.provider}/{limit.model}", config.prices, now, config.providers)
    its = most and price(f"{offer.provider}/{offer.model}", config.prices, now, config.providers)
    return bool(most and its and its.input <= most.input and its.output <= most.output)


def _nearest(wanted: str | None, supported: Sequence[str]) -> str | None:
    """The closest effort that the model has; the higher of two. Only `off` leads to `off`."""
    if wanted in supported:
        return wanted
    ranks = [rank for rank, name in enumerate(_EFFORTS) if name in supported and name != "off"]
    if wanted not in _EFFORTS or not ranks:
        return None
    goal = _EFFORTS.index(wanted)
    return _EFFORTS[min(ranks, key=lambda rank: (abs(rank - goal), -rank))]
