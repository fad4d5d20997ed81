"""Plan mode: the whole tree of agents is read-only until the user approves a plan."""

from collections.abc import Iterable
from typing import Any

import msgspec

from outrider.base.errors import ToolError
from outrider.base.rights import Writes
from outrider.config.catalog.notices import notice
from outrider.core.agent import Agent, State
from outrider.core.approvals import Approval, Decision
from outrider.core.edits import apply
from outrider.core.feature import Command, Feature, Step
from outrider.core.session import Session
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.workspace.editing.change import Change, Planned

DESCRIPTION = description(__file__)
TOPIC = "plan-mode"
MAX_PLAN = 200_000  # characters


class Planning(State):
    key = "plan-mode"
    inherited = True
    on: bool = False


class Args(msgspec.Struct):
    plan: str


class PlanMode(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._saving = False
        self._unanswered = ""  # a plan that nobody was there to approve in this turn

    @property
    def on(self) -> bool:
        return self.session.lead.state(Planning).on

    async def turn(self, *, on: bool) -> None:
        self.session.lead.save(Planning(on))
        self._unanswered = ""
        for agent in list(self.session.agents.values()) if on else ():
            await agent.terminal.enforce()  # a background job must not go on writing

    def writes(self, agent: Agent) -> Writes:
        if not self.on:
            return "workspace"
        return "plans" if self._saving and agent.is_lead else "nothing"

    def commands(self) -> Iterable[Command]:
        yield Command("plan", "Read only, until you approve a plan", self._command, "[task | off]")

    async def _command(self, agent: Agent, task: str) -> str | None:
        await self.turn(on=task.lower() != "off")
        if not self.on:
            return "Plan mode is off."
        if task.lower() in ("", "on"):
            session, history = self.session, self.session.store.history
            # Unrecorded, --continue would pass it over for an older session, which may write.
            if not session.services.in_web and history.get(session.id) is None:
                history.begin(session.id, session.workspace.project, session.mode.name, "/plan")
                history.end(session.id, "done")
            return "Plan mode is on: nothing is written until you approve a plan or type /plan off."
        return None

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        if agent.is_lead:  # in or out of plan mode, so that the tool list stays the same
            yield Tool("exit_plan_mode", DESCRIPTION, Args, self._present, hint=None)

    async def before_step(self, agent: Agent, step: Step) -> None:
        if self.on and agent.is_lead:
            agent.tell(notice("plan-mode"), TOPIC)
            step.spared.add(TOPIC)
        elif not self.on and TOPIC in agent.history.topics:
            agent.tell("Plan mode is off.", TOPIC)

    async def _present(self, call: Call, args: Args) -> ToolResult:
        if not self.on:
            raise ToolError("Plan mode is off, so there is nothing to approve.")
        plan = args.plan.strip()
        if not 0 < len(plan) <= MAX_PLAN:
            raise ToolError(f"Give the whole plan in Markdown, in at most {MAX_PLAN} characters.")
        approved = await self.session.user.approve(
            Approval("Carry out this plan?", plan, "markdown")
        )
        outcome = "approved" if approved else "refused" if approved.answered else "unanswered"
        meta = {"proposal": {"outcome": outcome, "said": approved.said}}
        return ToolResult(await self._decided(call, plan, approved), meta=meta)

    async def _decided(self, call: Call, plan: str, approved: Decision) -> str:
        if approved.answered and not approved:  # an answer, and no failure
            said = approved.said
            step = f"Revise it. They say: {said}" if said else "Ask what should change."
            return f"The user did not approve the plan, so plan mode stays on. {step}"
        try:
            name = await self._save(call, plan)
            saved, hint = f"Saved as {name}.", " /start-work carries it out."
        except (ToolError, OSError) as error:
            saved, hint = f"The plan was not saved. {error}", ""
            call.agent.warn(saved)
        if not approved.answered:
            self._unanswered = f"{plan}\n\n{saved}{hint}"
            return (
                f"{saved} Nobody is there to approve it, so plan mode stays on. End your turn in "
                "one sentence; the user is shown the plan."
            )
        await self.turn(on=False)
        saved = f"{saved} {approved.words}".strip()
        if call.agent.policy.permission == "read-only":
            return f"Approved. {saved} You cannot carry it out yourself: tell the user so.{hint}"
        return f"Approved. {saved} Carry it out now, ticking each task's box when it is done."

    async def _save(self, call: Call, plan: str) -> str:
        from outrider.features.plans.files import save_plan

        path, data = save_plan(self.session.workspace.root, plan)
        await self.session.changes.will_write()
        self._saving = True
        try:
            await apply(call, lambda: Planned([Change(path, None, data)]))
        finally:
            self._saving = False
        return self.session.workspace.name(path)

    async def turn_ended(self, agent: Agent) -> None:
        if agent.is_lead and self._unanswered:
            agent.turn.answer = f"{agent.turn.answer}\n\n{self._unanswered}".strip()
            self._unanswered = ""
