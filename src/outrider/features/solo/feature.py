"""Solo mode's loop: explore once, then edit and test for a bounded number of rounds."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from outrider.base.errors import ToolError, UsageError
from outrider.base.phrases import counted, short, some
from outrider.core.agent import Agent, Identity
from outrider.core.children import Report, require_prompt
from outrider.core.feature import Command, Feature, Halt, RunTool, Step
from outrider.core.forms import Form
from outrider.core.lookup import LOOKUP
from outrider.core.session import Session
from outrider.core.tool import Call, Tool, ToolResult
from outrider.features.anchoring.feature import Anchoring
from outrider.features.check.commands import find_test_command, runs
from outrider.features.check.feature import Check
from outrider.features.solo.record import CommandRecord, command_of
from outrider.features.solo.task import (
    EDITOR,
    EXPLORE,
    GENERAL,
    VERIFY,
    SoloTask,
    findings,
    findings_form,
)
from outrider.features.solo.verify import task_changes
from outrider.workspace.editing.change import Change

MAX_NAMED = 30  # changed files


class Args(msgspec.Struct):
    prompt: str


class Solo(Feature):
    requires = (Anchoring, Check, CommandRecord)
    precedes = ("features.check.feature",)  # it ends a task that is out of rounds

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._editing: set[str] = set()  # the generals that have taken a round
        self._steps = {
            EXPLORE: self._explore,
            EDITOR: self._edit,
            GENERAL: self._general,
            VERIFY: self._verify,
        }

    @property
    def task(self) -> SoloTask:
        return self.session.lead.state(SoloTask)

    @property
    def _most(self) -> int:
        return self.session.config.solo.max_rounds

    def _update(self, **fields: Any) -> None:
        self.session.lead.save(msgspec.structs.replace(self.task, **fields))

    def commands(self) -> Iterable[Command]:
        yield Command("new-task", "Drop the unfinished task, keeping its changes", self._drop)

    async def _drop(self, agent: Agent, arguments: str) -> str | None:
        if agent.running:
            raise UsageError("The agents are still working. Stop them first.")
        agent.save(SoloTask())
        self.use(Check).pin(None)
        agent.tell("The user dropped the last task. Begin the next with subagent_explore.")
        return None if arguments else "Your next message begins a new task."

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        roles = {role.name: role for role in self.session.roles()} if agent.is_lead else {}
        for role in (roles[name] for name in self._steps if name in roles):
            name = role.name.replace("solo-", "subagent_")
            run = functools.partial(self._delegate, role.name)
            yield Tool(name, role.description, Args, run, listed=True, groups=("task",))

    async def _delegate(self, role: str, call: Call, args: Args) -> ToolResult:
        require_prompt(args.prompt)
        if role != EXPLORE:
            if self.task.findings is None:
                raise ToolError("A task begins with subagent_explore. Call that first.")
            base = self.task.base or await self.session.changes.current()
            self._update(paused=False, base=base)
        return (await self._steps[role](args.prompt)).result()

    async def _run(
        self, role: str, prompt: str, *known: object, form: Form | None = None
    ) -> Report:
        session, identity = self.session, Identity(role, short(prompt), own_tools=True)
        identity.writes = "nothing" if role in (EXPLORE, VERIFY) else "workspace"
        child = session.children.create(session.lead, identity)
        await session.routing.choose_route(child)  # decides whether it is anchored
        parts = (self.use(Anchoring).briefing(child), prompt, *map(str, known))
        return await session.children.run(child, "\n\n".join(filter(None, parts)), form=form)

    async def _explore(self, prompt: str) -> Report:
        if self.task.findings and not self.task.paused:
            raise ToolError(
                "This task has been explored, and that is done once. Go on with the other "
                f"subagents, or have the user type /new-task. It found:\n{self.task.findings}"
            )
        form, lead = findings_form(self.session.workspace.root), self.session.lead
        report = await self._run(EXPLORE, prompt, form=form)
        if report.failed or form.filled is None:
            return _noting(report, "Explore gave no findings. Call subagent_explore again.")
        found = findings(form.filled)
        if found.cause not in report.answer:  # else the lead would read it twice
            report = _noting(report, str(found))
        lead.save(SoloTask(found, base=self.task.base, epoch=self.task.epoch))
        check = self.use(Check)
        check.pin(found.command)
        return _noting(report, f"The check is: {check.command or 'the tests that Outrider finds'}")

    async def _edit(self, prompt: str) -> Report:
        if self.task.round >= self._most:
            raise self._out_of_rounds()
        self._update(round=self.task.round + 1)
        report = await self._run(EDITOR, prompt, f"Explore found:\n{self.task.findings}")
        return _noting(report, f"Round {self.task.round} of {self._most}. {await self._changed()}")

    async def _general(self, prompt: str) -> Report:
        report = await self._run(GENERAL, prompt)
        # Quoted, so that nothing in it can pass for Outrider's record.
        account = "General's own account:\n> " + "\n> ".join(report.answer.splitlines())
        record = self.use(CommandRecord).take(report.id)
        if report.id in self._editing:
            record = (
                f"General edited, which took round {self.task.round} of {self._most}.\n{record}"
            )
        return _noting(dataclasses.replace(report, answer=account), record)

    async def _verify(self, prompt: str) -> Report:
        files = await self.session.changes.now()
        form = Form.choice("verdict", ("PASS", "FAIL", "PARTIAL"))
        report = await self._run(VERIFY, prompt, await self._changed(), form=form)
        verdict = None if report.failed else form.get("verdict")
        self._update(verdict=verdict, verified=files)
        return _noting(report, f"Verdict: {verdict or 'none was given, which is not a PASS'}.")

    async def _changed(self) -> str:
        paths = await task_changes(self.session)
        names = [self.session.workspace.name(path) for path in paths or ()]
        listed = some(names, MAX_NAMED) or "nothing"
        return "" if paths is None else f"Changed so far: {listed}."

    def _out_of_rounds(self) -> Halt:
        self._update(paused=True)
        used = f"This task has used its {counted(self._most, 'editor round')}."
        return Halt("limit", f"{used} To go on with new rounds, send /new-task and what remains.")

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead and self.task.finished:
            agent.save(SoloTask())

    async def before_step(self, agent: Agent, step: Step) -> None:
        step.listed = [tool for tool in step.listed if tool.name != LOOKUP.name]
        task, epoch = self.task, agent.history.epoch
        if not agent.is_lead:
            return
        if task.findings and (task.epoch != epoch or agent.turn.steps == 1):
            verdict = f" Verify said {task.verdict}." if task.verdict else ""
            other = " subagent_explore begins a new task." if task.paused else ""
            found = f" Explore found:\n{task.findings}" if task.epoch != epoch else ""
            rounds = f"The task has used {task.round} of {self._most} editor rounds."
            agent.tell(rounds + verdict + other + found)
        if task.epoch != epoch:
            self._update(epoch=epoch)

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        if call.agent.role.name == EDITOR and call.tool.name == "bash":
            line, check = command_of(call), self.use(Check).command
            if find_test_command(line, call.agent.terminal.cwd) or (check and runs(line, check)):
                raise ToolError("The editor does not run tests. Finish the change and report it.")
        return await run()

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        ours = any(change.path.is_relative_to(self.session.workspace.root) for change in changes)
        if ours and call.agent.role.name == GENERAL:
            self.take_round(call.agent)

    def take_round(self, general: Agent) -> None:
        """Once for each job, or the lead could have general edit without end."""
        if general.id in self._editing:
            return
        if self.task.round >= self._most:
            raise ToolError("This task's editing rounds are used. Report what you found instead.")
        self._editing.add(general.id)
        self._update(round=self.task.round + 1)

    async def before_finish(self, agent: Agent) -> str | None:
        spent = agent.is_lead and not self.task.paused and self.task.round >= self._most
        if spent and await task_changes(self.session) != []:
            verdict = agent.turn.check = await self.use(Check).verify()
            if verdict and verdict.status == "check-failed":
                raise self._out_of_rounds()
        return None

    async def turn_ended(self, agent: Agent) -> None:
        status = agent.turn.status
        if not agent.is_lead or status in ("stopped", "error", "limit"):
            return  # cut short, so the next turn carries on
        accepted = status == "verified" or (status == "done" and not self.task.paused)
        base = None if accepted else self.task.base
        self._update(paused=True, finished=status == "verified", base=base)


def _noting(report: Report, note: str) -> Report:
    return dataclasses.replace(report, notes=(*report.notes, note))
