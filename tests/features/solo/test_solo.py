"""`--mode solo`."""

import itertools

import pytest
from world import BUG, FIX, SHOP, TEST, VENV, call

from outrider.base.errors import UsageError
from outrider.bench.overhead.tokens import count
from outrider.hosts.dsh.minimal import minimal
from outrider.testing import Bash, Billed, Calls, Edit, HttpError, Read, Say, Write

FOUND = f"TARGET TESTS: test_quarter\nTEST COMMAND: `{TEST}`\nROOT CAUSE: prices.py:2 divides by 10"
EXPLORE, EDIT, RUN, VERIFY = (
    call(f"subagent_{name}", prompt=f"JOB-{name}")
    for name in ("explore", "editor", "general", "verify")
)
REPAIR = call(
    "str_replace_editor", command="str_replace", path="prices.py", old_str=BUG, new_str=FIX
)


def serve(world, lead, explore=(), **children):
    scripts = {"explore": explore or [Say(FOUND)] * 3} | children
    world.serve({f"JOB-{name}": steps for name, steps in scripts.items()} | {"": lead})


def says(verdict):
    return [call("structured_output", verdict=verdict), Say("Those are my findings.")]


def of(world, name):
    return world.of(f"JOB-{name}")


def lead(world):
    return [r for r in world.requests if "subagent_explore" in r.tool_names]


@pytest.fixture(autouse=True)
def shop(world):
    world.write(SHOP)
    world.commit()


def test_the_check_runs_in_the_environment_that_explore_found(quick):
    quick.write(VENV | {"run_tests.sh": "shop-tests\n"})
    (quick.project / ".venv/bin/shop-tests").chmod(0o755)
    found = Say(FOUND.replace(TEST, "sh run_tests.sh"))
    looking = [Bash(". .venv/bin/activate"), Bash("sh run_tests.sh"), found]
    serve(quick, [EXPLORE, EDIT], looking, editor=[Bash("echo good > a.txt"), REPAIR])
    assert quick.run(mode="solo").status == "verified"


def test_explore_gives_its_findings_as_data(quick):
    def found(command):
        return call(
            "structured_output", target_tests="all", test_command=command, root_cause="prices.py:2"
        )

    serve(quick, [EXPLORE, EDIT], [Bash("ls"), found("true"), found(TEST)], editor=[REPAIR])
    assert quick.run(mode="solo").status == "verified"
    assert "must exit non-zero" in of(quick, "explore")[2].last
    assert "ROOT CAUSE: prices.py:2" in lead(quick)[1].last and TEST in of(quick, "editor")[0].text


def test_the_loop_and_what_each_agent_may_do(world):
    world.write({"AGENTS.md": "Mind the cents."})
    peek = call("str_replace_editor", command="view", path="prices.py")
    serve(
        world,
        [
            Calls(call("bash", command="touch lead"), call("read", filePath="prices.py"), EDIT),
            EXPLORE,
            Calls(EXPLORE, RUN),
            EDIT,
            RUN,
            Say("Fixed."),
        ],
        explore=[Calls(Bash("touch explore"), REPAIR, peek), Say("It is the divisor."), Say(FOUND)],
        editor=[REPAIR, Calls(REPAIR, Bash(f"cd . && {TEST} -v")), Say("Edited.")],
        general=[Bash(TEST), Say("All pass.\n[exit code 0]"), Bash(TEST), Say("Ran.")],
    )
    result = world.run(mode="solo", permission="full-access")
    assert (result.status, result.check.passed_tests) == ("verified", 2)
    assert result.files_changed == ["prices.py"]

    first, refused, _, failing, edited, passing = lead(world)
    assert sorted(first.tool_names) == [
        "ask_user_question",
        "skill",
        *(f"subagent_{name}" for name in ("editor", "explore", "general", "verify")),
        "todo_write",
    ]
    assert minimal().persona not in first.system and "Mind the cents." in first.text
    assert refused.last.count("not available") == 2 and "begins with subagent_ex" in refused.last
    assert "done once" in failing.last and f"$ {TEST}\n[exit code 1]" in failing.last
    assert "-3000 != 1500" in failing.last and "> All pass.\n> [exit code 0]" in failing.last
    assert "Round 1 of 5. Changed so far: prices.py." in edited.last
    assert f"$ {TEST}\n[exit code 0]" in passing.last and passing.extends(first)

    editing = {"read", "write", "edit", "str_replace_editor", "glob", "grep", "bash"}
    tables = {
        "explore": {
            "structured_output",
            "read",
            "read_image",
            "glob",
            "grep",
            "bash",
            "web_search",
            "web_fetch",
        },
        "editor": editing,
        "general": editing | {"web_search", "web_fetch", "skill"},
    }
    for name, tools in tables.items():
        opening, second, *_ = of(world, name)
        assert opening.system == minimal().persona
        assert opening.tool_names == ["bash", "str_replace_editor"]
        instructions = second.system.split("\n\n")[1]
        (task,) = opening.messages
        assert task.startswith(f"<user>{instructions}") and "Mind the cents." not in task
        assert set(second.tool_names) == tools and "Mind the cents." in second.last
    assert "may not edit" in of(world, "explore")[1].last
    assert "2|    return" in of(world, "explore")[1].last
    assert "Nothing was recorded" in of(world, "explore")[2].last
    assert "divides by 10" in of(world, "editor")[0].text
    assert "does not run tests" in of(world, "editor")[2].last


def test_rounds_survive_compaction_and_a_restart_and_end_in_limit(world):
    def rounds():
        for number in range(10):
            yield Bash(f"echo '# {number}' >> prices.py")
            yield Say(f"Tried {number}. " + "So it goes. " * 100)

    edits = [call("subagent_editor", prompt=f"JOB-editor {number}") for number in range(6)]
    script = [EXPLORE, *edits[:3], HttpError(400), EXPLORE, *edits[3:5], RUN, edits[5]]
    serve(
        world, [*script, *[Say("I give up.")] * 2, EXPLORE, EDIT], editor=rounds(), general=[REPAIR]
    )
    first = world.run(mode="solo")
    assert first.status == "error"
    assert world.run("/compact", resume=first.session_id).answer == "Compacted."
    world.restart()
    second = world.run("Go on.", resume=first.session_id)
    assert second.status == "limit" and "5 editor rounds" in second.reason
    resumed = lead(world)[5]
    assert "used 3 of 5" in resumed.last and "divides by 10" in resumed.last
    assert "done once" in lead(world)[6].last
    assert world.read("prices.py").count("#") == 5 and BUG in world.read("prices.py")
    assert "rounds are used" in of(world, "general")[-1].last

    assert world.run("Why?", resume=first.session_id).status == "check-failed"
    assert world.run("Try another way.", resume=first.session_id).status == "check-failed"
    assert any("Round 1 of 5" in request.last for request in lead(world)[-3:])


def test_the_users_check_wins_and_the_last_round_failing_it_is_a_limit(quick):
    quick.configure("[solo]\nmax_rounds = 1")
    hidden = Say(FOUND.replace(TEST, f"{TEST} || true"))
    editor = [Bash("test -f invoice.csv"), REPAIR]
    serve(quick, [EXPLORE, EXPLORE, EDIT], explore=[*[hidden] * 3, Say(FOUND)], editor=editor)
    result = quick.run(mode="solo", check="test -f invoice.csv")
    assert (result.status, result.check.command) == ("limit", "test -f invoice.csv")
    assert "must exit non-zero" in of(quick, "explore")[1].last and not result.check.passed
    assert "gave no findings" in lead(quick)[1].last
    assert "does not run tests" in of(quick, "editor")[1].last
    with pytest.raises(UsageError, match="its own lead"):
        quick.run(mode="solo", role="oracle")


def test_editing_through_general_takes_a_round(quick):
    quick.configure("[solo]\nmax_rounds = 1")
    general = [Write("a.txt", "a"), Write("b.txt", "b"), Say("Wrote."), Write("c.txt", "c")]
    serve(quick, [EXPLORE, RUN, RUN, EDIT], general=general)
    result = quick.run(mode="solo")
    assert (result.status, result.files_changed) == ("limit", ["a.txt", "b.txt"])
    assert "took round 1 of 1" in lead(quick)[2].last


def test_a_risky_change_needs_a_pass_on_the_files_as_they_are(world):
    done = Say("Finished.")
    serve(
        world,
        [EXPLORE, EDIT, done, VERIFY, VERIFY, EDIT, done, VERIFY, done],
        editor=[REPAIR, Write("app/auth/a.py", "A = 1\n"), done, Bash("echo >> prices.py"), done],
        verify=[
            Bash("echo x > prices.py"),
            *[Say("VERDICT: PASS")] * 3,
            *says("PASS"),
            *says("PASS"),
        ],
    )
    assert world.run(mode="solo").status == "verified" and FIX in world.read("prices.py")
    seen = [request.last for request in lead(world)]
    assert "touches app/auth/a.py" in seen[3] and "not a PASS" in seen[4]
    assert "Verdict: PASS" in seen[5] and "as it is now" in seen[7] and len(seen) == 9
    opening, second, *_ = of(world, "verify")
    assert "app/auth/a.py, prices.py" in opening.text
    assert set(second.tool_names) == {
        "read",
        "read_image",
        "glob",
        "grep",
        "bash",
        "skill",
        "structured_output",
    }


def test_a_large_change_cannot_finish_unverified_even_across_a_restart(quick):
    quick.configure("[solo]\nverify_lines = 2")
    quiet = [Say("Finished.")] * 3
    script = [EXPLORE, EDIT, HttpError(400), *quiet, VERIFY, *quiet, VERIFY, *quiet, EDIT]
    serve(quick, script, editor=[REPAIR], verify=[*says("PARTIAL"), *says("FAIL")])
    id = quick.run(mode="solo").session_id
    quick.restart()
    results = [quick.run("Go on.", resume=id) for _ in range(3)]
    assert [result.status for result in results] == ["stalled", "stalled", "check-failed"]
    assert results[0].check.passed and "has 2 lines" in results[0].reason
    assert "PARTIAL" in results[1].reason
    assert quick.run("/new-task Say hello.", resume=id).status == "verified"  # its changes are kept
    assert "begins with subagent_explore" in lead(quick)[-1].last


def test_a_child_is_anchored_again_after_compaction_and_keeps_its_instructions(world):
    local = world.another_model(
        {
            "Investigate the task": [
                *(Read(f"{n}.txt") for n in range(3)),
                Billed(Bash("true"), input=30_000),
                *(Bash(f"head -c 3500 {n}.txt") for n in range(3)),
                Billed(Bash("ls"), input=30_000),
                Bash("pwd"),
                Say(FOUND),
            ],
            "": [EXPLORE, Say("It is the divisor.")],
        }
    )
    world.write({f"{n}.txt": f"line of file {n} with many words in it\n" * 240 for n in range(3)})
    world.configure(
        f'model = "local/deepseek-v4"\n[providers.local]\nbase_url = "{local.url}/v1"\n'
        'models = ["deepseek-v4"]\ncontext_window = 37000\n[roles.solo-explore]\nmodel = "session"'
    )
    assert world.run(mode="solo").status == "done"
    openings = [request for request in local.steps if request.system == minimal().persona]
    summary = next(request for request in local.requests if request.compaction)
    pruned = local.steps[5]  # the first time, pruning makes room enough
    assert "pruned" in pruned.text and summary.system == pruned.system != minimal().persona
    assert len(openings) == 2 and "JOB-explore" not in openings[1].text
    assert [request.text.count("Investigate the task") for request in openings] == [1, 1]


NOISY = """import unittest

from prices import discounted


class NoisyTest(unittest.TestCase):
    pass


def case(number):
    def test(self):
        for step in range(5):
            print(f"DEBUG order {number}: step {step} took {number * step % 97} ms")
        self.assertEqual(discounted(number * 100, 0), number * 100)

    return test


for number in range(600):
    setattr(NoisyTest, f"test_{number}", case(number))
"""


def five_noisy_rounds(world):
    """By mode, the tokens of the lead's last request and of all requests, for the same work."""
    world.write({**SHOP, "test_noisy.py": NOISY})
    command, divisors = f"{TEST} -v", (10, 20, 30, 40, 50, 100)
    fixes = [Edit("prices.py", f"// {a}\n", f"// {b}\n") for a, b in itertools.pairwise(divisors)]
    survey = [Read("prices.py"), Read("test_prices.py"), Bash(command)]
    edits = [call("subagent_editor", prompt=f"JOB-editor: divide by {n}.") for n in divisors[1:]]
    serve(
        world,
        [EXPLORE, *(step for edit in edits for step in (edit, RUN))],
        explore=[Bash("ls"), *survey, Say(FOUND.replace(TEST, command))],
        editor=[step for fix in fixes for step in (Bash("cat prices.py"), fix, Say("Changed."))],
        general=[Bash(command), Say("I ran the suite.")] * 5,
    )
    assert world.run(mode="solo").status == "verified"
    assert all("!= 1500" in request.last for request in lead(world)[3:-1:2])
    solo = tokens(lead(world)[-1]), sum(map(tokens, world.requests))

    world.write(SHOP)
    world.serve([Bash("ls"), *survey, *(step for fix in fixes for step in (fix, Bash(command)))])
    assert world.run().status == "verified"
    default = tokens(world.requests[-1]), sum(map(tokens, world.requests))
    return {"solo": solo, "opencode-omo": default}


def test_five_rounds_on_a_noisy_suite_leave_the_lead_small(world):
    context, _ = five_noisy_rounds(world)["solo"]
    assert context < 8000


def tokens(request):
    return sum(map(count, request.prompt))
