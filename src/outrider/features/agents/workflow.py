"""`workflow`: dsh's engine runs the script, read-only, and its agents are ordinary children."""

import asyncio
from collections.abc import Iterable
from typing import Any

import msgspec

from outrider.base.errors import ToolError, UsageError
from outrider.core.agent import Agent
from outrider.core.children import MAX_ANSWER, Report
from outrider.core.feature import Feature
from outrider.core.forms import Form
from outrider.core.messages import AgentCall, Answer, ScriptResult
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.features.agents.workers import worker
from outrider.features.tools.bash import BASH
from outrider.workspace.sandbox import read_only
from outrider.workspace.sandbox.backend import backend

DESCRIPTION = description(__file__)


class Args(msgspec.Struct):
    script: str
    args: dict[str, Any] = {}


class Workflow(Feature):
    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        # A script is a program, so it takes the right to run commands.
        if agent.may_use(BASH):
            yield Tool("workflow", DESCRIPTION, Args, self._run, groups=("task",))

    async def _run(self, call: Call, args: Args) -> ToolResult:
        reports: list[Report] = []
        outcome = await self._execute(call.agent, args, reports)
        if outcome.error is None:
            text = msgspec.json.encode(outcome.value).decode()
        else:
            text = f"The workflow failed: {_without_stack(outcome.error)}"
        result = ToolResult(text[:MAX_ANSWER], outcome.error is not None)
        if text[MAX_ANSWER:]:
            result.add("[cut]")
        if failures := [report for report in reports if report.failed]:
            reasons = dict.fromkeys(note for report in failures for note in report.notes[:1])
            result.add(f"[{len(failures)} of {len(reports)} agents failed. {' '.join(reasons)}]")
        return result

    async def _execute(self, parent: Agent, args: Args, reports: list[Report]) -> ScriptResult:
        """Stops a script that neither ends nor has an agent at work."""
        limit, active = self.session.config.child_idle_timeout, 0

        async def run_agent(asked: AgentCall) -> Answer:
            nonlocal active
            active += 1
            try:
                return await self._agent(parent, reports, asked)
            finally:
                active -= 1

        confine = await asyncio.to_thread(_confinement, parent.policy.permission)
        host = self.session.host
        work = asyncio.create_task(host.run_workflow(args.script, args.args, confine, run_agent))
        try:
            ended = 0
            while not (await asyncio.wait([work], timeout=limit))[0]:
                if not active and len(reports) == ended:
                    return ScriptResult(
                        error=f"It timed out: no agent was at work for {limit:g} s."
                    )
                ended = len(reports)
            return work.result()
        finally:
            work.cancel()

    async def _agent(self, parent: Agent, reports: list[Report], asked: AgentCall) -> Answer:
        children = self.session.children
        identity = worker(self.session, asked.prompt)
        identity.model = await self._model(asked)
        form = None if asked.schema is None else Form(asked.schema)
        report = await children.run(children.create(parent, identity), asked.prompt, form=form)
        reports.append(report)
        return Answer(report.answer, report.failed, form.filled if form else None)

    async def _model(self, asked: AgentCall) -> str | None:
        if asked.provider is None and asked.model is None:
            return None
        offers = await self.session.routing.reachable()
        names = [f"{offer.provider}/{offer.model}" for offer in offers]
        for name, offer in zip(names, offers, strict=True):
            fits = asked.model in (None, offer.model, name)
            if fits and asked.provider in (None, offer.provider):
                return name
        raise ToolError(f"There is no such model. Use one of: {', '.join(names[:20])}.")


def _confinement(permission: str) -> list[str]:
    try:
        backend()
    except UsageError:  # this machine has no sandbox
        if permission != "full-access":
            raise
        return []
    return read_only.prefix()


def _without_stack(error: str) -> str:
    """The engine's own frames quote its whole source, as an address."""
    lines = error.splitlines()
    return "\n".join(n for n in lines if not n.startswith("    at ") or "workflow:" in n[:80])
