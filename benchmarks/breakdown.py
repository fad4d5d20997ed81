"""Where the time goes, up to the first request and in each step. Linux only.

    python benchmarks/breakdown.py [--rounds 5] [--steps 100]

It runs `outrider run`, dsh alone and pi in turn. "dsh alone" has Outrider's profile with
idle.mjs in place of the bridge, and its tool does nothing, so no product on dsh can be quicker.
Every figure is a median in milliseconds: elapsed time, then the CPU time of each process.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import psutil
from chat import outrider, pi

from outrider.hosts.dsh import launch
from outrider.hosts.dsh.headless import headless_rows
from outrider.hosts.dsh.rows import Row
from outrider.testing import Action, Call, Request, Say, ScriptedModel

SAMPLE = 40  # steps in the early and in the late figure
Figures = dict[str, float]


def dsh_alone(home: Path, url: str) -> tuple[list[str], dict[str, str]]:
    """In the home that Outrider's run has just prepared."""
    config = {"sessionId": os.urandom(6).hex(), "cwd": str(home)}
    idle = Row("idle", str(Path(__file__).with_name("idle.mjs").resolve()), config)
    patch = home / "idle.json"
    patch.write_text(json.dumps([{"insert": [row.entry() for row in (*headless_rows({}), idle)]}]))
    command = [str(launch.executable()), "--profile", launch.PROFILE, "--patch", str(patch)]
    return command, launch.headless_environment() | outrider(home, url)[1]


def command_of(arm: str, home: Path, url: str) -> tuple[list[str], dict[str, str]]:
    if arm == "dsh alone":
        return dsh_alone(home, url)
    command, env = (pi if arm == "pi" else outrider)(home, url)
    return [*command, "--print", "Go on."] if arm == "pi" else [command[0], "run", "Go on."], env


def cpu(top: psutil.Process, arm: str) -> Figures:
    """So far. The sandbox and git count as commands."""
    spent: Counter[str] = Counter()
    for process in (top, *top.children(recursive=True)):
        try:
            words, times = process.cmdline(), process.cpu_times()
            own = time.clock_gettime(~process.pid << 3 | 2)  # as clock_getcpuclockid gives it
            main = Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]
        except (psutil.Error, OSError):
            continue
        if "--profile" in words or (arm == "pi" and process == top):
            spent["Node, main thread"] += int(main) / 1e6
            spent["Node, other threads"] += own * 1000 - int(main) / 1e6
        elif process == top or "outrider.runtime.sidecar" in words:
            spent["client" if process == top else "sidecar"] += own * 1000
        else:
            spent["commands"] += own * 1000
        spent["commands"] += (times.children_user + times.children_system) * 1000
    return dict(spent)


def measure(arm: str, folder: Path, steps: int) -> dict[str, Figures]:
    spans = {"an early step": (5, 5 + SAMPLE), "a late step": (steps - SAMPLE, steps)}
    marks: dict[int, Figures] = {}
    answered: list[float] = []

    def reply(request: Request) -> Action:
        if (number := len(answered)) in (0, *(end for span in spans.values() for end in span)):
            marks[number] = cpu(psutil.Process(process.pid), arm)
        answered.append(time.monotonic())
        arguments = {"command": f"printf 'step %d\\n' {number}"}
        return Call("bash", arguments) if number < steps else Say("Done.")

    with ScriptedModel(reply, strict=False) as model:
        command, env = command_of(arm, folder, model.url)
        env |= {"HOME": str(folder), "PATH": os.environ["PATH"], "NO_PROXY": "127.0.0.1"}
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        began = time.monotonic()
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                command, cwd=folder / "project", env=env, stderr=log, **quiet
            )
        if process.wait() or len(answered) != steps + 1:
            sys.exit(f"{arm} left its script: {(folder / 'log').read_text()[-2000:]}")
    received = [request.received for request in model.steps]
    figures = {"to the first request": {"elapsed": (received[0] - began) * 1000} | marks[0]}
    for name, (first, last) in spans.items():
        gap = median(received[n + 1] - answered[n] for n in range(first, last)) * 1000
        used = {part: (ms - marks[first].get(part, 0)) / SAMPLE for part, ms in marks[last].items()}
        figures[name] = {"elapsed": gap} | used
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=100, help=f"at least {SAMPLE + 5}")
    options, arms = parser.parse_args(), ("outrider", "dsh alone", "pi")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["OUTRIDER_HOME"] = str(folder / ".outrider")
        (folder / "project").mkdir()
        sizes = [SAMPLE + 5, *[max(options.steps, SAMPLE + 5)] * options.rounds]
        # The first round fills the caches.
        runs = [{arm: measure(arm, folder, steps) for arm in arms} for steps in sizes][1:]
    for phase in runs[0][arms[0]]:
        print(f"{phase.capitalize():24}", *(f"{arm:>10}" for arm in arms))
        for part in runs[0][arms[0]][phase]:
            cells = (median(run[arm][phase].get(part, 0) for run in runs) for arm in arms)
            print(f"  {part:22}", *(f"{cell:10.1f}" for cell in cells))


if __name__ == "__main__":
    main()
