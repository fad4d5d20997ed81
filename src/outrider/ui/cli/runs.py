"""`outrider runs`"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

import msgspec
from cyclopts import App

from outrider.base.errors import UsageError
from outrider.core.results import AgentUsage, Usage
from outrider.core.store.history import AgentRecord
from outrider.core.store.ledger import Entry
from outrider.core.store.store import Store
from outrider.ui.cli.options import Json
from outrider.ui.cli.text import cost, one_line, plain, print_json, print_table, spending

app = App()
_USAGE = ("Requests", "Input", "Cached", "Output", "Cost")
_REQUEST = ("#", "Role", "Model", *_USAGE[1:], "Time", "Outcome", "Cache break")


@app.default
def runs(*, limit: int = 20, json: Json = False) -> None:
    """List past sessions and what they cost, newest first.

    ```
    outrider runs
    outrider runs show 3fa9 --json
    ```

    Parameters
    ----------
    limit
        How many to list.
    """
    if not 0 < limit <= 10**9:
        raise UsageError("--limit must be from 1 to 1,000,000,000.")
    with Store() as store:
        sessions = [(s, store.ledger.total(s.id)) for s in store.history.recent(limit)]
    if json:
        print_json([msgspec.structs.asdict(s) | {"usage": usage} for s, usage in sessions])
    elif sessions:
        rows = [
            (
                s.id,
                _when(s.updated),
                s.status or "unfinished",
                *_cells(usage),
                one_line(s.title, 50),
            )
            for s, usage in sessions
        ]
        print_table(("Session", "When", "Status", *_USAGE, "Task"), rows)
    else:
        print("No sessions yet. Start one with `outrider run`.")


@app.command
def show(id: str, /, *, json: Json = False) -> None:
    """Show one session: its agents, the cost of each role, each request and each cache break.

    ```
    outrider runs show 3fa9
    ```

    Parameters
    ----------
    id
        The session's id, or enough of its start.
    """
    with Store() as store:
        session = store.history.find(id)
        agents, ledger = store.history.agents(session.id), store.ledger
        total, used = ledger.total(session.id), ledger.by_agent(session.id)
        roles, requests = ledger.by_role(session.id), ledger.entries(session.id)
    if json:
        details = {
            "usage": total,
            "roles": roles,
            "agents": used,
            "tree": agents,
            "requests": requests,
        }
        print_json(msgspec.structs.asdict(session) | details)
        return
    print(plain(f"{session.title}\n{session.id} · {session.mode} · {session.cwd}"))
    print(f"{session.status or 'unfinished'} · {spending(total)}\n")
    print_table(("Agent", "Model", "Status", *_USAGE, "Task"), _tree(agents, used))
    print()
    print_table(("Role", *_USAGE), [(role, *_cells(usage)) for role, usage in roles.items()])
    if requests:
        print()
        print_table(_REQUEST, (_request(n, entry) for n, entry in enumerate(requests, 1)))
    for agent in agents:
        if agent.detail:
            print(plain(f"\n{agent.id}: " + ", ".join(f"{k} {v}" for k, v in agent.detail.items())))
    if estimated := sum(request.estimated for request in requests):
        print(f"\n~ The provider did not report the usage of {estimated} request(s): an estimate.")


def _request(number: int, entry: Entry) -> tuple[object, ...]:
    about, seconds = "~" if entry.estimated else "", entry.seconds
    return (
        number,
        entry.role if entry.purpose == "step" else f"{entry.role} ({entry.purpose})",
        entry.model,
        *(f"{n:,}" for n in (entry.input_tokens, entry.cached_tokens, entry.output_tokens)),
        about + _fine(entry.cost_usd),
        "-" if seconds is None else f"{seconds:.1f} s",
        entry.outcome,
        f"{entry.break_cause}, {_fine(entry.break_cost_usd)}" if entry.break_cause else "",
    )


def _fine(amount: float | None) -> str:
    """One cached request costs less than a hundredth of a cent."""
    return "unknown" if amount is None else f"${amount:,.6f}"


def _tree(agents: list[AgentRecord], used: list[AgentUsage]) -> Iterator[tuple[object, ...]]:
    children: defaultdict[str | None, list[AgentRecord]] = defaultdict(list)
    entries: defaultdict[str, list[AgentUsage]] = defaultdict(list)
    for agent in agents:
        children[agent.parent].append(agent)
    for entry in used:
        entries[entry.id].append(entry)

    def below(parent: str | None, indent: str) -> Iterator[tuple[object, ...]]:
        for agent in children[parent]:
            status, label = agent.status or "unfinished", one_line(agent.label, 40)
            for entry in entries[agent.id] or [
                AgentUsage(agent.id, parent, agent.role, "-", Usage())
            ]:
                yield (indent + entry.role, entry.model, status, *_cells(entry.usage), label)
            yield from below(agent.id, indent + "  ")

    return below(None, "")


def _cells(usage: Usage) -> tuple[object, ...]:
    tokens = (f"{usage.input_tokens:,}", f"{usage.cache_rate:.0%}", f"{usage.output_tokens:,}")
    return (usage.requests, *tokens, cost(usage))


def _when(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M}"
