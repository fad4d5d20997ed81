"""The environment, the project's instructions and its rules: as messages, once each."""

import sys
from datetime import date
from functools import cached_property
from pathlib import Path

import xxhash

from outrider.base.paths import git_root
from outrider.core.agent import Agent
from outrider.core.feature import Feature, RunTool, Step
from outrider.core.tool import Call, ToolResult
from outrider.features.context.documents import Document
from outrider.features.context.instructions import instruction_files, nested_instructions
from outrider.features.context.rules import Rules
from outrider.features.safety.rules import closed_to
from outrider.workspace.editing.text import PLACEHOLDER
from outrider.workspace.workspace import PLANS

INSTRUCTIONS = "instructions:"  # how the topics of instruction files and rules begin


class _Reading:
    """The project's files as they were read for one turn."""

    def __init__(self, cwd: Path) -> None:
        self.rules = Rules(cwd)
        documents = {d.text or d: d for d in (*instruction_files(cwd), *self.rules.unscoped())}
        self.standing = list(documents.values())


class Context(Feature):
    @cached_property
    def _reading(self) -> _Reading:
        return _Reading(self.session.workspace.root)

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self._reading = _Reading(self.session.workspace.root)  # picks up edited files

    async def before_step(self, agent: Agent, step: Step) -> None:
        for document in self._reading.standing:
            _deliver(agent, document)
        agent.tell(_environment(agent), topic="environment")
        for warning in self._reading.rules.warnings:
            agent.warn(warning)

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        result, cwd = await run(), self.session.workspace.root
        for path in result.paths:
            for document in (*nested_instructions(cwd, path), *self._reading.rules.matching(path)):
                _deliver(call.agent, document)
        return result


def _deliver(agent: Agent, document: Document) -> None:
    name = agent.session.workspace.name(document.path)
    if document.loud:
        agent.warn(f"{name} is not given to the model. {document.problem}")
    if not document.text or document.only_imports:
        return
    if document.imported and closed_to(agent, agent.session.workspace.root)(document.path):
        agent.warn(f"{name} is not given to the model, as one of your rules closes it.")
        return
    scope = f", for {document.scope}" if document.scope else ""
    text = f"Instructions from {name}{scope}:\n{document.text.strip()}"
    agent.tell(text, INSTRUCTIONS + xxhash.xxh3_64_hexdigest(text.encode()))
    if PLACEHOLDER in document.text:
        agent.warn(f"The model cannot read some characters of {name}. Save it as UTF-8.")


def _environment(agent: Agent) -> str:
    cwd, policy = agent.session.workspace.root, agent.policy
    root = git_root(cwd)
    git = "not in git" if root is None else "git root" if root == cwd else f"git root {root}"
    opened = agent.writes == "plans" and policy.also_writable
    sandbox = policy.permission + (f", except {PLANS}/" if opened else "")
    if policy.permission == "workspace-write" and (added := agent.session.flags.get("writable")):
        sandbox += f", also in {', '.join(added)}"
    place = f"{cwd} ({git})"
    if cwd != agent.session.workspace.project:  # the same for every attempt, so that it is cached
        place = ". (a copy of the project: use relative paths)"
    text = (
        f"Environment: model {agent.route.name}; directory {place}; platform {sys.platform}; "
        f"date {date.today()}; sandbox {sandbox}."
    )
    return text.encode(errors="replace").decode()
