"""Play the scenarios against each arm in turn and turn the sessions into figures.

Each arm gets a new home and one unmeasured launch. Then each scenario runs several times, each in
a new repository with a differently worded prompt. Tokens are the first session's (cold cache),
"2nd" is the second session's with the cache that the first left, and times are medians.
"""

import compileall
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

from outrider.bench.arms import Arm, Site, environment, prepare
from outrider.bench.overhead.processes import Footprint, watch
from outrider.bench.overhead.scenarios import SCENARIOS, SHOP, Scenario
from outrider.bench.overhead.tokens import PrefixCache, count
from outrider.testing import ScriptedModel
from outrider.testing.actions import Json

_PROOF = {"omo": "Sisyphus"}  # opencode runs on without a plugin that fails to load


@dataclass(frozen=True)
class Measurement:
    repo: Path
    model: ScriptedModel
    footprint: Footprint
    load: float


def _make_repo(repo: Path, scenario: Scenario, home: Path) -> None:
    for name, data in ({n: text.encode() for n, text in SHOP.items()} | scenario.files).items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_bytes(data)
    git = ["git", "-C", str(repo), "-c", "user.name=dev", "-c", "user.email=dev@example.invalid"]
    env = environment(home) | {"GIT_CONFIG_NOSYSTEM": "1"}
    for step in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", f"Start {repo}"]):
        subprocess.run(git + step, check=True, env=env)


def _play(arm: Arm, name: str, number: int, folder: Path, programs: Path) -> Measurement:
    """Launch the arm once; its output and requests are left beside its repository."""
    scenario, repo, home = SCENARIOS[name], folder / f"{name}{number}", folder / "home"
    _make_repo(repo, scenario, home)

    def due() -> bool:
        return bool(scenario.kill_when) and (repo / scenario.kill_when).exists()

    with ScriptedModel(scenario.script, repo, strict=False) as model:
        site = Site(home, model.url, f"Task {number}: {scenario.prompt}", programs)
        argv, env = prepare(arm, site, [Path(sys.executable).parent])  # a `python3` with no shim
        # Stale bytecode would hide an edit made within the same second.
        env["PYTHONDONTWRITEBYTECODE"] = "1"
        footprint = watch(argv, repo, env, repo.with_suffix(".log"), due)
    with repo.with_suffix(".jsonl").open("w") as wire:
        for request in model.requests:
            at = request.received - footprint.started
            print(json.dumps({"at": at, "path": request.path, **request.body}), file=wire)
    return Measurement(repo, model, footprint, os.getloadavg()[0])


def _tokens(sessions: Sequence[Measurement]) -> Json:
    first, requests = sessions[0].model.steps[0], sessions[0].model.requests
    cache, other_layout = PrefixCache(), PrefixCache(system_first=True)
    cold = cache.charge(requests)
    row: Json = {
        "first request": count(*first.prompt),
        "- system": count(first.system),
        "- tools": count(*first.catalog),
        "- messages": count(*first.messages),
        "tool count": len(first.tools),
        "requests": len(requests),
        "- side": sum(request.side for request in requests),
        "wire kB": round(sum(request.wire_bytes for request in requests) / 1000),
        "input": cold.total,
        "uncached": cold.uncached,
        "prefix breaks": cold.breaks,
    }
    if len(sessions) > 1:
        second = sessions[1].model.requests
        other_layout.charge(requests)
        row["uncached, 2nd"] = cache.charge(second).uncached
        row["uncached, 2nd, system first"] = other_layout.charge(second).uncached
    return row


def _gaps_ms(session: Measurement) -> list[tuple[str, float]]:
    """Per tool step, the time from the end of the reply to the next request."""
    return [
        (type(step.action).__name__.lower(), (following.received - step.answered) * 1000)
        for step, following in pairwise(session.model.steps)
        if step.calls
    ]


def _times(sessions: Sequence[Measurement]) -> Json:
    starts = [s.model.steps[0].received - s.footprint.started for s in sessions]
    cpu = "cpu s" if all(s.footprint.cpu_is_whole for s in sessions) else "cpu s, at least"
    row: Json = {
        "to first request s": round(median(starts), 2),
        "wall s": round(median(s.footprint.wall_s for s in sessions), 2),
        cpu: round(median(s.footprint.cpu_s for s in sessions), 2),
        "peak rss MB": round(median(s.footprint.peak_rss_mb for s in sessions)),
        "machine load": round(median(s.load for s in sessions), 1),
    }
    gaps = [_gaps_ms(session) for session in sessions]
    for kind in sorted({kind for run in gaps for kind, _ in run}):
        row[f"gap ms, {kind}"] = round(median(ms for run in gaps for k, ms in run if k == kind))
    if len(gaps[0]) >= 40:
        row["gap ms, first 20"] = round(median(ms for run in gaps for _, ms in run[:20]))
        row["gap ms, last 20"] = round(median(ms for run in gaps for _, ms in run[-20:]))
    return row


def _column(arm: Arm, scenario: Scenario, sessions: Sequence[Measurement]) -> Json:
    """A run that went off its script gives an error, never numbers."""
    proof = _PROOF.get(arm.program or "", "")
    for session in sessions:
        steps, problems = session.model.steps, list(session.model.problems)
        if len(steps) < len(scenario.script):
            said = " ".join(session.repo.with_suffix(".log").read_text(errors="replace").split())
            code = session.footprint.exit_code
            problems.append(f"exit {code} after {len(steps)} requests: {said[-200:]!r}")
        elif proof not in "".join(steps[0].prompt):
            problems.append(f"{proof!r} is not in the first request")
        if problems:
            return {"error": "; ".join(problems)}
    first = sessions[0]
    return {
        **_tokens(sessions),
        **_times(sessions),
        **scenario.check(first.model.steps, first.repo),
        "exit code": first.footprint.exit_code,
        "orphans": first.footprint.orphans,
        "other requests": sorted({stray for s in sessions for stray in s.model.strays}),
    }


def measure(
    arms: dict[str, Arm], scenarios: Sequence[str], repeats: int, root: Path, programs: Path
) -> Iterator[tuple[str, dict[str, Json]]]:
    """Yield each scenario with a column of figures per arm. One arm runs at a time."""
    compileall.compile_dir(Path(__file__).parents[2], quiet=2)  # as installing would have
    folders = {name: root / str(i) for i, name in enumerate(arms)}  # paths of equal length
    for name, arm in arms.items():
        _play(arm, "hello", 0, folders[name], programs)
    for scenario in scenarios:
        sessions: dict[str, list[Measurement]] = {name: [] for name in arms}
        # Arms take turns, so that a busy moment on the machine does not fall on one alone.
        for number in range(1, repeats + 1):
            for name, arm in arms.items():
                sessions[name].append(_play(arm, scenario, number, folders[name], programs))
        yield scenario, {n: _column(arms[n], SCENARIOS[scenario], sessions[n]) for n in arms}


def markdown(title: str, columns: dict[str, Json]) -> str:
    def cell(value: object) -> str:
        text = (", ".join(value) or "-") if isinstance(value, list) else str(value)
        return text.replace("|", "\\|")

    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[title, *columns], ["---"] * (len(columns) + 1)]
    rows += [[name, *(cell(column.get(name, "")) for column in columns.values())] for name in names]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)
