"""Taking back a turn, through the real dsh."""

import os
import shutil
import stat
import threading

from confinement import each_sandbox, use
from world import SHOP, TEST, call

from outrider import Outrider
from outrider.testing import Bash, Edit, Read, Say, Stall, Write


def files(folder):
    return {
        str(path.relative_to(folder)): (stat.S_IMODE(path.stat().st_mode), path.read_bytes())
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_undo_and_redo_leave_git_and_the_users_own_work_alone(world):
    names = ("edited", "shell", "mine", "staged", "stashed", "keys/id", "sub/x", ".env", "out.log")
    world.write(dict.fromkeys(names, "old\n") | {".gitignore": ".env\n*.log\n"})
    world.commit()
    world.write({"stashed": "put aside\n"})
    world.git("stash")
    world.write({"staged": "staged\n"})
    world.git("add", "staged")
    (world.project / "keys/id").chmod(0o600)
    (world.project / "keys").chmod(0o700)
    original = files(world.project)
    shell = "echo new | tee shell mine out.log made; rm -r keys"
    edits = [step for n in ("edited", ".env") for step in (Read(n), Edit(n, "old", "new"))]

    def meanwhile(request):
        world.write({"notes": "typed while the model thought\n"})
        threading.Event().wait(0.1)  # the very end of a request counts as the agent's time
        return Bash(shell)

    world.serve([*edits, meanwhile, Say("Changed."), Bash("ls"), Say("Looked.")])
    id = world.run().session_id
    world.run("Only look.", resume=id)
    world.write({"mine": "mine\n"})
    changed = files(world.project)

    done = world.cli("undo", "-C", "sub")
    assert "Left alone, as it has changed since: mine" in done.stdout, done.stderr
    assert "Left alone, as you changed it during the turn: notes" in done.stdout
    assert "Removed made" in done.stdout and "Restored out.log" in done.stdout
    assert files(world.project) == original | {n: changed[n] for n in ("mine", "notes")}
    assert stat.S_IMODE((world.project / "keys").stat().st_mode) == 0o700
    again = world.cli("undo")
    assert again.returncode == 1 and "since: mine" in again.stdout
    assert "Do the task." in world.cli("undo", "--list").stdout

    world.run("Go on.", resume=id)
    assert "The user undid the last changes to: .env, edited" in world.requests[-1].last
    assert "undone; left alone: " in world.run("/undo --list", resume=id).answer
    assert "Restored shell" in world.run("/redo", resume=id).answer
    assert files(world.project) == changed


def test_a_killed_turn_is_undone_only_by_force_and_is_still_judged(world):
    world.write(SHOP | {"test_none.py": SHOP["test_prices.py"].replace("25), 1500", "0), 2000")})
    original = files(world.project)
    assert "nothing to undo" in world.cli("undo").stderr
    world.serve([Bash("rm test_prices.py"), Stall(), Say("Done.")])
    world.start("run", "Work.", "--check", TEST)
    world.model.wait_for(2)
    world.crash(world.processes())
    refused = world.cli("undo")
    assert refused.returncode == 2 and "--force` restores all of: test_prices.py" in refused.stderr

    result = world.run("Finish.", continue_last=True)
    assert result.status == "needs-review" and "::test_quarter" in result.check.changed[0]
    assert world.json("undo", "--force")["restored"] == ["test_prices.py"]
    assert files(world.project) == original


def test_large_files_come_back_and_forsaken_snapshots_go(world):
    world.write({"large.bin": bytes(12 << 20), "small": "old"})
    with (world.project / "huge.bin").open("wb") as sparse:
        sparse.truncate(300 << 20)
    world.serve({"HUGE": [Bash("rm large.bin small; : > huge.bin")], "": [Write("a", "a")]})
    result = world.run("HUGE")
    assert result.files_changed == ["huge.bin", "large.bin", "small"]
    assert "Lost for good" in result.warnings[0] and "huge.bin" in result.warnings[0]
    assert "huge.bin. Tell the user" in world.requests[1].last
    assert any("may not bring back: huge.bin" in event.text for event in world.events)
    undone = world.json("undo")
    assert (undone["restored"], undone["left_alone"]) == (["large.bin", "small"], ["huge.bin"])
    assert (world.project / "large.bin").read_bytes() == bytes(12 << 20)

    world.restart()
    (forsaken,) = (world.home / "snapshots").iterdir()
    os.utime(forsaken / "mutex", (0, 0))
    shutil.rmtree(world.project)
    world.project = world.model.cwd = world.folder / "next"
    world.project.mkdir()
    world.run()
    world.restart()
    assert not forsaken.exists() and world.json("undo")["restored"] == ["a"]


@each_sandbox
def test_a_deleted_repository_and_ignored_files_come_back(quick, backend):
    use(backend, quick.setenv)
    quick.write({"a": "1", ".gitignore": ".env\n*.sqlite3\n", ".env": "A=1", "db.sqlite3": "rows"})
    quick.commit()
    quick.git("switch", "-qc", "unpushed")
    quick.git("commit", "-qm", "Unpushed", "--allow-empty")
    quick.write({"a": "2"})
    quick.git("stash")
    original = quick.git("log", "--all", "--decorate", "-p"), quick.git("status", "--ignored")
    quick.serve([Bash("git clean -qfdx; rm -rf .git"), Say("Cleaned.")])
    result = quick.run()
    assert "This turn deleted the repository .git. Undo brings that back." in result.warnings
    assert "Restored the repository .git" in quick.cli("undo").stdout
    assert (
        quick.git("log", "--all", "--decorate", "-p"),
        quick.git("status", "--ignored"),
    ) == original
    assert quick.read("db.sqlite3") == "rows" and quick.git("fsck", "--no-dangling") == ""


def test_two_sessions_in_one_folder_keep_their_own_changes(world):
    world.write({"both": "one\ntwo\n"})
    results = {}

    def second(task):
        with Outrider(world.project) as other:
            results[task] = other.run(task)

    def while_thinking(request):
        second("SECOND")
        return Read("both")

    waiting = "echo a > a; until [ -e c ]; do sleep 0.05; done"
    third = threading.Thread(target=second, args=["THIRD"])

    def while_running(request):
        third.start()
        return Bash(waiting)

    def after(request):
        third.join()
        return Say("Done.")

    world.serve(
        {
            "SECOND": [
                Bash("echo b > b; rm early"),
                Read("both"),
                Edit("both", "one", "B"),
                Say("B."),
            ],
            "THIRD": [Write("tool", "c"), Bash("echo c > c"), Say("C.")],
            "": [
                Write("early", "a"),
                Bash("echo a > own"),
                while_thinking,
                Edit("both", "two", "A"),
                while_running,
                after,
            ],
        }
    )
    first = world.run()
    assert results["SECOND"].files_changed == ["b", "both", "early"]
    assert {"both", "own"} <= set(first.files_changed) <= {"a", "both", "own"}
    assert results["THIRD"].files_changed == ["tool"]
    assert any("not known which of the two changed" in w and " c." in w for w in first.warnings)
    undone = world.json("undo", first.session_id)
    assert "c" in undone["left_alone"] and "own" in undone["removed"]
    assert [world.read(n) for n in ("both", "b", "c", "tool")] == ["B\ntwo\n", "b\n", "c\n", "c"]


def test_what_a_process_left_behind_writes_is_the_turns_own(quick):
    def meanwhile(request):
        quick.write({"go": ""})
        (quick.project / "pipe").read_text()
        threading.Event().wait(0.1)  # the very end of a request counts as the agent's time
        return Say("Done.")

    quick.write({"spawn": "(until [ -e go ]; do sleep 0.01; done; echo x > late; : > pipe) &"})
    os.mkfifo(quick.project / "pipe")
    quick.serve([Bash("sh spawn"), meanwhile])
    quick.run()
    assert "late" in quick.json("undo")["removed"]


def test_a_commit_that_the_user_makes_while_the_model_thinks_stays(quick):
    def meanwhile(request):
        quick.git("commit", "-qm", "Mine", "--allow-empty")
        threading.Event().wait(0.1)  # the very end of a request counts as the agent's time
        return Bash("git add new")

    quick.commit()
    quick.serve([Bash("echo x > new"), meanwhile, Say("Done.")])
    quick.run()
    assert quick.json("undo")["removed"] == ["new"]
    assert quick.git("log", "-1", "--format=%s") == "Mine\n"


def test_a_command_meant_for_a_deleted_folder_is_not_run(quick):
    quick.write({"keep.txt": "", "scratch/a.txt": ""})
    job = call("bash", command="rm -f *.txt", run_in_background=True)
    leave = Bash("mkdir -p scratch; cd scratch; rm -r ../scratch")
    quick.serve([leave, Bash("rm -f *.txt"), leave, job, Bash("pwd"), Say("Done.")])
    quick.run()
    for request in quick.requests[2:5:2]:
        assert f"no longer exists. The shell is now in {quick.project}." in request.last
    assert (quick.project / "keep.txt").exists() and str(quick.project) in quick.requests[5].last
