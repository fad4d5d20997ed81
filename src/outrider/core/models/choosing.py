"""For the interfaces: listing models, finding one by part of its name, and logging in."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from outrider.base.errors import UsageError
from outrider.config.load import load, user_file
from outrider.config.schema import Config, Price
from outrider.core.models import catalogue
from outrider.core.models.credentials import key_file, save_key, saved_keys
from outrider.core.models.default import (
    DEEPSEEK_OFFERS,
    MissingKey,
    default_route,
    expected_offers,
    lead_route,
    require_usable,
    session_offers,
)
from outrider.core.models.prices import price
from outrider.core.models.providers import DEEPSEEK_KEY, endpoint, model_of
from outrider.core.models.route import DEEPSEEK, bare, spelling, undated

_FIRST = ("deepseek", "anthropic", "openai", "google", "openrouter")
_ALSO_CALLED = {"claude": "anthropic", "gemini": "google", "deepseek": DEEPSEEK}
_SHOWN = 8


@dataclass(frozen=True)
class ModelRow:
    name: str
    window: int
    price: Price | None
    efforts: tuple[str, ...]
    images: bool
    usable: bool


def list_models(config: Config, *, everything: bool = False) -> list[ModelRow]:
    """Those that can be called now, or with `everything` the whole catalogue."""
    now, ready = datetime.now(UTC), _usable(config)
    listed = []
    for name in dict.fromkeys([*ready, *(_catalogued() if everything else ())]):
        model, rate = model_of(config, name), price(name, config.prices, now, config.providers)
        listed.append(
            ModelRow(name, model.window, rate, model.efforts, model.images, name in ready)
        )
    return listed


def _usable(config: Config) -> dict[str, None]:
    return dict.fromkeys(f"{offer.provider}/{offer.model}" for offer in expected_offers(config))


def _catalogued() -> list[str]:
    others = (name for name in catalogue.vendors() if name != "deepseek")
    names = [f"{vendor}/{id}" for vendor in others for id in catalogue.models(vendor)]
    return [*(f"{DEEPSEEK}/{offer.model}" for offer in DEEPSEEK_OFFERS), *names]


def find_model(config: Config, part: str) -> str:
    """The full name of the one usable model that `part` names, or is a part of."""
    provider, slash, id = (part := part.strip()).partition("/")
    named = endpoint(config, provider) if slash else None
    if (provider == DEEPSEEK and id) or (named and id in named.ids):
        return part
    names = list(_usable(config)) or [f"{DEEPSEEK}/{offer.model}" for offer in DEEPSEEK_OFFERS]
    if (own := _ALSO_CALLED.get(part.lower(), part.lower())) in {n.split("/")[0] for n in names}:
        ids = [name.partition("/")[2] for name in names if name.startswith(f"{own}/")]
        return f"{own}/{ids[0]}" if own == DEEPSEEK else lead_route(config, own, ids).name
    if named:  # `anthropic/opus` is Anthropic's own, not a gateway's
        found = _fitting(id, [f"{provider}/{each}" for each in named.ids])
    else:
        found = _fitting(part, names)
    if len(found) == 1:
        return found[0]
    if found and own == part.lower() and own in _FIRST and own not in config.providers:
        advice = f"Run `outrider login {own}`, or name one model, as in {found[0]}."
        raise MissingKey(f"{own} has no key. {advice}", own)
    if found:
        more = f" and {len(found) - _SHOWN} more" if found[_SHOWN:] else ""
        raise UsageError(f"{part!r} fits {', '.join(found[:_SHOWN])}{more}. Say which.")
    if slash and provider and id:
        return part  # `require_usable` says what is wrong with it
    locked = [name.partition("/")[0] for name in _fitting(part, _catalogued())]
    if locked := sorted(locked, key=lambda name: name not in (DEEPSEEK, *_FIRST[:-1])):
        advice = f"Run `outrider login {locked[0]}`."
        raise MissingKey(f"No provider with a key has {part!r}. {advice}", locked[0])
    raise UsageError(f"No model fits {part!r}. `outrider models` lists them; or add --base-url.")


def _fitting(part: str, names: list[str]) -> list[str]:
    """A whole id beats an ending, which beats any other part. A dated copy is not a rival."""
    wanted = part.lower().replace(".", "-")
    if not wanted:
        return []
    folded = {name: name.lower().replace(".", "-") for name in names}
    within = [name for name in names if wanted in folded[name]]
    whole = [name for name in within if wanted in (folded[name], bare(folded[name]))]
    whole = whole or [n for n in within if undated(spelling(n)) == spelling(wanted)]
    stems = {folded[name] for name in within}
    found = whole or within
    return [n for n in found if undated(folded[n]) == folded[n] or undated(folded[n]) not in stems]


def login_choices(config: Config) -> list[str]:
    """The providers that a key can be saved for, the commonest first."""
    own = [name for name, table in config.providers.items() if table.api_key_env]
    return list(dict.fromkeys([*_FIRST, *own, *catalogue.vendors()]))


def key_variable(config: Config, provider: str) -> tuple[str, str]:
    """The provider's proper name, and the variable that its key stands in for."""
    name = provider.strip()
    name = name if name in config.providers else _ALSO_CALLED.get(name.lower(), name.lower())
    if name == DEEPSEEK:
        return name, DEEPSEEK_KEY
    if not (found := endpoint(config, name)):
        known = ", ".join(login_choices(config))
        raise UsageError(f"That is not a provider's name. There are: {known}.")  # it may be a key
    if not found.key_variable:
        raise UsageError(f"{name} takes no key. Set providers.{name}.api_key_env first.")
    return name, found.key_variable


def spoken(name: str) -> str:
    """A provider as users name it. Only model ids need dsh's name for DeepSeek."""
    return "deepseek" if name == DEEPSEEK else name


def login(provider: str, key: str) -> str:
    """Save a key for every interface, and say what follows. A working default stays as it is."""
    config = _users_own()
    name, variable = key_variable(config, provider)
    key = key.strip().removeprefix("\ufeff")
    if not (key and len(key) <= 8192 and key.isascii() and key.isprintable() and " " not in key):
        raise UsageError("That is not a key. Paste the key alone. Nothing was saved.")
    before = _working_default(config)
    save_key(variable, key)
    said = [f"Saved the key for {spoken(name)} in {key_file()}."]
    if os.environ.get(variable, "").strip() not in ("", key):
        said.append(f"{variable} is set too, and wins outside the web UI. Unset it.")
    found = endpoint(config, name)
    lead = lead_route(config, name, found.ids) if found else default_route(Config(), [])
    if not config.model and (before != _working_default(config) if before else found):
        keep_default(before or lead.name)  # so that no key, now or later, moves it
    now = _working_default(_users_own())
    if now and now.startswith(f"{name}/"):
        return " ".join([*said, f"Sessions use {now}."])
    return " ".join([*said, f"To make it the default: outrider config set model {lead.name}"])


def logout(provider: str) -> str:
    config = _users_own()
    name, variable = key_variable(config, provider)
    said = [f"No key was saved for {spoken(name)}."]
    if variable in saved_keys():
        save_key(variable, None)
        said = [f"Removed the key for {spoken(name)}."]
    if os.environ.get(variable, "").strip():
        said.append(f"{variable} is still set in the environment.")
    elif (config.model or "").startswith(f"{name}/"):
        said.append(f"The default is still {config.model}: `outrider config unset model` frees it.")
    return " ".join(said)


def logged_in(config: Config) -> list[str]:
    by_key = {key_variable(config, name)[1]: name for name in reversed(login_choices(config))}
    return [by_key[variable] for variable in saved_keys() if variable in by_key]


def keep_default(model: str) -> None:
    from outrider.config.edit import update

    update(user_file(), {("model",): model}, project=False)


def _users_own() -> Config:
    return load(Path("/"))


def _working_default(config: Config) -> str | None:
    try:
        require_usable(config)
    except UsageError:
        return None
    return default_route(config, session_offers(config)).name
