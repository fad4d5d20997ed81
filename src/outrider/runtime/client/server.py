"""A server of the user's own: as a provider by `--base-url`, and the window that it gives."""

import ipaddress
import re
import urllib.request
from collections.abc import Iterable
from contextlib import suppress
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from outrider.base.errors import OutriderError, UsageError
from outrider.config.schema import Config
from outrider.core.models import catalogue
from outrider.core.models.credentials import key_in
from outrider.core.models.default import default_route, lead_route, session_offers
from outrider.core.models.providers import Endpoint, vendor_at
from outrider.core.models.route import DEEPSEEK
from outrider.core.models.served import keep_window

KEY_VARIABLE = "OUTRIDER_API_KEY"  # never another provider's, which would go to this server
PROVIDER = "custom"
_PATIENCE, _LOADING = 5, 180  # seconds for an answer, and for Ollama to load a model
_NO_ANSWER = (OSError, HTTPException, ValueError, msgspec.DecodeError)
T = TypeVar("T")


class _Context(msgspec.Struct):
    n_ctx: int | None = None  # llama.cpp


class _Model(msgspec.Struct):
    id: str = ""
    name: str = ""  # Ollama
    meta: _Context | None = None
    max_model_len: int | None = None  # vLLM
    context_length: int | None = None  # Ollama and gateways
    loaded_context_length: int | None = None  # LM Studio

    @property
    def window(self) -> int | None:
        stated = self.loaded_context_length or self.max_model_len or self.context_length
        return (self.meta and self.meta.n_ctx) or stated


class _Listing(msgspec.Struct):
    data: list[_Model] | None  # Ollama's is null when it has none


class _Running(msgspec.Struct):
    models: list[_Model]


class _Props(msgspec.Struct):
    default_generation_settings: _Context


def server_settings(base_url: str, model: str | None) -> dict[str, Any]:
    """The settings for `model`: an id, a unique part of one, or the server's only model."""
    base_url = base_url.rstrip("/").removesuffix("/chat/completions")
    keyed = {"api_key_env": KEY_VARIABLE} if key_in(KEY_VARIABLE) else {}
    if vendor := vendor_at(base_url):  # under its own name it gets its own protocol and quirks
        ids = list(catalogue.models(vendor))
        id = _choose(model, ids)[1] if model else lead_route(Config(), vendor, ids).model
        table = {"base_url": base_url, "models": [id], **keyed}
        return {"model": f"{vendor}/{id}", "providers": {vendor: table}}
    try:
        base_url, served = _listing(base_url, KEY_VARIABLE)
    except _NO_ANSWER as error:
        if model is None:
            advice = (
                f"Set {KEY_VARIABLE} to a key that it accepts."
                if getattr(error, "code", None) in (401, 403)
                else "Check that the server is running and that the address ends as it expects "
                "(often /v1), or pass --model."
            )
            raise OutriderError(
                f"Could not list the models at {base_url} ({error}). {advice}"
            ) from None
        served = {}
    talkers = [id for id in served if "embed" not in id.lower()]
    if model is None and len(talkers) != 1:
        raise UsageError(
            f"Choose a model with --model. The server has: {', '.join(served)[:1000] or 'none'}."
        )
    name, id = _choose(model or talkers[0], list(served))
    provider: dict[str, Any] = {"base_url": base_url, "models": [id], **keyed}
    if id in served and (window := served[id].window or _ask_window(base_url, id, KEY_VARIABLE)):
        provider["context_window"] = window
    return {"model": f"{name}/{id}", "providers": {name: provider}}


def learn_windows(config: Config, endpoints: Iterable[Endpoint]) -> None:
    """Ask the local servers in the user's tables. One that is off keeps what it last said."""
    lead = default_route(config, session_offers(config)).name
    for found in endpoints:
        url, key_variable = found.base_url or "", found.key_variable
        if _may_use_proxy(url):  # a hosted gateway, which is not asked at every start
            continue
        with suppress(*_NO_ANSWER):
            served = _listing(url, key_variable)[1]
            for id in found.unsized:
                name = id if id in served else f"{id}:latest"
                window = served[name].window if name in served else None
                if not window and f"{found.name}/{id}" == lead:  # asking may load the model
                    window = _ask_window(url, name, key_variable)
                if window and window > 0:
                    keep_window(url, id, window)


def _choose(model: str, served: list[str]) -> tuple[str, str]:
    """A provider's name and an id. What precedes a slash is a name only if the rest is served."""
    name, _, rest = model.partition("/")
    if model not in served and rest and (rest in served or name in (PROVIDER, DEEPSEEK)):
        return PROVIDER if name == DEEPSEEK else name, rest
    whole = [id for id in served if id in (model, f"{model}:latest")]
    fitting = whole or [id for id in served if model.lower() in id.lower()]
    if len(fitting) > 1:
        raise UsageError(f"{model!r} fits {', '.join(fitting)[:1000]}. Say which.")
    return PROVIDER, fitting[0] if fitting else model


def _listing(base_url: str, key_variable: str | None) -> tuple[str, dict[str, _Model]]:
    """People often leave out the /v1."""
    if not urlsplit(base_url).path:
        with suppress(*_NO_ANSWER):
            return _listing(f"{base_url}/v1", key_variable)
    listed = _get(f"{base_url}/models", key_variable, _Listing).data or ()
    return base_url, {model.id: model for model in listed if model.id}


def _ask_window(base_url: str, id: str, key_variable: str | None) -> int | None:
    """What the server really gives the model, which is often far less than the model could take."""
    root = re.sub(r"/v1$", "", base_url)
    for ask in (_ollama, _llama_cpp, _lm_studio):
        with suppress(*_NO_ANSWER):
            return ask(root, id, key_variable)
    return None


def _ollama(root: str, id: str, key_variable: str | None) -> int | None:
    """It settles the window when it loads the model, which an empty request makes it do."""
    running = _get(f"{root}/api/ps", key_variable, _Running).models
    if all(each.name != id for each in running):
        _get(f"{root}/api/generate", key_variable, msgspec.Raw, {"model": id, "stream": False})
        running = _get(f"{root}/api/ps", key_variable, _Running).models
    return next((each.window for each in running if each.name == id), None)


def _llama_cpp(root: str, id: str, key_variable: str | None) -> int | None:
    return _get(f"{root}/props", key_variable, _Props).default_generation_settings.n_ctx


def _lm_studio(root: str, id: str, key_variable: str | None) -> int | None:
    listed = _get(f"{root}/api/v0/models", key_variable, _Listing).data or ()
    return next((each.window for each in listed if each.id == id), None)


def _get(url: str, variable: str | None, shape: type[T], post: object = None) -> T:
    request = urllib.request.Request(url)
    if post:
        request.data = msgspec.json.encode(post)
        request.add_header("Content-Type", "application/json")
    if variable and (key := key_in(variable)):
        if not key.isprintable():
            raise UsageError(f"{variable} holds a line break or control character. Set it again.")
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    proxies = urllib.request.ProxyHandler(None if _may_use_proxy(url) else {})
    with urllib.request.build_opener(proxies).open(
        request, timeout=_LOADING if post else _PATIENCE
    ) as response:
        return msgspec.json.decode(response.read(2**24), type=shape)


def _may_use_proxy(url: str) -> bool:
    """A proxy would see the key in plain HTTP, and cannot reach this machine's own servers."""
    place = urlsplit(url)
    with suppress(ValueError):
        return place.scheme == "https" and ipaddress.ip_address(place.hostname or "").is_global
    return place.scheme == "https" and place.hostname != "localhost"
