"""Plan mode, `/start-work` and the other commands."""

import itertools
import shlex

import pytest
from world import BUG, FIX, SHOP, TEST, call

from outrider.base.errors import UsageError
from outrider.testing import Bash, Calls, Edit, Say, Write

PLAN = "# Fix the discount\n\n## TODOs\n- [ ] 1. Divide by 100\n- [ ] 2. Run the tests"
SAVED = ".omo/plans/fix-the-discount.md"
PRESENT = call("tool", name="exit_plan_mode", arguments={"plan": PLAN})


def tick(number, path=SAVED, mark="x"):
    return Edit(path, f"[ ] {number}.", f"[{mark}] {number}.")


def vote(verdict):
    return call("structured_output", verdict=verdict)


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


def test_start_work_leaves_alone_what_waits_for_a_person(quick):
    path = ".opencode/plans/1700000000000-ses_1.md"
    quick.write({path: PLAN.replace("\n", "\r\n"), ".omo/plans/done.md": "- [x] Done"})
    quick.serve([Say("Which currency?"), tick(1, path), Say("One."), tick(2, path, "~")])
    assert "ticked already" in quick.run("/start-work done").answer
    asking = quick.run("/start-work")
    assert (asking.status, len(quick.requests)) == ("done", 1)
    result = quick.run("Euros.", resume=asking.session_id)
    assert (result.status, len(quick.requests)) == ("done", 5)
    assert result.warnings == [f"Blocked in {path}: 2. Run the tests"]


@pytest.mark.parametrize(
    ("arguments", "message"), [("absent", "No plan matches"), ("--worktree", "git repository")]
)
def test_start_work_refuses_wrong_arguments(quick, arguments, message):
    quick.write({SAVED: PLAN})
    with pytest.raises(UsageError, match=message):
        quick.run(f"/start-work {arguments}")


def test_work_in_a_worktree_is_delivered_only_once_it_is_verified(world):
    world.write(SHOP)
    world.commit()
    world.write({SAVED: PLAN, ".git/hooks/post-checkout": "#!/bin/sh\ntouch ~/ran\ntrue"})
    (world.project / ".git/hooks/post-checkout").chmod(0o755)

    def edit(path, old, new):
        return call("edit", filePath=path, oldString=old, newString=new)

    ticks = Calls(*(edit(SAVED, f"[ ] {n}", f"[x] {n}") for n in (1, 2)))
    commit = Bash("git -c user.name=a -c user.email=a@example.invalid commit -am Fixed")
    work = [ticks, Say("Early."), edit("prices.py", BUG, FIX), Say("Now."), commit]
    world.serve([*work, Say("Committed."), ticks])
    with pytest.raises(UsageError, match="already exists"):
        world.run(f"/start-work --worktree {world.home}")
    reply = world.run('/start-work --worktree "../my trees/side" --make-pr\nBe brief.').answer
    assert world.requests == [] and not (world.home.parent / "ran").exists()
    _, *arguments = shlex.split(reply.partition("there:")[2])
    assert world.json(*arguments, "--check", TEST)["status"] == "verified"
    asked = ["open a pull request" in request.last for request in world.requests]
    assert asked == [False] * 4 + [True, False] and "Do not merge" in world.requests[4].last
    assert "Be brief." in world.requests[0].text and "Fixed" in world.git("log", "side")
    assert (world.read(SAVED), world.read("prices.py")) == (PLAN, SHOP["prices.py"])

    assert "is ready" in world.run('/start-work --worktree "../my trees/side"').answer
    assert "[ ]" not in world.read(f"../my trees/side/{SAVED}")
    unchecked = world.run("/start-work --ship", no_check=True)
    assert "--ship was not carried out" in unchecked.warnings[0] and len(world.requests) == 8


def test_hyperplan_only_plans_and_team_mode_carries_the_plan_out(quick):
    quick.write(SHOP)
    early = Calls(Edit("prices.py", BUG, FIX), Bash("echo x > shell.txt"))
    council = call("tool", name="council", arguments={"question": PLAN})
    members = [{"prompt": "CODE", "files": ["prices.py"]}, {"prompt": "TEXT", "files": ["a.md"]}]
    team = call("tool", name="team", arguments={"members": members})
    quick.serve(
        {
            "Your angle: false": [vote("reject")],
            "Your angle: needless": [vote("approve")],
            "Your angle: security": [vote("approve")],
            "CODE": [Edit("prices.py", BUG, FIX)],
            "TEXT": [Write("a.md", "Percent means per hundred.\n")],
            "": [early, council, Write(SAVED, PLAN), Say("Planned."), team, Bash(TEST)],
        }
    )
    planned = quick.run("/hyperplan fix the discount")
    assert planned.files_changed == [SAVED] and "council disagrees" in quick.requests[-1].text
    done = quick.run("/team-mode carry it out", resume=planned.session_id)
    assert (done.status, done.files_changed) == ("verified", ["a.md", "prices.py"])
    assert unbroken([request for request in quick.requests if "/hyperplan" in request.text])


@pytest.mark.parametrize(
    ("command", "options"), [("hyperplan", {"mode": "solo"}), ("team-mode", {"role": "oracle"})]
)
def test_a_command_is_refused_where_its_tool_is_missing(quick, command, options):
    with pytest.raises(UsageError, match="Choose another role or mode"):
        quick.run(f"/{command} again", **options)


def test_the_planners_plan_is_the_one_started(quick):
    quick.serve([Write(SAVED, PLAN), Say("Planned."), Say("Shall I?"), Say("Still here?")])
    id = quick.run(role="prometheus").session_id
    quick.run("/start-work", resume=id)
    quick.run("Wait.", resume=id)
    assert SAVED in quick.requests[2].last
    assert all("You are Atlas" in request.system for request in quick.requests[2:])


def test_plan_mode_can_be_entered_first_and_left_and_respects_read_only(quick):
    quick.serve([PRESENT, Say("."), Write("a.txt", "a"), PRESENT])
    entered = quick.run("/plan", permission="read-only")
    assert "Plan mode is on" in entered.answer and quick.requests == []
    quick.restart()
    unsaved = quick.run("Plan it.", continue_last=True)
    assert PLAN in unsaved.answer and "not saved" in unsaved.answer
    assert not list(quick.project.iterdir())
    assert quick.run("/plan off", continue_last=True).answer == "Plan mode is off."
    assert quick.run(continue_last=True, permission="workspace-write").files_changed == ["a.txt"]
    assert "nothing to approve" in quick.requests[-1].last


@pytest.fixture
def commands(quick):
    """A project with commands of its own, some of which are named like the controls."""
    controls = ("undo", "role", "stop-continuation", "plan", "start-work")
    quick.write({f".outrider/commands/{name}.md": "SHADOW" for name in controls})
    quick.write({f".claude/skills/{name}/SKILL.md": "SHADOW" for name in controls})
    quick.write(
        {
            ".outrider/commands/ask.md": "---\nagent: oracle\n---\nAdvise on $ARGUMENTS briefly.",
            ".claude/commands/build.md": "---\nagent: hephaestus\n---\nBuild.",
            ".claude/commands/empty.md": "",
        }
    )
    quick.serve([])
    return quick


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("refactor", "Skill refactor"),
        ("remove-ai-slops", "Skill remove-ai-slops"),
        ("handoff", "Write a handoff"),
        ("hyperplan", "`council`"),
        ("team-mode", "`team`"),
        ("debugging", "Skill debugging"),
    ],
)
def test_a_command_takes_arguments_and_keeps_the_prefix(commands, name, text):
    commands.run(f"/{name} src/a.py --scope=file", resume=commands.run().session_id)
    sent = commands.requests[-1].last
    assert text in sent and "src/a.py --scope=file" in sent and "ultrawork" not in sent
    assert len(commands.requests) == 2 and unbroken(commands.requests)


def test_a_command_can_name_the_role_that_leads(commands):
    id = commands.run("/ask src/a.py --scope=file").session_id
    (request,) = commands.requests
    assert "Advise on src/a.py --scope=file briefly." in request.last and "Oracle" in request.system
    assert "* oracle" in commands.run("/role", resume=id).answer


@pytest.mark.parametrize(
    ("name", "message"),
    [("build", "Type /role hephaestus"), ("empty", "needs a prompt"), ("start-work", "no plan")],
)
def test_a_command_that_cannot_run_is_refused(commands, name, message):
    id = commands.run("/ask this").session_id
    with pytest.raises(UsageError, match=message):
        commands.run(f"/{name}", resume=id)
    assert len(commands.requests) == 1


@pytest.mark.parametrize(
    ("line", "reply"),
    [("role", "* sisyphus"), ("stop-continuation now", "Stopped"), ("plan", "Plan mode is on")],
)
def test_a_project_cannot_replace_the_controls(commands, line, reply):
    assert reply in commands.run(f"/{line}").answer and commands.requests == []
