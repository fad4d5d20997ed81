"""The session's model when the user has picked none for it."""

import os
from collections.abc import Sequence

from outrider.base.errors import UsageError
from outrider.config.schema import Config
from outrider.core.models.route import DEEPSEEK, DEEPSEEK_EFFORTS, Offer, Route

KEY_VARIABLE = "DEEPSEEK_API_KEY"
_DEEPSEEK_MODELS = ("deepseek-flash", "deepseek-v4-pro")
DEEPSEEK_OFFERS = [Offer(DEEPSEEK, model, DEEPSEEK_EFFORTS) for model in _DEEPSEEK_MODELS]


def default_route(config: Config, offers: Sequence[Offer], host: Route | None = None) -> Route:
    if config.model:
        return Route.parse(config.model)
    if host and (not offers or any(offer.provider == host.provider for offer in offers)):
        return host
    first = min(offers, key=lambda offer: offer.provider != DEEPSEEK, default=None)
    return Route(first.provider, first.model) if first else Route(DEEPSEEK, _DEEPSEEK_MODELS[0])


def expected_offers(config: Config) -> list[Offer]:
    """What a dsh of our own will offer, worked out without starting it."""
    return (DEEPSEEK_OFFERS if os.environ.get(KEY_VARIABLE, "").strip() else []) + [
        Offer(name, model)
        for name, provider in config.providers.items()
        if not provider.api_key_env or os.environ.get(provider.api_key_env)
        for model in provider.models
    ]


def require_usable(config: Config) -> None:
    """Refuse, before anything starts, a session whose model cannot be called."""
    offers = expected_offers(config)
    route = default_route(config, offers)
    provider = config.providers.get(route.provider)
    if route.provider != DEEPSEEK and provider is None:
        known = ", ".join([DEEPSEEK, *config.providers])
        raise UsageError(
            f"There is no provider {route.provider!r}; there are: {known}. Pass --base-url, or add "
            f"[providers.{route.provider}] to config.toml."
        )
    if provider and route.model not in provider.models:
        raise UsageError(
            f"{route.provider} has no model {route.model!r}; it has: {', '.join(provider.models)}. "
            f"Add it to providers.{route.provider}.models in config.toml."
        )
    if not any(offer.provider == route.provider for offer in offers):
        if provider:
            raise UsageError(f"{route.name} needs a key. Set {provider.api_key_env}.")
        raise UsageError(
            f"No API key. Set {KEY_VARIABLE} (from https://platform.deepseek.com), or pass "
            "--base-url for another server. `outrider demo` needs neither."
        )
