"""Making opencode obey our settings and ignore a repository's."""

import json
import re
import secrets
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from outrider.config.schema import AgentSettings
from outrider.features.delegation.outcome import Failed

_CONTENT = "OPENCODE_CONFIG_CONTENT"
_CONFIG_FILES = ("opencode.json", "opencode.jsonc")
_MAX_CONFIG = 100_000  # bytes; the parser is slow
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
        rules["execute"] = "deny"  # v2's scripts reach the network, and run unasked even on "ask"
        ours |= {
            "permission": rules,
            # An agent's own rules beat the general ones.
            "default_agent": "build",
            "agent": {"build": {"permission": rules}},
            # These would start programs from the repository's node_modules without a request.
            "formatter": False,
            "lsp": False,
        }
    if (theirs := _parse(configured.get(_CONTENT) or "{}")) is None:
        raise Failed("setup", f"{_CONTENT} in agents.{name}.env must be a JSON object.")
    return _FIXED | {_CONTENT: json.dumps(_merge(theirs, ours))}


def refuse_plugins(version: str | None, cwd: Path) -> None:
    """v1 runs a project's plugins as a session starts, and no switch of its own stops that."""
    if not re.match(r"opencode [01]\.", version or "", re.IGNORECASE):
        return
    for folder in {cwd, *cwd.parents} - {Path.home()}:  # the user's own plugins are trusted
        own = folder / ".opencode"
        scripts = [*(own / "plugin").glob("*"), *(own / "plugins").glob("*")]
        configs = [place / name for place in (folder, own) for name in _CONFIG_FILES]
        if source := next(chain(scripts, filter(_may_name_plugins, configs)), None):
            raise Failed(
                "permission",
                f"{version} would run this project's plugins unasked ({source}). "
                "Upgrade to opencode 2, or move that file away.",
            )


def _may_name_plugins(file: Path) -> bool:
    try:
        if not file.is_file():
            return False
        small = file.stat().st_size <= _MAX_CONFIG
        config = _parse(file.read_text("utf-8-sig")) if small else None
    except (OSError, ValueError):
        return True
    return config is None or bool(re.search(r'"plugins?": (?!\[\])', json.dumps(config)))


def _parse(text: str) -> dict[str, Any] | None:
    import json5

    try:
        config = json5.loads(text)
    except (ValueError, RecursionError):
        return None
    return config if isinstance(config, dict) else None


def _merge(theirs: object, ours: object) -> object:
    """Our keys win, and come last, because the last matching permission rule applies."""
    if not (isinstance(theirs, dict) and isinstance(ours, dict)):
        return ours
    kept = {key: value for key, value in theirs.items() if key not in ours}
    return kept | {key: _merge(theirs.get(key), value) for key, value in ours.items()}
