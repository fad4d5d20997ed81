"""One model request, read the same way whichever API carried it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from outrider.testing.actions import Action, Call, Json

Api = Literal["messages", "completions", "responses", "gemini"]
ENDPOINTS: dict[Api, str] = {
    "messages": "/messages",
    "completions": "/chat/completions",
    "responses": "/responses",
    "gemini": ":streamGenerateContent",
}
_MAKERS = {"deepseek": "deepseek", "claude": "claude", "gpt": r"gpt-\d", "gemini": "gemini"}
_RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")
_TITLE = re.compile(r"\btitle\b", re.IGNORECASE)


class BilledTokens(NamedTuple):
    input: int  # neither read from the cache nor written to it
    cached: int
    output: int
    written: int = 0


def api_of(path: str) -> Api | None:
    """The model API that a URL path belongs to."""
    path = path.partition("?")[0]
    return next((api for api, suffix in ENDPOINTS.items() if path.endswith(suffix)), None)


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _call(name: str, arguments: str) -> str:
    try:
        return f"{name} {dumps(json.loads(arguments or '{}'))}"
    except ValueError:  # a malformed call, replayed as the model wrote it
        return f"{name} {arguments}"


def _render(content: Any) -> str:
    """The text a model would see: no call ids, cache markers or JSON envelope."""
    match content:
        case None | str():
            return content or ""
        case list():
            return "\n".join(map(_render, content))
        case {"function": {"name": name, "arguments": arguments}} | {
            "type": "function_call",
            "name": name,
            "arguments": arguments,
        }:
            return _call(name, arguments)
        case {"type": "reasoning"}:
            return _render(content.get("summary"))
        case {"type": "tool_use"}:
            return f"{content['name']} {dumps(content['input'])}"
        case {"type": kind} if kind in _RESULTS:
            return _render(content.get("content") or content.get("output"))
    return str(content.get("text") or content.get("thinking") or f"[{content.get('type')}]")


def _as_message(item: Json) -> Json:
    """The Responses API lists calls and results beside messages, without a role."""
    if "role" in item:
        return item
    return {"role": "tool" if item.get("type") in _RESULTS else "assistant", "content": [item]}


def _from_gemini(part: Json) -> Json:
    """A part as the block that Anthropic Messages has for it."""
    match part:
        case {"functionCall": call}:
            block = {"id": call.get("id"), "name": call["name"], "input": call.get("args", {})}
            return {"type": "tool_use", "signature": part.get("thoughtSignature"), **block}
        case {"functionResponse": result}:
            content = [*result["response"].values(), *map(_from_gemini, result.get("parts", []))]
            return {"type": "tool_result", "tool_use_id": result.get("id"), "content": content}
        case {"thought": True}:
            return {"type": "thinking", "thinking": part["text"]}
    return {"type": "text" if "text" in part else "image", "text": part.get("text")}


def _sets_effort(item: Json) -> bool:
    empty = item.get("role") == "system" and item.get("content") == []
    return empty or item.get("type") == "configuration_update"


def _text(message: Json) -> str:
    parts = (message.get(key) for key in ("reasoning_content", "content", "tool_calls"))
    return "\n".join(_render(part) for part in parts if part)


@dataclass(eq=False)
class Request:
    """What the model was sent. Header names are lower case; times are `time.monotonic()`."""

    path: str
    body: Json = field(repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    wire_bytes: int = 0
    received: float = 0.0
    answered: float = 0.0  # stays 0 until the reply ends
    side: bool = False  # a title or compaction request, answered outside the script
    action: Action | None = None
    calls: list[Call] = field(default_factory=list)  # the tool calls that were sent back
    hung_up: bool = False  # the client left during a `Stall`
    billed: BilledTokens | None = None  # the usage that a finished reply reported

    @property
    def model(self) -> str:
        in_path = re.search(r"/models/(.+):", self.path)
        return str(self.body.get("model", in_path[1] if in_path else ""))

    @property
    def api(self) -> Api:
        return api_of(self.path) or "messages"

    @property
    def maker(self) -> str:
        """Whose rules hold for its model: deepseek, claude, gpt, gemini, or nobody's."""
        return next((name for name, mark in _MAKERS.items() if re.search(mark, self.model)), "")

    @property
    def conversation(self) -> list[Json]:
        """The messages after the system prompt, as they were sent, but each with a `role`."""
        return self._split[1]

    @property
    def compaction(self) -> bool:
        """Only dsh's DeepSeek adapter sends the header."""
        worded = "as a compaction engine" in "".join(self.messages[-1:]).partition("\n")[0]
        return worded or "x-deepseek-harness-compact" in self.headers

    @property
    def title(self) -> bool:
        """Whether this looks like a harness asking for a session title."""
        return not self.tools and bool(_TITLE.search(self.system[:400]))

    @cached_property
    def tools(self) -> list[Json]:
        """Each offered tool as `name`, `description` and `parameters`."""
        given = self.body.get("tools") or []
        # Gemini groups its tools, and the Responses API may put some in a namespace.
        groups = (t.get("functionDeclarations") or t.get("tools") or [t] for t in given)
        specs = (tool.get("function", tool) for group in groups for tool in group)
        schemas = ("parameters", "input_schema", "parametersJsonSchema")
        return [
            {
                "name": spec.get("name") or spec.get("type"),
                "description": spec.get("description", ""),
                "parameters": next((spec[key] for key in schemas if spec.get(key)), {}),
            }
            for spec in specs
        ]

    @property
    def tool_names(self) -> list[str]:
        return [tool["name"] for tool in self.tools]

    @cached_property
    def catalog(self) -> list[str]:
        """The tools as text."""
        return [dumps(tool) for tool in self.tools]

    @cached_property
    def _split(self) -> tuple[list[Json], list[Json]]:
        items = self.body.get("messages") or self.body.get("input") or []
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        messages = [_as_message(item) for item in items if not _sets_effort(item)]
        for content in self.body.get("contents", []):
            role = "assistant" if content["role"] == "model" else "user"
            messages.append({"role": role, "content": [*map(_from_gemini, content["parts"])]})
        others = (i for i, m in enumerate(messages) if m["role"] not in ("system", "developer"))
        start = next(others, len(messages))
        return messages[:start], messages[start:]

    @cached_property
    def system(self) -> str:
        own = self.body.get("system") or self.body.get("instructions")
        own = own or self.body.get("systemInstruction", {}).get("parts")
        return _render([*([own] if own else []), *(m["content"] for m in self._split[0])])

    @cached_property
    def messages(self) -> list[str]:
        """The conversation after the system prompt, each message as `<role>text`."""
        return [f"<{message['role']}>{_text(message)}" for message in self._split[1]]

    @property
    def text(self) -> str:
        """All of `messages`, joined."""
        return "\n".join(self.messages)

    @property
    def last(self) -> str:
        """Everything after the last assistant message: tool results, notices, the new prompt."""
        messages = self._split[1]
        start = max((i + 1 for i, m in enumerate(messages) if m["role"] == "assistant"), default=0)
        return "\n".join(map(_text, messages[start:]))

    def instructions(self) -> Iterator[str]:
        """The system prompt and user-written text, without tool results or the model's words."""
        yield self.system
        for message in self._split[1]:
            if message["role"] in ("assistant", "tool"):
                continue
            content = message.get("content")
            if isinstance(content, list):
                content = [block for block in content if block.get("type") not in _RESULTS]
            yield _render(content)

    @property
    def prompt(self) -> list[str]:
        """Tools, system prompt and messages, in the order that a prefix cache sees them."""
        return [*self.catalog, self.system, *self.messages]

    def extends(self, earlier: "Request") -> bool:
        """Whether all of `earlier` is a prefix of this request, so a provider's cache holds."""
        *settled, tail = earlier.prompt
        rest = self.prompt[len(settled) :]
        # Text may join the last message when no reply came between, as after an error.
        return self.prompt[: len(settled)] == settled and bool(rest) and rest[0].startswith(tail)
