"""Which tools a request lists, and the one tool through which the rest are reached."""

import dataclasses
from typing import Any

import msgspec

from outrider.base.errors import ToolError
from outrider.config.catalog.ranking import rank
from outrider.core import arguments
from outrider.core.agent import Agent
from outrider.core.messages import ToolEvent, ToolSchema
from outrider.core.tool import Call, Tool, description

MATCHES = 5
DEEPEST = 100  # of a call's arguments


class Args(msgspec.Struct):
    name: str = ""
    arguments: dict[str, Any] | None = None
    query: str = ""


async def _describe(call: Call, args: Args) -> str:
    tools = call.agent.tools if args.name in call.agent.tools else await _discover(call.agent)
    if args.name in tools:
        found = [args.name]
    else:
        unlisted = {t.name: t.description for t in tools.values() if not t.listed}
        found = rank(args.query or args.name, unlisted)[:MATCHES]
        if not found:
            return f"Nothing matches. You have: {', '.join(tools)}."
    return "\n".join(msgspec.json.encode(tools[name].schema).decode() for name in found)


LOOKUP = Tool("tool", description(__file__), Args, _describe, listed=True)


def equip(agent: Agent) -> list[ToolSchema]:
    """Work out `agent.tools`, and give the schemas that its requests list."""
    offered = (tool for feature in agent.session.features for tool in feature.tools(agent))
    tools = [tool for tool in offered if agent.may_use(tool)]
    if agent.role.tools is not None:  # a short list costs less than looking things up
        named = {name for name in agent.role.tools if not name.startswith("mcp")}
        tools = [dataclasses.replace(t, listed=t.listed or t.name in named) for t in tools]
    # MCP tools come and go, so naming them here would change the cached prefix.
    wants_mcp = any(name.startswith("mcp") for name in agent.role.tools or ())
    if wants_mcp or not all(tool.listed for tool in tools):
        told = [t for t in tools if not (t.listed or t.hint is None or "mcp" in t.groups)]
        names = " ".join(f"{t.name}({t.hint})" if t.hint else t.name for t in told)
        tools.append(dataclasses.replace(LOOKUP, description=f"{LOOKUP.description} {names}"))
    agent.tools = {tool.name: tool for tool in tools}
    return [tool.schema for tool in agent.tools.values() if tool.listed]


async def _discover(agent: Agent) -> dict[str, Tool[Any]]:
    for feature in agent.session.features:
        await feature.discover_tools(agent)
    equip(agent)
    return agent.tools


async def resolve(agent: Agent, event: ToolEvent) -> Call:
    """The call that the model means, so that every guard sees past the lookup tool."""
    name = event.name
    given: dict[str, Any] = {}
    try:
        given = arguments.as_object(name, arguments.decode(name, event.arguments))
        if name == LOOKUP.name and name in agent.tools and given.get("arguments") is not None:
            name = str(given.get("name"))
            given = arguments.as_object(name, given["arguments"])
        if _too_deep(given):
            given = {}
            raise ToolError(
                f"The arguments of {name} are nested more than {DEEPEST} deep. Send a flatter call."
            )
        tool = _named(name, agent.tools) or _named(name, await _discover(agent))
        if tool is None:
            raise ToolError(
                f"{name} is not available to {agent.role.name} on this model. "
                f"You have: {', '.join(agent.tools)}."
            )
    except ToolError as error:
        return Call(agent, event.id, _refusal(name, error), given, error)
    return Call(agent, event.id, tool, given)


def _too_deep(given: object) -> bool:
    level: list[Any] = [given]
    for _ in range(DEEPEST):
        inside = (held.values() if isinstance(held, dict) else held for held in level)
        if not (level := [v for values in inside for v in values if isinstance(v, dict | list)]):
            return False
    return True


def _named(name: str, tools: dict[str, Tool[Any]]) -> Tool[Any] | None:
    """Models bring spellings such as `todowrite` and `WebFetch` from other harnesses."""
    alike = (tool for own, tool in tools.items() if arguments.fold(own) == arguments.fold(name))
    return tools.get(name) or next(alike, None)


def _refusal(name: str, error: ToolError) -> Tool[Any]:
    async def refuse(call: Call, args: object) -> str:
        raise error

    return Tool(name, "", dict, refuse)
