"""What changes while agents work: the reply so far, the team's tree, and the status line."""

import time
from collections.abc import Callable, Sequence

from rich.text import Text

from outrider.base.phrases import counted
from outrider.runtime.view.overview import Overview
from outrider.runtime.view.team import Allowance, TeamRow
from outrider.ui.chat.paint import joined, row
from outrider.ui.chat.scrollback import MARKS
from outrider.ui.cli.text import dollars, one_line
from outrider.ui.cli.verdicts import STATUS_STYLES

Panel = Callable[[int], list[str]]  # gives its lines for a width
AGENTS, TODOS = 8, 5
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_DOING = {"waiting": "Working", "thinking": "Thinking", "writing": "Writing"}


def activity(view: Overview | None, began: float, width: int, doing: str = "") -> list[str]:
    """The lead's line. `doing` stands in for what the view says."""
    seconds = time.monotonic() - began
    action = view.team.agents[0].action if view and view.team.agents else None
    if not doing:
        doing = "Starting" if view is None else "Working"
        doing = (action.subject or _DOING[action.kind]) if action else doing
        if view and doing.startswith("task ") and (helpers := _helpers(view)):
            doing = f"Waiting for {counted(len(helpers), 'subagent')}"
    after = f" · {seconds:.0f} s · Esc stops"
    what = joined(one_line(doing, 200))
    what.truncate(max(10, width - 3 - len(after)), overflow="ellipsis")
    return row(width, (f"{_SPINNER[int(seconds * 10) % 10]} ", "cyan"), what, (after, "dim"))


def _helpers(view: Overview) -> list[TeamRow]:
    return [agent for agent in view.team.agents if agent.depth and agent.action]


def tree(view: Overview, width: int) -> list[str]:
    running = _helpers(view)
    lines = []
    for number, agent in enumerate(running[:AGENTS]):
        branch = "".join(
            ("├ " if depth == agent.depth else "│ ")
            if _goes_on(running[number + 1 :], depth)
            else ("└ " if depth == agent.depth else "  ")
            for depth in range(1, agent.depth + 1)
        )
        assert agent.action
        doing = one_line(agent.action.subject or _DOING[agent.action.kind].lower(), 200)
        label = one_line(agent.label, max(12, width // 3))
        lines += row(
            width,
            (f"  {branch}", "dim"),
            (agent.role, "magenta"),
            f" {label}",
            (f" · {doing}", "dim"),
        )
    return lines + (
        row(width, (f"  └ {len(running) - AGENTS} more", "dim")) if running[AGENTS:] else []
    )


def _goes_on(later: Sequence[TeamRow], depth: int) -> bool:
    return next((agent.depth == depth for agent in later if agent.depth <= depth), False)


def todos(view: Overview, width: int) -> list[str]:
    items = view.status.items
    due = next((n for n, item in enumerate(items) if item.status != "completed"), None)
    if due is None:
        return []
    looks = {"completed": ("✓", "dim"), "in_progress": ("▸", "bold"), "blocked": ("!", "yellow")}
    lines, first = [], max(0, min(due - 1, len(items) - TODOS))
    for item in items[first : first + TODOS]:
        mark, style = looks.get(item.status, ("○", "dim"))
        lines += row(width, (f"{mark} {one_line(item.content, 200)}", style))
    return lines


def waiting(messages: Sequence[str], width: int) -> list[str]:
    note = " · goes in at the next step"
    return [
        line
        for text in messages
        for line in row(width, ("↳ ", "cyan"), one_line(text, max(10, width - 32)), (note, "dim"))
    ]


def status(view: Overview, width: int) -> list[str]:
    """Its parts share a line while they fit."""
    model = " ".join(filter(None, [view.model.rpartition("/")[2], view.effort]))
    used = view.context / view.window if view.window else 0
    share = "<1%" if 0 < used < 0.01 else f"{used:.0%}"
    parts = [
        joined((view.role, "magenta")),
        joined(("plan mode", "cyan")) if view.status.planning else None,
        joined(("no sandbox", "red")) if view.permission == "full-access" else None,
        joined(("read-only", "cyan")) if view.permission == "read-only" else None,
        joined((model, "dim")),
        joined((f"context {share}", "yellow" if used > 0.7 else "dim")),
        joined((_spending(view.team.budget), "yellow" if view.team.budget.near else "dim")),
        joined((counted(view.jobs, "job"), "dim")) if view.jobs else None,
        _verdict(view),
    ]
    lines = [Text()]
    for part in filter(None, parts):
        if lines[-1] and lines[-1].cell_len + 3 + part.cell_len >= width:
            lines.append(Text())
        lines[-1] = joined(lines[-1], (" · " if lines[-1] else "", "dim"), part)
    return [line for text in lines for line in row(width, text)]


def _spending(budget: Allowance) -> str:
    if budget.unit == "tokens":
        return f"{budget.spent:,.0f} of {budget.limit:,.0f} tokens"
    return f"{dollars(budget.spent) if budget.spent else '$0'} of ${budget.limit:,g}"


def _verdict(view: Overview) -> Text | None:
    check = view.status.check
    if check is None:
        return None
    if check.state == "stale":
        return joined(("○ changed since the check", "dim"))
    status = "check-failed" if check.state == "failing" else check.state
    style = STATUS_STYLES.get(status, "bold red")
    return joined(
        (f"{MARKS.get(status, '✗')} {status}", style), (f" {one_line(check.summary, 300)}", "dim")
    )
