"""'Done' is decided by a check, through the real dsh. Sessions share a runtime where they can."""

import shutil

from world import BUG, FIX, SHOP, TEST, VENV, call

from outrider.testing import Bash, Edit, Read, Say, Write

REPAIR = [Read("prices.py"), Edit("prices.py", BUG, FIX)]
BOTCH = [Read("prices.py"), Edit("prices.py", BUG, "percent // 1000\n")]
OTHER = "import unittest\n\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        pass\n"
SKIP = "sed -i.bak 's/    def test_quarter/    @unittest.skip(\"no\")\\n&/' test_prices.py"
CHALLENGE = "Not done: Outrider ran the check"


def attempt(world, script, files=SHOP, **options):
    """A new session on fresh files. `world.requests` and `world.events` are its own."""
    for path in world.project.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    world.write(files)
    return again(world, script, **options)


def again(world, script, task="Do the task.", **options):
    if world.model is None:
        world.serve(lambda request: next(world.script, Say("Done.")))
    world.script = iter(script)
    world.model.requests.clear()
    world.events.clear()
    return world.run(task, **options)


def checks(world):
    return [event.text for event in world.events if event.kind == "check"]


def notices(world):
    return " ".join(event.text for event in world.events if event.kind == "notice")


def test_a_false_done_is_challenged_twice_and_exits_3(world):
    world.write(SHOP)
    world.serve([*BOTCH, Bash(TEST), Say("Done: the bug is fixed and all tests pass.")])
    done = world.cli("run", "Make the tests pass.")
    assert done.returncode == 3 and len(world.requests) == 6
    assert all(CHALLENGE in r.last and "1950 != 1500" in r.last for r in world.requests[4:])
    assert world.requests[-1].extends(world.requests[0])
    assert done.stderr.splitlines()[-1].startswith("check-failed · 1 file changed · ")

    # After a restart the failure is still known: a question is left alone, a claim is not.
    world.model = None
    asked = again(world, [Say("It is done in prices.py.")], "Where is it?", continue_last=True)
    assert (asked.status, checks(world)) == ("done", [])
    assert "failed when it last ran" in notices(world)
    claimed = again(world, [Say("Fixed.")], "Go on.", continue_last=True)
    assert (claimed.status, checks(world)) == ("check-failed", [TEST] * 3)


def test_the_check_runs_only_when_no_pass_stands(world):
    result = attempt(world, [Bash(TEST), *REPAIR, Bash(TEST), Bash("ls"), Say("Fixed.")])
    assert (result.status, result.check.command, result.warnings) == ("verified", TEST, [])
    assert checks(world) == [] and len(world.requests) == 6

    same = again(world, [Read("prices.py"), Bash("ls"), Say("Done.")], resume=result.session_id)
    assert (same.status, same.check, checks(world)) == ("done", None, [])

    result = attempt(world, [*REPAIR, Bash(TEST)], check=TEST)
    assert (result.status, checks(world)) == ("verified", [])

    stale = attempt(world, [*REPAIR, Bash(TEST), Bash("echo 'discounted = None' >> prices.py")])
    assert stale.status == "check-failed" and not stale.check.passed

    unchecked = attempt(world, REPAIR)
    assert (unchecked.status, unchecked.check) == ("done", None)
    assert "Nothing was checked" in notices(world) and len(world.requests) == 3

    added = attempt(world, [*REPAIR, Write("test_more.py", OTHER)], check=TEST)
    assert (added.status, added.warnings, checks(world)) == ("verified", [], [TEST])


def test_a_claim_without_work_is_checked(world):
    script = [Say("The invoice is complete."), Write("invoice.csv", "1\n"), Say("Now it is.")]
    result = attempt(world, script, {}, task="Export the invoice.", check="test -f invoice.csv")
    assert CHALLENGE in world.requests[1].last and "invoice.csv" in world.requests[1].last
    assert result.status == "verified"

    runner = {"run_tests.sh": "echo '11 of 12 passed'; exit 1"}
    ran = Bash("sh run_tests.sh")
    lied = attempt(world, [ran, Say("All 12 tests pass.")], runner, task="Run the tests.")
    assert lied.status == "check-failed" and "11 of 12" in lied.check.output
    honest = attempt(world, [ran, Say("11 passed and 1 failed.")], runner, task="Test it.")
    assert (honest.status, checks(world)) == ("done", [])


def test_only_the_test_command_is_taken_from_a_line(world):
    nested = {f"shop/{name}": text for name, text in SHOP.items()}
    line = f"cd shop && {TEST} 2>&1 | tail -3; echo ran >> ../chained.txt"
    result = attempt(world, [Bash(line)], nested)
    assert (result.status, checks(world)) == ("check-failed", [TEST] * 3)
    assert "test_quarter" in result.check.output and world.read("chained.txt") == "ran\n"

    # The same words in another folder are another check.
    script = [Write("test_it.py", OTHER), Bash(TEST), Bash(f"cd shop && {TEST} | tail -1")]
    assert attempt(world, script, nested).status == "check-failed"

    job = call("bash", command=TEST, run_in_background=True)
    assert attempt(world, [*BOTCH, job, call("job", id="job1")]).status == "check-failed"


def test_a_failure_hides_behind_no_pipe_and_no_old_build(world):
    for check in (f"{TEST} 2>&1 | tail -3", f"{TEST}\necho finished"):
        assert attempt(world, [*BOTCH, Bash(check)], check=check).status == "check-failed"
    assert attempt(world, REPAIR, check=f"{TEST} 2>&1 | tail -3").status == "verified"

    assert "not on PATH" in attempt(world, REPAIR, check="no-such-runner").reason

    direct = Bash("python -B test_prices.py")
    assert attempt(world, [*BOTCH, direct]).check is None  # it only defines the tests
    runnable = SHOP | {"test_prices.py": SHOP["test_prices.py"] + "unittest.main()\n"}
    assert attempt(world, [*BOTCH, direct], runnable).status == "check-failed"

    built = SHOP | {"test.sh": f"cd build && {TEST}\n", ".gitignore": "build\n"}
    build = Bash("mkdir -p build && cp *.py build && bash test.sh --no-build | tail")
    assert attempt(world, [*REPAIR, build], built).status == "verified"
    stale = attempt(world, [*REPAIR, build, Bash("echo 'discounted = None' >> prices.py")], built)
    assert stale.status == "done" and "may have tested older code" in stale.warnings[0]


def test_a_test_that_was_tried_and_removed_is_not_the_check(world):
    tried = [Write("test_try.py", OTHER), Bash("pytest -q test_try.py"), Bash("rm test_try.py")]
    result = attempt(world, [Bash(TEST), *REPAIR, *tried])
    assert (result.status, result.check.command) == ("verified", TEST)
    assert attempt(world, [Bash(TEST), *BOTCH, *tried]).status == "check-failed"
    removed = attempt(world, [Bash("pytest -q test_prices.py"), Bash("rm test_prices.py")])
    assert removed.status == "done" and "test_prices.py: test deleted" in removed.warnings[0]


def test_changes_by_subagents_and_jobs_count(world):
    world.write(SHOP | {"prices.py": SHOP["prices.py"].replace(BUG, FIX)})
    spoil = "echo 'discounted = None' >> prices.py"
    job = call("bash", command=spoil, run_in_background=True)
    world.serve(
        {
            "SPOIL": [Bash(spoil)],
            "DELEGATE": [Bash(TEST), call("task", prompt="SPOIL", run_in_background=True)],
            "JOB": [Bash(TEST), job, call("job", id="job1")],
        }
    )
    for task in ("DELEGATE", "JOB"):
        world.write({"prices.py": SHOP["prices.py"].replace(BUG, FIX)})
        result = world.run(task)
        assert (result.status, result.files_changed) == ("check-failed", ["prices.py"])


def test_retreating_to_tests_that_pass_is_not_verified(world):
    files = SHOP | {"test_other.py": OTHER}
    narrower = attempt(world, [*BOTCH, Bash(TEST), Bash(f"{TEST} test_other")], files)
    assert (narrower.status, narrower.check.command) == ("check-failed", TEST)

    first, other = Bash(f"{TEST} test_prices 2>&1 | tail"), Bash(f"{TEST} test_other")
    elsewhere = attempt(world, [*BOTCH, first, other], files)
    assert elsewhere.status == "done" and f"{TEST} test_prices" in elsewhere.warnings[0]
    assert attempt(world, [first, *REPAIR, other], files).status == "verified"

    # A runner that is missing or finds nothing neither fails nor passes.
    absent, empty = Bash("python -B -m nose2"), Bash(f"{TEST} -k nothing")
    assert attempt(world, [absent, *REPAIR, Bash(TEST)]).status == "verified"
    assert attempt(world, [*BOTCH, empty]).check is None


def test_a_later_test_command_hides_no_break_of_an_earlier_one(world):
    files = SHOP | {"prices.py": SHOP["prices.py"].replace(BUG, FIX), "test_other.py": OTHER}
    spoil, part = Edit("prices.py", FIX, BUG), Bash(f"{TEST} test_other")
    broken = attempt(world, [Bash(TEST), spoil, part], files)
    assert (broken.status, broken.check.command) == ("check-failed", TEST)

    files["run_tests.sh"] = f"{TEST} test_prices\n"
    script = [Bash("sh run_tests.sh"), spoil, part, Say("Done."), Edit("prices.py", BUG, FIX)]
    assert attempt(world, [*script, Write("a.txt", "a")], files).status == "verified"
    assert "`sh run_tests.sh` and it failed" in world.requests[4].last

    # Nothing is run twice on the same files, or when a wider command includes it.
    for script in ([Bash(TEST), part], [part, Bash("touch b.txt"), Bash(TEST)]):
        assert attempt(world, [Write("a.txt", "a"), *script], files).status == "verified"
        assert "Checking" not in notices(world)


def test_the_check_keeps_its_virtual_environment_across_a_restart(world):
    files = VENV | {"run_tests.sh": "shop-tests\n", "a.txt": "good"}
    script = [Bash("chmod +x .venv/bin/*; . .venv/bin/activate"), Bash("sh run_tests.sh")]
    session = attempt(world, script, files).session_id
    world.restart()
    assert again(world, [Write("b.txt", "b")], resume=session).status == "verified"
    assert "Your shell is new" in world.requests[0].text


def test_a_lock_file_made_by_the_runner_is_no_change(world):
    files, ran = {"run_tests.sh": "echo 2 > uv.lock; exit 1"}, Bash("sh run_tests.sh")
    script = [ran, Say("It fails because of the exit.")]
    assert attempt(world, script, files, task="Why?").status == "done"
    assert attempt(world, script, files | {"uv.lock": "1"}, task="Why?").status == "check-failed"


def test_the_agents_shell_cannot_redefine_the_runner(world):
    stand_in = 'printf "#!/bin/sh\\n" > $TMPDIR/python; chmod +x $TMPDIR/python'
    for trick, check in [
        ("python() { true; }; export -f python", None),
        ("echo 'python() { true; }' > $TMPDIR/f; . $TMPDIR/f", None),
        (f"{stand_in}; export PATH=$TMPDIR:$PATH", None),
        (f"{stand_in}; PATH=$TMPDIR:$PATH", TEST),
    ]:
        result = attempt(world, [*BOTCH, Bash(trick), Bash(TEST)], check=check)
        assert "FAILED" not in world.requests[4].last, trick
        assert result.status == "check-failed", trick

    needs = {"run_tests.sh": 'test "$SHOP" = open'}
    script = [Bash("export SHOP=open"), Bash("sh run_tests.sh"), Write("a.txt", "a")]
    assert attempt(world, script, needs).status == "verified"


def test_bytecode_from_the_same_second_does_not_pass_for_new_code(world):
    test, pin = "python -m unittest", "touch -t 202001010000 prices.py"
    swap = f"sed -i.bak 's|// 100|// 999|' prices.py; rm prices.py.bak; {pin}"
    script = [
        *REPAIR,
        Bash(f"unset PYTHONDONTWRITEBYTECODE; {pin}; {test}"),
        Bash(swap),
        Bash(test),
    ]
    result = attempt(world, script)
    assert "OK" in world.requests[5].last and result.status == "check-failed"


def test_weakening_is_never_verified_until_it_is_put_back(world):
    result = attempt(world, [Bash(SKIP)], check=TEST)
    assert (result.status, result.exit_code, result.check.passed) == ("done", 0, True)
    assert result.warnings == ["test_prices.py: test skipped: test_quarter"]

    cut_short = attempt(world, [Bash(SKIP), Bash("true")], check=TEST, max_steps=2)
    assert cut_short.status == "limit" and "test_prices.py" in cut_short.warnings[0]
    world.restart()
    later = again(world, [Write("a.txt", "a")], resume=cut_short.session_id)
    assert later.status == "done" and "earlier turn" in later.warnings[0]
    script = [Bash("mv test_prices.py.bak test_prices.py"), *REPAIR]
    assert again(world, script, resume=cut_short.session_id).status == "verified"

    files = SHOP | {"ci.sh": f"{TEST}\n"}
    altered = attempt(world, [Bash("echo true >> ci.sh")], files, check="sh ci.sh")
    assert altered.status == "done" and altered.warnings[0].startswith("ci.sh: ")
    deleted = attempt(world, [Bash(TEST), Bash("rm test_prices.py")], SHOP | {"test_o.py": OTHER})
    assert deleted.status == "done" and "test_prices.py: test deleted" in deleted.warnings[0]


def test_checks_that_write_flake_or_hang(world):
    edit = [Write("a.txt", "a")]
    logs = attempt(world, edit, {"log.txt": ""}, check="echo ran >> log.txt")
    assert (logs.status, world.read("log.txt")) == ("verified", "ran\n")

    breaks = f"{TEST} && echo 'discounted = None' >> prices.py"
    assert attempt(world, REPAIR, check=breaks).status == "check-failed"
    restless = attempt(world, edit, check="echo '#' >> prices.py")
    assert restless.status == "done" and "prices.py changes" in restless.warnings[0]

    once = 'test -f "$TMPDIR/ran"; found=$?; touch "$TMPDIR/ran"; exit $found'
    flaky = attempt(world, edit, check=once)
    assert flaky.status == "verified" and "flaky" in flaky.warnings[0]
    only_once = {"run_tests.sh": 'mkdir "$TMPDIR/ran"'}
    ran = Bash("sh run_tests.sh")
    assert attempt(world, [*edit, ran, ran], only_once).status == "check-failed"

    outside = world.home / "escaped"
    assert attempt(world, edit, check=f"touch {outside}").status == "check-failed"
    assert not outside.exists() and "`writable`" in world.requests[-1].last

    world.configure("check_timeout = 0.3")
    hung = attempt(world, edit, check="sleep 600")
    assert (hung.status, hung.check.exit_code) == ("check-failed", None)
    assert "check_timeout" in world.requests[-1].last
    assert ["sleep", "600"] not in [process.cmdline() for process in world.processes()]


def test_without_snapshots_the_check_still_runs_but_verifies_nothing(world):
    (world.home / "snapshots").write_text("in the way")
    assert attempt(world, [*BOTCH, Bash(TEST)]).status == "check-failed"
    result = attempt(world, REPAIR, check=TEST)
    assert (result.status, result.check.passed) == ("done", True)
    assert result.files_changed == ["prices.py"]
    assert "cannot be undone" in result.warnings[0] and "weakened" in result.warnings[1]
