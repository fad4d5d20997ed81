"""Plan mode, `/start-work` and the other commands, through the real dsh."""

import itertools

import pytest
from world import BUG, FIX, SHOP, TEST, call

from outrider.errors import UsageError
from outrider.testing import Bash, Calls, Edit, Say, Write

PLAN = "# Fix the discount\n\n## TODOs\n- [ ] 1. Divide by 100\n- [ ] 2. Run the tests"
SAVED = ".omo/plans/fix-the-discount.md"
PRESENT = call("tool", name="exit_plan_mode", arguments={"plan": PLAN})


def tick(number, path=SAVED, mark="x"):
    return Edit(path, f"[ ] {number}.", f"[{mark}] {number}.")


def unbroken(requests):
    return all(later.extends(earlier) for earlier, later in itertools.pairwise(requests))


def test_plan_approve_delegate_verify_without_a_prefix_break(world):
    world.write(SHOP)
    world.commit()
    answers, asked = iter(["Add a test step", "Allow"]), []

    def ask(question):
        asked.append((question.detail, world.git("status", "--porcelain")))
        return next(answers)

    attempts = Calls(Bash("echo x > shell.txt"), Write("tool.txt", "x"), Write(SAVED, "x"))
    world.serve(
        {
            "EARLY": [attempts, Say("Could not.")],
            "WORK": [Edit("prices.py", BUG, FIX)],
            "": [
                Say("Hello."),
                attempts,
                call("task", category="quick", prompt="EARLY"),
                PRESENT,
                PRESENT,
                call("task", category="quick", prompt="WORK"),
                Calls(tick(1), tick(2), Bash(TEST)),
                Say("Fixed."),
            ],
        }
    )
    id = world.run("Hello.").session_id
    result = world.run("/plan fix the discount", resume=id, ask=ask)
    world.run("cheers", resume=id)
    assert asked == [(PLAN, "")] * 2
    assert (result.status, result.files_changed) == ("verified", [SAVED, "prices.py"])
    lead = [request for request in world.requests if "Hello." in request.text]
    assert len(lead) == 9 and unbroken(lead)
    assert "Plan mode is on" in lead[1].last and "They say: Add a test step" in lead[4].last
    assert [lead[-1].text.count(f"Plan mode is {state}") for state in ("on", "off")] == [1, 1]


def test_an_unanswered_plan_is_saved_and_start_work_approves_it(world):
    world.write({**SHOP, ".opencode/plans/older.md": "- [ ] Something else"})
    world.serve([PRESENT, Say("Ready.")])
    planned = world.json("run", "/plan fix the discount")
    assert PLAN in planned["answer"] and SAVED in planned["answer"]
    assert planned["files_changed"] == [SAVED] and world.read(SAVED) == f"{PLAN}\n"

    pauses = [Say("A pause.")] * 2
    work = [*pauses, Calls(Edit("prices.py", BUG, FIX), tick(1)), *pauses, Say("Enough.")]
    world.serve([Write("early.txt", "x"), Say("No."), *work, Say("Noon."), tick(2), Bash(TEST)])
    assert world.run("Begin.", continue_last=True).files_changed == []
    world.write({".omo/plans/newer.md": "- [ ] Another session's"})
    stalled = world.run("/start-work", continue_last=True)
    assert stalled.status == "stalled" and "2. Run the tests" in stalled.reason
    atlas = world.requests[2:]
    assert len(atlas) == 6 and "Atlas" in atlas[0].system and SAVED in atlas[0].last
    assert atlas[-1].text.count("Still open") == 4

    assert world.run("What time is it?", continue_last=True).answer == "Noon."
    world.restart()
    assert world.run("/start-work", continue_last=True).status == "verified"
    assert "1 of its 2 tasks" in world.requests[9].last and unbroken(world.requests[2:])


def test_start_work_leaves_alone_what_waits_for_a_person(world):
    path = ".opencode/plans/1700000000000-ses_1.md"
    world.write({path: PLAN.replace("\n", "\r\n"), ".omo/plans/done.md": "- [x] Done"})
    world.serve([Say("Which currency?"), tick(1, path), Say("One."), tick(2, path, "~")])
    assert "ticked already" in world.run("/start-work done").answer
    for arguments, message in {"absent": "No plan matches", "--ship": "has no --ship"}.items():
        with pytest.raises(UsageError, match=message):
            world.run(f"/start-work {arguments}")
    asking = world.run("/start-work")
    assert (asking.status, len(world.requests)) == ("done", 1)
    result = world.run("Euros.", resume=asking.session_id)
    assert (result.status, len(world.requests)) == ("done", 5)
    assert result.warnings == [f"Blocked in {path}: 2. Run the tests"]


def test_the_planners_plan_is_the_one_started(world):
    world.serve([Write(SAVED, PLAN), Say("Planned."), Say("Shall I?"), Say("Still here?")])
    id = world.run(role="prometheus").session_id
    world.run("/start-work", resume=id)
    world.run("Wait.", resume=id)
    assert SAVED in world.requests[2].last
    assert all("You are Atlas" in request.system for request in world.requests[2:])


def test_plan_mode_can_be_entered_first_and_left_and_respects_read_only(world):
    world.serve([PRESENT, Say("."), Write("a.txt", "a"), PRESENT])
    entered = world.run("/plan", permission="read-only")
    assert "Plan mode is on" in entered.answer and world.requests == []
    world.restart()
    unsaved = world.run("Plan it.", continue_last=True)
    assert PLAN in unsaved.answer and "not saved" in unsaved.answer
    assert not list(world.project.iterdir())
    assert world.run("/plan off", continue_last=True).answer == "Plan mode is off."
    assert world.run(continue_last=True, permission="workspace-write").files_changed == ["a.txt"]
    assert "nothing to approve" in world.requests[-1].last


def test_commands_take_arguments_and_cannot_replace_the_controls(world):
    controls = ("undo", "role", "stop-continuation", "plan", "start-work")
    world.write({f".outrider/commands/{name}.md": "SHADOW" for name in controls})
    world.write({f".claude/skills/{name}/SKILL.md": "SHADOW" for name in controls})
    world.write(
        {
            ".opencode/command/ask.md": "---\nagent: oracle\n---\nAdvise on $ARGUMENTS briefly.",
            ".claude/commands/build.md": "---\nagent: hephaestus\n---\nBuild.",
            ".claude/commands/empty.md": "",
        }
    )
    world.serve([])
    expected = {
        "refactor": "Skill refactor",
        "remove-ai-slops": "Skill remove-ai-slops",
        "handoff": "Write a handoff",
        "hyperplan": "`council`",
        "team-mode": "`team`",
        "debugging": "Skill debugging",
        "ask": "Advise on src/a.py --scope=file briefly.",
    }
    id = None
    for name, text in expected.items():
        id = world.run(f"/{name} src/a.py --scope=file", resume=id).session_id
        sent = world.requests[-1].last
        assert text in sent and "src/a.py --scope=file" in sent and "ultrawork" not in sent
    assert unbroken(world.requests[:-1]) and "Oracle" in world.requests[-1].system
    refusals = {
        "build": "Type /role hephaestus",
        "empty": "needs a prompt",
        "start-work": "no plan",
    }
    for name, message in refusals.items():
        with pytest.raises(UsageError, match=message):
            world.run(f"/{name}", resume=id)
    replies = {"role": "* oracle", "stop-continuation now": "Stopped", "plan": "Plan mode is on"}
    for line, reply in replies.items():
        assert reply in world.run(f"/{line}", resume=id).answer
    assert len(world.requests) == len(expected)
