"""Each feature at a usual size and at ten times it, through each interface. Linux only.

    python benchmarks/wide.py [--cases steps,rules] [--through cli,api,acp,web]

A gap runs from the end of a reply to the next request, so it holds the tool's own work.
"""

import argparse
import asyncio
import contextlib
import itertools
import random
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import psutil
import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from e2e.test_editor import editor_on
from page import Chat, address, chromium
from world import World, call

from outrider.core.store.ledger import Entry
from outrider.core.store.store import Store
from outrider.testing import Bash, Calls, Edit, Grep, Read, Request, Say

Send = Callable[[str], object]  # sends one message, and returns when its turn has ended
Interface = Callable[[World], contextlib.AbstractContextManager[Callable[[], Send]]]
Figures = dict[str, float]


@contextlib.contextmanager
def cli(world: World) -> Iterator[Callable[[], Send]]:
    def session() -> Send:
        flags = itertools.chain([()], itertools.repeat(("--continue",)))
        return lambda text: world.cli("run", text, *next(flags)).check_returncode()

    yield session


@contextlib.contextmanager
def api(world: World) -> Iterator[Callable[[], Send]]:
    def session() -> Send:
        later = itertools.chain([False], itertools.repeat(True))
        return lambda text: world.run(text, continue_last=next(later))

    yield session
    world.restart()


@contextlib.contextmanager
def acp(world: World) -> Iterator[Callable[[], Send]]:
    with asyncio.Runner() as runner:
        stack = contextlib.AsyncExitStack()
        editor = runner.run(stack.enter_async_context(editor_on(world)))

        def session() -> Send:
            id = runner.run(editor.open(world.project))
            return lambda text: runner.run(editor.say(id, text))

        yield session
        runner.run(stack.aclose())


@contextlib.contextmanager
def web(world: World) -> Iterator[Callable[[], Send]]:
    server = world.start("web", "--no-open", "--port", "0")
    with chromium("chromium") as browser, Store() as store:
        chat = Chat(browser, address(server), reduced_motion="no-preference")

        def send(text: str) -> None:
            before = len(world.requests)
            chat.composer.fill(text)
            world.sent = time.monotonic()  # typing is the user's time
            chat.page.keyboard.press("Enter")
            while len(world.requests) == before or not store.history.recent(1)[0].status:
                time.sleep(0.02)

        def session() -> Send:
            if world.requests:
                chat.page.get_by_role("button", name="New Session").last.click()
                chat.strip.wait_for(state="detached")
            chat.picker.wait_for()
            return send

        yield session
    server.terminate()
    server.wait()


def gaps(requests: list[Request]) -> list[float]:
    return [1000 * (b.received - a.answered) for a, b in itertools.pairwise(requests)]


def timed(world: World, *arguments: str) -> float:
    started = time.monotonic()
    world.cli(*arguments).check_returncode()
    return 1000 * (time.monotonic() - started)


def first_request(world: World, session: Callable[[], Send]) -> float:
    """Milliseconds from opening a session to its first request."""
    before, world.sent = len(world.requests), time.monotonic()
    session()("Go on.")
    return 1000 * (world.requests[before].received - world.sent)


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
    seconds = []
    with through(world) as session:
        began, send = time.monotonic(), session()
        for _ in range(5):
            world.sent = time.monotonic()
            send("Move the port.")
            seconds.append(1000 * (time.monotonic() - world.sent))
    grep, glob = gaps(world.requests[-3:])
    return {
        "first request, ms": 1000 * (world.requests[0].received - began),
        "first turn, ms": seconds[0],
        "later turn, ms": median(seconds[1:4]),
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


INTERFACES: dict[str, Interface] = {"cli": cli, "api": api, "acp": acp, "web": web}
CASES = {
    "start": (start, [7], "sessions"),
    "steps": (steps, [120, 1000], "steps"),
    "repository": (repository, [5000, 50_000], "files"),
    "file": (file, [2, 20], "MB"),
    "output": (output, [20, 200], "MB"),
    "children": (children, [2, 8], "at once"),
    "rules": (rules, [50, 500], "rules"),
    "ledger": (ledger, [10_000, 100_000], "rows"),
}


def measure(case: Callable[..., Figures], through: Interface, size: int) -> Figures:
    with (
        tempfile.TemporaryDirectory() as folder,
        pytest.MonkeyPatch.context() as patch,
        contextlib.ExitStack() as stack,
    ):
        world = World(Path(folder).resolve(), patch, stack)
        world.serve([])
        world.cli("run", "Fill the caches of a new home.").check_returncode()
        return case(world, through, size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", default=",".join(CASES))
    parser.add_argument("--through", default=",".join(INTERFACES))
    options = parser.parse_args()
    names = options.through.split(",")
    print(f"| Case | Figure | {' | '.join(names)} |\n|---|---|{'---|' * len(names)}")
    for name in options.cases.split(","):
        case, sizes, unit = CASES[name]
        columns = [[measure(case, INTERFACES[n], size) for size in sizes] for n in names]
        title = f"{name}: {' / '.join(f'{size:,}' for size in sizes)} {unit}"
        for figure in columns[0][0]:
            cells = (" / ".join(f"{run[figure]:,.0f}" for run in runs) for runs in columns)
            print(f"| {title} | {figure} | {' | '.join(cells)} |", flush=True)
            title = ""


if __name__ == "__main__":
    main()
