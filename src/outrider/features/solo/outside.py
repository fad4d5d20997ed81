"""Lets solo's general hand work to an outside agent. Without one installed, nothing is offered."""

import os
import shutil
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import msgspec

from outrider.base.errors import ToolError
from outrider.core.agent import Agent
from outrider.core.children import require_prompt
from outrider.core.feature import Feature, RunTool, Step
from outrider.core.tool import Call, Tool, ToolResult
from outrider.features.delegation.feature import OPENCODE, TOOL, Delegation
from outrider.features.solo.feature import Solo
from outrider.features.solo.task import GENERAL


class Args(msgspec.Struct):
    prompt: str
    subagent_type: str = ""
    description: str = ""
    task_id: str = ""


class OutsideAgents(Feature):
    requires = (Delegation, Solo)

    @cached_property
    def _installed(self) -> list[str]:
        agents = self.session.config.agents.items()
        return [n for n, each in agents if shutil.which(os.path.expanduser(each.command[0]))]  # noqa: PTH111

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        if agent.role.name == GENERAL and (others := [n for n in self._installed if n != OPENCODE]):
            about = (
                f"Hand a task to an outside agent. subagent_type is one of: {', '.join(others)}."
            )
            yield Tool("task", about, Args, self._task, listed=True, groups=("task",))

    async def _task(self, call: Call, args: Args) -> ToolResult:
        require_prompt(args.prompt)
        given = (args.subagent_type, args.prompt, args.description, args.task_id)
        if result := await self.use(Delegation).take_task(call, *given):
            return result
        raise ToolError(f"Give a subagent_type of: {', '.join(self._installed)}.")

    async def before_step(self, agent: Agent, step: Step) -> None:
        if agent.is_lead and self._installed:
            names = ", ".join(self._installed)
            agent.tell(f"subagent_general can hand work to an outside agent: {names}.", "outside")
        elif agent.role.name == GENERAL and OPENCODE in self._installed and TOOL in agent.tools:
            step.listed.append(agent.tools[TOOL].schema)

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        if call.agent.role.name == GENERAL and "task" in call.tool.groups:
            self.use(Solo).take_round(call.agent)  # what it will edit cannot be known
        return await run()
