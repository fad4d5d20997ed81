"""Running child agents: slots, time-outs, and delivering each result exactly once.

A parent's turn stays open while its background work runs. So the check sees what the children
changed, and one stop ends them all.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from outrider.base.errors import OutriderError, ToolError
from outrider.base.rpc import RemoteError
from outrider.core import events
from outrider.core.agent import Agent, Identity, State, Turn
from outrider.core.feature import Feature, Halt, ModelRequest, RunTool, Step
from outrider.core.forms import ASK, Form
from outrider.core.host import Start
from outrider.core.messages import ResponseEvent
from outrider.core.results import Status
from outrider.core.tool import Call, ToolResult
from outrider.workspace.redact import redact

if TYPE_CHECKING:
    from outrider.core.session import Session

log = logging.getLogger(__name__)
MAX_ANSWER = 30_000  # characters
ENDED = "A background task has ended."
_CALL = ContextVar("call", default="")  # the one that the running code serves


class Mail(State):
    """What an agent has yet to hear of its background work."""

    key = "mail"
    unsent: list[str] = msgspec.field(default_factory=list)


class ParentCalls(State):
    """The calls of its parent that gave a subagent work."""

    key = "origin"
    calls: list[str] = msgspec.field(default_factory=list)


@dataclass(frozen=True)
class Report:
    id: str
    role: str
    model: str
    status: Status
    answer: str
    notes: tuple[str, ...] = ()
    why_model: str = ""

    @property
    def failed(self) -> bool:
        return self.status not in ("done", "verified")

    def __str__(self) -> str:
        model = f"{self.model} ({self.why_model})" if self.why_model else self.model
        head = f"[{self.role} on {model}: {self.status}; task_id {self.id}]"
        answer = self.answer[:MAX_ANSWER] + ("\n[cut]" if self.answer[MAX_ANSWER:] else "")
        body = f"Partial result: {answer}" if self.failed and answer else answer
        return "\n".join(filter(None, [head, *self.notes, body]))

    def result(self) -> ToolResult:
        task = {"id": self.id, "role": self.role, "model": self.model, "status": self.status}
        return ToolResult(str(self), self.failed, meta={"task": task})


def started(task_id: str, agent: str, role: str) -> ToolResult:
    """The result of a call whose work goes on in the background."""
    text = f"Started; task_id {task_id}. Its result will be sent to you, so do not poll."
    return ToolResult(text, meta={"task": {"id": agent, "role": role}})


def require_prompt(prompt: str, reader: str = "The subagent") -> None:
    if not prompt.strip():
        raise ToolError(f"prompt is empty. {reader} sees nothing else, so say it all there.")


class Children(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._slots: dict[str, str] = {}  # who holds one -> its parent
        self._claimed: set[Agent] = set()  # running, or waiting for a slot
        self.queued: set[str] = set()  # waiting for a slot
        self._slot_freed = asyncio.Event()
        self._background: defaultdict[str, set[asyncio.Task[object]]] = defaultdict(set)
        self._unread: list[Report] = []  # those that the lead has not answered yet

    def create(self, parent: Agent, identity: Identity) -> Agent:
        child = Agent(self.session, uuid.uuid4().hex[:12], parent)
        child.identity = identity
        child.become(identity.role)
        child.save(identity)
        self.session.agents[child.id] = child
        return child

    def find(self, parent: Agent, id: str) -> Agent:
        """One of the parent's earlier children, from before a restart too."""
        known = [
            a.id
            for a in self.session.store.history.agents(self.session.id)
            if a.parent == parent.id
        ]
        child = self.session.agents.get(id)
        if id not in known and not (child and child.parent is parent):
            raise ToolError(f"You have no task {id!r}. Yours: {', '.join(known[-20:]) or 'none'}.")
        child = self.session.child(id, parent)
        child.become(child.identity.role)
        return child

    def expects(self, child: Agent) -> bool:
        return child in self._claimed

    def holds_slot(self, id: str) -> bool:
        return id in self._slots

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        _CALL.set(call.logged_as)
        return await run()

    def require_idle(self, child: Agent) -> None:
        if child in self._claimed:
            raise ToolError(f"Task {child.id} is still working. Its result will be sent to you.")

    async def run(
        self, child: Agent, prompt: str, start: Start = "spawn", form: Form | None = None
    ) -> Report:
        """`form` is left filled, if the child gave a result that fits it."""
        assert child.parent
        self.require_idle(child)
        self._claimed.add(child)
        child.form, prompt = form, f"{prompt}\n\n{ASK}" if form else prompt
        child.save(ParentCalls([*child.state(ParentCalls).calls, _CALL.get()]))
        try:
            await child.turn.ended.wait()
            child.turn = Turn(status="error", reason="It could not be started.")
            child.turn.ended.set()
            async with self.slot(child.id, child.parent, child.role.name, child.identity.label):
                await self._supervise(child, prompt, start)
        finally:
            self._claimed.discard(child)
        return self._report(child)

    def _report(self, child: Agent) -> Report:
        turn = child.turn
        notes = (turn.reason,) if turn.reason else ()
        why = " ".join(self.session.routing.news(child))
        if why:
            child.emit(events.Notice(text=f"{child.role.name} ran on {child.route.name}. {why}"))
        report = Report(
            child.id, child.role.name, child.route.name, turn.status, turn.answer, notes, why
        )
        if child.parent is self.session.lead:
            self._unread.append(report)
        return report

    def interrupted(self, child: Agent) -> None:
        """A stop cut off the call that waited for it, which so could not name the task."""
        assert child.parent
        if child.turn.steps:
            text = f"Your {child.role.name} was stopped. task_id {child.id} continues its work."
            child.parent.save(Mail([*child.parent.state(Mail).unsent, text]))

    def in_background(self, parent: Agent, work: Coroutine[Any, Any, object], id: str = "") -> None:
        """The text of the work's result reaches the parent as a message. `id` is its task_id."""
        name = f"Background task {id}" if id else "A background task"

        def deliver(task: asyncio.Task[object]) -> None:
            self._background[parent.id].discard(task)
            child = self.session.agents.get(id)
            if task.cancelled() and child and not child.running and child.turn.status == "done":
                text = f"{ENDED}\n{self._report(child)}"  # it finished as the turn was ending
            elif task.cancelled():
                text = f"{name} was stopped with your last turn, and will send no result."
            elif error := task.exception():
                if not isinstance(error, OutriderError):
                    log.error("%s failed", name, exc_info=error)
                text = f"{name} failed: {error}"
            else:
                outcome = task.result()
                if isinstance(outcome, Report) and parent.is_lead and outcome not in self._unread:
                    self._unread.append(outcome)
                text = f"{ENDED}\n{outcome}"
            parent.save(Mail([*parent.state(Mail).unsent, text]))

        task = asyncio.create_task(work)
        self._background[parent.id].add(task)
        task.add_done_callback(deliver)

    @contextlib.asynccontextmanager
    async def slot(self, id: str, parent: Agent, role: str, label: str) -> AsyncIterator[None]:
        """One of the session's `max_parallel` places, for a subagent or an outside agent."""
        history = self.session.store.history
        # Recorded now, so that tasks are listed in the order in which they were given.
        history.begin_agent(id, self.session.id, parent.id, role, label)
        self.queued.add(id)
        try:
            # An agent that waits for its own children holds no slot, or the tree could deadlock.
            while (
                len(self._slots.keys() - {*self._slots.values(), parent.id})
                >= self.session.config.max_parallel
            ):
                self._slot_freed.clear()
                await self._slot_freed.wait()
            self.queued.discard(id)
            self._slots[id] = parent.id
            yield
        except asyncio.CancelledError:
            history.abandon_agent(id)
            raise
        finally:
            self.queued.discard(id)
            self._slots.pop(id, None)
            self._slot_freed.set()

    async def _supervise(self, child: Agent, prompt: str, start: Start) -> None:
        assert child.parent
        host, limit = self.session.host, self.session.config.child_idle_timeout
        unstarted, child.active_at = child.turn, time.monotonic()
        label = f"{child.role.name}: {child.identity.label}".rstrip(": ")
        prompt = redact(prompt)  # it may quote a file, or the output of a check
        work = asyncio.create_task(host.run_child(child.parent.id, child.id, label, prompt, start))
        try:
            while not work.done():
                left = limit - (0 if child.busy else time.monotonic() - child.active_at)
                if left <= 0:
                    child.turn.halt = Halt("stalled", f"It timed out: silent for {limit:g} s.")
                    await host.cancel(child.id)
                    break
                await asyncio.wait([work], timeout=left)
            await work
        except RemoteError as error:
            if child.turn is not unstarted:
                raise
            unstarted.reason = f"It could not be started: {error}"
            self.session.store.history.end_agent(child.id, "error")
        finally:
            work.cancel()
        await child.turn.ended.wait()

    async def before_step(self, agent: Agent, step: Step) -> None:
        for text in _take_mail(agent):
            agent.tell(text)

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        if agent.is_lead and response.succeeded and not agent.state(Mail).unsent:
            self._unread.clear()

    async def before_finish(self, agent: Agent) -> str | None:
        steered = asyncio.create_task(agent.steered.wait())
        try:
            while (work := self._background[agent.id]) and not agent.state(Mail).unsent:
                await asyncio.wait([*work, steered], return_when=asyncio.FIRST_COMPLETED)
                if steered.done():
                    break
        finally:
            steered.cancel()
        return "\n\n".join(_take_mail(agent)) or None

    async def turn_ended(self, agent: Agent) -> None:
        tasks = list(self._background[agent.id])
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for child in [a for a in self.session.agents.values() if a.parent is agent and a.running]:
            await self.session.host.cancel(child.id)
            await child.turn.ended.wait()
        if agent.is_lead:
            if agent.turn.status == "limit":  # the lead got no request in which to pass these on
                parts = [agent.turn.answer, *map(str, self._unread)]
                agent.turn.answer = "\n\n".join(filter(None, parts))
            self._unread.clear()


def _take_mail(agent: Agent) -> list[str]:
    if unsent := agent.state(Mail).unsent:
        agent.save(Mail())
    return unsent
