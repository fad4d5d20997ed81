"""The environment, the project's instructions and its rules: as messages, once each."""

import sys
from datetime import date
from functools import cached_property
from pathlib import Path

import xxhash

from outrider.core.agent import PLANS, Agent
from outrider.core.feature import Feature, RunTool, Step
from outrider.core.tool import Call, ToolResult
from outrider.paths import git_root, relative
from outrider.rules.documents import Document
from outrider.rules.instructions import instruction_files, nested_instructions
from outrider.rules.rules import Rules

INSTRUCTIONS = "instructions:"  # how the topics of instruction files and rules begin


class _Reading:
    """The project's files as they were read for one turn."""

    def __init__(self, cwd: Path) -> None:
        self.rules = Rules(cwd)
        documents = {d.text: d for d in (*instruction_files(cwd), *self.rules.unscoped())}
        self.standing = [_message(document, cwd) for document in documents.values()]


class Context(Feature):
    @cached_property
    def _reading(self) -> _Reading:
        return _Reading(self.session.cwd)

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self._reading = _Reading(self.session.cwd)  # picks up edited files

    async def before_step(self, agent: Agent, step: Step) -> None:
        for text, topic in self._reading.standing:
            agent.tell(text, topic)
        agent.tell(_environment(agent), topic="environment")
        for warning in self._reading.rules.warnings:
            agent.warn(warning)

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        result, cwd = await run(), self.session.cwd
        for path in result.paths:
            for document in (*nested_instructions(cwd, path), *self._reading.rules.matching(path)):
                call.agent.tell(*_message(document, cwd))
        return result


def _message(document: Document, cwd: Path) -> tuple[str, str]:
    """The text, and its topic."""
    scope = f", for {document.scope}" if document.scope else ""
    text = f"Instructions from {relative(document.path, cwd)}{scope}:\n{document.text.strip()}"
    return text, INSTRUCTIONS + xxhash.xxh3_64_hexdigest(text.encode())


def _environment(agent: Agent) -> str:
    cwd, policy = agent.session.cwd, agent.policy
    root = git_root(cwd)
    git = "not in git" if root is None else "git root" if root == cwd else f"git root {root}"
    opened = agent.writes == "plans" and policy.also_writable
    sandbox = policy.permission + (f", except {PLANS}/" if opened else "")
    text = (
        f"Environment: model {agent.route.name}; directory {cwd} ({git}); platform {sys.platform}; "
        f"date {date.today()}; sandbox {sandbox}."
    )
    return text.encode(errors="replace").decode()
