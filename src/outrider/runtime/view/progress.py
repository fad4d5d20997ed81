"""The plan or to-do list to show."""

import msgspec

from outrider.core.agent import State
from outrider.core.results import Todo
from outrider.core.session import Session
from outrider.features.plans.start_work import StartWork
from outrider.features.plans.todos import TodoList


class Shelved(State):
    """The lists that were finished before the latest turn began."""

    key = "shelved"
    inherited = True
    lists: list[list[Todo]] = msgspec.field(default_factory=list)


def progress(session: Session) -> tuple[str | None, list[Todo]]:
    """The plan's name, if the items are a plan's. Open work goes first, then a plan."""
    shelved = session.lead.state(Shelved).lists
    current = [(name, items) for name, items in _lists(session) if items not in shelved]
    return min(current, key=lambda found: _finished(found[1]), default=(None, []))


def shelve(session: Session) -> None:
    finished = Shelved([items for _, items in _lists(session) if _finished(items)])
    if finished != session.lead.state(Shelved):
        session.lead.save(finished)


def _finished(items: list[Todo]) -> bool:
    return all(item.status == "completed" for item in items)


def _lists(session: Session) -> list[tuple[str | None, list[Todo]]]:
    found: list[tuple[str | None, list[Todo]]] = []
    for feature in session.features:
        if isinstance(feature, StartWork) and (plan := feature.plan()) and plan.items:
            boxes = [
                Todo(i.title, "completed" if i.done else "blocked" if i.blocked else "pending")
                for i in plan.items
            ]
            found.append((session.workspace.name(plan.path), boxes))
    todos = [todo for todo in session.lead.state(TodoList).todos if todo.status != "cancelled"]
    return [*found, (None, todos)] if todos else found
