"""`ralph`: a fresh worker each round, until the check agrees that the objective is met."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from outrider.core.agent import Agent
from outrider.core.children import Report
from outrider.core.feature import Feature
from outrider.core.forms import Form
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.features.agents.workers import require_builder, worker
from outrider.features.check.feature import Check

DESCRIPTION = description(__file__)
PATIENCE = 2  # rounds in a row that may leave the files as they have been before
BRIEF = (
    "Earlier rounds' work is in the files. Advance the objective and run its tests. Report what "
    "you did, the evidence and the next steps: the next round sees nothing else."
)


class Args(msgspec.Struct, rename="camel"):
    objective: Annotated[str, msgspec.Meta(pattern=r"\S")]
    max_rounds: Annotated[int, msgspec.Meta(ge=1, le=64)] = 10


class Ralph(Feature):
    requires = (Check,)

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        if agent.role.writes == "workspace":
            yield Tool("ralph", DESCRIPTION, Args, self._run, groups=("task",))

    async def _run(self, call: Call, args: Args) -> ToolResult:
        require_builder(call)
        changes = self.session.changes
        await changes.will_write()
        seen, idle, last = {await changes.now()}, 0, ""
        for number in range(1, args.max_rounds + 1):
            form = Form.choice("status", ("complete", "continue", "blocked"))
            report = await self._round(call, args, number, last, form)
            files = await changes.now()
            idle = idle + 1 if files in seen else 0
            status, last = None if report.failed else form.get("status"), str(report)
            if status == "complete":
                check = await self.use(Check).verify()
                if check is None:
                    return _result(
                        "claimed complete; there is no check to confirm it", number, last
                    )
                if check.status == "verified":
                    return _result(f"complete; `{check.command}` passes", number, last)
                if check.status != "check-failed":
                    return _result(
                        "claimed complete, but unproven", number, f"{check.summary}\n{last}"
                    )
                last += f"\n\nNot complete: the check `{check.command}` failed.\n{check.output}"
                seen.add(await changes.now())  # what the check itself wrote is no progress
            seen.add(files)
            if status == "blocked":
                return _result("blocked", number, last, failed=True)
            if report.failed and idle:
                return _result("stopped, as the worker failed", number, last, failed=True)
            if idle >= PATIENCE:
                return _result("stalled, as the files no longer change", number, last, failed=True)
        return _result("out of rounds", args.max_rounds, last, failed=True)

    async def _round(self, call: Call, args: Args, number: int, last: str, form: Form) -> Report:
        children, label = self.session.children, f"Round {number} of {args.max_rounds}"
        child = children.create(call.agent, worker(self.session, label))
        parts = [args.objective, f"{label}. {BRIEF}", last and f"The last round:\n{last}"]
        return await children.run(child, "\n\n".join(filter(None, parts)), form=form)


def _result(outcome: str, rounds: int, last: str, *, failed: bool = False) -> ToolResult:
    return ToolResult(f"After round {rounds}: {outcome}.\n{last}", failed)
