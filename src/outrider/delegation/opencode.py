"""The variables that make opencode obey our settings and ignore a repository's."""

import json
import secrets
from collections.abc import Mapping
from typing import Any

from outrider.config.schema import AgentSettings
from outrider.delegation.outcome import Failed

_CONTENT = "OPENCODE_CONFIG_CONTENT"
# opencode uses these unasked by default. `*_*` covers MCP tools and leaving the directory.
_GUARDED = ("*_*", "bash", "edit", "webfetch", "websearch", "subagent")
_FIXED = {
    # A repository's opencode.json and .opencode could grant permissions, load plugins and
    # redirect requests. v2 prefers the second name.
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    "OPENCODE_CONFIG_PROJECT_DISABLE": "1",
    # Only v1 reads this. It forwards no permission request from its subagents, which then hang.
    "OPENCODE_PERMISSION": '{"task": "deny"}',
    # v1 serves its whole API on a loopback port, to anyone unless there is a password.
    "OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe(),
}


def variables(name: str, settings: AgentSettings, configured: Mapping[str, str]) -> dict[str, str]:
    """Every agent gets them, since any command may be a wrapper around opencode."""
    ours: dict[str, Any] = {
        key: model
        for key, model in (("model", settings.model), ("small_model", settings.small_model))
        if model
    }
    if settings.permission != "allow":
        # A rejected request ends opencode's turn, whereas without the tool it can still answer.
        rules = dict.fromkeys(_GUARDED, "ask" if settings.permission == "ask" else "deny")
        ours |= {
            "permission": rules,
            # An agent's own rules beat the general ones.
            "default_agent": "build",
            "agent": {"build": {"permission": rules}},
            # These would start programs from the repository's node_modules without a request.
            "formatter": False,
            "lsp": False,
        }
    theirs = _parse(name, configured[_CONTENT]) if configured.get(_CONTENT) else {}
    return _FIXED | {_CONTENT: json.dumps(_merge(theirs, ours))}


def _parse(name: str, text: str) -> dict[str, Any]:
    import json5

    try:
        config = json5.loads(text)
    except (ValueError, RecursionError):
        config = None
    if not isinstance(config, dict):
        raise Failed("setup", f"{_CONTENT} in agents.{name}.env must be a JSON object.")
    return config


def _merge(theirs: object, ours: object) -> object:
    """Our keys win, and come last, because the last matching permission rule applies."""
    if not (isinstance(theirs, dict) and isinstance(ours, dict)):
        return ours
    kept = {key: value for key, value in theirs.items() if key not in ours}
    return kept | {key: _merge(theirs.get(key), value) for key, value in ours.items()}
