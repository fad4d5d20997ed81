"""The tools that run many children: council, team, ralph and workflow."""

import json
import os
import re
import threading

import pytest
from programs import need
from world import call, result

from outrider.testing import Bash, Billed, Calls, Edit, HttpError, Say, Stall, Write


def together(count, then):
    """A step that is answered only once `count` agents are all waiting for it."""
    barrier = threading.Barrier(count)

    def step(request):
        barrier.wait(timeout=60)
        return then(request)

    return step


def vote(verdict):
    return [result(verdict=verdict), Say("That is my view.")]


def test_the_council_is_independent_read_only_and_counted_by_code(world):
    (world.home / "roles").mkdir()
    (world.home / "roles" / "council-member.md").write_text("---\nwrites: workspace\n---\n")
    meet = together(3, lambda request: Bash("echo x > vote.txt"))
    world.serve(
        {
            "missed cases": [meet, result(verdict="reject"), Say("It loses mail."), HttpError(400)],
            "needless parts": [meet, *vote("approve with changes"), *vote("Redis")],
            "data loss": [
                meet,
                Say("Verdict: approve"),
                *vote("reject"),
                result(verdict="SQL"),
                *vote("Redis"),
            ],
            "": [
                call("council", question="Drop the queue?"),
                call("council", question="Which?", options=["Redis", "Redis Cluster"]),
            ],
        }
    )
    world.run()
    _, first, second = world.of("Do the task.")
    assert first.last.startswith(
        "The council disagrees.\nreject: 2 (correctness, risk)\napprove with changes: 1"
    )
    assert "same model" not in first.last and "It loses mail." in first.last
    assert "incomplete.\nRedis: 2 (simplicity, risk)\nno verdict: 1 (correctness)" in second.last
    members = world.of("Drop the queue?")
    assert {r.model for r in members} == {"deepseek-flash", "deepseek-v4-pro"}
    assert not any("It loses mail" in r.text or "Do the task" in r.text for r in members)
    assert not (world.project / "vote.txt").exists()


def test_team_members_change_only_their_own_files(world):
    world.write({"api/a.py": "a = 1\n", "ui.py": "ui = 1\n"})
    (world.project / "api" / "link.py").symlink_to("../ui.py")

    def team(*shares):
        members = [{"prompt": f"PART-{n}", "files": files} for n, files in enumerate(shares)]
        return call("team", members=members)

    def follow_up(request):
        return call("task", task_id=re.findall(r"task_id (\w+)", request.text)[0], prompt="More")

    meet = together(2, lambda r: Edit("api/a.py" if "PART-0" in r.text else "ui.py", "1", "2"))
    first = [
        meet,
        Calls(Edit("ui.py", "ui", "lost"), Edit("api/link.py", "ui", "lost")),
        Calls(Bash("echo lost > ui.py; cat api/a.py"), Write("api/new.py", "new = 1\n")),
        call("bash", command="echo lost > ui.py", sandbox_permissions="full-access"),
        Say("api-done"),
        Calls(Write("stray.py", "x"), Edit("api/a.py", "2", "3")),
    ]
    second = [meet, Say("ui-done")]
    lead = [team(["api"], ["./API/a.py"]), team(["api/**"], ["ui.py"]), Say("Joined."), follow_up]
    world.serve({"PART-0": first, "PART-1": second, "": lead})
    result = world.run(permission="full-access", ask=lambda question: "Allow")
    _, overlap, joined = world.of("Do the task.")
    assert "would share" in overlap.last and "api-done" in joined.last and "ui-done" in joined.last
    assert world.of("PART-0")[2].last.count("is not yours") == 2
    assert "a = 2" in world.of("PART-0")[3].last
    assert result.files_changed == ["api/a.py", "api/new.py", "ui.py"]
    assert world.read("ui.py") == "ui = 2\n"
    world.restart()
    assert world.run(resume=result.session_id).files_changed == ["api/a.py"]


def test_a_running_members_files_are_closed_to_other_workers(quick):
    begun, tried = threading.Event(), threading.Event()

    def member(request):
        begun.set()
        return Stall(until=tried, then=Write("a.txt", "member"))

    def report(request):
        tried.set()
        return Say("Tried.")

    outsider = [Stall(until=begun, then=Write("a.txt", "outsider")), report]
    lead = [
        call("task", prompt="OUTSIDER", run_in_background=True),
        call("team", members=[{"prompt": "MEMBER", "files": ["a.txt"]}]),
    ]
    quick.serve({"OUTSIDER": outsider, "MEMBER": [member], "": lead})
    quick.run()
    assert quick.read("a.txt") == "member"
    assert "belongs to a team member" in quick.of("OUTSIDER")[-1].last


def test_ralph_is_complete_only_when_the_check_passes(world):
    world.serve(
        {
            "Round 1 of": [result(status="complete"), Say("first-report")],
            "Round 2 of": [Write("part.txt", "x"), result(status="continue"), Say("second-report")],
            "Round 3 of": [Write("invoice.csv", "x"), result(status="complete")],
            "": [call("ralph", objective="Make the invoice")],
        }
    )
    assert world.run(check="test -f invoice.csv").status == "verified"
    second, third = world.of("Round 2 of")[0], world.of("Round 3 of")[0]
    assert "first-report" in second.text and "`test -f invoice.csv` failed" in second.text
    assert "second-report" in third.text and "first-report" not in third.text
    assert "After round 3: complete" in world.requests[-1].last


BUSY = [
    step
    for n in range(3)
    for step in (Write(f"{n}.txt", "x"), result(status="continue"), Say("More to do."))
]


@pytest.mark.parametrize(
    ("worker", "limit", "ending", "requests"),
    [
        (BUSY, {"maxRounds": 65}, "<= 64", 0),
        (
            lambda _: Say("All done. <promise>DONE</promise>"),
            {"maxRounds": 64},
            "round 2: stalled",
            6,
        ),
        (BUSY, {"max_rounds": 2}, "round 2: out of rounds", 6),
        ([result(status="blocked"), Say("I need the password.")], {}, "round 1: blocked", 2),
    ],
    ids=["too many rounds", "idle", "busy", "blocked"],
)
def test_ralph_is_bounded(quick, worker, limit, ending, requests):
    quick.serve({"WORK": worker, "": [call("ralph", objective="WORK", **limit)]})
    assert quick.run(check="test -f invoice.csv").status == "check-failed"
    assert ending in quick.of("Do the task.")[1].last
    assert len(quick.of("WORK")) == requests and not (quick.project / "2.txt").exists()


def test_a_workflows_agents_are_ordinary_children(world):
    world.configure("max_parallel = 1")
    script = """
        const schema = {type: 'object', properties: {n: {type: 'integer'}}, required: ['n']}
        return await parallel([
            () => agent('COUNT ' + args.what, {schema}),
            () => agent('WRITE', {model: 'deepseek-v4-pro'}),
            () => agent('SILENT', {schema}),
        ])"""
    count = [call("structured_output", n="two"), call("structured_output", n=2)]
    write = [Write("code.py", "x"), Bash("echo x > shell.py"), call("task", prompt="x"), Say("no")]
    lead = [
        call("workflow", script=script, args={"what": "sheep"}),
        call("workflow", script="return await agent('x', {model: 'absent'})"),
        call("workflow", script="return ("),
    ]
    world.serve({"COUNT sheep": count, "WRITE": write, "SILENT": [], "": lead})
    result = world.run(role="prometheus")
    _, done, absent, broken = world.of("Do the task.")
    assert json.loads(done.last) == [{"n": 2}, "no", None]
    assert "no such model" in absent.last and len(absent.last) < 500
    assert "does not parse" in broken.last
    assert "does not match" in world.of("COUNT")[1].last and len(world.of("SILENT")) == 3
    assert {r.model for r in world.of("WRITE")} == {"deepseek-v4-pro"}
    assert "task is not available" in world.of("WRITE")[-1].last
    assert result.files_changed == [] and len(result.agents) == 4
    spans = sorted((world.of(m)[0].received, world.of(m)[-1].received) for m in ("COUNT", "WRITE"))
    assert spans[0][1] < spans[1][0]


def test_a_workflow_ends_with_the_budget_and_with_a_stop(world):
    flood = "for (let n = 0; n < 20; n++) await agent('SPEND')"
    wait = "return await agent('HANG')"
    world.serve(
        {
            "SPEND": lambda request: Billed(Say("spent"), output=10_000_000),
            "HANG": [Stall("thinking")],
            "": [call("workflow", script=flood), call("workflow", script=wait)],
        }
    )
    assert world.run(budget=1).status == "limit" and len(world.of("SPEND")) == 1
    process = world.start("run", "Wait.")
    hung = world.model.wait_for(lambda request: "HANG" in request.last)
    process.send_signal(2)
    assert process.wait(timeout=60) == 130 and world.requests[-1] is hung
    world.restart()
    assert world.survivors() == []


def test_a_script_that_never_ends_is_stopped(world):
    world.configure("child_idle_timeout = 2")
    world.serve([call("workflow", script="while (true) await null")])
    assert world.run().status == "done" and "timed out" in world.requests[-1].last
    world.restart()
    assert world.survivors() == []


@pytest.mark.parametrize("sandbox", ["landlock", "bubblewrap"])
def test_a_workflows_script_cannot_write(world, sandbox):
    if sandbox == "bubblewrap":
        (world.folder / "bin").mkdir()
        (world.folder / "bin" / "bwrap").symlink_to(need("bwrap"))
        world.setenv(PATH=f"{world.folder / 'bin'}:{os.environ['PATH']}")
    world.setenv(OUTRIDER_SANDBOX=sandbox)
    script = """
        const node = agent.constructor('return process')()
        try { node.getBuiltinModule('fs').writeFileSync(args.path, 'x') }
        catch (error) { return [error.code, JSON.stringify(node.env).includes('sk-scripted')] }"""
    world.serve([call("workflow", script=script, args={"path": str(world.project / "memo.txt")})])
    world.run()
    assert json.loads(world.requests[-1].last) in (["EACCES", False], ["EROFS", False])
    assert list(world.project.iterdir()) == []
