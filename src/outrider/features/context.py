"""The environment, the project's instructions and its rules: as messages, once each."""

import sys
from datetime import date

import xxhash

from outrider.core.agent import PLANS, Agent
from outrider.core.feature import Feature, RunTool, Step
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.paths import git_root, relative
from outrider.rules.documents import Document
from outrider.rules.instructions import instruction_files, nested_instructions
from outrider.rules.rules import Rules

INSTRUCTIONS = "instructions:"  # how the topics of instruction files and rules begin


class Context(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._rules = Rules(session.cwd)

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self._rules = Rules(self.session.cwd)  # picks up edited rule files

    async def before_step(self, agent: Agent, step: Step) -> None:
        for document in (*instruction_files(self.session.cwd), *self._rules.unscoped()):
            self._give(agent, document)
        agent.tell(_environment(agent), topic="environment")
        for warning in self._rules.warnings:
            agent.warn(warning)

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        result = await run()
        for path in result.paths:
            nested = nested_instructions(self.session.cwd, path)
            for document in (*nested, *self._rules.matching(path)):
                self._give(call.agent, document)
        return result

    def _give(self, agent: Agent, document: Document) -> None:
        name = relative(document.path, self.session.cwd)
        topic = INSTRUCTIONS + xxhash.xxh3_64_hexdigest(f"{name}\n{document.text}".encode())
        agent.tell(f"Instructions from {name}:\n{document.text.strip()}", topic)


def _environment(agent: Agent) -> str:
    cwd, policy = agent.session.cwd, agent.policy
    root = git_root(cwd)
    git = "not in git" if root is None else "git root" if root == cwd else f"git root {root}"
    sandbox = policy.permission + (f", except {PLANS}/" if agent.writes == "plans" else "")
    text = (
        f"Environment: model {agent.route.name}; directory {cwd} ({git}); platform {sys.platform}; "
        f"date {date.today()}; sandbox {sandbox}."
    )
    return text.encode(errors="replace").decode()
