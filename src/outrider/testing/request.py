"""One model request, read the same way whichever API carried it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from outrider.testing.actions import Action, Call, Json

Api = Literal["messages", "completions", "responses"]
ENDPOINTS: dict[Api, str] = {
    "messages": "/messages",
    "completions": "/chat/completions",
    "responses": "/responses",
}
_RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")
_TITLE = re.compile(r"\btitle\b", re.IGNORECASE)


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

    @property
    def model(self) -> str:
        return str(self.body.get("model", ""))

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
        specs = (tool.get("function", tool) for tool in self.body.get("tools") or [])
        return [
            {
                "name": spec.get("name") or spec.get("type"),
                "description": spec.get("description", ""),
                "parameters": spec.get("parameters") or spec.get("input_schema") or {},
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
        messages = [_as_message(item) for item in items]
        others = (i for i, m in enumerate(messages) if m["role"] not in ("system", "developer"))
        start = next(others, len(messages))
        return messages[:start], messages[start:]

    @cached_property
    def system(self) -> str:
        own = self.body.get("system") or self.body.get("instructions")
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
