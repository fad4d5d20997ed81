"""Calls that keep failing end the turn, and honest debugging does not."""

import itertools

import pytest
from world import call

from outrider.testing import Bash, Calls, Read, Say, Write

WARNING = "Your calls keep failing"
KINDS = {
    "missing files": lambda n: [Read(f"absent{n}.txt")],
    "unknown tools": lambda n: [call(f"tool_{n}", n=n)],
    "several kinds": lambda n: [call("read", offset=n), Bash(f"no-program-{n}"), call(f"x{n}")],
    "the same success between": lambda n: [Read(f"absent{n}"), Bash("pwd")],
    "a write between": lambda n: [*(Read(f"{n}{c}") for c in "abcde"), Write(f"f{n}", "a")],
}


def endless(steps):
    return (step for n in itertools.count() for step in steps(n))


def test_failing_commands_get_one_warning_and_then_stall(world):
    world.serve(endless(lambda n: [Bash(f"ls absent{n}")]))
    result = world.run()
    assert (result.status, result.exit_code, len(world.requests)) == ("stalled", 4, 30)
    assert "30 calls that failed (bash)" in result.reason and "absent29" in result.reason
    assert WARNING in world.requests[15].last and world.requests[-1].text.count(WARNING) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_failure_is_bounded(quick, kind):
    quick.serve(endless(KINDS[kind]))
    result = quick.run(max_steps=100)
    assert result.status == "stalled" and quick.requests[-1].text.count(WARNING) == 1


def test_a_subagent_that_keeps_failing_is_stopped_and_its_parent_told(quick):
    lead = [call("explore", prompt="LOOK"), Say("It could not.")]
    quick.serve({"LOOK": [Read(f"absent{n}") for n in range(60)], "": lead})
    assert quick.run().status == "done" and len(quick.of("LOOK")) == 30
    assert "30 calls that failed" in quick.requests[-1].last


def test_debugging_and_searching_are_left_alone(quick):
    edits = [
        s for n in range(9) for s in (Write(f"a{n}", "a"), Bash("false"), Bash(f"exit {n + 2}"))
    ]
    in_the_shell = [Bash(f"echo {n} > b; false") for n in range(18)]
    searches = [Bash(f"cat b | grep -n 'x|y{n}' 2>&1") for n in range(18)]
    at_once = Calls(*(Read(f"absent{n}") for n in range(35)))
    quick.serve([*edits, *in_the_shell, *searches, at_once, Say("Found it.")])
    assert quick.run().status == "done" and WARNING not in quick.requests[-1].text
