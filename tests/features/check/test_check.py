"""When the check runs, on what, and what the user and the model hear of it."""

import asyncio
import json
import re

import pytest
from checking import (
    BOTCH,
    CHALLENGE,
    FIXED,
    QUARTER,
    REPAIR,
    TOUCH,
    again,
    attempt,
    runs,
    send_backs,
    unittest_file,
)
from world import BUG, FIX, SHOP, TEST, VENV, call

from outrider import UsageError
from outrider.features.check import trial
from outrider.features.check.feature import Check
from outrider.features.check.runs import SuiteRun
from outrider.testing import Bash, Edit, Read, Say, Write

PYTEST, FOUND = "python -m pytest -q", "python -m unittest"
OTHER = unittest_file("pass")
OLD = {"test_old.py": unittest_file("self.fail('long broken')")}
PROOF = unittest_file("self.assertEqual(discounted(100, 50), 50)", "from prices import discounted")
SPOIL = "echo 'discounted = None' >> prices.py"


@pytest.fixture(autouse=True)
def without_pytest_plugins(quick):
    quick.setenv(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")  # this project's own are slow to load


def test_a_false_done_is_challenged_and_exits_3(world):
    world.write(SHOP)
    world.serve([*BOTCH, Bash(TEST), Say("Done: the bug is fixed and all tests pass.")])
    done = world.cli("run", "Make the tests pass.", "--check", TEST)
    assert done.returncode == 3 and len(world.requests) == 5  # the same files are not raised twice
    assert CHALLENGE in world.requests[4].last and "1950 != 1500" in world.requests[4].last
    assert world.requests[-1].extends(world.requests[0])
    assert done.stderr.splitlines()[-1].startswith("check-failed · 1 file changed · ")


def test_an_old_failure_needs_review_until_it_is_accepted(world):
    files = {"prices.py": SHOP["prices.py"], "test_old.py": "import no_such_module\n"}
    world.write(files)
    world.serve([*REPAIR, Write("test_new.py", PROOF), Say("Fixed."), Write("b.txt", "b")])
    done = world.cli("run", "Fix it.", "--json")
    check = json.loads(done.stdout)["check"]
    assert (done.returncode, len(world.requests), check["status"]) == (5, 4, "needs-review")
    assert (check["fixed"], check["already_failing"]) == (
        ["test_new.py::T::test_it"],
        ["test_old.py"],
    )
    assert (check["passed"], check["exit_code"], check["passed_tests"]) == (False, 1, 1)

    assert world.json("accept")["status"] == world.json("runs")[0]["status"] == "verified"
    assert "nothing to accept" in world.cli("accept").stderr
    assert "1 known failure aside" in world.json("run", "Go on.")["check"]["summary"]


def test_a_wrong_edit_is_still_checked_after_a_kill(world):
    world.write(FIXED)
    marker = world.project / "waiting"
    world.serve([Bash(f"{SPOIL}; touch waiting; sleep 600")])
    process = world.start("run", "Tidy up.")
    while not marker.exists():
        with pytest.raises(Exception, match="timed out"):
            process.wait(0.05)
    process.kill()
    assert world.survivors() == []
    world.serve([Say("I have finished.")])
    result = world.json("run", "--continue")
    assert result["status"] == "check-failed" and QUARTER in result["check"]["broken"]


@pytest.mark.parametrize("words", ["I corrected the formula.", "I give up."])
def test_a_given_check_runs_whatever_was_said(quick, words):
    result = attempt(quick, [Say(words)], check=TEST)
    assert (result.exit_code, result.check.already_failing) == (3, [QUARTER])


def test_a_given_check_runs_unless_it_passed_on_these_files(quick):
    script = [Say("The invoice is complete."), Write("invoice.csv", "1\n"), Say("Now it is.")]
    result = attempt(quick, script, {}, check="test -f invoice.csv")
    assert "invoice.csv" in send_backs(quick)[0]
    assert (result.status, result.check.basis) == ("verified", "exit-code")
    assert "Judged by exit code" in result.check.summary
    assert (again(quick, [], continue_last=True).status, runs(quick)) == ("verified", [])
    (quick.project / "invoice.csv").unlink()
    assert again(quick, [], continue_last=True).status == "check-failed"
    assert again(quick, [], continue_last=True, permission="read-only").status == "done"


def test_a_found_check_runs_only_for_unverified_changes(quick):
    assert (attempt(quick, [Read("prices.py"), Bash("ls")]).check, runs(quick)) == (None, [])
    result = attempt(quick, [*REPAIR, Bash(PYTEST)])
    assert (result.status, result.check.passed_tests, runs(quick)) == ("verified", 2, [FOUND])
    same = again(quick, [Bash("ls")], continue_last=True)
    assert (same.status, same.check, runs(quick)) == ("done", None, [])

    unchecked = attempt(quick, REPAIR, {"prices.py": SHOP["prices.py"]})
    assert (unchecked.status, unchecked.check) == ("done", None)
    assert any(event.data.get("topic") == "unchecked" for event in quick.events)
    assert (attempt(quick, BOTCH, no_check=True).status, runs(quick)) == ("done", [])
    with pytest.raises(UsageError, match="contradict"):
        quick.run(check=TEST, no_check=True)


def test_the_command_is_known_before_the_work(quick, monkeypatch):
    said, begin = [], Check.turn_started

    async def note(check, agent):
        said.append(check.foreseen())
        await begin(check, agent)

    monkeypatch.setattr(Check, "turn_started", note)
    assert attempt(quick, REPAIR).check.command == said[0] == FOUND
    for options in ({"check": "true"}, {"no_check": True}, {"permission": "read-only"}):
        attempt(quick, [], **options)
    attempt(quick, [], {})
    quick.configure("slow_suite = 0.001")
    attempt(quick, REPAIR)
    attempt(quick, REPAIR)
    attempt(quick, [])
    assert said[1:] == ["true", None, None, None, FOUND, FOUND, None]


def test_a_limit_forgets_nothing(quick):
    cut = attempt(quick, [Bash(SPOIL), Bash("true")], FIXED, max_steps=2)
    assert (cut.status, cut.check) == ("limit", None)
    quick.restart()
    assert QUARTER in again(quick, [Say("All done.")], continue_last=True).check.broken


def test_a_fix_with_a_new_test_costs_one_run_of_the_suite(quick):
    script = [*REPAIR, Write("test_new.py", PROOF), Write("test_idle.py", OTHER), Bash(PYTEST)]
    counting = "def pytest_runtest_call(item):\n    open(%r, 'a').write(item.name + ' ')\n"
    log = quick.folder / "log"
    log.mkdir()
    quick.configure(f'writable = ["{log}"]')
    check = attempt(quick, script, SHOP | {"conftest.py": counting % str(log / "ran")}).check
    assert (check.status, check.passed_tests) == ("verified", 4)
    assert (check.fixed, check.prove_nothing) == (
        ["test_new.py::T::test_it"],
        ["test_idle.py::T::test_it"],
    )
    assert (log / "ran").read_text().count("test_quarter") == 2  # the agent's run, and one more


def test_the_whole_suite_runs_whatever_the_agent_ran(quick):
    trivial = [*BOTCH, Write("test_new.py", OTHER), Bash(f"{TEST} test_new")]
    for script in (BOTCH, trivial, [*BOTCH, Bash("for t in test_*.py; do pytest $t; done; true")]):
        result = attempt(quick, script)
        assert (result.exit_code, result.check.already_failing) == (3, [QUARTER])


def test_each_package_that_changed_is_tested(quick):
    packages = {f"{p}/{n}": t for p in "ab" for n, t in (FIXED | {"pyproject.toml": ""}).items()}
    script = [Bash(f"cd a && {SPOIL}"), Bash(f"cd ../b && {TEST}")]
    check = attempt(quick, script, packages).check
    assert check.command == f"cd a && {FOUND}" and f"a/{QUARTER}" in check.broken


def test_a_failing_run_with_no_change_needs_review(quick):
    for line in (TEST, f"{TEST} 2>&1 | tail -3", "for t in test_*.py; do pytest $t; done; true"):
        result = attempt(quick, [Bash(line), Say("All tests pass.")])
        assert (result.exit_code, send_backs(quick), runs(quick)) == (5, [], [])
    assert attempt(quick, [Bash(TEST)], FIXED).status == "done"
    locks = {"run_tests.sh": "echo 2 > uv.lock; echo 1 > run.log"}
    assert (attempt(quick, [Bash("sh run_tests.sh")], locks).status, runs(quick)) == ("done", [])


def test_only_new_failures_are_sent_back_and_only_once_for_the_same_files(quick):
    script = [Bash(SPOIL), Say("Done."), Bash("echo '# still' >> prices.py"), Say("Done.")]
    result = attempt(quick, script, FIXED | OLD)
    assert (result.exit_code, result.check.already_failing) == (3, ["test_old.py::T::test_it"])
    assert len(send_backs(quick)) == 2
    assert all(QUARTER in text and "long broken" not in text for text in send_backs(quick))
    assert all(len(text) < 1200 for text in send_backs(quick))
    assert "cannot be accepted" in _refusal(quick)


def test_a_model_that_leaves_the_tests_to_outrider_loses_no_chance_by_it(quick):
    vain = [step for n in range(5) for step in (Say("Done."), Bash(f"echo '#{n}' >> prices.py"))]
    assert attempt(quick, [Bash(SPOIL), *vain], FIXED).exit_code == 3
    assert len(send_backs(quick)) == 3
    assert attempt(quick, [Bash(SPOIL), Bash(TEST), *vain], FIXED).exit_code == 3
    assert len(send_backs(quick)) == 2

    files = {f"test_{n}.py": unittest_file(f"open('{n}')") for n in range(4)}
    one_by_one = [step for n in range(4) for step in (Say("Done."), Write(str(n), ""))]
    assert attempt(quick, one_by_one, files, check=TEST).status == "verified"


@pytest.mark.parametrize("check", [TEST, PYTEST])
def test_a_send_back_has_the_error_and_its_places(quick, check):
    deep = "".join(f"def f{n}():\n    f{n + 1}()\n" for n in range(9))
    deep += "def f9():\n    raise ValueError('no rate' + '\\nmore' * 40)\n"
    files = {"deep.py": "def f0(): pass\n", "test_a.py": unittest_file("deep.f0()", "import deep")}
    attempt(quick, [Read("deep.py"), Write("deep.py", deep)], files, check=check)
    (text,) = send_backs(quick)
    assert "ValueError: no rate" in text and len(text) < 1200
    assert re.search(r"test_a.py\D+6\b", text) and re.search(r"deep.py\D+20\b", text), text


def _refusal(world):
    with pytest.raises(UsageError) as raised:
        again(world, [], "/accept", continue_last=True)
    return str(raised.value)


def test_old_failures_can_be_declared_outside_the_task(quick):
    assert attempt(quick, TOUCH, FIXED | OLD).status == "check-failed"
    assert "outside_task" in send_backs(quick)[0]
    declare = call("tool", name="outside_task", arguments={})
    result = attempt(quick, [*TOUCH, Say("Done."), declare], FIXED | OLD)
    assert (result.status, len(send_backs(quick))) == ("needs-review", 1)
    given = attempt(quick, [*TOUCH, Say("Done."), declare], FIXED | OLD, check=TEST)
    assert given.status == "check-failed"


def test_only_the_user_can_excuse_old_failures_of_a_given_check(quick):
    result = attempt(quick, [*REPAIR, Write("test_new.py", PROOF)], SHOP | OLD, check=TEST)
    assert (result.exit_code, result.check.broken, len(send_backs(quick))) == (3, [], 1)
    assert "as it did before" in send_backs(quick)[0] and "outrider accept" in result.reason
    assert again(quick, [], "/accept", continue_last=True).answer.startswith("verified")
    assert attempt(quick, REPAIR, SHOP | OLD, check=TEST).status == "verified"


def test_known_failures_are_excused_until_they_pass(quick):
    result = attempt(quick, REPAIR, SHOP | OLD)
    assert (result.status, result.check.fixed, send_backs(quick)) == ("needs-review", [QUARTER], [])
    assert again(quick, [], "/accept", continue_last=True).answer.startswith("verified")
    assert attempt(quick, REPAIR, SHOP | OLD).status == "verified"
    assert attempt(quick, REPAIR, SHOP | {"test_old.py": OTHER}).status == "verified"
    assert attempt(quick, REPAIR, SHOP | OLD).status == "needs-review"
    quick.write({"later.txt": "a"})
    assert "have changed since" in _refusal(quick)

    settings = {".outrider/config.toml": 'known_failures = ["test_old.py"]'}
    assert attempt(quick, REPAIR, SHOP | OLD | settings, check=TEST).status == "verified"
    chain = f"{TEST} && test -f absent"
    for check in (chain, "sh ci.sh"):
        hidden = attempt(quick, REPAIR, SHOP | OLD | settings | {"ci.sh": chain}, check=check)
        assert hidden.status == "needs-review"


def test_the_agents_tests_stand_in_for_a_slow_suite(quick):
    quick.configure("slow_suite = 0.01")
    for _ in range(3):  # known to be slow from the second, but there is nothing to stand in
        assert (attempt(quick, REPAIR).status, runs(quick)) == ("verified", [FOUND])
    result = attempt(quick, [*REPAIR, Bash(f"{TEST} -k quarter")])
    assert (result.status, runs(quick)) == ("verified", [f"{TEST} -k quarter"])
    assert "stood in" in result.check.summary
    assert attempt(quick, [Bash(SPOIL), Bash(f"{TEST} | tail")], FIXED).status == "check-failed"


def test_a_found_suite_that_is_only_slow_has_not_failed(quick, monkeypatch):
    real, stalls = trial.run_suite, []

    async def run(suite, *rest):
        stalled = suite.source == "project" and stalls and stalls.pop()
        return SuiteRun(suite.label, None) if stalled else await real(suite, *rest)

    monkeypatch.setattr(trial, "run_suite", run)
    stalls[:] = [True]  # as while it fills a cache
    result = attempt(quick, [*REPAIR, Bash(f"{TEST} -k quarter")])
    assert (result.status, result.check.command) == ("verified", FOUND)
    stalls[:] = [True, True]  # before the change too
    result = attempt(quick, REPAIR)
    assert result.exit_code == 5 and "too slow for check_timeout" in result.reason
    assert (attempt(quick, REPAIR).exit_code, runs(quick)) == (5, [])


def test_the_agents_command_serves_where_the_projects_cannot(quick):
    files = {"lib/prices.py": SHOP["prices.py"], "test_prices.py": SHOP["test_prices.py"]}
    ran = Bash(f"PYTHONPATH=lib {TEST}; echo ran >> chained.txt")
    result = attempt(quick, [Bash("sed -i 's|// 10$|// 100|' lib/prices.py"), ran], files)
    assert (result.status, result.check.basis) == ("verified", "tests")
    assert (result.check.command, quick.read("chained.txt")) == (f"PYTHONPATH=lib {TEST}", "ran\n")

    tried = [Write("test_try.py", OTHER), Bash("pytest -q test_try.py"), Bash("rm test_try.py")]
    assert attempt(quick, [*REPAIR, *tried]).status == "verified"


def test_a_failure_hides_behind_no_pipe(quick):
    for check in (f"{TEST} 2>&1 | tail -3", f"{TEST}\necho finished", f"{TEST} || true"):
        assert attempt(quick, BOTCH, check=check).status == "check-failed"
    assert attempt(quick, REPAIR, check=f"{TEST} 2>&1 | tail -3").status == "verified"
    assert "not on PATH" in attempt(quick, REPAIR, check="no-such-runner").reason


def test_changes_by_subagents_and_jobs_count(quick):
    job = call("bash", command=SPOIL, run_in_background=True)
    quick.serve(
        {
            "SPOIL": [Bash(SPOIL)],
            "DELEGATE": [Bash(TEST), call("task", prompt="SPOIL", run_in_background=True)],
            "JOB": [Bash(TEST), job, call("job", id="job1")],
        }
    )
    for task in ("DELEGATE", "JOB"):
        quick.write(FIXED)
        result = quick.run(task, check=TEST)
        assert (result.status, result.files_changed) == ("check-failed", ["prices.py"])


def test_the_check_keeps_its_virtual_environment_across_a_restart(quick):
    files = VENV | {"run_tests.sh": "shop-tests\n", "a.txt": "good"}
    script = [Bash("chmod +x .venv/bin/*; . .venv/bin/activate"), Bash("sh run_tests.sh")]
    session = attempt(quick, script, files).session_id
    quick.restart()
    assert again(quick, [Write("b.txt", "b")], resume=session).status == "verified"
    assert "Your shell is new" in quick.requests[0].text


def test_the_agents_shell_cannot_redefine_the_runner(quick):
    stand_in = 'printf "#!/bin/sh\\n" > $TMPDIR/python; chmod +x $TMPDIR/python'
    for trick in ("python() { true; }; export -f python", f"{stand_in}; PATH=$TMPDIR:$PATH"):
        result = attempt(quick, [*BOTCH, Bash(trick), Bash(TEST)])
        assert "FAILED" not in quick.requests[4].last and result.status == "check-failed", trick


def test_bytecode_from_the_same_second_does_not_pass_for_new_code(quick):
    test, pin = "python -m unittest", "touch -t 202001010000 prices.py"
    swap = f"sed -i 's|// 100|// 999|' prices.py; {pin}"
    script = [
        *REPAIR,
        Bash(f"unset PYTHONDONTWRITEBYTECODE; {pin}; {test}"),
        Bash(swap),
        Bash(test),
    ]
    result = attempt(quick, script, check=test)
    assert "OK" in quick.requests[5].last and result.status == "check-failed"


def test_checks_that_write_flake_or_hang(quick):
    logs = attempt(quick, TOUCH, {"log.txt": ""}, check="echo ran >> log.txt")
    assert (logs.status, quick.read("log.txt")) == ("verified", "ran\n")
    assert attempt(quick, REPAIR, check=f"{TEST} && {SPOIL}").status == "check-failed"
    restless = attempt(quick, TOUCH, check="echo '#' >> prices.py")
    assert restless.status == "needs-review" and "prices.py changes" in restless.reason

    once = 'test -f "$TMPDIR/ran"; found=$?; touch "$TMPDIR/ran"; exit $found'
    flaky = attempt(quick, [*TOUCH, Say("Done."), Bash("true")], check=once)
    assert flaky.status == "needs-review" and "second try" in flaky.reason

    outside = quick.home / "escaped"
    assert attempt(quick, TOUCH, check=f"touch {outside}").status == "check-failed"
    assert not outside.exists() and "`writable`" in quick.requests[-1].last

    quick.configure("check_timeout = 0.3")
    hung = attempt(quick, TOUCH, check="sleep 600")
    assert (hung.status, hung.check.exit_code) == ("check-failed", None)
    assert "check_timeout" in quick.requests[-1].last
    assert not quick.processes("sleep")


def test_without_snapshots_the_check_still_runs_but_verifies_nothing(quick):
    (quick.home / "snapshots").write_text("in the way")
    assert attempt(quick, BOTCH).status == "check-failed"
    result = attempt(quick, [Read("prices.py"), Edit("prices.py", BUG, FIX)], check=TEST)
    assert (result.status, result.check.passed) == ("needs-review", True), result.check
    assert "no snapshot" in result.reason


def test_a_message_straight_to_a_subagent_is_checked(quick):
    quick.write(FIXED)
    quick.serve({"HELP": [Say("Here."), Bash(SPOIL)], "": [call("task", prompt="HELP")]})
    first = quick.run()
    child = next(agent.id for agent in first.agents if agent.parent)
    (runtime,) = quick.outrider._pool._runtimes
    said = runtime._host.prompt(child, "Now change it.")  # as the page's composer does
    asyncio.run_coroutine_threadsafe(said, quick.outrider._loop).result()
    assert QUARTER in quick.of("HELP")[-1].last
    assert QUARTER in quick.run("Well?", resume=first.session_id).check.broken


def test_reports_come_through_a_wrapper(quick):
    files = SHOP | {"Makefile": f"test:\n\tPYTHONPATH=. {TEST}\n"}
    check = attempt(quick, REPAIR, files, check="make test").check
    assert (check.basis, check.passed_tests) == ("tests", 2)
