"""Usage, tool calls and timing, read from a provider's reply as it streams past."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from outrider.testing.actions import Json

_TEXT_KEYS = ("text", "content", "thinking", "reasoning", "reasoning_content", "partial_json")
_ENVELOPES = ("message", "response", "delta", "content_block", "item")
_LISTS = ("choices", "tool_calls", "content", "output")


def _parts(value: Any) -> Iterator[Json]:
    """An event and the objects within it, in any of the three APIs, streamed or not."""
    if isinstance(value, list):
        for item in value:
            yield from _parts(item)
    elif isinstance(value, dict):
        yield value
        for key in (*_ENVELOPES, *_LISTS):
            yield from _parts(value.get(key))


@dataclass
class Reading:
    """One reply. Times are `time.monotonic()`."""

    first_token: float | None = None
    calls: dict[str, str] = field(default_factory=dict)  # id: tool name
    characters: int = 0
    final: bool = False  # the closing usage has come, which alone counts the output
    _usage: Json = field(default_factory=dict)
    _rest: bytes = b""

    def feed(self, chunk: bytes) -> None:
        """Take the next piece of an event stream."""
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self.take(line[5:])

    def take(self, document: bytes) -> None:
        """Take one event, or a whole reply that was not streamed."""
        with suppress(ValueError):  # such as the closing [DONE]
            parts = list(_parts(json.loads(document)))
            for part in parts:
                self._note(part)
            if any(part.get("usage") for part in parts):
                self.final = parts[0].get("type") != "message_start"

    def _note(self, part: Json) -> None:
        self._usage |= {key: n for key, n in (part.get("usage") or {}).items() if n}
        function = part.get("function") or {}
        if part.get("type") in ("tool_use", "function_call", "custom_tool_call"):
            self.calls[part.get("call_id") or part.get("id", "")] = part.get("name", "")
        elif function.get("name"):
            self.calls[part.get("id") or str(len(self.calls))] = function["name"]
        texts = [*map(part.get, (*_TEXT_KEYS, "delta")), function.get("arguments")]
        self.characters += sum(len(text) for text in texts if isinstance(text, str))
        if self.first_token is None and (self.characters or self.calls):
            self.first_token = time.monotonic()

    @property
    def tokens(self) -> tuple[int, int, int, int] | None:
        """Uncached input, cache reads, cache writes and output, if the provider reported them."""
        usage = self._usage
        if not usage:
            return None
        details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
        # OpenAI's APIs count cache reads within the input; Anthropic's counts them beside it.
        within = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens", 0)
        return (
            usage.get("prompt_tokens", usage.get("input_tokens", 0)) - within,
            within or usage.get("cache_read_input_tokens", 0),
            usage.get("cache_creation_input_tokens", 0),
            usage.get("completion_tokens", 0) or usage.get("output_tokens", 0),
        )
