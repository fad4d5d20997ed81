"""`/attempts N TASK`: several attempts from this conversation, with a live line for each."""

import time

from msgspec.structs import replace

from outrider.base.errors import UsageError
from outrider.core import events
from outrider.core.results import AttemptResult
from outrider.core.store.store import Store
from outrider.features.attempts.records import Attempts, find
from outrider.features.check.records import load
from outrider.runtime.client.attempts import plan_attempts
from outrider.runtime.client.prepare import check_task
from outrider.ui.chat import models
from outrider.ui.chat.chat import ChatCommand, TerminalChat
from outrider.ui.chat.paint import row
from outrider.ui.cli import standings
from outrider.ui.cli.text import cost


async def _attempts(chat: TerminalChat, arguments: str) -> None:
    talk, link = chat.talk, chat.talk.link
    if not arguments:
        with Store() as store:
            chat.out.block(standings.table(find(store, link.cwd, None)[1].rows))
        return
    count, *task = chat.screen.draft.unfolded(arguments).split(maxsplit=1)
    if not (count.isdecimal() and len(count) < 5 and task):
        raise UsageError("Use /attempts N TASK, as in: /attempts 3 Fix the failing test")
    chat.require_idle()
    check_task(task[0])
    request = replace(link.request, task=task[0], resume=True)
    plan_attempts(request, link.config, int(count))
    if not await models.require_key(chat):
        return
    rows: list[AttemptResult] = []

    def follow(event: events.RunEvent) -> None:
        if isinstance(event, events.Spent) or not event.from_lead:
            with Store() as store:
                rows[:] = load(store.history, request.session_id, Attempts).rows
        elif isinstance(event, events.Notice | events.Checked):
            chat.out.follow(event)

    def panel(width: int) -> list[str]:
        named = ((f"  attempt {a.number} · {cost(a.usage)} ", standings.state(a)) for a in rows)
        return [line for name, state in named for line in row(width, (name, "cyan"), state)]

    chat.out.user(f"/attempts {arguments}")
    began = time.monotonic()
    result = await talk.run_aside(request, follow, panel)
    chat.out.block(standings.table(result.attempts))
    if result.answer:
        chat.out.note(result.answer)
    chat.out.outcome(result, time.monotonic() - began, result.usage.cost_usd or 0)
    with Store() as store:
        settings = link.request.settings | store.history.flags(result.session_id)
    if result.status == "done" or any(attempt.applied for attempt in result.attempts):
        await chat.switch(
            "Going on in that attempt's conversation.",
            replay=False,
            session_id=result.session_id,
            settings=settings,
            attached=[],
            images=[],
        )


COMMAND = ChatCommand(
    "attempts", "Try a task several times, and apply the proven attempt", _attempts, "N TASK"
)
