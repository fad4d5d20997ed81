"""The agent's terminal, and what a resumed session is told of its shell."""

import pytest
from confinement import each_sandbox, use
from world import call

from outrider.testing import Bash, Say

ASKS = """import getpass, time
name = input("Name? ")
word = getpass.getpass("Word? ")
open("greeting", "w").write(f"{name} {word}")
try:
    print("Waiting", flush=True)
    time.sleep(600)
except KeyboardInterrupt:
    print("x" * 9000, "Interrupted")
"""
MENU = """import curses
def menu(screen):
    at = 0
    while True:
        for row, name in enumerate(["red", "green"]):
            screen.addstr(row + 2, 4, ("> " if row == at else "  ") + name)
        key = screen.getch()
        if key == 10:
            return at
        at += key == curses.KEY_DOWN
print("chose", curses.wrapper(menu))
"""


def until(text, *, then):
    """Steps that look at job1 until it shows `text`, as a loaded machine may need a few."""
    seen = []

    def look(request):
        if text in request.last:
            seen.append(request.last)
            return then
        return call("job", id="job1", wait=0.3)

    while not seen:
        yield look


def typed(**what):
    return call("job", id="job1", **what)


@each_sandbox
def test_a_program_is_answered_and_interrupted_on_a_terminal(world, backend):
    def script():
        yield Bash("python asks.py")
        yield call("bash", command="python asks.py", tty=True)
        yield from until("Name?", then=typed(input="李\n"))
        yield from until("Word?", then=typed(input="walrus", keys=["Enter"]))
        yield from until("Waiting", then=typed(keys=["C-c"], wait=60))
        yield typed(input="more")
        yield call("bash", command="touch ../outside; echo tried", tty=True)
        yield call("job", id="job2", wait=60)

    use(backend, world.setenv)
    world.write({"asks.py": ASKS})
    model = world.serve(script())
    assert world.run().files_changed == ["greeting"] and world.read("greeting") == "李 walrus"
    assert "repeat with tty: true" in model.requests[1].last
    *_, ended, late, _, confined = (request.last for request in model.requests)
    assert "Interrupted" in ended and "exit code 0" in ended and "has ended" in late
    assert "tried" in confined and not (world.folder / "outside").exists()
    assert "tty" not in str(model.requests[0].body["tools"])
    assert "job" not in model.requests[0].tool_names


def test_a_full_screen_program_is_seen_as_its_screen(quick):
    def script():
        yield call("bash", command="python menu.py", tty=True)
        yield from until("    > red\n      green\n[The screen", then=typed(keys=["Warp"]))
        yield from until("There is no key 'Warp'", then=typed(keys=["Down"]))
        yield from until("      red\n    > green", then=typed(input="\n", wait=60))
        yield call("bash", command="cat", run_in_background=True)
        yield call("job", id="job2", input="hello")

    quick.write({"menu.py": MENU})
    model = quick.serve(script())
    quick.run()
    assert "chose 1" in model.requests[-3].last and "has no terminal" in model.requests[-1].last


@pytest.mark.parametrize("restart", [True, False])
def test_a_new_shell_is_announced_once_and_only_when_it_is_new(quick, restart):
    server = call("bash", command="sleep 600", run_in_background=True)
    model = quick.serve([server, Say("Up."), Say("Yes."), Say("Still.")])
    session = quick.run().session_id
    if restart:
        quick.restart()
    quick.run("Again.", resume=session)
    quick.run("And again.", resume=session)
    told = [event.text for event in quick.events if event.kind == "notice"]
    assert len(told) == restart and all("`sleep 600`" in text for text in told)
    assert model.requests[-1].text.count("The shell and jobs are new") == restart
