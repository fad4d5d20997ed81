"""Slash commands that expand to a prompt: those written in Markdown, and every skill."""

import functools
from collections.abc import Iterable
from typing import get_args

from outrider.base.errors import UsageError
from outrider.base.rights import Writes
from outrider.config.catalog.commands import Template as Template
from outrider.config.catalog.commands import load_commands
from outrider.config.catalog.skills import Skill
from outrider.core import events
from outrider.core.agent import Agent
from outrider.core.feature import Command, Feature
from outrider.core.session import Session
from outrider.features.commands.role_switch import RoleSwitch
from outrider.features.context.skills import enabled_skills

MAX_DESCRIPTION = 120
DSH_OWN = {"compact", "export", "feedback", "model", "permission"}  # in its web UI


class Commands(Feature):
    requires = (RoleSwitch,)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._asked: Writes = "workspace"  # by a command whose turn has yet to begin
        self._writes: Writes = "workspace"

    def writes(self, agent: Agent) -> Writes:
        return self._writes

    async def user_spoke(self, agent: Agent, words: str) -> None:
        if self._asked != "workspace":
            self._writes, self._asked = self._asked, "workspace"
            await agent.terminal.enforce()  # a background job must not go on writing

    async def turn_ended(self, agent: Agent) -> None:
        if agent.is_lead:
            self._writes = "workspace"

    def commands(self) -> Iterable[Command]:
        session = self.session
        # A file must never stand in for /undo, /plan or anything else that controls the session.
        taken = DSH_OWN | {c.name for f in session.features if f is not self for c in f.commands()}
        skills, templates = enabled_skills(session), load_commands(session.workspace.project)
        for name, template in templates.items():
            if name not in taken:
                run = functools.partial(self._expand, template, skills.get(template.skill or ""))
                about = template.description[:MAX_DESCRIPTION]
                yield Command(name, about, run, template.hint or "[arguments]")
        for name, skill in skills.items():
            if name not in taken and name not in templates:
                about = skill.description[:MAX_DESCRIPTION]
                yield Command(name, about, functools.partial(_use, skill), "[task]")

    async def _expand(
        self, template: Template, skill: Skill | None, agent: Agent, arguments: str
    ) -> None:
        parts = [skill.instructions() if skill else "", template.render(arguments)]
        if template.role:
            self._hand_over(template, agent)
        tools = (tool for feature in self.session.features for tool in feature.tools(agent))
        if template.needs and template.needs not in (t.name for t in tools if agent.may_use(t)):
            raise UsageError(
                f"/{template.name} needs the {template.needs} tool, which {agent.role.name} lacks "
                "here. Choose another role or mode."
            )
        self._asked = template.writes
        agent.tell(f"/{template.name} means:\n" + "\n\n".join(filter(None, parts)))

    def _hand_over(self, template: Template, agent: Agent) -> None:
        role = next((r for r in self.session.roles() if r.name == template.role), None)
        if role is None or self.session.mode.fixed_role:  # such as opencode's `build`
            agent.emit(
                events.Notice(text=f"{template.role} cannot lead here, so {agent.role.name} does.")
            )
            return
        rights = get_args(Writes).index
        if rights(role.writes) > rights(agent.role.writes):
            raise UsageError(
                f"/{template.name} is run by {role.name}, who may write more than "
                f"{agent.role.name}. Type /role {role.name} first."
            )
        self.use(RoleSwitch).switch(role.name)


async def _use(skill: Skill, agent: Agent, arguments: str) -> None:
    agent.tell(f"/{skill.name} means: follow this skill now.\n{skill.instructions(arguments)}")
