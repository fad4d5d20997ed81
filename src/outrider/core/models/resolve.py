"""From a role's wishes, the user's settings and the models on offer to the routes to try."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import get_args

import msgspec

from outrider.config.schema import FOLLOW_SESSION, Config, Effort, RoleSettings, Ultrawork
from outrider.core.models.prices import price
from outrider.core.models.providers import Model, model_of
from outrider.core.models.route import DEEPSEEK, DEEPSEEK_EFFORTS, Offer, Route, family, matching

_EFFORTS: tuple[str, ...] = get_args(Effort)
_FIXED_TEMPERATURE = ("gpt", "claude", "kimi", "gemini")  # they refuse another, or loop on it
# A role's file names DeepSeek's model for it, which says what it needs of any other provider.
_STAND_INS = {
    "deepseek-flash": ("claude-haiku-5-5", "gpt-6-luna", "gemini-3.8-flash", "glm-5.3-flash"),
    "deepseek-v4-pro": ("claude-opus-5-5", "gpt-6.1-sol", "gemini-3.1-pro"),
}
_DEFAULT_CONFIG = Config()


class Preference(msgspec.Struct, frozen=True):
    """What a role's or category's own file asks for. No models: follow the session."""

    models: tuple[str, ...] = ()
    effort: str | None = None
    temperature: float | None = None


class Chain(msgspec.Struct, frozen=True):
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
    effort: str | None = None,
    config: Config = _DEFAULT_CONFIG,
) -> Chain:
    """The routes for one agent. `offers` holds only the providers that can be called.

    `chosen`: this is the lead and the user picked the session's model, so that model wins.
    `lead`: this is the lead, whoever picked. `effort` is for the first model, whichever that is.
    `config` supplies the user's providers and prices.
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
    if effort:
        efforts[first] = effort
    if boost.effort:
        efforts[boosted if boost.model else first] = boost.effort
    if chosen and not efforts.get(own):
        efforts[own] = session.effort
    if lead and not efforts.get(first):
        efforts[first] = config.effort

    def route(offer: Offer) -> Route:
        base = session if offer == own else Route(offer.provider, offer.model)
        model = model_of(config, base.name)
        asked = efforts.get(offer)
        if usual := model.usual_effort:
            effort = _nearest(asked or defaults.effort or base.effort or usual, offer.efforts)
        else:  # an unknown server may refuse what the user did not ask for
            effort = _nearest(asked, offer.efforts) or base.effort
        if asked and (not effort or asked == "off" != effort):
            catalogue.note(f"{base.name} has no effort {asked!r}.")
        fixed = family(offer.model) in _FIXED_TEMPERATURE
        wishes = (settings.temperature, None if fixed else defaults.temperature, base.temperature)
        temperature = next((wish for wish in wishes if wish is not None), None)
        if temperature is not None and _refuses_temperature(model, effort):
            catalogue.note(f"{base.name} refuses a temperature, so none is sent.")
            temperature = None
        max_tokens = settings.max_tokens or base.max_tokens
        return Route(offer.provider, offer.model, effort, temperature, max_tokens)

    order = dict.fromkeys([boosted or first, first, *rest])
    return Chain([route(offer) for offer in order], catalogue.notes)


class _Catalogue(msgspec.Struct):
    """Finds the models that the user named, and keeps the notes on those that it cannot."""

    offers: Sequence[Offer]
    route: Route
    notes: list[str] = []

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


def _refuses_temperature(model: Model, effort: str | None) -> bool:
    if not model.entry:
        return False
    reasons = effort not in (None, "off") and family(model.id) in ("gpt", "claude")
    return reasons or not model.entry.compat.get("supportsTemperature", True)


def reachable(offers: Sequence[Offer], session: Route, config: Config) -> Sequence[Offer]:
    """Where work may go unasked: the session's provider, and the models that the user listed.

    Having a key is no choice. Work that was given to a server of the user's own stays there.
    """
    listed = {name for name, table in config.providers.items() if table.models}
    own = config.providers.get(session.provider)
    chosen = {session.provider, *(() if own and own.models and own.base_url else listed)}
    return [offer for offer in offers if offer.provider in chosen]


def _preferred(models: Sequence[str], offers: Sequence[Offer], session: Route) -> list[Offer]:
    """For each model and provider the best match, the session's provider first."""
    served: dict[str, dict[str, Offer]] = {session.provider: {}}
    for offer in offers:
        served.setdefault(offer.provider, {})[offer.model] = offer

    def among(wishes: Iterable[str], ids: dict[str, Offer]) -> list[Offer]:
        return [ids[id] for wish in wishes if (id := matching(wish, ids))]

    own = served.pop(session.provider)
    first = among(models, own) or among((m for w in models for m in _STAND_INS.get(w, ())), own)[:1]
    return first + [
        found for wish in models for ids in served.values() for found in among([wish], ids)
    ]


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
