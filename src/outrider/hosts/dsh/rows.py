"""The dsh plugins that Outrider uses. Each costs start-up time, so most wait until needed."""

from collections.abc import Mapping
from typing import Any

import msgspec

from outrider.config.schema import Provider
from outrider.core.models import catalogue
from outrider.core.models.providers import Endpoint, Model
from outrider.core.models.route import family
from outrider.hosts.dsh.launch import NO_KEY

# dsh shortens the reply that it asks for so as to leave this many tokens of the window unused.
_UNUSED_TOKENS = 4096
_PINGS_ALONE = 30 * 60 * 1000  # milliseconds that a reply may consist of nothing else
_MESSAGES_QUIRKS = ("forceAdaptiveThinking", "supportsTemperature", "allowEmptySignature")
_COMPLETIONS_QUIRKS = (
    *("thinkingFormat", "supportsReasoningEffort", "maxTokensField"),
    "requiresReasoningContentOnAssistantMessages",
)


class Row(msgspec.Struct, frozen=True):
    id: str
    name: str
    config: Mapping[str, Any] = {}

    def entry(self) -> dict[str, Any]:
        """The row as a profile patch holds it."""
        return {"id": self.id, "name": self.name, "config": self.config}


class Plugins(msgspec.Struct, frozen=True):
    """Rows to load on first use. A host that has `service` already skips the shared ones."""

    per_agent: tuple[Row, ...] = ()
    shared: tuple[Row, ...] = ()
    service: str | None = None
    needs: tuple["Plugins", ...] = ()


def dsh(name: str, /, **config: Any) -> Row:
    return Row(name, f"@deepseek-ai/dsh-{name}", config)


def provider_rows(providers: Mapping[str, Provider]) -> dict[str, Any]:
    """The providers as the `llm-pi-ai` row takes them."""
    rows = {}
    for name, table in providers.items():
        found = Endpoint(name, table)
        row = {
            "api": found.api,
            "baseURL": found.base_url,
            "apiKeyEnv": found.key_variable or NO_KEY,
            "models": [_model_row(found, found.model(id)) for id in found.ids],
            "streamIdleTimeoutMs": table.idle_timeout * 1000 + _PINGS_ALONE,
        }
        rows[name] = {key: value for key, value in row.items() if value is not None}
    return rows


def idle_limits(providers: Mapping[str, Provider]) -> dict[str, float]:
    """Milliseconds, for the bridge to enforce: dsh's own limit does not see a server's pings."""
    return {name: table.idle_timeout * 1000 for name, table in providers.items()}


def _model_row(found: Endpoint, model: Model) -> dict[str, Any]:
    """Limits go on each model, as a provider's defaults lose to the catalogue."""
    row: dict[str, Any] = {
        "id": model.id,
        "contextWindow": _stated_window(model),
        "maxTokens": model.max_tokens,
        "input": ["text", "image"] if model.images else ["text"],
    }
    if found.native and model.id in catalogue.models(found.name):
        return row
    spelt = model.entry.thinking_level_map if model.entry else {}
    efforts = {e: spelt.get(e) or (None if e == "off" else e) for e in model.efforts}
    return row | {"reasoningEfforts": efforts or False, "compat": _quirks(found, model)}


def _quirks(found: Endpoint, model: Model) -> dict[str, Any]:
    """What dsh knows of a model only under its maker's name, and what any server can take."""
    known, kind = model.entry.compat if model.entry else {}, family(model.id)
    if model.api == "openai-responses":
        return {"supportsStrictMode": True}  # so that `strict: false` is said, not left out
    if model.api == "anthropic-messages":
        return {key: known[key] for key in _MESSAGES_QUIRKS if key in known}
    if model.api != "openai-completions":
        return {}
    quirks: dict[str, Any] = {"supportsStore": False, "supportsDeveloperRole": False}
    if kind != "gpt" or not model.entry:
        quirks["maxTokensField"] = "max_tokens"  # Ollama, among others, ignores the newer name
    if kind == "claude":
        quirks["cacheControlFormat"] = "anthropic"
    return quirks | {
        key: known[key] for key in _COMPLETIONS_QUIRKS if found.vendor and key in known
    }


def compaction_rows(providers: Mapping[str, Provider]) -> list[Row]:
    # dsh keeps 64k tokens free by default, which switches compaction off for a small window.
    endpoints = [Endpoint(name, table) for name, table in providers.items()]
    policies = [
        {
            "provider": found.name,
            "model": model.id,
            "headroomTokens": 1,
            "thresholdRatio": _compact_at(model) / _stated_window(model),
            "retainTokens": _compact_at(model) // 5,
            "maxTokens": model.max_tokens,
        }
        for found in endpoints
        for model in map(found.model, found.ids)
    ]
    return [
        dsh("compaction-basic", modelPolicies=policies),
        dsh("compaction-tool-result-pruner", thresholdChars=8192, headChars=4096, tailChars=1024),
    ]


def _stated_window(model: Model) -> int:
    """Told the truth, dsh would ask for one-token replies once half of an 8k window is used."""
    return model.window + max(0, _UNUSED_TOKENS - model.window // 16)


def _compact_at(model: Model) -> int:
    """The rest of the window is for one more tool result and the summary."""
    return max(1, model.window // 2, model.window * 3 // 4 - 2048)


WEB = Plugins(
    per_agent=(dsh("tool-web", fetch=True, searchTimeoutMs=60_000),),
    shared=(
        dsh("web", searchProvider="deepseek-official", fetchProvider="http"),
        dsh("web-search-deepseek", apiKeyEnv="DEEPSEEK_API_KEY"),
        dsh("web-fetch-http"),
    ),
    service="web",
)
LOGS = Plugins(
    shared=(dsh("session-query-sqlite", path=":memory:", openAt="never"),), service="sessionQuery"
)
_DIRECTORY = Plugins(shared=(dsh("working-directory"),), service="workingDirectory")
SUBAGENTS = Plugins(
    shared=(
        dsh("subagent", maxActiveSubagents=1000),  # the limits are Outrider's own
        dsh("subagent-spawn-in-process", providerName="spawn"),
        dsh("subagent-fork-in-process", providerName="fork"),
    ),
    service="subagents",
    needs=(_DIRECTORY, LOGS),
)
IMAGES = Plugins(
    per_agent=(dsh("tool-fs", read=False, readImage=True, write=False, edit=False),),
    needs=(_DIRECTORY,),
)
HOST_TOOLS = {"web_fetch": WEB, "web_search": WEB, "read_image": IMAGES}
