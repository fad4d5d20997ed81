"""A reply as server-sent events: `start`, perhaps `think`, any number of `text`, then `finish`."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass

from outrider.testing.actions import Call, Json
from outrider.testing.request import Api, BilledTokens, Request, dumps
from outrider.testing.rules import mark, signature


def arguments_of(call: Call) -> str:
    return call.arguments if isinstance(call.arguments, str) else dumps(call.arguments)


def _event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {dumps({'type': kind, **fields})}\n\n"


def _data(chunk: Json) -> str:
    return f"data: {dumps(chunk)}\n\n"


@dataclass
class _Reply:
    request: Request
    said: str = ""
    thoughts: int = 0

    def __post_init__(self) -> None:
        self.id, self.model = self._id("msg"), self.request.model
        self.signature = signature(self.request.maker)
        self.output: list[Json] = []

    def _id(self, prefix: str) -> str:
        return f"{prefix}_{mark(self.request.maker, bool(self.thoughts))}{os.urandom(9).hex()}"

    def error(self, body: Json) -> str:
        return _data(body)


class Messages(_Reply):
    """Anthropic Messages."""

    def start(self, tokens: BilledTokens) -> str:
        message = {"id": self.id, "type": "message", "role": "assistant", "model": self.model}
        usage = self._usage(tokens._replace(output=0))
        return _event("message_start", message={**message, "content": [], "usage": usage})

    def think(self, text: str) -> str:
        at, self.thoughts = self.thoughts, self.thoughts + 1
        thought = {"type": "thinking_delta", "thinking": text}
        signed = {"type": "signature_delta", "signature": self.signature}
        return (
            _event(
                "content_block_start", index=at, content_block={"type": "thinking", "thinking": ""}
            )
            + "".join(_event("content_block_delta", index=at, delta=d) for d in (thought, signed))
            + _event("content_block_stop", index=at)
        )

    def error(self, body: Json) -> str:
        return _event("error", error=body["error"])

    def text(self, text: str) -> str:
        at = self.thoughts
        opening = _event(
            "content_block_start", index=at, content_block={"type": "text", "text": ""}
        )
        delta = _event("content_block_delta", index=at, delta={"type": "text_delta", "text": text})
        events = delta if self.said else opening + delta
        self.said += text
        return events

    def finish(self, calls: Sequence[Call], tokens: BilledTokens) -> str:
        events = [_event("content_block_stop", index=self.thoughts)] if self.said else []
        for index, call in enumerate(calls, start=self.thoughts + len(events)):
            block = {"type": "tool_use", "id": self._id("call"), "name": call.name, "input": {}}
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
            "cache_creation_input_tokens": tokens.written,
            "output_tokens": tokens.output,
        }


class Completions(_Reply):
    """OpenAI chat completions."""

    def start(self, tokens: BilledTokens) -> str:
        return self._chunk({"role": "assistant"})

    def think(self, text: str) -> str:
        self.thoughts += 1
        if "/" not in self.model:
            return self._chunk({"reasoning_content": text})
        detail = {"type": "reasoning.text", "text": text, "signature": self.signature}  # OpenRouter
        return self._chunk({"reasoning": text, "reasoning_details": [detail]})

    def text(self, text: str) -> str:
        return self._chunk({"content": text})

    def finish(self, calls: Sequence[Call], tokens: BilledTokens) -> str:
        events = []
        for index, call in enumerate(calls):
            function = {"name": call.name, "arguments": arguments_of(call)}
            entry = {
                "index": index,
                "id": self._id("call"),
                "type": "function",
                "function": function,
            }
            if index == 0 and self.model.startswith("gemini"):
                entry["extra_content"] = {"google": {"thought_signature": self.signature}}
            events.append(self._chunk({"tool_calls": [entry]}))
        usage = {
            "prompt_tokens": tokens.input + tokens.cached + tokens.written,
            "prompt_tokens_details": {
                "cached_tokens": tokens.cached,
                "cache_write_tokens": tokens.written,
            },
            "completion_tokens": tokens.output,
            "total_tokens": sum(tokens),
        }
        events.append(self._chunk({}, "tool_calls" if calls else "stop", usage=usage))
        return "".join(events) + "data: [DONE]\n\n"

    def _chunk(self, delta: Json, finish: str | None = None, **extra: object) -> str:
        head = {"id": self.id, "object": "chat.completion.chunk", "created": 0, "model": self.model}
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return _data({**head, "choices": choices, **extra})


class Responses(_Reply):
    """OpenAI Responses."""

    def start(self, tokens: BilledTokens) -> str:
        return _event("response.created", response=self._response("in_progress", []))

    def think(self, text: str) -> str:
        at, self.thoughts = self.thoughts, self.thoughts + 1
        item: Json = {"type": "reasoning", "id": self._id("rs"), "summary": []}
        done = item | {"summary": [{"type": "summary_text", "text": text}]}
        if "reasoning.encrypted_content" in self.request.body.get("include", []):
            done["encrypted_content"] = self.signature
        self.output.append(done)
        return (
            _event("response.output_item.added", output_index=at, item=item)
            + _event("response.reasoning_summary_text.delta", output_index=at, delta=text)
            + _event("response.output_item.done", output_index=at, item=done)
        )

    def error(self, body: Json) -> str:
        error = {"code": body["error"]["code"], "message": body["error"]["message"]}
        return _event("response.failed", response=self._response("failed", []) | {"error": error})

    def text(self, text: str) -> str:
        item = self._message("in_progress", [])
        opening = _event("response.output_item.added", output_index=self.thoughts, item=item)
        opening += self._part("response.content_part.added", part=self._output_text())
        delta = self._part("response.output_text.delta", delta=text)
        events = delta if self.said else opening + delta
        self.said += text
        return events

    def finish(self, calls: Sequence[Call], tokens: BilledTokens) -> str:
        events, output = [], self.output
        if self.said:
            output.append(self._message("completed", [self._output_text()]))
            events += [
                self._part("response.output_text.done", text=self.said),
                self._part("response.content_part.done", part=self._output_text()),
                _event("response.output_item.done", output_index=self.thoughts, item=output[-1]),
            ]
        for index, call in enumerate(calls, start=len(output)):
            arguments = arguments_of(call)
            item = {"type": "function_call", "id": self._id("fc"), "call_id": self._id("call")}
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
            "input_tokens": tokens.input + tokens.cached + tokens.written,
            "input_tokens_details": {
                "cached_tokens": tokens.cached,
                "cache_write_tokens": tokens.written,
            },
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
        return _event(kind, item_id=self.id, output_index=self.thoughts, content_index=0, **fields)


class Gemini(_Reply):
    """Google's streamGenerateContent."""

    def start(self, tokens: BilledTokens) -> str:
        return ""

    def think(self, text: str) -> str:
        self.thoughts += 1
        return _data({"candidates": [self._candidate([{"text": text, "thought": True}])]})

    def text(self, text: str) -> str:
        return _data({"candidates": [self._candidate([{"text": text}])]})

    def finish(self, calls: Sequence[Call], tokens: BilledTokens) -> str:
        parts: list[Json] = [
            {"functionCall": {"name": call.name, "args": json.loads(arguments_of(call))}}
            for call in calls
        ]
        for first in parts[:1]:
            first["thoughtSignature"] = self.signature
        usage = {
            "promptTokenCount": tokens.input + tokens.cached,
            "cachedContentTokenCount": tokens.cached,
            "candidatesTokenCount": tokens.output - self.thoughts,
            "thoughtsTokenCount": self.thoughts,
            "totalTokenCount": sum(tokens),
        }
        candidate = self._candidate(parts) | {"finishReason": "STOP"}
        return _data({"candidates": [candidate], "usageMetadata": usage})

    def _candidate(self, parts: list[Json]) -> Json:
        return {"content": {"role": "model", "parts": parts}, "index": 0}


Stream = Messages | Completions | Responses | Gemini
STREAMS: dict[Api, type[Stream]] = {
    "messages": Messages,
    "completions": Completions,
    "responses": Responses,
    "gemini": Gemini,
}
