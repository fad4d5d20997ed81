"""Translating oh-my-openagent's settings into ours. Whatever is left behind is listed."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from outrider.base.errors import UsageError
from outrider.config import keys, layers
from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.roles import DEFAULT_ROLE
from outrider.config.keys import Data, Key
from outrider.config.names import likely

_ROLES = (
    *("sisyphus", "hephaestus", "prometheus", "atlas", "sisyphus-junior", "athena"),
    *("athena-junior", "council-member", "metis", "momus", "oracle", "librarian", "explore"),
    "multimodal-looker",
)
_RENAMED = {
    ("background_task", "defaultConcurrency"): "max_parallel",
    ("background_task", "maxDepth"): "max_depth",
    ("runtime_fallback", "cooldown_seconds"): "fallback_cooldown",
}
_RENAMED_IN_ROLE = {"temperature": "temperature", "maxTokens": "max_tokens", "disable": "disabled"}
_FROM_CATEGORY = ("model", "fallback_models", "variant", "reasoningEffort", "temperature")
_TOOLS = {
    "edit": ["edit", "hashline_edit", "apply_patch"],
    "patch": ["apply_patch"],
    "webfetch": ["web_fetch"],
    "websearch": ["web_search"],
    "todowrite": ["todo_write"],
    "question": ["ask_user_question"],
}
_PERMISSIONS = {
    "edit": [*_TOOLS["edit"], "write", "str_replace_editor"],
    "bash": ["bash"],
    "webfetch": ["web_fetch"],
    "task": ["task"],
}
_NO_MATCH = "Outrider has no such setting"
_REASONS = {
    "prompt": "to replace a prompt, write a role file; prompt_append adds to one",
    "runtime_fallback": "fallback is always on; `fallbacks = []` switches it off for a role",
    "team_mode": "/team-mode needs no setting",
    "ralph_loop": "the ralph tool needs no setting",
    "disabled_mcps": "no MCP server runs unless it is listed under [mcp]",
    "disabled_providers": "only the providers that you set up are used",
    "lsp": "commands are not imported; add the server under [lsp]",
}


@dataclass
class Conversion:
    source: Path
    trusted: bool  # the user's own file, whose prompts may come from anywhere
    values: dict[Key, object] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

    def convert(self, data: Data) -> None:
        for name, value in data.items():
            at = (name,)
            match name, value:
                case ("$schema" | "_migrations", _) | (_, None):
                    pass
                case "agents", dict():
                    for agent, settings in value.items():
                        if role := self._role((*at, agent), agent):
                            settings = self._inherit((*at, agent), settings, data)
                            self._settings((*at, agent), ("roles", role), settings)
                case "categories", dict():
                    for category, settings in value.items():
                        self._settings((*at, category), (name, category.lower()), settings)
                case "background_task" | "runtime_fallback" | "skills", dict():
                    for inner, setting in value.items():
                        self._general((*at, inner), setting)
                case _:
                    self._general(at, value)
        self._keep_usable()

    def _keep_usable(self) -> None:
        """Settings that are valid one by one must not leave Outrider unable to start."""
        lead = str(self.values.get(("role",), DEFAULT_ROLE))
        if self.values.get(key := ("roles", lead, "disabled")):
            del self.values[key]
            self._skip(("agents", lead), "it leads new sessions, so it is not disabled")
        for name in dict.fromkeys(key[1] for key in self.values if key[0] == "categories"):
            if name not in CATEGORIES and likely(
                name, CATEGORIES
            ):  # or it passes for a misspelling
                self.values.setdefault(("categories", name, "description"), name)

    def _general(self, at: Key, value: Any) -> None:
        match at, value:
            case _ if at in _RENAMED:
                self._set(at, (_RENAMED[at],), value)
            case ("background_task", "staleTimeoutMs"), int() | float() if abs(value) < 1e15:
                self._set(at, ("child_idle_timeout",), value / 1000)
            case ("hashline_edit",), bool():
                self._set(at, ("edit_format",), "hashline" if value else "auto")
            case ("default_run_agent",), str():
                if role := self._role(at, value):
                    self._set(at, ("role",), role)
            case ("disabled_agents",), _:
                for name in self._names(at, value):
                    if role := self._role((*at, name), name):
                        self._set(at, ("roles", role, "disabled"), True)
            case ("disabled_skills",) | ("skills", "disable"), _:
                self._add(at, ("disabled_skills",), self._names(at, value))
            case ("disabled_tools",), _:
                for name in self._names(at, value):
                    self._add(at, ("disabled_tools",), _tools(name))
            case ("disabled_hooks",), _:
                for name in self._names(at, value):
                    if name.lower() == "comment-checker":
                        self._set(at, ("comments",), "off")
                    else:
                        self._skip((*at, name), "Outrider has no switch for this hook")
            case ("agents" | "categories",), _:
                self._skip(at, "it is not an object")
            case _:
                self._skip(at, _REASONS.get(at[0], _NO_MATCH))

    def _settings(self, above: Key, table: Key, settings: Any) -> None:
        """One agent or category."""
        if not isinstance(settings, dict):
            self._skip(above, "it is not an object")
            return
        for name, value in settings.items():
            at = (*above, name)
            match name, value:
                case _, None:
                    pass
                case _ if name in _RENAMED_IN_ROLE:
                    self._set(at, (*table, _RENAMED_IN_ROLE[name]), value)
                case "model", _:
                    self._set(at, (*table, "model"), self._model(at, value))
                case "variant", _ if settings.get("reasoningEffort"):
                    self._skip(at, "reasoningEffort is used instead")
                case "variant" | "reasoningEffort", _:
                    effort = (
                        value.strip().lower().replace("none", "off")
                        if type(value) is str
                        else value
                    )
                    self._set(at, (*table, "effort"), effort)
                case "fallback_models", _:
                    self._fallbacks(at, table, value if isinstance(value, list) else [value])
                case "ultrawork", _:
                    self._settings(at, (*table, name), value)
                case "description", _ if table[0] == "categories":
                    self._set(at, (*table, name), value)
                case "prompt_append", str():
                    self._prompt(at, table, value)
                case "prompt", str() if table == ("roles", "prometheus"):  # omo appends this one
                    self._prompt(at, table, value)
                case "tools", dict():
                    for tool, allowed in value.items():
                        self._deny((*at, tool), table, _tools(tool) if allowed is False else None)
                case "permission", dict():
                    for kind, rule in value.items():
                        denied = _PERMISSIONS.get(kind) if rule == "deny" else None
                        self._deny((*at, kind), table, denied)
                case _:
                    self._skip(at, _REASONS.get(name, _NO_MATCH))

    def _inherit(self, at: Key, settings: Any, data: Data) -> Any:
        """An agent that names a category takes the model settings that it lacks from there."""
        if not isinstance(name := keys.find(settings, ("category",)), str):
            return settings
        own = {key: value for key, value in settings.items() if key != "category"}
        if not isinstance(category := keys.find(data, ("categories", name)), dict):
            self._skip((*at, "category"), "this file does not define that category")
            return own
        has_effort = "variant" in own or "reasoningEffort" in own
        wanted = set(_FROM_CATEGORY) - ({"variant", "reasoningEffort"} if has_effort else set())
        return {key: value for key, value in category.items() if key in wanted} | own

    def _role(self, at: Key, name: str) -> str | None:
        role = name.partition("(")[0].strip().lower()  # "Prometheus (Planner)"
        if role not in _ROLES:
            self._skip(at, "there is no built-in role of that name; a role file can add one")
        return role if role in _ROLES else None

    def _model(self, at: Key, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        name, bracket, _ = value.partition("(")
        if bracket:
            self._skip(at, "the effort in brackets is dropped; set `effort` for the first model")
        return re.sub(r"(?i)^deepseek/", "deepseek-official/", name.strip())

    def _fallbacks(self, above: Key, table: Key, entries: list[Any]) -> None:
        key = (*table, "fallbacks")
        if not entries:
            self._set(above, key, [])
        for index, entry in enumerate(entries):
            at = (*above, str(index))
            if isinstance(entry, dict) and entry.keys() - {"model"}:
                self._skip(at, "only its model carries over; a fallback has no sampling of its own")
            model = entry.get("model") if isinstance(entry, dict) else entry
            self._add(at, key, [self._model(at, model)])

    def _prompt(self, at: Key, table: Key, text: str) -> None:
        if text.startswith("file://"):
            folder = self.source.parent
            try:
                path = (folder / Path(text.removeprefix("file://")).expanduser()).resolve()
                # The text would be sent to a model, so a stranger's file cannot name your files.
                home = folder.parent if folder.name == ".opencode" else folder
                if not (self.trusted or path.is_relative_to(home.resolve())):
                    raise UsageError("the file that it names is outside the project")
                text = layers.read(path).replace("\r\n", "\n").strip()
            except (UsageError, ValueError, RuntimeError) as error:
                self._skip(at, "".join(filter(str.isprintable, str(error))).rstrip("."))
                return
        key = (*table, "prompt_append")
        self._set(at, key, f"{self.values[key]}\n\n{text}" if key in self.values else text)

    def _deny(self, at: Key, table: Key, tools: list[str] | None) -> None:
        if tools is None:
            self._skip(at, "only denying a whole tool carries over")
        else:
            self._add(at, (*table, "deny_tools"), tools)

    def _names(self, at: Key, value: Any) -> list[str]:
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            return value
        self._skip(at, "it is not a list of names")
        return []

    def _add(self, at: Key, key: Key, items: list[Any]) -> None:
        have: Any = self.values.get(key, [])
        if new := [item for item in items if item not in have]:
            self._set(at, key, [*have, *new])

    def _set(self, at: Key, key: Key, value: object) -> None:
        try:
            json.dumps([key, value], ensure_ascii=False).encode()
            keys.check(key, value)
        except UsageError as error:
            self._skip(at, str(error).rstrip("."))
        except UnicodeEncodeError:
            self._skip(at, "it holds half of a Unicode character")
        else:
            self.values[key] = value

    def _skip(self, at: Key, reason: str) -> None:
        self.skipped.append(f"{keys.dotted(at)}: {reason}.")


def _tools(name: str) -> list[str]:
    return _TOOLS.get(name.lower(), [name])
