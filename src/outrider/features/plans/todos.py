"""The to-do list, and sending an agent back to the items that it left open."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from outrider.core import events
from outrider.core.agent import Agent, State
from outrider.core.feature import SEND_BACKS, Feature, Halt, Step
from outrider.core.results import Todo
from outrider.core.session import Session
from outrider.core.tool import Call, Tool, description
from outrider.workspace.editing.change import Change

DESCRIPTION = description(__file__)


class TodoList(State):
    key = "todos"
    todos: list[Todo] = msgspec.field(default_factory=list)
    epoch: int = 0  # the model knows the list until a later compaction

    def having(self, *statuses: str) -> list[str]:
        return [todo.content for todo in self.todos if todo.status in statuses]


class Args(msgspec.Struct):
    todos: list[Todo]


@dataclass
class Effort:
    """An agent's work on its list in this turn."""

    completed: int = 0
    files: set[str] = field(default_factory=set)  # the states of the workspace at earlier nudges


class Todos(Feature):
    follows = ("core.children",)  # their results may settle its items
    only_reminds = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._efforts: dict[str, Effort] = {}

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        yield Tool("todo_write", DESCRIPTION, Args, self._write, hint="todos:[{content,status}]")

    async def _write(self, call: Call, args: Args) -> str:
        agent, todos = call.agent, TodoList(args.todos, call.agent.history.epoch)
        effort = self._efforts.setdefault(agent.id, Effort())
        if (completed := len(todos.having("completed"))) > effort.completed:
            effort.completed = completed
            self.saw_progress(agent)
        agent.save(todos)
        agent.emit(events.TodosSet(args.todos))
        return f"{len(todos.having('pending', 'in_progress'))} open."

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> None:
        self._efforts.setdefault(call.agent.id, Effort())

    async def before_step(self, agent: Agent, step: Step) -> None:
        todos = agent.state(TodoList)
        if todos.todos and todos.epoch != agent.history.epoch:
            agent.tell(
                "Your to-do list:\n" + "\n".join(f"[{t.status}] {t.content}" for t in todos.todos)
            )
            agent.save(TodoList(todos.todos, agent.history.epoch))

    async def before_finish(self, agent: Agent) -> str | None:
        # A turn that touched neither list nor files is about something else.
        effort, todos = self._efforts.get(agent.id), agent.state(TodoList)
        if effort is None:
            return None
        blocked, unfinished = todos.having("blocked"), todos.having("pending", "in_progress")
        for item in blocked:
            agent.warn(f"Blocked, waiting for a person: {item}")
        asking = agent.is_lead and agent.turn.answer.endswith(("?", "？"))
        if blocked or asking or not unfinished or agent.writes != "workspace":
            return None
        listing = "; ".join(unfinished)
        files = await self.session.changes.current()
        if files not in effort.files:  # going back and forth is no progress
            self.saw_progress(agent)
            effort.files.add(files)
        return self.send_back(
            agent,
            f"These to-dos are still open: {listing}\nDo them, or mark each completed, cancelled "
            "or blocked with todo_write.",
            Halt("stalled", f"No progress after {SEND_BACKS} reminders. Still open: {listing}"),
        )

    async def turn_ended(self, agent: Agent) -> None:
        self._efforts.pop(agent.id, None)
