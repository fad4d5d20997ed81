"""The profile of a dsh without a page: the rows that a run needs, and the bridge."""

from collections.abc import Mapping
from typing import Any

from outrider.config.schema import Provider
from outrider.hosts.dsh.launch import PLUGIN, dsh_home
from outrider.hosts.dsh.rows import Row, compaction_rows, dsh, idle_limits, provider_rows


def addon_row() -> Row:
    """Shortens the start of any dsh that we launch."""
    return Row("outrider-addon", str(PLUGIN / "addon.mjs"), {"folder": str(dsh_home() / "addons")})


def headless_rows(providers: Mapping[str, Provider]) -> list[Row]:
    """The whole profile. It starts from nothing, so nothing that reports home can be in it."""
    rows = [
        addon_row(),
        Row("timer", "@deepseek-ai/cordis-plugin-timer"),
        *map(dsh, ("llm", "session", "session-projection", "agent", "tools", "system-prompt")),
        dsh("agent-loop", agents=[], maxParallelToolCalls=1000),  # 10 would cap max_parallel
        dsh("llm-retry"),
        dsh("llm-deepseek-api-key"),
        dsh("session-persistence-jsonl", root=str(dsh_home() / "sessions")),
        dsh("attachment-local"),
        dsh("fs-local"),
        dsh("token-meter"),
        *compaction_rows(providers),
        dsh("compaction-image-offload"),
    ]
    if providers:
        rows.append(dsh("llm-pi-ai", providers=provider_rows(providers)))
    return rows


def headless_patch(providers: Mapping[str, Provider]) -> list[dict[str, Any]]:
    bridge = Row("outrider", str(PLUGIN / "bridge.mjs"), {"fd": 0, "idle": idle_limits(providers)})
    return [{"insert": [row.entry() for row in (*headless_rows(providers), bridge)]}]
