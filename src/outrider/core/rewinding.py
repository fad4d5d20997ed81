"""`/undo` and `/redo`, and telling the lead of either, whichever process did it."""

import contextlib
from collections.abc import Iterable
from functools import partial
from itertools import takewhile
from pathlib import Path

from outrider.base.errors import OutriderError, UsageError
from outrider.base.phrases import some
from outrider.core.agent import Agent, State
from outrider.core.feature import Command
from outrider.workspace.snapshots.reversal import Reversal
from outrider.workspace.undo import Direction, Timeline, Undone


class Heard(State):
    key = "undo"
    made: float = 0  # when the latest undo or redo that the lead has been told of was made


class Untold(State):
    """What became of the files since the lead's last turn, where no undo or redo says it."""

    key = "untold"
    inherited = True
    text: str = ""


def commands() -> Iterable[Command]:
    back, forward = partial(_go, "undo"), partial(_go, "redo")
    yield Command("undo", "Take back the last turn's changes", back, "[--list] [--to N] [--force]")
    yield Command("redo", "Bring back the turn that was undone", forward, "[--to N] [--force]")


async def tell_lead(agent: Agent) -> None:
    if text := agent.state(Untold).text:
        agent.tell(text)
        agent.save(Untold())
    session, heard = agent.session, agent.state(Heard).made
    records = session.store.changes.recent(session.workspace.root, session.id)
    news = [r for r in takewhile(lambda r: r.kind != "turn", records) if r.made > heard]
    news = [record for record in news if record.after]
    for record in reversed(news):
        agent.save(Heard(record.made))
        with contextlib.suppress(OutriderError):  # pruned since
            reversal = Reversal(session.workspace.snapshots)
            await reversal.add(record)
            names = [session.workspace.name(Path(n)) for n in sorted(reversal.wishes)]
            did = "undid the last changes" if record.kind == "undo" else "redid the undone changes"
            if names := names + reversal.labels():
                agent.tell(f"The user {did} to: {some(names, 20)}.")


async def travel(agent: Agent, direction: Direction, to: int | None, *, force: bool) -> Undone:
    session = agent.session
    if session.front.running:
        raise UsageError(f"The agents are still working. Stop them first, then {direction}.")
    timeline = Timeline(session.store.changes, session.workspace.root, session.id)
    return await (timeline.undo if direction == "undo" else timeline.redo)(to, force=force)


async def _go(direction: Direction, agent: Agent, arguments: str) -> str:
    session, words = agent.session, arguments.replace("=", " ").split()
    timeline = Timeline(session.store.changes, session.workspace.root, session.id)
    if words == ["--list"]:
        lines = [f"{p.number}. {p.label} ({p.describe()})" for p in await timeline.points()]
        return "\n".join(lines) or "No turn of this session changed files."
    numbers = [word for word in words if word not in ("--to", "--force")]
    wrong = numbers[1:] or not all(n.isdecimal() and len(n) < 10 for n in numbers)
    if wrong or ("--to" in words and not numbers):
        raise UsageError(f"Use /{direction} [--to NUMBER] [--force]. /undo --list has the numbers.")
    to = int(numbers[0]) if numbers else None
    undone = await travel(agent, direction, to, force="--force" in words)
    if undone.failed:
        raise OutriderError(undone.summary("/"))
    return undone.summary("/")
