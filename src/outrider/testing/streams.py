"""A reply as server-sent events: `start`, any number of `text`, then `finish`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from outrider.testing.actions import Call, Json
from outrider.testing.request import Api, dumps


class BilledTokens(NamedTuple):
    input: int  # uncached
    cached: int
    output: int


def _id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(10).hex()}"


def arguments_of(call: Call) -> str:
    return call.arguments if isinstance(call.arguments, str) else dumps(call.arguments)


def _event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {dumps({'type': kind, **fields})}\n\n"


@dataclass
class _Reply:
    model: str
    said: str = ""

    def __post_init__(self) -> None:
        self.id = _id("msg")


class Messages(_Reply):
    """Anthropic Messages."""

    def start(self, tokens: BilledTokens) -> str:
        message = {"id": self.id, "type": "message", "role": "assistant", "model": self.model}
        usage = self._usage(tokens._replace(output=0))
        return _event("message_start", message={**message, "content": [], "usage": usage})

    def text(self, text: str) -> str:
        opening = _event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        delta = _event("content_block_delta", index=0, delta={"type": "text_delta", "text": text})
        events = delta if self.said else opening + delta
        self.said += text
        return events

    def finish(self, calls: Sequence[Call], tokens: BilledTokens) -> str:
        events = [_event("content_block_stop", index=0)] if self.said else []
        for index, call in enumerate(calls, start=len(events)):
            block = {"type": "tool_use", "id": _id("call"), "name": call.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": arguments_of(call)}
            events += [
                _event("content_block_start", index=index, content_block=block),
                _event("content_block_delta", index=index, delta=delta),
                _event("content_block_stop", index=index),
            ]
        stop = {"stop_reason": "tool_use" if calls else "end_turn"}
        events.append(_event("message_delta", delta=stop, usage=self._usage(tokens)))
        return "".join(events) + _event("message_stop")

    def _usage(self, tokens: BilledTokens) -> Json:
        return {
            "input_tokens": tokens.input,
            "cache_read_input_tokens": tokens.cached,
            "output_tokens": tokens.output,
        }


class Completions(_Reply):
    """OpenAI chat completions."""

    def start(self, tokens: BilledTokens) -> str:
        return self._chunk({"role": "assistant"})

    def text(self, text: str) -> str:
        return self._chunk({"content": text})

    def finish(self, calls: Sequence[Call], tokens: BilledTokens) -> str:
        events = []
        for index, call in enumerate(calls):
            function = {"name": call.name, "arguments": arguments_of(call)}
            entry = {"index": index, "id": _id("call"), "type": "function", "function": function}
            events.append(self._chunk({"tool_calls": [entry]}))
        usage = {
            "prompt_tokens": tokens.input + tokens.cached,
            "prompt_tokens_details": {"cached_tokens": tokens.cached},
            "completion_tokens": tokens.output,
            "total_tokens": sum(tokens),
        }
        events.append(self._chunk({}, "tool_calls" if calls else "stop", usage=usage))
        return "".join(events) + "data: [DONE]\n\n"

    def _chunk(self, delta: Json, finish: str | None = None, **extra: object) -> str:
        head = {"id": self.id, "object": "chat.completion.chunk", "created": 0, "model": self.model}
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return f"data: {dumps({**head, 'choices': choices, **extra})}\n\n"


class Responses(_Reply):
    """OpenAI Responses."""

    def start(self, tokens: BilledTokens) -> str:
        return _event("response.created", response=self._response("in_progress", []))

    def text(self, text: str) -> str:
        item = self._message("in_progress", [])
        opening = _event("response.output_item.added", output_index=0, item=item)
        opening += self._part("response.content_part.added", part=self._output_text())
        delta = self._part("response.output_text.delta", delta=text)
        events = delta if self.said else opening + delta
        self.said += text
        return events

    def finish(self, calls: Sequence[Call], tokens: BilledTokens) -> str:
        events, output = [], []
        if self.said:
            output.append(self._message("completed", [self._output_text()]))
            events += [
                self._part("response.output_text.done", text=self.said),
                self._part("response.content_part.done", part=self._output_text()),
                _event("response.output_item.done", output_index=0, item=output[0]),
            ]
        for index, call in enumerate(calls, start=len(output)):
            arguments = arguments_of(call)
            item = {"type": "function_call", "id": _id("fc"), "call_id": _id("call")}
            item |= {"name": call.name, "arguments": "", "status": "in_progress"}
            where = {"output_index": index, "item_id": item["id"]}
            output.append(item | {"arguments": arguments, "status": "completed"})
            events += [
                _event("response.output_item.added", output_index=index, item=item),
                _event("response.function_call_arguments.delta", **where, delta=arguments),
                _event("response.function_call_arguments.done", **where, arguments=arguments),
                _event("response.output_item.done", output_index=index, item=output[-1]),
            ]
        usage = {
            "input_tokens": tokens.input + tokens.cached,
            "input_tokens_details": {"cached_tokens": tokens.cached},
            "output_tokens": tokens.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": sum(tokens),
        }
        response = self._response("completed", output) | {"usage": usage}
        return "".join(events) + _event("response.completed", response=response)

    def _response(self, status: str, output: list[Json]) -> Json:
        head = {"id": f"resp_{self.id}", "object": "response", "created_at": 0, "model": self.model}
        return {**head, "status": status, "output": output}

    def _message(self, status: str, content: list[Json]) -> Json:
        head = {"type": "message", "id": self.id, "role": "assistant"}
        return {**head, "status": status, "content": content}

    def _output_text(self) -> Json:
        return {"type": "output_text", "text": self.said, "annotations": []}

    def _part(self, kind: str, **fields: object) -> str:
        return _event(kind, item_id=self.id, output_index=0, content_index=0, **fields)


Stream = Messages | Completions | Responses
STREAMS: dict[Api, type[Stream]] = {
    "messages": Messages,
    "completions": Completions,
    "responses": Responses,
}
