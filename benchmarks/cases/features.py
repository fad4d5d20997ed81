"""The verdict, undo, secrets, other tools' set-up, attempts and long conversations."""

import json
import random
import subprocess
import sys
import time
from statistics import median

import notes_server
from world import BUG, FIX, SHOP, World, call

from cases.interfaces import Interface
from cases.timing import Figures, first_request, gaps, since_reply, timed, took
from outrider.core.store.store import Store
from outrider.testing import Bash, Calls, Edit, Read, Request, Say, Write

_WORDS = [
    "order",
    "refund",
    "cart",
    "price",
    "stock",
    "invoice",
    "queue",
    "retry",
    "cache",
    "index",
    "report",
    "user",
    "tax",
]
_MANY_TOOLS = """import json, sys
sys.path.insert(0, sys.argv[2])
import notes_server
notes_server.TOOLS |= json.load(open(sys.argv[3]))
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(notes_server.reply(request), flush=True)
"""


def _prose(seed: object, words: int) -> str:
    return " ".join(random.Random(str(seed)).choices(_WORDS, k=words))


def _sources(count: int) -> dict[str, str]:
    return {f"lib/p{n % 23}/m{n}.py": f"# {_prose(n, 200)}\nold = {n}\n" for n in range(count)}


def _markdown(seed: int) -> str:
    """About a kilobyte of what models write."""
    points = "".join(
        f"- **{word}**: `{word}()` {_prose((seed, word), 12)}\n" for word in _WORDS[:4]
    )
    code = "".join(f"def {word}(x):\n    return x + {seed}\n" for word in _WORDS[:5])
    table = "| a | b |\n|---|---|\n" + f"| {seed} | {_prose(seed, 4)} |\n" * 3
    return f"## Part {seed}\n\n{_prose(seed, 50)}.\n\n{points}\n```python\n{code}```\n\n{table}\n"


def verdict(world: World, through: Interface, size: int) -> Figures:
    """A fix with a new test, after which the agent sees the whole suite pass."""
    test = "def test_{0}():\n    assert discounted({0}, 0) == {0}\n"
    module = "from prices import discounted\n" + "".join(map(test.format, range(25)))
    world.write({f"tests/test_m{n}.py": module for n in range(size // 25)})
    settings = "[tool.pytest.ini_options]\npythonpath = ['.']\n"
    world.write({"prices.py": SHOP["prices.py"], "pyproject.toml": settings})
    world.write({".gitignore": "__pycache__\n.pytest_cache\n"})
    world.commit()
    world.setenv(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    began = time.monotonic()
    subprocess.run(["pytest", "-q"], cwd=world.project, check=True, capture_output=True)
    alone = 1000 * (time.monotonic() - began)
    added = "from prices import discounted\ndef test_half():\n    assert discounted(8, 50) == 4\n"
    fix = [Read("prices.py"), Edit("prices.py", BUG, FIX), Write("tests/test_half.py", added)]
    world.serve([*fix, Bash("pytest -q"), Say("Fixed.")])
    with through(world) as session, Store() as store:
        session()("Fix the discount.")
        waited = since_reply(world)
        assert store.history.recent(1)[0].status == "verified"
    return {
        "the suite alone, ms": alone,
        "the agent's run, ms": gaps(world.requests)[-1],
        "the verdict, ms": waited,
    }


def undo(world: World, through: Interface, size: int) -> Figures:
    files = _sources(size)
    world.write(files)
    world.commit()
    world.serve([Bash("sed -i s/^old/new/ lib/*/*.py"), Say("Renamed.")])

    def holds(word: str) -> bool:
        return all(f"\n{word} =" in world.read(name) for name in (max(files), min(files)))

    with through(world) as session:
        send = session()
        send("Rename it everywhere.")
        figures = {"command, ms": gaps(world.requests)[0], "turn's end, ms": since_reply(world)}
        for command, word in (("undo", "old"), ("redo", "new")):
            ms = took(world, send, f"/{command}", until=lambda word=word: holds(word))
            figures[f"{command}, ms"] = ms
            assert holds(word)
    return figures


def secrets(world: World, through: Interface, size: int) -> Figures:
    chance = random.Random(size)
    values = [chance.randbytes(chance.randrange(8, 24)).hex() for _ in range(size)]
    for start in range(0, size, 10):
        lines = (f"API_KEY_{n}={values[n]}\n" for n in range(start, start + 10))
        world.write({f"services/s{start}/.env": "".join(lines)})
    log = "".join(f"{n} {_prose(n, 14)}\n" for n in range(10_000))
    world.write(_sources(5 * size) | {".gitignore": ".env\n", "app.log": f"{values[-1]}\n{log}"})
    world.commit()
    world.serve([*(Bash(f"echo {n}") for n in range(9)), Bash("cat app.log"), Read("app.log")])
    with through(world) as session:
        began = first_request(world, session)
    *steps, output, read = gaps(world.requests)
    assert "[redacted" in world.requests[-1].text and values[-1] not in world.requests[-1].text
    return {
        "first request, ms": began,
        "gap, ms": median(steps),
        "1 MB of output, ms": output,
        "a read, ms": read,
    }


def hooks(world: World, through: Interface, size: int) -> Figures:
    """Every hook runs before every command."""
    each = [{"type": "command", "command": f"cat >/dev/null; echo {n} >>ran"} for n in range(size)]
    settings = {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": each}]}}
    (world.home.parent / ".claude").mkdir()
    (world.home.parent / ".claude/settings.json").write_text(json.dumps(settings))
    world.serve([Bash(f"echo {n}") for n in range(6)])
    with through(world) as session:
        session()("Count.")
    assert len(world.read("ran").split()) == 6 * size
    return {"gap, ms": median(gaps(world.requests))}


def mcp(world: World, through: Interface, size: int) -> Figures:
    tools = {f"{_WORDS[n % len(_WORDS)]}_{n}": _prose(n, 60) for n in range(size)}
    world.write({"tools.json": json.dumps(tools), "server.py": _MANY_TOOLS})
    server, notebook, listed = (
        f"{world.project}/{n}" for n in ("server.py", "notes.txt", "tools.json")
    )
    command = [sys.executable, server, notebook, notes_server.__file__.rpartition("/")[0], listed]
    world.configure(f"[mcp.notes]\ncommand = {json.dumps(command)}")
    notes = [call("mcp__notes__add_note", text=f"note-{n}") for n in range(6)]
    world.serve([call("tool", query="add to my notebook"), call("tool", query="refund"), *notes])
    with through(world) as session:
        began = first_request(world, session)
    first, search, *calls = gaps(world.requests)
    assert len(world.read("notes.txt").split()) == len(notes)
    return {
        "first request, ms": began,
        "first search, ms": first,
        "later search, ms": search,
        "call, ms": median(calls),
    }


def setup(world: World, through: Interface, size: int) -> Figures:
    """So many each of Claude Code's skills, agents, commands and deny rules."""
    for n in range(size):
        head = f"description: {_prose(n, 25)}\n---\nBody {n}: {_prose(n, 500)}\n"
        world.write(
            {
                f".claude/skills/skill-{n}/SKILL.md": f"---\nname: skill-{n}\n{head}",
                f".claude/agents/agent-{n}.md": f"---\nname: agent-{n}\ntools: Read, Grep\n{head}",
                f".claude/commands/c{n % 7}/command-{n}.md": f"---\n{head}",
            }
        )
    deny = [f"Bash(deploy{n}:*)" if n % 2 else f"Read(./vault{n}/**)" for n in range(size)]
    world.write({".claude/settings.json": json.dumps({"permissions": {"deny": deny}})})
    world.commit()
    world.serve([call("skill", name="skill-7"), *(Bash(f"echo {n}") for n in range(9))])
    with through(world) as session:
        began, again = first_request(world, session), first_request(world, session)
    skill, *steps = gaps(world.requests[:-1])
    assert "Body 7:" in world.requests[1].last
    return {
        "first request, ms": began,
        "in a second session, ms": again,
        "a skill, ms": skill,
        "gap, ms": median(steps),
    }


def attempts(world: World, through: Interface, size: int) -> Figures:
    """Three attempts, each of which is checked."""

    def reply(request: Request) -> object:
        return Say("Mended.") if "<assistant>" in request.text else Edit("prices.py", BUG, FIX)

    world.write(_sources(size) | SHOP)
    world.commit()
    world.serve(reply).cwd = None  # each attempt has a folder of its own
    with through(world) as session:
        send = session()
        ms = took(world, send, "Fix it.", attempts=3, until=lambda: FIX in world.read("prices.py"))
    assert FIX in world.read("prices.py")
    third = [request for request in world.requests if "<assistant>" not in request.text][2]
    return {"all started, ms": 1000 * (third.received - world.sent), "one applied, ms": ms}


def answer(world: World, through: Interface, size: int) -> Figures:
    world.serve([Say("".join(map(_markdown, range(size))) + "Finis")])
    with through(world) as session:
        session()("Explain.")
        return {"shown, ms": since_reply(world)}


def transcript(world: World, through: Interface, size: int) -> Figures:
    """A conversation in which each reply has some text and five calls."""
    files = list(_sources(size))
    world.write(_sources(size))
    steps = (
        Calls(*map(Read, files[n : n + 5]), text=f"{_prose(n, 30)}.") for n in range(0, size, 5)
    )
    world.serve([*steps, Say("Read.")])
    with through(world) as session:
        turn = took(world, session(), "Read them all.")
    with through(world) as session:
        resumed = first_request(world, session, resume=True)
    assert world.requests[-1].extends(world.requests[-2])
    with Store() as store:
        show = ["runs", "show", store.history.recent(1)[0].id]
    return {
        "the turn, ms": turn,
        "resume, to the request, ms": resumed,
        "runs show, ms": timed(world, *show),
        "with --transcript, ms": timed(world, *show, "--transcript"),
    }


CASES = {
    "verdict": (verdict, [250, 2500], "tests"),
    "undo": (undo, [200, 2000], "changed files"),
    "secrets": (secrets, [50, 500], "values"),
    "hooks": (hooks, [2, 20], "hooks"),
    "mcp": (mcp, [50, 500], "tools"),
    "setup": (setup, [30, 300], "of each kind"),
    "attempts": (attempts, [500, 5000], "files"),
    "answer": (answer, [10, 100], "kB"),
    "transcript": (transcript, [100, 1000], "calls"),
}
