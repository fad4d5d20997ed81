"""A provider request as omp has encoded it, in any of the three dialects."""

import re
from typing import Any

from outrider.core.messages import Minimal, ToolSchema
from outrider.features.anchoring.phase import BASH, EDITOR, Phase, prompt_for

Json = dict[str, Any]
COMPLETIONS, MESSAGES, RESPONSES = APIS = (
    "openai-completions",
    "anthropic-messages",
    "openai-responses",
)
_IDENTITY = re.compile(r"(?:\AYou are omp's |^§ Role\n).+\n+", re.M)  # in omp 19, and in 18
# Opens a message in each request of a side turn: a title, a guess at the next prompt, `/btw`.
SIDE_TURN = "<system-reminder>\nEphemeral side-channel turn"
_DATE = re.compile(r"\A<system-reminder>\nToday: .*?</system-reminder>\s*", re.S)
_RULES = re.compile(r"^<((?:\w+-)?rules|dir-context|instructions)>\n.*?^</\1>", re.M | re.S)
# With OAuth shaping omp sends `_bash`. It takes the plain name back as well.
_PLAIN = {f"_{name}": name for name in (BASH, EDITOR)}


class Payload:
    """Changes `body` in place."""

    def __init__(self, api: str, body: Json) -> None:
        self._api, self.body = api, body
        self._history = "input" if api == RESPONSES else "messages"
        self._field = "instructions" if api == RESPONSES else "system"
        messages = body.get(self._history, [])
        others = (n for n, m in enumerate(messages) if m.get("role") not in ("system", "developer"))
        self._leading = 0 if self._field in body else next(others, 0)

    def is_step(self, prompt: str) -> bool:
        """Whether the agent with this prompt may call tools in it. Advisors have other prompts."""
        callable = self.body.get("tool_choice") not in ("none", {"type": "none"})
        own = any(prompt in _text(part) for part in self._system)
        aside = any(map(_opens_side_turn, self.body.get(self._history, [])))
        return bool(self.body.get("tools")) and callable and own and not aside

    def rules(self) -> str:
        """The project's instructions, as the system prompt has them."""
        return "\n".join(m[0] for part in self._system for m in _RULES.finditer(_text(part)))

    def anchor(self, phase: Phase, preset: Minimal, prompt: str, guidance: list[str]) -> None:
        if phase is not Phase.OFF:
            self._unprefix()
            self._lead(phase, preset.persona, prompt)
        if phase is Phase.OPENING:
            self._open(preset, guidance)
            return
        tools = self.body["tools"]
        self.body["tools"] = kept = [tool for tool in tools if _name(tool) != EDITOR]
        if kept and "cache_control" in tools[-1]:
            kept[-1]["cache_control"] = tools[-1]["cache_control"]

    @property
    def _system(self) -> list[Any]:
        """Its parts: leading messages, blocks, or one text."""
        own = self.body.get(self._field, self.body.get(self._history, [])[: self._leading])
        return own if isinstance(own, list) else [own]

    def _lead(self, phase: Phase, persona: str, prompt: str) -> None:
        # What comes before omp's own prompt is another product's identity, from OAuth shaping.
        parts = self._system
        parts = parts[next(n for n, part in enumerate(parts) if prompt in _text(part)) :]
        own = [_IDENTITY.sub("", _text(parts[0]), count=1), *map(_text, parts[1:])]
        parts = list(map(_with_text, parts, prompt_for(phase, persona, own)))
        if self._field not in self.body:
            self.body[self._history][: self._leading] = parts
        else:
            self.body[self._field] = parts if isinstance(self.body[self._field], list) else parts[0]

    def _unprefix(self) -> None:
        contents = (message.get("content") for message in self.body[self._history])
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        for item in (*self.body["tools"], *blocks, self.body.get("tool_choice")):
            if isinstance(item, dict) and item.get("name") in _PLAIN:
                item["name"] = _PLAIN[item["name"]]

    def _open(self, preset: Minimal, guidance: list[str]) -> None:
        offered = set(map(_name, self.body["tools"]))
        pair = (tool for tool in (preset.bash, preset.editor) if tool.name in offered)
        self.body["tools"] = [self._encode(tool) for tool in pair]
        self.body.pop("tool_choice", None)  # it may name a tool that is no longer there
        messages = self.body[self._history]
        self.body[self._history] = [m for m in messages if _keep_words(m, guidance)]

    def _encode(self, tool: ToolSchema) -> Json:
        named = {"name": tool.name, "description": tool.description}
        if self._api == MESSAGES:
            return named | {"input_schema": tool.parameters}
        function = named | {"parameters": tool.parameters}
        if self._api == RESPONSES:
            return {"type": "function"} | function
        return {"type": "function", "function": function}


def _name(tool: Json) -> str:
    name = tool.get("function", tool).get("name", "")
    return _PLAIN.get(name, name)


def _text(part: Any) -> str:
    if isinstance(part, list):
        return "\n".join(map(_text, part))
    return part if isinstance(part, str) else _text(part.get("content", part.get("text")) or "")


def _opens_side_turn(message: Json) -> bool:
    content = message.get("content") or []
    texts = [content] if isinstance(content, str) else [b.get("text", "") for b in content]
    return message.get("role") != "tool" and any(text.startswith(SIDE_TURN) for text in texts)


def _with_text(part: Any, text: str) -> Any:
    if isinstance(part, list):
        return [_with_text(part[-1], text)]
    if isinstance(part, str):
        return text
    key = "content" if "content" in part else "text"
    return part | {key: _with_text(part[key], text)}


def _keep_words(message: Json, guidance: list[str]) -> bool:
    """Take omp's additions out of a message, and say whether anything is left."""

    def cleaned(text: str) -> str:
        return "" if text.strip() in map(str.strip, guidance) else _DATE.sub("", text)

    content = message.get("content")
    if message.get("role") in ("assistant", "tool") or not content:
        return True
    if isinstance(content, str):
        message["content"] = cleaned(content)
    else:
        blocks = (b | {"text": cleaned(b["text"])} if "text" in b else b for b in content)
        message["content"] = [block for block in blocks if block.get("text") != ""]
    return bool(message["content"])
