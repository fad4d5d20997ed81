"""The `skill` tool. Only the project's own skills are named before the model searches."""

import asyncio
from collections.abc import Iterable
from typing import Any

import msgspec

from outrider.base.errors import ToolError
from outrider.base.phrases import some
from outrider.config.catalog.files import Source
from outrider.config.catalog.frontmatter import handle
from outrider.config.catalog.skills import Skill, find_skills, project_skills, search
from outrider.core.agent import Agent
from outrider.core.feature import Feature, RunTool, Step
from outrider.core.lookup import LOOKUP
from outrider.core.session import Session
from outrider.core.tool import Call, Tool, ToolResult, description

MATCHES, BESIDE_TOOLS = 8, 3
MAX_SUMMARY = 300
MAX_NAMES = 200
MAX_ANNOUNCED = 2_000  # characters, or about 500 tokens, however many skills a project has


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
        from outrider.features.commands.expansion import expand

        source = Source(skill.path, skill.repository)
        return skill.instructions(await expand(call.agent, skill.body(), source, None))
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


def announcement(skills: list[Skill]) -> str:
    """Descriptions get shorter as there are more skills, and then only names are left."""
    head = 'This project\'s skills. When one fits the task, first call skill with {"name": …}:'
    room = MAX_ANNOUNCED - len(head)
    for width in (MAX_SUMMARY, 150, 80, 40):
        lines = [f"{skill.name}: {skill.description[:width]}" for skill in skills]
        if len(text := "\n".join(lines)) < room:
            return f"{head}\n{text}"
    names = [skill.name for skill in skills]
    most = max(n for n in range(1, MAX_ANNOUNCED // 3) if len(some(names, n)) < room - 40)
    return f"{head}\n{some(names, most)}. Give query to search them."


SKILL = Tool("skill", description(__file__), Args, _skill, hint="query")


class Skills(Feature):
    _announced = ""

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            off = set(map(handle, self.session.config.disabled_skills))
            found = project_skills(self.session.workspace.project).values()
            offered = [s for s in found if not (s.manual or s.problem or s.name in off)]
            self._announced = announcement(offered) if offered else ""

    async def before_step(self, agent: Agent, step: Step) -> None:
        if self._announced and SKILL.name in agent.tools:
            agent.tell(self._announced, "skills")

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
