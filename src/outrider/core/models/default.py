"""Which providers a session may call, and its model when the user has picked none."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from outrider.base.errors import UsageError
from outrider.config.load import load, user_file
from outrider.config.schema import Config, Provider
from outrider.core.models import catalogue
from outrider.core.models.credentials import key_in, saved_keys
from outrider.core.models.providers import DEEPSEEK_KEY, Endpoint, endpoint
from outrider.core.models.route import DEEPSEEK, DEEPSEEK_EFFORTS, Offer, Route, matching

_DEEPSEEK_MODELS = ("deepseek-flash", "deepseek-v4-pro")
DEEPSEEK_OFFERS = [Offer(DEEPSEEK, model, DEEPSEEK_EFFORTS) for model in _DEEPSEEK_MODELS]
# The first of these that a provider has leads a session on it.
_LEADS = (
    *("claude-sonnet-5-5", "gpt-6.1-sol", "gemini-3.1-pro", "kimi-k3", "k3", "glm-5.3"),
    *("grok-4.7", "minimax-m3", "mistral-medium-latest", "qwen3.8-max", "mimo-v2.6-pro"),
    *("muse-spark-1.3", "deepseek-v4-pro", "gpt-oss-120b"),
)


class MissingKey(UsageError):
    """The session's model has no key."""

    def __init__(self, message: str, provider: str = "") -> None:
        super().__init__(message)
        self.provider = provider  # whose key, unless any would do


class Undecided(UsageError):
    """Several providers have keys, and nothing says which the user's code may go to."""

    def __init__(self, models: Sequence[str]) -> None:
        super().__init__(
            f"Several providers have keys, so choose one: {', '.join(models)}. Pass it as "
            f"--model, or keep it with: outrider config set model {models[0]}"
        )
        self.models = models


def default_route(config: Config, offers: Sequence[Offer], host: Route | None = None) -> Route:
    """DeepSeek's, where there is no other that the user can be taken to mean."""
    if config.model:
        return Route.parse(config.model)
    offered = {offer.provider for offer in offers}
    if host and (not offers or host.provider in offered):
        return host
    meant = [] if DEEPSEEK in offered else _candidates(config, offered)
    if len(meant) == 1 or (meant and meant[0] in config.providers):
        return lead_route(config, meant[0], [o.model for o in offers if o.provider == meant[0]])
    return Route(DEEPSEEK, _DEEPSEEK_MODELS[0])


def lead_route(config: Config, provider: str, ids: Sequence[str]) -> Route:
    """The first of the models that the user listed, else the provider's usual one for coding."""
    listed = provider in config.providers and config.providers[provider].models
    best = (id for lead in (() if listed else _LEADS) if (id := matching(lead, ids)))
    return Route(provider, next(best, ids[0]))


def _candidates(config: Config, usable: Iterable[str]) -> list[str]:
    """The user's tables. Without any, one provider for each key that can only be a model's."""
    names = set(usable) - {DEEPSEEK}
    if tables := [name for name in config.providers if name in names]:
        return tables
    by_key: dict[str, str] = {}
    for name in sorted(names):
        vendor = catalogue.vendors().get(name)
        if not vendor or vendor.variable.endswith("_API_KEY") or vendor.variable in saved_keys():
            by_key.setdefault(vendor.variable if vendor else name, name)
    return list(by_key.values())


def usable(config: Config) -> list[Endpoint]:
    """Every provider besides DeepSeek's own that has what it needs to be called."""
    names = dict.fromkeys([*config.providers, *(n for n in catalogue.vendors() if n != "deepseek")])
    found = (endpoint(config, name) for name in names)
    return [each for each in found if each and each.ids and not each.missing]


def expected_offers(config: Config) -> list[Offer]:
    """Every model that could be chosen, worked out without starting dsh."""
    return _offers(usable(config))


def session_offers(config: Config) -> list[Offer]:
    """What a dsh of our own will offer under these settings."""
    found = (Endpoint(name, table) for name, table in in_use(config).items())
    return _offers(each for each in found if not each.missing)


def _offers(endpoints: Iterable[Endpoint]) -> list[Offer]:
    others = [each.model(id).offer(each.name) for each in endpoints for id in each.ids]
    return (DEEPSEEK_OFFERS if key_in(DEEPSEEK_KEY) else []) + others


def in_use(config: Config) -> dict[str, Provider]:
    """The providers to start dsh with. One that the user has not chosen cannot even be called."""
    names = named_providers(config)
    if not (config.model or key_in(DEEPSEEK_KEY)):
        names += _candidates(config, (each.name for each in usable(config)))
    found = (endpoint(config, name) for name in dict.fromkeys([*config.providers, *names]))
    return {each.name: each.table for each in found if each and each.ids}


def require_chosen(config: Config, flags: Mapping[str, object]) -> None:
    """A cloned repository must not pick, from the keys in the environment, who is sent the code."""
    others = in_use(config).keys() - config.providers.keys()
    for name in sorted(others - in_use(load(Path("/"), flags)).keys() if others else ()):
        if not Endpoint(name, Provider()).missing:
            raise UsageError(
                f"This project's settings name a model of {name}, which you have not chosen. To "
                f"allow that, add the line [providers.{name}] to {user_file()}."
            )


def chosen_routes(config: Config) -> list[Route]:
    """One model of each provider that a session may send work to, its own model first."""
    offers = session_offers(config)
    listed = [f"{name}/{id}" for name, table in config.providers.items() for id in table.models]
    routes = [default_route(config, offers), *map(Route.parse, (*_named(config), *listed))]
    first = {route.provider: route for route in reversed(routes)}
    ready = {offer.provider for offer in offers}
    return [first[name] for name in dict.fromkeys(r.provider for r in routes) if name in ready]


def named_providers(config: Config) -> list[str]:
    """Those of the models that the settings name, DeepSeek aside."""
    names = (name.partition("/")[0] for name in _named(config))
    return [name for name in names if name != DEEPSEEK]


def _named(config: Config) -> Iterator[str]:
    tables = (*config.roles.values(), *config.categories.values())
    own = (name for t in tables for name in (t.model, t.ultrawork.model, *(t.fallbacks or ())))
    return (name for name in (config.model, *config.escalate, *own) if name and "/" in name)


def require_usable(config: Config) -> None:
    """Refuse, before anything starts, a session whose model cannot be called."""
    for name, table in config.providers.items():
        if not (table.base_url and table.models) and name not in catalogue.vendors():
            raise UsageError(
                f"providers.{name} needs both base_url and models, as {name} is not a provider "
                "that dsh knows. `outrider models --all` lists those."
            )
    offers = session_offers(config)
    route = default_route(config, offers)
    if route.provider == DEEPSEEK:
        _require_deepseek(config, offers)
    elif not (found := endpoint(config, route.provider)):
        known = ", ".join([DEEPSEEK, *(each.name for each in usable(config))])
        raise UsageError(
            f"There is no provider {route.provider!r}; there are: {known}. Pass --base-url, or add "
            f"[providers.{route.provider}] to config.toml."
        )
    elif route.model not in found.ids:
        has = f"it has: {', '.join(found.ids)}" if len(found.ids) < 9 else "see `outrider models`"
        raise UsageError(
            f"{route.provider} has no model {route.model!r}; {has}. "
            f"Add it to providers.{route.provider}.models in config.toml."
        )
    elif found.missing == found.key_variable and found.missing:
        raise MissingKey(
            f"{route.name} needs a key. Set {found.missing}, or run `outrider login {found.name}`.",
            found.name,
        )
    elif found.missing:
        raise UsageError(f"{route.name} needs more than a key. Set {found.missing}.")
    elif (variable := found.address_variable) and (address := os.environ.get(variable, "").strip()):
        require_address(variable, address)


def _require_deepseek(config: Config, offers: Sequence[Offer]) -> None:
    if key_in(DEEPSEEK_KEY):
        return
    if not config.model and (meant := _candidates(config, (o.provider for o in offers))):
        ids = {name: [offer.model for offer in offers if offer.provider == name] for name in meant}
        raise Undecided([lead_route(config, name, ids[name]).name for name in meant])
    raise MissingKey(
        f"No API key. Set {DEEPSEEK_KEY} (from https://platform.deepseek.com), or run `outrider "
        "login` for that or another provider, or pass --base-url for a server of your own. "
        "`outrider demo` needs no key.",
        DEEPSEEK if config.model else "",
    )


def require_address(name: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in parts.netloc or url.split() != [url]:
        raise UsageError(f"{name} must look like http://127.0.0.1:8080/v1, with no key in it.")
