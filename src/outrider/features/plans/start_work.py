"""`/start-work`: atlas works through a plan, and is sent back while its boxes are open."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from outrider.base.errors import UsageError
from outrider.base.paths import relative
from outrider.core.agent import Agent, State
from outrider.core.feature import SEND_BACKS, Command, Feature, Halt, Step
from outrider.core.session import Session
from outrider.core.tool import Call
from outrider.features.commands.role_switch import RoleSwitch
from outrider.features.plans.files import FOLDERS, find_plan, read_plan
from outrider.features.plans.order import USAGE, read_order
from outrider.features.plans.plan import Item, Plan
from outrider.features.plans.plan_mode import PlanMode
from outrider.features.plans.todos import TodoList
from outrider.features.plans.worktree import prepare_worktree
from outrider.workspace.editing.change import Change
from outrider.workspace.workspace import PLANS

ROLE = "atlas"
MAX_NAMED = 5


class Work(State):
    """The plan that this session last wrote or started. Its file is the record of progress."""

    key = "work"
    inherited = True
    plan: str = ""  # relative to the workspace
    started: bool = False
    delivery: str = ""  # the option that has yet to be carried out


@dataclass
class _Effort:
    """The work on the plan in this turn."""

    tasks: int
    done: int


class StartWork(Feature):
    requires = (PlanMode, RoleSwitch)
    follows = ("core.children",)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._asked = False  # the command was given, and its turn has yet to begin
        self._effort: _Effort | None = None

    @property
    def work(self) -> Work:
        return self.session.lead.state(Work)

    def plan(self) -> Plan | None:
        """The session's plan as it is on disk now."""
        with contextlib.suppress(UsageError):
            return (
                read_plan(self.session.workspace.root, self.work.plan) if self.work.plan else None
            )
        return None

    def commands(self) -> Iterable[Command]:
        about = "Have atlas work through a plan, resuming where it stopped"
        yield Command("start-work", about, self._command, USAGE)

    async def _command(self, agent: Agent, arguments: str) -> str | None:
        order = read_order(arguments)
        plan = None if order.plan else self.plan()
        if plan is None or plan.finished:
            plan = find_plan(self.session.workspace.root, order.plan)
        name = self.session.workspace.name(plan.path)
        if plan.finished:
            return f"Every task in {name} is ticked already."
        if order.worktree is not None:
            return await prepare_worktree(agent, plan.path, order)
        self.use(RoleSwitch).switch(ROLE)
        await self.use(PlanMode).turn(on=False)  # the command is the user's approval
        agent.save(Work(name, started=True, delivery=order.delivery))
        self._asked = True
        progress = f" {plan.done} of its {len(plan.items)} tasks are done." if plan.done else ""
        wait = " Push nothing until Outrider asks for the pull request." if order.delivery else ""
        agent.tell(f"Carry out {name} to the end of its final verification.{progress}{wait}")
        return None

    async def user_spoke(self, agent: Agent, words: str) -> None:
        if self._asked:
            self._asked = False
            self._take_up()

    def _take_up(self) -> None:
        plan = self.plan()
        self._effort = _Effort(len(plan.items), plan.done) if plan else None

    async def before_step(self, agent: Agent, step: Step) -> None:
        if agent.is_lead and self._effort:
            agent.tell(
                f"The plan is {self.work.plan}. Tick each finished task `- [x]` there; mark one "
                "that you cannot finish `- [~]`, with the reason beneath it.",
                "plan",
            )

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> None:
        cwd, lead = self.session.workspace.root, self.session.lead
        names = {relative(change.path, cwd): change for change in changes}
        if self._effort:
            if any(name != self.work.plan and not name.startswith(f"{PLANS}/") for name in names):
                self.saw_progress(lead)
            return
        for name, change in names.items():
            if change.before is None and name.startswith(FOLDERS) and name.endswith(".md"):
                lead.save(Work(name))
        # "Go on" resumes it too, but a turn that edits nothing is about something else.
        if self.work.started and lead.role.name == ROLE:
            self._take_up()

    async def before_finish(self, agent: Agent) -> str | None:
        effort, name = self._effort, self.work.plan
        if not agent.is_lead or effort is None:
            return None
        plan = self.plan()
        if plan is None or len(plan.items) < effort.tasks:
            agent.warn(f"Tasks were removed from {name} during the work. Review it.")
        if plan is None:
            return None
        if blocked := [item for item in plan.items if item.blocked]:
            agent.warn(f"Blocked in {name}: {_titles(blocked)}")
        unfinished = [item for item in plan.items if not (item.done or item.blocked)]
        waiting = agent.state(TodoList).having("blocked") or agent.turn.answer.endswith(("?", "？"))
        if waiting or not unfinished or agent.policy.permission == "read-only":
            if unfinished:
                agent.warn(f"Still open in {name}: {_titles(unfinished)}")
            return None
        if plan.done > effort.done:
            effort.done = plan.done
            self.saw_progress(agent)
        return self.send_back(
            agent,
            f"Still open in {name}: {_titles(unfinished)}\nGo on with the next task.",
            Halt(
                "stalled",
                f"No progress on {name} after {SEND_BACKS} reminders. Still open: "
                f"{_titles(unfinished)}. /start-work resumes it.",
            ),
        )

    async def turn_ended(self, agent: Agent) -> None:
        if agent.is_lead:
            self._effort = None


def _titles(items: list[Item]) -> str:
    more = f"; and {len(items) - MAX_NAMED} more" if items[MAX_NAMED:] else ""
    return "; ".join(item.title[:120] for item in items[:MAX_NAMED]) + more
