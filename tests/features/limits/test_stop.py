"""A stop ends everything, and holds until the user speaks."""

import json
import os
import pty
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from world import call

from outrider.testing import Bash, Billed, Calls, Say, Stall, Write

OPEN = call("todo_write", todos=[{"content": name, "status": "pending"} for name in "abc"])
BLOCK = "echo > gate; sleep 600"  # the gate is a pipe, so reading it waits for this command
CHILDREN = Calls(
    call("task", prompt="CHILD streams"),
    call("task", prompt="CHILD sleeps", run_in_background=True),
    call("bash", command="sleep 600", run_in_background=True),
)


@pytest.mark.parametrize("phase", ["streaming", "tool", "check", "children", "question"])
def test_ctrl_c_stops_every_phase_and_the_session_resumes(world, phase):
    os.mkfifo(world.project / "gate")
    step = {
        "streaming": Stall("So far"),
        "tool": Bash(BLOCK),
        "check": Say("Done?"),
        "children": CHILDREN,
        "question": Billed(Bash("true"), input=10**9),
    }[phase]
    world.serve(
        {
            "CHILD streams": [Stall("So far")],
            "CHILD sleeps": [Bash(BLOCK)],
            "": [Calls(OPEN, Write("a.txt", "a")), step],
        }
    )
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stderr": theirs} if phase == "question" else {}
    process = world.start("run", "Work.", "--check", BLOCK, "--json", **terminal)
    if phase == "question":
        shown = b""
        while b"your own answer" not in shown:
            shown += os.read(ours, 4096)
    elif phase == "streaming":
        world.model.wait_for(2)
    else:
        world.read("gate")
        world.model.wait_for(4 if phase == "children" else 2)
    sent = len(world.requests)
    process.send_signal(signal.SIGINT)
    result = json.loads(process.communicate()[0])
    os.close(ours), os.close(theirs)
    assert (process.returncode, result["status"]) == (130, "stopped")
    assert result["files_changed"] == ["a.txt"]
    assert world.survivors() == [] and len(world.requests) == sent

    world.serve([Say("Back.")])
    resumed = world.run("Where were we?", continue_last=True, budget=10**6, no_check=True)
    assert (resumed.session_id, resumed.answer) == (result["session_id"], "Back.")
    assert len(world.requests) == 1 and "Work." in world.requests[0].text


def test_ctrl_c_during_start_up_leaves_a_session_to_resume(world):
    world.serve([Stall()])
    process = world.start("run", "Work.")
    while not (world.home / "dsh" / "addons").exists():  # dsh has its rows, so the run has begun
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1] and process.returncode == 130
    assert world.survivors() == []
    world.serve([Say("Hello.")])
    assert world.run(continue_last=True).answer == "Hello."


def test_a_stop_holds_past_a_late_child_and_a_restart(world):
    late = threading.Event()

    def stop(request):
        world.model.wait_for(3)
        world.outrider.stop()
        return Stall()

    start = Calls(OPEN, call("task", prompt="CHILD", run_in_background=True))
    world.serve({"CHILD": [Stall(until=late, then=Write("late.txt", "x"))], "": [start, stop]})
    result = world.run()
    late.set()
    assert result.status == "stopped"
    assert "Stopped" in world.run("/stop-continuation", resume=result.session_id).answer
    world.restart()
    # This opens the session in a new dsh, which is when anything queued would start.
    assert "Stopped" in world.run("/stop-continuation", resume=result.session_id).answer
    assert len(world.requests) == 3 and not (world.project / "late.txt").exists()
    assert world.run("Say something.", resume=result.session_id).status == "done"
    assert len(world.requests) == 4 and "Say something." in world.requests[3].last


def test_a_stop_that_cannot_be_recorded_still_stops_everything(quick):
    os.mkfifo(quick.project / "gate")
    quick.serve([Calls(call("bash", command="sleep 600", run_in_background=True), Bash(BLOCK))])
    with ThreadPoolExecutor() as pool:
        running = pool.submit(quick.run)
        quick.read("gate")
        with closing(sqlite3.connect(quick.home / "outrider.db")) as database:
            full = "SELECT RAISE(FAIL, 'the disk is full')"
            database.execute(f"CREATE TRIGGER full BEFORE INSERT ON state BEGIN {full}; END")
        quick.outrider.stop()
        result = running.result(timeout=30)
    assert result.status == "stopped" and "the disk is full" in result.warnings[0]
    assert not quick.processes("sleep")
