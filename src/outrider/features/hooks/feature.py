"""When hooks run. With none set, nothing else of this package is imported."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from outrider.core.agent import Agent, Sent
from outrider.core.feature import Feature, Halt, ModelRequest, RunTool, Step
from outrider.core.messages import ResponseEvent
from outrider.core.results import Question
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.features.setup.feature import Setup
from outrider.workspace.editing.change import Change

if TYPE_CHECKING:
    from outrider.features.hooks.process import HookReplies
    from outrider.features.hooks.runner import HookRunner
    from outrider.features.hooks.tools import ToolHooks

IDLE_SECONDS = 60


class Hooks(Feature):
    requires = (Setup,)
    follows = ("features.setup.feature",)
    precedes = ("features.safety.rules",)  # which must see a call as a hook has rewritten it

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._started = self._compacted = False
        self._standing = ""  # what the SessionStart hooks said
        self._idle: asyncio.TimerHandle | None = None

    @property
    def active(self) -> bool:
        return bool(self.use(Setup).hooks)

    @cached_property
    def runner(self) -> HookRunner:
        from outrider.features.hooks.runner import HookRunner

        return HookRunner(self.use(Setup))

    @cached_property
    def on_tools(self) -> ToolHooks:
        from outrider.features.hooks.tools import ToolHooks

        return ToolHooks(self.runner)

    async def fire(self, agent: Agent, event: str, names: list[str], **fields: Any) -> HookReplies:
        return await self.runner.fire(agent, self.runner.chosen(event, names), **fields)

    def _notify(self, kind: str, message: str) -> None:
        async def fire() -> None:
            with suppress(Halt):
                lead = self.session.lead
                await self.fire(lead, "Notification", [kind], notification_type=kind, **fields)

        fields = {"title": "Outrider", "message": message}
        if self.active and self.runner.chosen("Notification", [kind]):
            self.runner.start(fire())

    def _asking(self, question: Question) -> None:
        kind = "permission_prompt" if question.kind == "approval" else "elicitation_dialog"
        self._notify(kind, question.text)

    async def turn_ended(self, agent: Agent) -> None:
        if self.active and agent.is_lead and self.session.user.present:
            self._idle = asyncio.get_running_loop().call_later(
                IDLE_SECONDS, self._notify, "idle_prompt", "Outrider is waiting for your input."
            )

    async def turn_started(self, agent: Agent) -> None:
        self.session.user.on_question = self._asking
        if self._idle:
            self._idle.cancel()
        if self.active and not agent.is_lead:
            said = await self.fire(agent, "SubagentStart", [agent.role.name])
            self._pass_on(agent, "SubagentStart", said)

    async def user_spoke(self, agent: Agent, words: str) -> None:
        if not self.active:
            return
        if not self._started:
            self._started = True
            await self._start(agent, "resume" if agent.state(Sent).digest else "startup")
        said = await self.fire(agent, "UserPromptSubmit", [], prompt=words)
        if said.blocks:
            raise Halt("error", "A hook refused the message. " + "\n".join(said.blocks))
        self._pass_on(agent, "UserPromptSubmit", said)

    async def _start(self, agent: Agent, source: str) -> None:
        said = await self.fire(agent, "SessionStart", [source], source=source)
        for reason in said.blocks:
            agent.warn(f"A SessionStart hook failed. {reason}")
        self._standing = "\n\n".join(said.context) or self._standing
        agent.terminal.preamble = self.runner.exports()

    def _pass_on(self, agent: Agent, event: str, said: HookReplies) -> None:
        for text in said.context:
            agent.tell(f"A {event} hook says:\n{text}")

    async def before_step(self, agent: Agent, step: Step) -> None:
        if agent.is_lead and self._compacted:
            self._compacted = False
            await self._start(agent, "compact")
        if agent.is_lead and self._standing:
            agent.tell(f"A SessionStart hook says:\n{self._standing}", "session-start")

    async def before_request(self, agent: Agent, request: ModelRequest) -> None:
        if self.active and request.event.purpose == "compaction":
            why = "auto" if agent.running else "manual"
            said = await self.fire(agent, "PreCompact", [why], trigger=why, custom_instructions="")
            for reason in said.blocks:
                agent.warn(f"A PreCompact hook objects, but cannot prevent it. {reason}")

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        compacted = request.event.purpose == "compaction" and response.succeeded
        self._compacted |= compacted and agent.is_lead and self.active

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        return await (self.on_tools.around(call, run) if self.active else run())

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        if self.active:
            await self.on_tools.before_edit(call, changes)

    async def close(self) -> None:
        if self._idle:
            self._idle.cancel()
        if self._started:
            hooks = self.runner.chosen("SessionEnd", ["other"])
            await self.runner.fire(self.session.lead, hooks, reason="other")
        if "runner" in vars(self):
            await self.runner.close()
