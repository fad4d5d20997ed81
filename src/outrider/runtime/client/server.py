"""`--base-url`: an OpenAI-compatible server as a provider, with no configuration."""

import os
import urllib.request
from http.client import HTTPException
from typing import Any

import msgspec

from outrider.base.errors import OutriderError, UsageError
from outrider.core.models.route import DEEPSEEK

KEY_VARIABLE = "OUTRIDER_API_KEY"  # never another provider's, which would go to this server
PROVIDER = "custom"


class _Meta(msgspec.Struct):
    n_ctx: int | None = None  # llama.cpp


class _Model(msgspec.Struct):
    id: str
    meta: _Meta | None = None
    max_model_len: int | None = None  # vLLM
    context_length: int | None = None  # OpenRouter


class _Listing(msgspec.Struct):
    data: list[_Model]


def server_settings(base_url: str, model: str | None) -> dict[str, Any]:
    """The settings for `model`, which is `provider/id`, a bare id, or the server's only model."""
    base_url = base_url.rstrip("/").removesuffix("/chat/completions")
    try:
        served = {entry.id: entry for entry in _models(base_url)}
    except (OSError, HTTPException, ValueError, msgspec.DecodeError) as error:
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
    if model is None and len(served) != 1:
        raise UsageError(
            f"Choose a model with --model. The server has: {', '.join(served)[:1000] or 'none'}."
        )
    name, id = PROVIDER, model or next(iter(served))
    if id not in served and "/" in id:
        name, _, id = id.partition("/")
    name = PROVIDER if name == DEEPSEEK else name
    provider: dict[str, Any] = {"base_url": base_url, "models": [id]}
    if entry := served.get(id):
        window = (entry.meta and entry.meta.n_ctx) or entry.max_model_len or entry.context_length
        provider |= {"context_window": window} if window else {}
    if os.environ.get(KEY_VARIABLE):
        provider["api_key_env"] = KEY_VARIABLE
    return {"model": f"{name}/{id}", "providers": {name: provider}}


def _models(base_url: str) -> list[_Model]:
    request = urllib.request.Request(f"{base_url}/models")
    if key := os.environ.get(KEY_VARIABLE, "").strip():
        if not key.isprintable():
            raise UsageError(
                f"{KEY_VARIABLE} holds a line break or control character. Set it again."
            )
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    with urllib.request.urlopen(request, timeout=5) as response:
        return msgspec.json.decode(response.read(2**24), type=_Listing).data
