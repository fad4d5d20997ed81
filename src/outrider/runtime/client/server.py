"""`--base-url`: a server as a provider, with no configuration."""

import ipaddress
import re
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from outrider.base.errors import OutriderError, UsageError
from outrider.config.schema import Config
from outrider.core.models import catalogue
from outrider.core.models.credentials import key_in
from outrider.core.models.default import lead_route
from outrider.core.models.providers import vendor_at
from outrider.core.models.route import DEEPSEEK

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
        base_url, served = _listing(base_url)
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
    if id in served and (window := served[id].window or _ask_window(base_url, id)):
        provider["context_window"] = window
    return {"model": f"{name}/{id}", "providers": {name: provider}}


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


def _listing(base_url: str) -> tuple[str, dict[str, _Model]]:
    """People often leave out the /v1."""
    if not urlsplit(base_url).path:
        with suppress(*_NO_ANSWER):
            return _listing(f"{base_url}/v1")
    return base_url, {m.id: m for m in _get(f"{base_url}/models", _Listing).data or () if m.id}


def _ask_window(base_url: str, id: str) -> int | None:
    """What the server really gives the model, which is often far less than the model could take."""
    root = re.sub(r"/v1$", "", base_url)
    for ask in (_ollama, _llama_cpp, _lm_studio):
        with suppress(*_NO_ANSWER):
            return ask(root, id)
    return None


def _ollama(root: str, id: str) -> int | None:
    """It settles the window when it loads the model, which an empty request makes it do."""
    running = _get(f"{root}/api/ps", _Running).models
    if all(each.name != id for each in running):
        _get(f"{root}/api/generate", msgspec.Raw, {"model": id, "stream": False})
        running = _get(f"{root}/api/ps", _Running).models
    return next((each.window for each in running if each.name == id), None)


def _llama_cpp(root: str, id: str) -> int | None:
    return _get(f"{root}/props", _Props).default_generation_settings.n_ctx


def _lm_studio(root: str, id: str) -> int | None:
    listed = _get(f"{root}/api/v0/models", _Listing).data or ()
    return next((each.window for each in listed if each.id == id), None)


def _get(url: str, shape: type[T], post: object = None) -> T:
    request = urllib.request.Request(url)
    if post:
        request.data = msgspec.json.encode(post)
        request.add_header("Content-Type", "application/json")
    if key := key_in(KEY_VARIABLE):
        if not key.isprintable():
            raise UsageError(
                f"{KEY_VARIABLE} holds a line break or control character. Set it again."
            )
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
