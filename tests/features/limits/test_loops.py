"""Step limits, cycles, to-dos and the output schema: every loop ends. Through the real dsh."""

import itertools
import json

from world import call

from outrider.testing import Bash, Calls, Read, Say, Write
from outrider.testing.streams import Messages

WARNING, NUDGE = "You are repeating", "to-dos are still open"


def todos(*statuses, content="item"):
    items = [{"content": f"{content} {n}", "status": s} for n, s in enumerate(statuses)]
    return call("todo_write", todos=items)


def play(world, script, **options):
    """A new session on the warm runtime, with `world.requests` its own."""
    if world.model is None:
        world.serve(lambda request: next(world.script, Say("Nothing left.")))
    world.script = iter(script)
    world.model.requests.clear()
    return world.run(**options)


def test_the_last_step_sums_up_and_runs_no_tool(world):
    result = play(world, (Bash(f"touch {n}") for n in itertools.count(1)), max_steps=3)
    assert (result.status, result.exit_code, result.files_changed) == ("limit", 4, ["1", "2"])
    assert ["Sum up" in request.last for request in world.requests] == [False, False, True]
    assert world.requests[2].extends(world.requests[1])

    world.configure("[roles.explore]\nmax_steps = 2")
    script = [call("explore", prompt="Look"), Bash("ls"), Say("Half of it."), Say("Relayed.")]
    assert play(world, script).status == "done" and "Sum up" in world.requests[2].last
    assert "limit of 2 steps" in world.requests[3].last and "Half of it." in world.requests[3].last


def test_cycles_get_one_warning_and_then_stall(world):
    for length in (1, 2, 3, 4):
        result = play(world, itertools.cycle([Bash(f"echo {n}") for n in range(length)]))
        assert (result.status, result.exit_code) == ("stalled", 4)
        assert len(world.requests) == 3 * length + max(length, 2)
        assert world.requests[-1].text.count(WARNING) == 1
    for repeated in (call("no_such_tool"), Read("absent.txt")):
        assert play(world, itertools.repeat(repeated)).status == "stalled"
    delegating = itertools.cycle([call("explore", prompt="Look"), Say("Nothing.")])
    assert play(world, delegating).status == "stalled"


def test_polling_iterating_and_heeding_the_warning_are_not_stalls(world):
    job = call("bash", command="sleep 600", run_in_background=True)
    polls = [job, *[call("job", id="job1", wait=0)] * 8, *[Bash("sleep 0; echo pending")] * 8]
    tries = [step for n in range(6) for step in (Bash(f"echo {n} > a"), Bash("false"))]
    assert play(world, polls + tries).status == "done" and WARNING not in world.requests[-1].text

    assert play(world, [Calls(*[Bash("echo same")] * 6), Bash("echo other")]).status == "done"
    assert world.requests[-1].text.count(WARNING) == 1


def test_open_todos_continue_a_turn_within_bounds(world):
    stuck = play(world, [todos("pending")])
    assert stuck.status == "stalled" and "item 0" in stuck.reason
    assert [NUDGE in request.last for request in world.requests] == [False, False, True, True]
    assert play(world, [Say("Hello.")], resume=stuck.session_id).status == "done"

    blocked = play(world, [todos("blocked", content="get the landlord's signature")])
    assert (blocked.status, len(world.requests)) == ("done", 2)
    assert "landlord's signature" in blocked.warnings[0]
    assert play(world, [todos("pending"), Say("Which colour?")]).status == "done"

    rest = Say("Resting.")
    by_list = [todos(*["completed"] * n, *["pending"] * (4 - n)) for n in range(5)]
    by_shell = [todos("pending"), *(Bash(f"touch {n}") for n in range(4)), todos("completed")]
    for work in (by_list, by_shell):
        assert play(world, [step for item in work for step in (item, rest)]).status == "done"
        assert world.requests[-1].text.count(NUDGE) == len(work) - 1

    dithering = itertools.cycle([Write("a", "1"), rest, Write("a", "2"), rest])
    result = play(world, itertools.chain([todos("pending")], dithering))
    assert result.status == "stalled" and "reminders" in result.reason


def test_a_reminder_does_not_cost_the_report(world):
    report = "What I found. " * 20
    script = [todos("in_progress"), Say(report), todos("completed"), Say("All ticked.")]
    assert play(world, script).answer == f"{report.strip()}\n\nAll ticked."
    script[-1] = Say("The same again, and more. " * 10)
    assert play(world, script).answer.startswith("The same again")


def test_a_reply_cut_at_the_output_limit_ends_the_turn(world, monkeypatch):
    finish = Messages.finish

    def cut(reply, *rest):
        return finish(reply, *rest).replace("end_turn", "max_tokens")

    monkeypatch.setattr(Messages, "finish", cut)
    script = [Write("a", "a"), Say("I will now"), Bash("ls"), Bash("ls a"), Bash("touch b")]
    result = play(world, script, check="test -f b")
    assert (result.status, result.answer, result.files_changed) == ("limit", "I will now", ["a"])
    assert "output limit" in result.reason and len(world.requests) == 2


def test_the_answer_must_match_the_output_schema(world):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    result = play(world, [], output_schema=schema)
    assert (result.status, result.output, len(world.requests)) == ("error", None, 3)

    world.restart()
    world.write({"schema.json": "\ufeff" + json.dumps(schema), "bad.json": '{"type": 3}'})
    world.script = iter([Say("Three."), Say('{"n": "3"}'), Say('```json\n{"n": 3}\n```')])
    done = world.cli("run", "Count.", "--output-schema", "schema.json")
    assert (done.returncode, json.loads(done.stdout)) == (0, {"n": 3})
    assert '"required"' in world.requests[3].text and "$.n" in world.requests[5].last
    assert world.cli("run", "Count.", "--output-schema", "bad.json").returncode == 2
    assert len(world.requests) == 6
