"""`subagent_opencode`, and `task` for every outside agent under [agents]."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from outrider.base.errors import ToolError
from outrider.config.catalog.frontmatter import handle
from outrider.core.agent import Agent
from outrider.core.children import Report, require_prompt, started
from outrider.core.feature import Feature
from outrider.core.session import Services, Session
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.features.costs.budget import TOKENS, Budget
from outrider.features.tools.bash import BASH
from outrider.features.tools.edit import EDIT

if TYPE_CHECKING:
    from outrider.features.delegation.outcome import PermissionRequest
    from outrider.features.delegation.pool import Delegates
    from outrider.features.delegation.recorded import Recorded

OPENCODE = "opencode"
TOOL = f"subagent_{OPENCODE}"
DESCRIPTION = description(__file__)


class Args(msgspec.Struct):
    prompt: str
    description: str = ""
    task_id: str = ""


@cache
def _pool() -> Delegates:
    from outrider.features.delegation.pool import Delegates

    return Delegates()


def delegates(services: Services) -> Delegates:
    """The sidecar's warm agents, which all its sessions share."""
    if _pool().close not in services.closers:
        services.closers.append(_pool().close)
    return _pool()


class Delegation(Feature):
    requires = (Budget,)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._working: dict[str, Agent] = {}  # task id -> its parent
        self._runs: dict[str, asyncio.Task[None]] = {}

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        yield Tool(
            TOOL, DESCRIPTION, Args, self._opencode, hint="prompt", parallel=True, groups=("task",)
        )

    def subagent_types(self) -> Mapping[str, str]:
        outside = "an outside agent with its own model and tools"
        return {name: "" if name == OPENCODE else outside for name in self.session.config.agents}

    async def take_task(
        self, call: Call, kind: str, prompt: str, label: str, task_id: str
    ) -> ToolResult | None:
        if task_id:
            name = self._agent_of(call.agent, task_id)
        else:
            name = next((n for n in self.session.config.agents if handle(n) == handle(kind)), None)
        return await self._start(call, name, Args(prompt, label, task_id)) if name else None

    async def _opencode(self, call: Call, args: Args) -> ToolResult:
        require_prompt(args.prompt, OPENCODE)
        name = self._agent_of(call.agent, args.task_id) if args.task_id else OPENCODE
        if name is None:
            raise ToolError(f"You gave opencode no task {args.task_id!r}. Leave out task_id.")
        return await self._start(call, name, args)

    def _agent_of(self, parent: Agent, task_id: str) -> str | None:
        """The outside agent that has this task of the parent's."""
        if self._working.get(task_id) is parent:
            raise ToolError(f"Task {task_id} is still working. Its result will be sent to you.")
        for record in self.session.store.history.agents(self.session.id):
            if (record.id, record.parent) == (task_id, parent.id) and "." not in task_id:
                return record.detail.get("agent")
        return None

    async def _start(self, call: Call, name: str, args: Args) -> ToolResult:
        from outrider.features.delegation.pool import read_only_refusal
        from outrider.features.delegation.recorded import Recorded

        session, parent = self.session, call.agent
        if parent.policy.permission == "read-only":
            raise ToolError(f"{read_only_refusal(name)} Use a built-in subagent.")
        if not (parent.may_use(BASH) and parent.may_use(EDIT)):
            raise ToolError(f"{name} can edit and run commands, and you may not do both.")
        if name == OPENCODE and TOOL not in parent.tools:  # it is denied under either name
            raise ToolError(f"{name} is not available to {parent.role.name}.")
        if name not in session.config.agents:
            raise ToolError(f"{name} is no longer under [agents]. Start a new task.")
        budget = self.use(Budget)
        run = Recorded(
            store=session.store,
            config=session.config,
            name=name,
            task=args.prompt,
            cwd=session.workspace.root,
            session=session.id,
            parent=parent.id,
            task_id=args.task_id,
            label=args.description,
            ask=self._ask if session.user.present else None,
            on_event=session.emit,
            budget=budget.own_limit,
            may_write=lambda: parent.policy.permission != "read-only",
        )
        self._working[run.task_id] = parent
        try:
            await budget.admit()
            await budget.admit(TOKENS)
        except BaseException:
            del self._working[run.task_id]
            raise
        if not run.folder.is_relative_to(session.workspace.root):
            parent.warn(f"{name} works in {run.folder}, which the check and undo do not cover.")
        session.children.in_background(parent, self._work(run, parent), run.task_id)
        return started(run.task_id, run.id, name)

    def stop(self, id: str) -> bool:
        """Stop one run, if it is under way. Its parent gets the partial result."""
        return id in self._runs and self._runs[id].cancel()

    async def _run(self, run: Recorded, parent: Agent) -> None:
        slot = self.session.children.slot(run.id, parent, run.name, run.title)
        async with slot, self.session.changes.writing():
            await run.run(delegates(self.session.services))

    async def _work(self, run: Recorded, parent: Agent) -> Report:
        work = self._runs[run.id] = asyncio.create_task(self._run(run, parent))
        try:
            await work
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():  # not by `stop`
                raise
        finally:
            del self._runs[run.id]
            self._working.pop(run.task_id, None)
        outcome = run.outcome
        notes = tuple(filter(None, [run.reason, *outcome.warnings]))
        for note in notes:
            parent.warn(note)
        model = outcome.model or "its own model"
        return Report(run.task_id, run.name, model, run.status, outcome.answer, notes)

    async def _ask(self, request: PermissionRequest) -> bool:
        return bool(await self.session.user.approve(request.approval, self.session.lead))

    async def turn_ended(self, agent: Agent) -> None:
        # Work that is cancelled before it begins never gets to tidy up.
        self._working = {id: by for id, by in self._working.items() if by is not agent}
