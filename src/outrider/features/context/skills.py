"""The `skill` tool. No skill is named in a request until the model searches."""

import asyncio
from collections.abc import Iterable
from typing import Any

import msgspec

from outrider.base.errors import ToolError
from outrider.base.phrases import some
from outrider.config.catalog.frontmatter import handle
from outrider.config.catalog.skills import Skill, find_skills, search
from outrider.core.agent import Agent
from outrider.core.feature import Feature, RunTool
from outrider.core.lookup import LOOKUP
from outrider.core.session import Session
from outrider.core.tool import Call, Tool, ToolResult, description

MATCHES, BESIDE_TOOLS = 8, 3
MAX_SUMMARY = 300
MAX_NAMES = 200


class Args(msgspec.Struct):
    query: str = ""
    name: str = ""


def enabled_skills(session: Session) -> dict[str, Skill]:
    off = set(map(handle, session.config.disabled_skills))
    return {
        name: skill
        for name, skill in find_skills(session.workspace.project).items()
        if name not in off
    }


async def _skill(call: Call, args: Args) -> str:
    skills = await asyncio.to_thread(enabled_skills, call.session)
    if skill := skills.get(handle(args.name)):
        if skill.manual:
            raise ToolError(f"Only the user can start this skill, by typing /{skill.name}.")
        return skill.instructions()
    if found := search(skills, args.query or args.name)[:MATCHES]:
        text = _listing(found)
    else:
        names = sorted(name for name, skill in skills.items() if not skill.manual)
        text = f"Nothing matches. The skills are: {some(names, MAX_NAMES)}."
    if args.name:
        raise ToolError(f"There is no skill {args.name!r}. {text}")
    return text


def _listing(skills: list[Skill]) -> str:
    lines = (f"{skill.name}: {skill.description[:MAX_SUMMARY]}" for skill in skills)
    return "\n".join(['Skills, each loaded by calling skill with {"name": …}:', *lines])


SKILL = Tool("skill", description(__file__), Args, _skill, parallel=True)


class Skills(Feature):
    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        yield SKILL

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        """A search for a tool finds skills too: the model cannot know which it needs."""
        result, tools = await run(), call.agent.tools
        if call.tool.name != LOOKUP.name or SKILL.name not in tools:
            return result
        wanted = str(call.arguments.get("query") or call.arguments.get("name") or "")
        if wanted not in tools:
            skills = await asyncio.to_thread(enabled_skills, self.session)
            if found := search(skills, wanted)[:BESIDE_TOOLS]:
                result.add(_listing(found))
        return result
