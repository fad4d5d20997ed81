"""The dsh plugins that Outrider uses. Each costs start-up time, so most wait until needed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from outrider.config.schema import Provider

NO_KEY = "OUTRIDER_NO_KEY"  # dsh wants a key even for a server that takes none
# dsh shortens the reply that it asks for so as to leave this many tokens of the window unused.
_UNUSED_TOKENS = 4096


@dataclass(frozen=True)
class Row:
    id: str
    name: str
    config: Mapping[str, Any] = field(default_factory=dict)

    def entry(self) -> dict[str, Any]:
        """The row as a profile patch holds it."""
        return {"id": self.id, "name": self.name, "config": self.config}


@dataclass(frozen=True)
class Plugins:
    """Rows to load on first use. A host that has `service` already skips the shared ones."""

    per_agent: tuple[Row, ...] = ()
    shared: tuple[Row, ...] = ()
    service: str | None = None


def dsh(name: str, /, **config: Any) -> Row:
    return Row(name, f"@deepseek-ai/dsh-{name}", config)


def provider_rows(providers: Mapping[str, Provider]) -> dict[str, Any]:
    """The user's providers as the `llm-pi-ai` row takes them."""
    return {
        name: {
            "api": provider.api,
            "baseURL": provider.base_url,
            "apiKeyEnv": provider.api_key_env or NO_KEY,
            "models": [{"id": model} for model in provider.models],
            "defaultContextWindow": _stated_window(provider),
            "defaultMaxTokens": _reply_tokens(provider),
            "streamIdleTimeoutMs": provider.idle_timeout * 1000,
            "defaultInput": ["text", "image"] if provider.images else ["text"],
        }
        for name, provider in providers.items()
    }


def compaction_rows(providers: Mapping[str, Provider]) -> list[Row]:
    # dsh keeps 64k tokens free by default, which switches compaction off for a small window.
    policies = [
        {
            "provider": name,
            "model": model,
            "headroomTokens": 1,
            "thresholdRatio": _compact_at(provider) / _stated_window(provider),
            "retainTokens": _compact_at(provider) // 5,
            "maxTokens": _reply_tokens(provider),
        }
        for name, provider in providers.items()
        for model in provider.models
    ]
    return [
        dsh("compaction-basic", modelPolicies=policies),
        dsh("compaction-tool-result-pruner", thresholdChars=8192, headChars=4096, tailChars=1024),
    ]


def _stated_window(provider: Provider) -> int:
    """Told the truth, dsh would ask for one-token replies once half of an 8k window is used."""
    return provider.context_window + max(0, _UNUSED_TOKENS - provider.context_window // 16)


def _compact_at(provider: Provider) -> int:
    """The rest of the window is for one more tool result and the summary."""
    window = provider.context_window
    return max(1, window // 2, window * 3 // 4 - 2048)


def _reply_tokens(provider: Provider) -> int:
    return provider.max_tokens or max(1, min(32_768, provider.context_window // 4))


WEB = Plugins(
    per_agent=(dsh("tool-web", fetch=True, searchTimeoutMs=60_000),),
    shared=(
        dsh("web", searchProvider="deepseek-official", fetchProvider="http"),
        dsh("web-search-deepseek", apiKeyEnv="DEEPSEEK_API_KEY"),
        dsh("web-fetch-http"),
    ),
    service="web",
)
IMAGES = Plugins(per_agent=(dsh("tool-fs", read=False, readImage=True, write=False, edit=False),))
HOST_TOOLS = {"web_fetch": WEB, "web_search": WEB, "read_image": IMAGES}
