"""`outrider runs`"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

import msgspec
from cyclopts import App

from outrider.cli.options import Json
from outrider.cli.text import cost, dollars, one_line, plain, print_json, print_table, spending
from outrider.results import AgentUsage, Usage
from outrider.store.history import AgentRecord
from outrider.store.store import Store

app = App()
_USAGE = ("Requests", "Input", "Cached", "Output", "Cost")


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
    """Show one session: its agents, the cost of each role, and each break of the prompt cache.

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
    if breaks := [request for request in requests if request.break_cause]:
        print()
        rows = [
            (_when(r.started), r.role, r.break_cause, dollars(r.break_cost_usd)) for r in breaks
        ]
        print_table(("Cache break", "Role", "Cause", "Cost"), rows)
    for agent in agents:
        if agent.detail:
            print(plain(f"\n{agent.id}: " + ", ".join(f"{k} {v}" for k, v in agent.detail.items())))
    if estimated := sum(request.estimated for request in requests):
        print(f"\nThe provider reported no usage for {estimated} request(s); those are estimated.")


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
