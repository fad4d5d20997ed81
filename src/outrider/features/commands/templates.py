"""Slash commands that expand to a prompt: those written in Markdown, and every skill."""

import functools
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import get_args

from outrider.base.errors import UsageError
from outrider.base.rights import Writes
from outrider.config.catalog.commands import Template as Template
from outrider.config.catalog.commands import load_commands
from outrider.config.catalog.files import BUILT_IN, Source
from outrider.config.catalog.skills import Skill
from outrider.core import events
from outrider.core.agent import Agent
from outrider.core.feature import Command, Feature, Step
from outrider.core.session import Session
from outrider.features.commands.role_switch import RoleSwitch
from outrider.features.context.skills import enabled_skills

MAX_DESCRIPTION = 120
# The commands of the features, the terminal and dsh's page. A file that has one of these names
# must never stand in for it, and is offered with ASIDE before its name.
OWN = {
    *("accept", "clear", "compact", "context", "cost", "diff", "effort", "export", "feedback"),
    *("help", "mcp", "model", "new-task", "permission", "plan", "redo", "resume", "rewind"),
    *("role", "start-work", "stop-continuation", "trust", "undo", "exit", "login", "tools"),
    "attempts",
}
ASIDE = "my:"


class Commands(Feature):
    requires = (RoleSwitch,)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._asked: Writes = "workspace"  # by a command whose turn has yet to begin
        self._writes: Writes = "workspace"
        # Expanded in the turn, so that what their shell commands change can be undone.
        self._due: list[Callable[[], Awaitable[None]]] = []

    def writes(self, agent: Agent) -> Writes:
        return self._writes

    async def user_spoke(self, agent: Agent, words: str) -> None:
        first = words.split(maxsplit=1)[0] if words.startswith("/") else ""
        if self.session.services.in_web and first and self._missed_by_page(first[1:].lower()):
            await self.session.command(words)
        if self._asked != "workspace":
            self._writes, self._asked = self._asked, "workspace"
            await agent.terminal.enforce()  # a background job must not go on writing

    async def before_step(self, agent: Agent, step: Step) -> None:
        while self._due and agent.is_lead:
            await self._due.pop(0)()

    async def turn_ended(self, agent: Agent) -> None:
        if agent.is_lead:
            self._writes = "workspace"
            self._due.clear()

    def _missed_by_page(self, name: str) -> bool:
        """Its menu cannot hold these, so it passes them on as a message."""
        name = name.replace("/", ":")
        if name.startswith("mcp__"):
            return "mcp" in self.session.commands()
        return ":" in name and any(command.name == name for command in self.commands())

    def commands(self) -> Iterable[Command]:
        session = self.session
        taken = OWN | {c.name for f in session.features if f is not self for c in f.commands()}
        skills, templates = enabled_skills(session), load_commands(session.workspace.project)
        found = {
            name: Command(name, skill.description, functools.partial(self._use, skill), "[task]")
            for name, skill in skills.items()
            if skill.typed and not (name in taken and skill.path.is_relative_to(BUILT_IN))
        }
        for name, each in templates.items():
            run = functools.partial(self._start, each, skills.get(each.skill or ""))
            found[name] = Command(name, each.description, run, each.hint or "[arguments]")
        found = {ASIDE * (name in taken) + name: command for name, command in found.items()}
        for name, command in _spellings(found, session.services.in_web).items():
            if name not in taken:
                yield replace(command, name=name, description=command.description[:MAX_DESCRIPTION])

    async def _start(
        self, template: Template, skill: Skill | None, agent: Agent, arguments: str
    ) -> None:
        if template.problem:
            raise UsageError(f"{template.source.path}: {template.problem}")
        lines = [f"/{template.name} means:", skill.instructions() if skill else ""]
        role = next((r for r in self.session.roles() if r.name == template.role), None)
        if template.apart or (role and role.kind == "subagent" and template.for_opencode):
            kind = f", with subagent_type {role.name}" if role else ""
            lines[0] = f"/{template.name} means: hand the following to `task`{kind}."
        elif template.role:
            self._hand_over(template, agent)
        tools = (tool for feature in self.session.features for tool in feature.tools(agent))
        if template.needs and template.needs not in (t.name for t in tools if agent.may_use(t)):
            raise UsageError(
                f"/{template.name} needs the {template.needs} tool, which {agent.role.name} lacks "
                "here. Choose another role or mode."
            )

        async def tell() -> None:
            from outrider.features.commands.expansion import expand

            text = template.template
            text = await expand(agent, text, template.source, arguments, template.arguments)
            agent.tell(f"{lines[0]}\n" + "\n\n".join(filter(None, [lines[1], text])))

        self._asked = template.writes
        self._due.append(tell)

    async def _use(self, skill: Skill, agent: Agent, arguments: str) -> None:
        body, source = skill.body(), Source(skill.path, skill.repository)

        async def tell() -> None:
            from outrider.features.commands.expansion import expand

            text = skill.instructions(await expand(agent, body, source, arguments, skill.arguments))
            agent.tell(f"/{skill.name} means: follow this skill now.\n{text}")

        self._due.append(tell)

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


def _spellings(commands: dict[str, Command], in_web: bool) -> dict[str, Command]:
    """`git:commit` is also `commit` if nothing else is, and `git-commit` in the page's menu."""
    ends = Counter(name.rpartition(":")[2] for name in commands)
    others = {}
    for name, command in commands.items():
        if ends[short := name.rpartition(":")[2]] == 1:
            others[short] = command
        if in_web:
            others[name.replace(":", "-")] = command
    return others | commands
