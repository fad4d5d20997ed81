"""One streamed request to a scripted model. Every provider is asked in the Messages format."""

import asyncio
import contextlib
import itertools
import json
import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from outrider.core.messages import Failure, Refusal, Tokens
from outrider.core.models.failures import classify

FINISHES = {"tool_use": "tool-calls", "max_tokens": "max-tokens"}


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)  # tool_use blocks; a broken input stays a string
    usage: Tokens | None = None
    finish: str | None = None
    failure: Failure | None = None


def body(route, system, tools, entries):
    messages = [
        {"role": role, "content": [block for entry in group for block in entry.blocks]}
        for role, group in itertools.groupby(entries, lambda entry: entry.role)
    ]
    fields = {
        "model": route.model,
        "system": system,
        "messages": messages,
        "tools": [
            {"name": t.name, "description": t.description, "input_schema": t.parameters}
            for t in tools
        ],
        "max_tokens": route.max_tokens,
        "temperature": route.temperature,
        "output_config": route.reasoning_effort and {"effort": route.reasoning_effort},
    }
    return {name: value for name, value in fields.items() if value is not None}


async def send(provider, request, reply, on_delta):
    """Fills `reply` as the answer streams in. `provider` is None for DeepSeek."""
    url = urlsplit(provider.base_url if provider else os.environ["DEEPSEEK_BASE_URL"])
    assert url.hostname in ("127.0.0.1", "localhost"), "Tests talk only to their own servers."
    data = json.dumps(request).encode()
    head = f"POST {url.path.rstrip('/')}/messages HTTP/1.1\r\nContent-Length: {len(data)}\r\n\r\n"
    try:
        reader, writer = await asyncio.open_connection(url.hostname, url.port)
        with contextlib.closing(writer):
            writer.write(head.encode() + data)
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            if head.split()[1] != "200":
                reply.finish, reply.failure = "error", _refusal(head, await reader.read(2**16))
                return
            while size := int(await reader.readuntil(b"\r\n"), 16):
                for line in (await reader.readexactly(size + 2)).split(b"\n"):
                    if line.startswith(b"data: "):
                        await _take(json.loads(line[6:]), reply, on_delta)
    except (OSError, asyncio.IncompleteReadError):
        reply.finish, reply.failure = "error", Failure("TRANSPORT", "The connection failed")


def _refusal(head, data):
    body = data[data.index(b"{") : data.rindex(b"}") + 1].decode()
    wait = head.partition("Retry-After: ")[2].partition("\r")[0]
    return classify(Refusal(0, Failure(), int(head.split()[1]), wait, body))


async def _take(event, reply, on_delta):
    match event:
        case {"content_block": {"type": "tool_use"} as block}:
            reply.calls.append(block)
        case {"delta": {"text": text}}:
            reply.text += text
            await on_delta("text", text)
        case {"delta": {"partial_json": text}}:
            try:
                reply.calls[-1]["input"] = json.loads(text or "{}")
            except ValueError:
                reply.calls[-1]["input"] = text
            await on_delta("call", text)
        case {"delta": {"stop_reason": reason}, "usage": usage}:
            reply.finish = {"tool_use": "tool-calls", "max_tokens": "max-tokens"}.get(
                reason, "stop"
            )
            cached = usage["cache_read_input_tokens"]
            reply.usage = Tokens(usage["input_tokens"], usage["output_tokens"], cached)
