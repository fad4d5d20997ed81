"""`outrider runs`"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import App, Parameter

from outrider.base.errors import UsageError
from outrider.base.paths import git_root
from outrider.core.results import AgentUsage, Usage
from outrider.core.store.history import AgentRecord
from outrider.core.store.ledger import Entry
from outrider.core.store.store import Store
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.text import cost, one_line, plain, print_json, print_table, spending

app = App()
Flag = Annotated[bool, Parameter(show_default=False)]
_USAGE = ("Requests", "Input", "Cached", "Output", "Cost")
_REQUEST = ("#", "Role", "Model", *_USAGE[1:], "Time", "Outcome", "Cache break")


@app.default
def runs(
    *, all: Flag = False, limit: int = 20, json: Json = False, directory: Directory = HERE
) -> None:
    """List this project's sessions and what they cost, newest first.

    ```
    outrider runs
    outrider runs --all
    outrider runs show 3fa9 --json
    ```

    Parameters
    ----------
    all
        List the sessions of every folder.
    limit
        How many to list.
    """
    if not 0 < limit <= 10**9:
        raise UsageError("--limit must be from 1 to 1,000,000,000.")
    cwd = directory.expanduser().resolve()
    with Store() as store:
        found = store.history.within(Path("/") if all else git_root(cwd) or cwd, limit)
        sessions = [(s, store.ledger.total(s.id)) for s in found]
    if json:
        print_json([msgspec.structs.asdict(s) | {"usage": usage} for s, usage in sessions])
    elif sessions:
        rows = [
            (
                s.id,
                _when(s.updated),
                s.status or "unfinished",
                *_cells(usage),
                *([s.cwd] if all else []),
                one_line(s.title, 50),
            )
            for s, usage in sessions
        ]
        print_table(("Session", "When", "Status", *_USAGE, *["Folder"] * all, "Task"), rows)
    else:
        elsewhere = "" if all else " `outrider runs --all` lists those of other folders."
        print(f"No sessions yet. Start one with `outrider chat` or `outrider run`.{elsewhere}")


@app.command
def show(id: str, /, *, transcript: Flag = False, json: Json = False) -> None:
    """Show one session: its agents, the cost of each role, each request and each cache break.

    ```
    outrider runs show 3fa9
    outrider runs show 3fa9 --transcript > session.md
    ```

    Parameters
    ----------
    id
        The session's id, or enough of its start.
    transcript
        Print the conversation instead, as Markdown.
    """
    with Store() as store:
        session = store.history.find(id)
        agents, ledger = store.history.agents(session.id), store.ledger
        total, used = ledger.total(session.id), ledger.by_agent(session.id)
        roles, requests = ledger.by_role(session.id), ledger.entries(session.id)
    if transcript:
        from outrider.ui.cli.transcript import print_transcript

        print_transcript(session, json=json)
        return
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
