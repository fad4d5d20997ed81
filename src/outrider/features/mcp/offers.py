"""A running server's tools, resources and prompts, in Outrider's terms."""

import contextlib
import hashlib
import re
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from mcp import Client

from outrider.base.errors import OutriderError, UsageError
from outrider.core.tool import Call, Tool, ToolResult
from outrider.features.commands.expansion import Arguments
from outrider.features.mcp.connection import McpConnection, every
from outrider.features.mcp.content import ContentReader
from outrider.features.mcp.names import namespace

MAX_DESCRIPTION = 2_000
MAX_NAME = 64  # providers refuse a longer one
Connect = Callable[[Call], Awaitable[McpConnection]]


class ResourceArgs(msgspec.Struct):
    uri: str = ""


def tools(connection: McpConnection, connect: Connect) -> Iterator[Tool[Any]]:
    server = connection.server.name
    tool = partial(Tool, writes=True, groups=("mcp", namespace(server)))
    if connection.has_resources:
        about = f"List the resources (files, documents, data) of {server}, or give uri to read one."
        yield tool(_name(server, "resources"), about, ResourceArgs, partial(_resources, connect))
    for each in connection.tools:
        about = (each.description or "")[:MAX_DESCRIPTION]
        run, schema = partial(_call, connect, each.name), each.input_schema or {"type": "object"}
        yield tool(_name(server, each.name), about, dict, run, parameters=schema)


def _name(server: str, tool: str) -> str:
    name = f"{namespace(server)}__{tool}"
    if len(name) <= MAX_NAME and re.fullmatch(r"[\w-]+", name, re.ASCII):
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:4]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[: MAX_NAME - 5]}_{digest}"


async def _call(connect: Connect, name: str, call: Call, given: dict[str, Any]) -> ToolResult:
    connection, reading = await connect(call), ContentReader(call.session.workspace.scratch)
    result = await connection.ask(lambda client: client.call_tool(name, given))
    text = reading.result(result)
    if result.is_error:
        return ToolResult(f"MCP server {connection.server.name}: {text}", failed=True)
    await _attach(call, reading.images)
    return ToolResult(text)


async def _attach(call: Call, images: list[Path]) -> None:
    """The host adds to a result the image that it last read for that call, if the model sees."""
    if images and "read_image" in call.agent.tools:
        with contextlib.suppress(OutriderError):
            given = {"file_path": str(images[0])}
            await call.session.host.run_tool(call.agent.id, call.id, "read_image", given)


async def _resources(connect: Connect, call: Call, args: ResourceArgs) -> str:
    connection, reading = await connect(call), ContentReader(call.session.workspace.scratch)
    if not args.uri:
        return reading.bounded(await connection.ask(_listing))
    found = await connection.ask(lambda client: client.read_resource(args.uri))
    text = reading.blocks(found.contents)
    await _attach(call, reading.images)
    return text


async def _listing(client: Client) -> str:
    found = [(each.uri, each) for each in await every(client.list_resources, "resources")]
    with contextlib.suppress(Exception):  # many servers do not know the request
        patterns = await every(client.list_resource_templates, "resource_templates")
        found += [(each.uri_template, each) for each in patterns]
    lines = (f"{uri}: {(each.description or each.name)[:200]}" for uri, each in found)
    return "\n".join(lines) or "It lists none."


async def prompt_text(connection: McpConnection, name: str, typed: str, scratch: Path) -> str:
    """The user's words fill its arguments in order. The last takes all that are left."""
    server, known = connection.server.name, {p.name.lower(): p for p in connection.prompts}
    if not (prompt := known.get(name.lower())):
        choices = "; ".join(connection.usage(each) for each in known.values()) or "none"
        raise UsageError(f"The MCP server {server} has no prompt {name!r}. It has: {choices}.")
    wanted, words = prompt.arguments or [], Arguments(typed, "").words
    if len(words) > len(wanted) > 0:
        words[len(wanted) - 1 :] = [" ".join(words[len(wanted) - 1 :])]
    given = {each.name: word for each, word in zip(wanted, words, strict=False)}
    if any(each.required and each.name not in given for each in wanted):
        raise UsageError(f"Give it its arguments: {connection.usage(prompt)}")
    found = await connection.ask(lambda client: client.get_prompt(prompt.name, given))
    return ContentReader(scratch).blocks(message.content for message in found.messages)
