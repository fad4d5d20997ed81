"""`task`, the specialists by their own names, and `subagent_fork`."""

import asyncio
import functools
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from outrider.base.errors import ToolError
from outrider.base.phrases import capped, short
from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.frontmatter import handle
from outrider.config.catalog.roles import WORKER, Role
from outrider.core.agent import Agent, Identity
from outrider.core.arguments import HIDDEN
from outrider.core.children import require_prompt, started
from outrider.core.feature import Feature, Step
from outrider.core.host import Start
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.features.agents.workers import enabled_categories, worker
from outrider.features.context.skills import enabled_skills

SPECIALISTS = ("explore", "librarian", "oracle", "metis", "momus", "multimodal-looker")
BUILT_IN = (*SPECIALISTS, WORKER, "hephaestus", "atlas", "athena-junior", "council-member")
GENERAL = ("general", "general-purpose", "worker", "default")  # the worker, in other harnesses
MAX_ANNOUNCED = 4_000  # characters
DESCRIPTION = description(__file__)
FORK = "Hand a task to a copy of yourself that has seen this conversation up to the last turn."


class Args(msgspec.Struct):
    prompt: str
    description: str = ""
    subagent_type: str = ""
    category: str = ""
    load_skills: Annotated[list[str], HIDDEN] = []
    run_in_background: bool = False
    task_id: str = ""


class Brief(msgspec.Struct):
    prompt: str
    description: str = ""
    run_in_background: bool = False


class Tasks(Feature):
    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        tool = functools.partial(Tool, parallel=True, groups=("task",))
        yield tool("task", DESCRIPTION, Args, self._task, listed=True)
        yield tool("subagent_fork", FORK, Brief, self._fork)
        for role in self._roles():
            if role.name in SPECIALISTS:
                run = functools.partial(self._named, role)
                yield tool(role.name, role.description, Brief, run, hint=None)

    async def before_step(self, agent: Agent, step: Step) -> None:
        """The user's own come as a message, so that the tool list is the same everywhere."""
        if "task" not in agent.tools:
            return
        own = [
            f"subagent_type {r.name}: {r.description}"
            for r in self._roles()
            if r.name not in BUILT_IN
        ]
        own += [f"subagent_type {name}: {text}" for name, text in self._others().items() if text]
        categories = self.session.config.categories
        own += [
            f"category {n}: {categories[n].description}"
            for n in enabled_categories(self.session)
            if n not in CATEGORIES
        ]
        if own:
            width = max(60, min(200, MAX_ANNOUNCED // len(own)))  # a project may have hundreds
            lines = capped([line[:width] for line in own], MAX_ANNOUNCED // width)
            agent.tell(f"task also takes:\n{lines}", "tasks")

    def _roles(self) -> list[Role]:
        return [r for r in self.session.roles() if r.kind != "primary" and not r.hidden]

    def _others(self) -> dict[str, str]:
        return {k: v for f in self.session.features for k, v in f.subagent_types().items()}

    async def _named(self, role: Role, call: Call, brief: Brief) -> ToolResult:
        return await self._task(
            call, Args(subagent_type=role.name, **msgspec.structs.asdict(brief))
        )

    async def _fork(self, call: Call, brief: Brief) -> ToolResult:
        parent = call.agent
        require_prompt(brief.prompt)
        label = short(brief.description or brief.prompt)
        identity = msgspec.structs.replace(parent.identity, label=label, model=parent.route.name)
        child = self.session.children.create(parent, identity)
        return await self._start(call, child, brief.prompt, "fork", brief.run_in_background)

    async def _task(self, call: Call, args: Args) -> ToolResult:
        require_prompt(args.prompt)
        children, prompt = self.session.children, self._with_skills(args)
        for feature in self.session.features:
            kind, label = args.subagent_type, args.description
            if taken := await feature.take_task(call, kind, prompt, label, args.task_id):
                return taken
        if args.task_id:
            child = children.find(call.agent, args.task_id)
            children.require_idle(child)
            return await self._start(call, child, prompt, "resume", args.run_in_background)
        child = children.create(call.agent, self._identity(call.agent, args))
        return await self._start(call, child, prompt, "spawn", args.run_in_background)

    def _identity(self, parent: Agent, args: Args) -> Identity:
        label = args.description or args.prompt
        name, names = handle(args.subagent_type), [role.name for role in self._roles()]
        if name in ("", WORKER) or (name in GENERAL and name not in names):
            return worker(self.session, label, args.category)
        # Denying a specialist's own tool denies it here too.
        names = [n for n in names if n not in SPECIALISTS or n in parent.tools]
        if name not in names:
            names += self._others()
            raise ToolError(
                f"Unknown subagent_type {name!r}. Use one of: {', '.join(names)}. For a general "
                "worker, leave it out."
            )
        return Identity(name, short(label))

    def _with_skills(self, args: Args) -> str:
        if not args.load_skills:
            return args.prompt
        skills = enabled_skills(self.session)
        bodies = []
        for name in map(handle, args.load_skills):
            if name not in skills or skills[name].manual:
                raise ToolError(f"There is no skill {name!r}. Search with the skill tool.")
            bodies.append(skills[name].instructions())
        return "\n\n".join([*bodies, args.prompt])

    async def _start(
        self, call: Call, child: Agent, prompt: str, start: Start, background: bool
    ) -> ToolResult:
        children = self.session.children
        if background:
            children.in_background(call.agent, children.run(child, prompt, start), child.id)
            return started(child.id, child.id, child.role.name)
        try:
            return (await children.run(child, prompt, start)).result()
        except asyncio.CancelledError:
            children.interrupted(child)
            raise
