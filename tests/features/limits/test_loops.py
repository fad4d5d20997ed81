"""Step limits, cycles, to-dos and the output schema: every loop ends."""

import itertools
import json

import pytest
from world import call

from outrider.testing import Bash, Calls, Read, Say, Write
from outrider.testing.streams import Messages

WARNING, NUDGE = "You are repeating", "to-dos are still open"
REST = Say("Resting.")
REPORT, RETOLD = " ".join(["What I found."] * 20), " ".join(["The same again, and more."] * 10)
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def todos(*statuses, content="item"):
    items = [{"content": f"{content} {n}", "status": s} for n, s in enumerate(statuses)]
    return call("todo_write", todos=items)


def play(world, script, **options):
    """Past the end of the script, the model has nothing more to say."""
    world.serve(itertools.chain(script, itertools.repeat(Say("Nothing left."))))
    return world.run(**options)


def test_the_last_step_sums_up_and_runs_no_tool(world):
    result = play(world, (Bash(f"touch {n}") for n in itertools.count(1)), max_steps=3)
    assert (result.status, result.exit_code, result.files_changed) == ("limit", 4, ["1", "2"])
    assert ["Sum up" in request.last for request in world.requests] == [False, False, True]
    assert world.requests[2].extends(world.requests[1])


def test_a_child_at_its_limit_sums_up_for_its_parent(quick):
    quick.configure("[roles.explore]\nmax_steps = 2")
    script = [call("explore", prompt="Look"), Bash("ls"), Say("Half of it."), Say("Relayed.")]
    assert play(quick, script).status == "done" and "Sum up" in quick.requests[2].last
    assert "limit of 2 steps" in quick.requests[3].last and "Half of it." in quick.requests[3].last


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_cycles_get_one_warning_and_then_stall(quick, length):
    result = play(quick, itertools.cycle([Bash(f"echo {n}") for n in range(length)]))
    assert (result.status, result.exit_code) == ("stalled", 4)
    assert len(quick.requests) == 3 * length + max(length, 2)
    assert quick.requests[-1].text.count(WARNING) == 1


def test_calling_a_tool_that_does_not_exist_is_a_cycle_too(world):
    assert play(world, itertools.repeat(call("no_such_tool"))).status == "stalled"


@pytest.mark.parametrize(
    "steps",
    [[Read("absent.txt")], [call("explore", prompt="Look"), Say("Nothing.")]],
    ids=["failing", "delegating"],
)
def test_other_calls_that_repeat_stall(quick, steps):
    assert play(quick, itertools.cycle(steps)).status == "stalled"


def test_polling_and_iterating_are_not_stalls(quick):
    job = call("bash", command="sleep 600", run_in_background=True)
    polls = [job, *[call("job", id="job1", wait=0)] * 8, *[Bash("sleep 0; echo pending")] * 8]
    tries = [step for n in range(6) for step in (Bash(f"echo {n} > a"), Bash("false"))]
    assert play(quick, polls + tries).status == "done" and WARNING not in quick.requests[-1].text


def test_heeding_the_warning_is_not_a_stall(quick):
    assert play(quick, [Calls(*[Bash("echo same")] * 6), Bash("echo other")]).status == "done"
    assert quick.requests[-1].text.count(WARNING) == 1


def test_open_todos_continue_a_turn_within_bounds(world):
    stuck = play(world, [todos("pending")])
    assert stuck.status == "stalled" and "item 0" in stuck.reason
    assert [NUDGE in request.last for request in world.requests] == [False, False, True, True]
    assert world.run(resume=stuck.session_id).status == "done"


def test_a_blocked_todo_is_a_warning_and_no_reminder(quick):
    blocked = play(quick, [todos("blocked", content="get the landlord's signature")])
    assert (blocked.status, len(quick.requests)) == ("done", 2)
    assert "landlord's signature" in blocked.warnings[0]


def test_a_question_ends_a_turn_with_open_todos(quick):
    assert play(quick, [todos("pending"), Say("Which colour?")]).status == "done"


@pytest.mark.parametrize(
    "work",
    [
        [todos(*["completed"] * n, *["pending"] * (4 - n)) for n in range(5)],
        [todos("pending"), *(Bash(f"touch {n}") for n in range(4)), todos("completed")],
    ],
    ids=["in the list", "in the files"],
)
def test_reminders_go_on_while_there_is_progress(quick, work):
    assert play(quick, [step for item in work for step in (item, REST)]).status == "done"
    assert quick.requests[-1].text.count(NUDGE) == len(work) - 1


def test_dithering_runs_out_of_reminders(quick):
    dithering = itertools.cycle([Write("a", "1"), REST, Write("a", "2"), REST])
    result = play(quick, itertools.chain([todos("pending")], dithering))
    assert result.status == "stalled" and "reminders" in result.reason


@pytest.mark.parametrize(
    ("last", "answer"),
    [("All ticked.", f"{REPORT}\n\nAll ticked."), (RETOLD, RETOLD)],
    ids=["an afterthought", "a new report"],
)
def test_a_reminder_does_not_cost_the_report(quick, last, answer):
    script = [todos("in_progress"), Say(REPORT), todos("completed"), Say(last)]
    assert play(quick, script).answer == answer


def test_a_reply_cut_at_the_output_limit_ends_the_turn(world, monkeypatch):
    finish = Messages.finish

    def cut(reply, *rest):
        return finish(reply, *rest).replace("end_turn", "max_tokens")

    monkeypatch.setattr(Messages, "finish", cut)
    script = [Write("a", "a"), Say("I will now"), Bash("ls"), Bash("ls a"), Bash("touch b")]
    result = play(world, script, check="test -f b")
    assert (result.status, result.answer, result.files_changed) == ("limit", "I will now", ["a"])
    assert "output limit" in result.reason and len(world.requests) == 2


def test_an_answer_that_never_matches_the_output_schema_is_an_error(quick):
    result = play(quick, [], output_schema=SCHEMA)
    assert (result.status, result.output, len(quick.requests)) == ("error", None, 3)


def test_the_answer_must_match_the_output_schema(world):
    world.write({"schema.json": "\ufeff" + json.dumps(SCHEMA), "bad.json": '{"type": 3}'})
    world.serve([Say("Three."), Say('{"n": "3"}'), Say('```json\n{"n": 3}\n```')])
    done = world.cli("run", "Count.", "--output-schema", "schema.json")
    assert (done.returncode, json.loads(done.stdout)) == (0, {"n": 3})
    assert '"required"' in world.requests[0].text and "$.n" in world.requests[2].last
    assert world.cli("run", "Count.", "--output-schema", "bad.json").returncode == 2
    assert len(world.requests) == 3
