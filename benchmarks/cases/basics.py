"""What every session does: start, take steps, and meet large repositories, files and output."""

import itertools
import random
import threading
import time
from pathlib import Path
from statistics import median

import psutil
from world import World, call

from cases.interfaces import Interface
from cases.timing import Figures, first_request, gaps, timed, took
from outrider.core.store.ledger import Entry
from outrider.core.store.store import Store
from outrider.testing import Bash, Calls, Edit, Grep, Read, Request, Say


def sidecar(world: World) -> psutil.Process:
    ours = {"outrider.runtime.sidecar", "outrider.ui.web"}
    return next(process for process in world.processes() if ours & set(process.cmdline()))


def start(world: World, through: Interface, size: int) -> Figures:
    world.serve([])
    with through(world) as session:
        cold, *warm = (first_request(world, session) for _ in range(size + 1))
    return {"first session, ms": cold, "later sessions, ms": median(warm)}


def steps(world: World, through: Interface, size: int) -> Figures:
    cpu = []

    def marked(_: Request) -> Bash:
        cpu.append(1000 * sum(sidecar(world).cpu_times()[:2]))
        return Bash(f"echo mark {len(cpu)}")

    marks = (5, 55, size - 51, size - 1)
    world.serve([marked if n in marks else Bash(f"echo {n}") for n in range(size)])
    with through(world) as session:
        session()("Count.")
    every = gaps(world.requests)
    return {
        "early gap, ms": median(every[5:55]),
        "late gap, ms": median(every[-50:]),
        "early sidecar CPU, ms": (cpu[1] - cpu[0]) / 50,
        "late sidecar CPU, ms": (cpu[3] - cpu[2]) / 50,
    }


def repository(world: World, through: Interface, size: int) -> Figures:
    world.write({f"p{n % 97}/m{n % 31}/f{n}.py": f"value_{n} = {n}\n" * 20 for n in range(size)})
    world.write({"app.ini": "port=0\n"})
    world.commit()
    world.configure('check = "grep -q port app.ini"')
    turns = [
        [Read("app.ini"), Edit("app.ini", f"port={n}", f"port={n + 1}"), Say("Moved.")]
        for n in range(4)
    ]
    search = [Grep("value_77 ="), call("glob", pattern="**/f77*.py")]
    world.serve([*itertools.chain(*turns), *search])
    with through(world) as session:
        began, send = time.monotonic(), session()
        turn_ms = [took(world, send, "Move the port.") for _ in range(5)]
    grep, glob = gaps(world.requests[-3:])
    return {
        "first request, ms": 1000 * (world.requests[0].received - began),
        "first turn, ms": turn_ms[0],
        "later turn, ms": median(turn_ms[1:4]),
        "grep, ms": grep,
        "glob, ms": glob,
        "undo, ms": timed(world, "undo"),
    }


def file(world: World, through: Interface, size: int) -> Figures:
    lines = (f"def f{n}(a):\n    return a + {n:>9}\n\n" for n in range(size * 1_000_000 // 39))
    world.write({"big.py": "LIMIT = 1\n" + "".join(lines)})
    world.serve([Read("big.py"), Edit("big.py", "LIMIT = 1", "LIMIT = 2")])
    with through(world) as session:
        session()("Raise the limit.")
    assert world.read("big.py").startswith("LIMIT = 2")
    return dict(zip(("read, ms", "edit, ms"), gaps(world.requests), strict=False))


def output(world: World, through: Interface, size: int) -> Figures:
    half = f"seq -f 'test case %.0f ... ok' 1e9 | head -c {size * 500_000}; echo"
    peak = []

    def measure(request: Request) -> Say:
        status = Path(f"/proc/{sidecar(world).pid}/status").read_text()
        peak.append(int(status.partition("VmHWM:")[2].split()[0]) / 1024)
        assert "expected 4" in request.last
        return Say("Seen.")

    world.write({"suite.sh": f"{half}; echo 'FAIL: expected 4'; {half}; exit 1\n"})
    world.serve([Bash("sh suite.sh > $TMPDIR/alone; true"), Bash("sh suite.sh"), measure])
    with through(world) as session:
        session()("Run it.")
    alone, gap = gaps(world.requests)[:2]
    return {"the command alone, ms": alone, "gap, ms": gap, "sidecar's peak, MB": peak[0]}


def children(world: World, through: Interface, size: int) -> Figures:
    """Every child's model waits for all the others, so they must really run at once."""
    together = threading.Barrier(size, timeout=60)

    def wait(_: Request) -> Bash:
        together.wait()
        return Bash("echo found")

    world.configure(f"max_parallel = {size}")
    markers = [f"SEARCH-{n}-" for n in range(size)]
    lead = [Calls(*(call("explore", prompt=marker) for marker in markers))]
    model = world.serve({marker: [wait, Say("Found.")] for marker in markers} | {"": lead})
    with through(world) as session:
        session()("Search.")
    first, *_, last = world.requests
    assert not model.problems and len(world.requests) == 2 * size + 2
    return {
        "all started, ms": 1000 * (world.requests[size].received - first.answered),
        "all reported, ms": 1000 * (last.received - first.answered),
    }


def rules(world: World, through: Interface, size: int) -> Figures:
    rule = "---\nglobs: area{0}/**/*.py, area{0}/*.{{js,ts}}\n---\nRule number {0}.\n"
    world.write({f".claude/rules/r{n}.md": rule.format(n) for n in range(size)})
    world.write({f"area{n}/a.py": "a = 1\n" for n in range(10)})
    world.serve([Read(f"area{n}/a.py") for n in range(10)])
    with through(world) as session:
        began = first_request(world, session)
    first, *later = gaps(world.requests)
    assert "Rule number 9." in world.requests[-1].text
    return {"first request, ms": began, "first match, ms": first, "later, ms": median(later)}


def ledger(world: World, through: Interface, size: int) -> Figures:
    chance = random.Random(0)
    with Store() as store:
        for session in (f"{n:012x}" for n in range(size // 100)):
            store.history.begin(session, world.folder, "opencode-omo", "An earlier task")
            store.history.begin_agent(session, session, None, "sisyphus", "")
            for _ in range(100):
                spent = {"input_tokens": chance.randrange(9999), "cost_usd": chance.random() / 99}
                who = {"session": session, "agent": session, "role": "sisyphus", "model": "a/b"}
                store.ledger.write(Entry(**who, started=0, outcome="ok", **spent))
            store.history.end(session, "done")
    world.serve([Bash(f"echo {n}") for n in range(30)])
    with through(world) as session:
        session()("Count.")
    return {
        "gap, ms": median(gaps(world.requests)),
        "runs, ms": timed(world, "runs", "--all"),
        "runs show, ms": timed(world, "runs", "show", f"{1:012x}"),
        "--help, ms": median(timed(world, "--help") for _ in range(5)),
    }


CASES = {
    "start": (start, [3], "sessions"),
    "steps": (steps, [120, 1000], "steps"),
    "repository": (repository, [5000, 50_000], "files"),
    "file": (file, [2, 20], "MB"),
    "output": (output, [20, 200], "MB"),
    "children": (children, [2, 8], "at once"),
    "rules": (rules, [50, 500], "rules"),
    "ledger": (ledger, [10_000, 100_000], "rows"),
}
