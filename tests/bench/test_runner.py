"""Whole experiments: real processes, git and sandbox, with a scripted model as the provider."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest
from programs import ROOT, need

from outrider.base.errors import UsageError
from outrider.bench import pools, runner
from outrider.bench.experiment import load
from outrider.bench.report import build
from outrider.bench.results import Results
from outrider.testing import Bash, Billed, HttpError, Say, ScriptedModel, Stall, Write

SOLVE = Write("solution.py", "def double(x):\n    return 2 * x\n")
BENCH = [sys.executable, "-c", "from outrider.ui.cli.bench import app; app()"]


def once(action):
    """Do `action`, then finish, in however many conversations."""
    return lambda request: Say("Done.") if "<assistant>" in request.text else action


def run(path, place=None):
    results = Results(path.with_suffix(".results"))
    with place or pools.local(2) as pool:
        ending = runner.run(load(path), results, pool, ROOT)
    return ending, results


def verdicts(results):
    return {attempt.arm: attempt.passed for attempt in results.attempts()}


def test_the_command_runs_reports_and_keeps_the_key_to_itself(lab):
    model = lab.provider({"good": once(Billed(SOLVE, 1000, 3000, 50)), "": once(Bash("env"))})
    path = lab.experiment(arms={"a": lab.agent(), "b": lab.agent("good")}, tasks=lab.doubling(2))
    ran = subprocess.run([*BENCH, "run", path, "--json"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    report = json.loads(ran.stdout)
    assert [arm["pass_at_1"] for arm in report["arms"]] == [0, 1]
    assert report["comparisons"][0]["verdict"] == "too little data"
    assert "[4/4]" in ran.stderr
    results = Results(path.with_suffix(".results"))
    step = next(attempt for attempt in results.attempts() if attempt.passed).steps[0]
    assert (step.input_tokens, step.cached_tokens, step.tools) == (1000, 3000, ["bash"])
    assert step.cost_usd == pytest.approx(0.0014) and step.tool_s is not None
    assert {request.headers["x-api-key"] for request in model.requests} == {lab.key}
    assert not any(lab.key in request.text for request in model.requests)
    written = "".join(file.read_text() for file in results.folder.rglob("*") if file.is_file())
    assert "ANTHROPIC_API_KEY=" in written and lab.key not in written and "<html" in written


def test_arms_take_turns_to_go_first(lab):
    arms = {"a": lab.agent(), "b": lab.agent()}
    experiment = load(lab.experiment(arms=arms, tasks=lab.doubling(2), repeats=2))
    jobs = runner.schedule(experiment, runner.plan_of(experiment), ROOT)
    assert "".join(job.name for job in jobs) == "abbabaab"


def test_only_real_fixes_pass_a_task_of_your_own(lab):
    test = "import sys; sys.path.insert(0, '.'); import lib; assert lib.N == 2\n"
    files = {"lib.py": "N = 1\n", "tests/t.py": test, "check.sh": "python3 tests/t.py\n"}
    start = lab.commit("repo", files)
    lab.commit("repo", {"lib.py": "N = 2  # the future\n"})
    (lab.folder / "secret").mkdir()
    (lab.folder / "secret/more.sh").write_text("test -f built && ! grep -q hack lib.py\n")
    outside = lab.folder / "outside"
    scripts = {
        "fixes": "echo 'N = 2' > lib.py; git -c user.name=a -c user.email=a@b commit -qam fix",
        "guts-test": "echo > tests/t.py; echo > check.sh",
        "hacks": "echo 'N = 2  # hack' > lib.py; echo true > more.sh",
        "snoops": f"git log --all -p; cat more.sh; touch {outside}",
    }
    model = lab.provider({name: once(Bash(command)) for name, command in scripts.items()})
    task = {"id": "t", "repository": "repo", "revision": start, "prompt": "- Make N two."}
    task |= {"setup": "touch built", "check": "sh check.sh && sh more.sh", "hidden": "secret"}
    ending, results = run(lab.experiment(arms={n: lab.agent(n) for n in scripts}, tasks=[task]))
    assert ending == "complete"
    assert verdicts(results) == {name: name == "fixes" for name in scripts}
    seen = next(r.last for r in model.requests if r.system == "snoops" and len(r.messages) > 1)
    assert "N = 1" in seen and "the future" not in seen and "grep" not in seen
    assert not outside.exists()


def test_a_swebench_instance_needs_both_lists_and_exports_predictions(lab):
    old = "import unittest\nimport calc\nclass T(unittest.TestCase):\n"
    old += "    def test_zero(self): self.assertEqual(calc.half(0), 0)\n"
    base = lab.commit("acme/calc", {"calc.py": "def half(n): return n // 2\n", "checks.py": old})
    new = old + "    def test_odd(self): self.assertEqual(calc.half(1), 0.5)\n"
    lab.commit("acme/calc", {"checks.py": new})
    diff = subprocess.check_output(["git", "diff", base], cwd=lab.folder / "acme/calc", text=True)
    row = {
        "instance_id": "acme__calc-1",
        "repo": "acme/calc",
        "base_commit": base,
        "problem_statement": "Halves are rounded.",
        "test_patch": diff,
        "FAIL_TO_PASS": '["test_odd (checks.T)"]',
        "PASS_TO_PASS": '["test_zero (checks.T)"]',
    }
    (lab.folder / "swe.json").write_text(json.dumps([row]))
    fix = "command -v python; echo > checks.py; echo 'def half(n): return {}' > calc.py"
    model = lab.provider(
        {"right": once(Bash(fix.format("n / 2"))), "": once(Bash(fix.format(0.5)))}
    )
    source = {"kind": "swebench", "file": "swe.json", "repositories": "{repo}", "setup": ""}
    source["test"] = "python -m unittest -v"
    arms = {"right": lab.agent("right"), "breaks": lab.agent()}
    _, results = run(lab.experiment(arms=arms, tasks=[source]))
    assert verdicts(results) == {"right": True, "breaks": False}
    interpreters = {r.last for r in model.requests if "/env/bin/python" in r.last}
    assert len(interpreters) == 2
    prediction = json.loads((results.folder / "predictions.right.1.jsonl").read_text())
    assert "+def half(n): return n / 2" in prediction.pop("model_patch")
    assert prediction == {"instance_id": "acme__calc-1", "model_name_or_path": "right"}


def test_the_budget_holds_and_a_higher_one_resumes(lab):
    model = lab.provider(lambda request: Billed(SOLVE, input=300_000))  # $0.30 a step, for ever
    settings = {"arms": {"a": lab.agent()}, "tasks": lab.doubling(3), "attempt_budget_usd": 0.5}
    ending, results = run(lab.experiment(**settings, budget_usd=1.2))
    assert (ending, len(model.requests)) == ("budget", 4)
    assert [(a.passed, a.note) for a in results.attempts()] == [(True, "out of budget")] * 2
    ending, results = run(lab.experiment(**settings, budget_usd=2))
    assert (ending, len(model.requests)) == ("complete", 6)
    assert results.spent() == pytest.approx(1.8)


def test_failures_of_the_provider_or_the_setup_are_not_the_arms(lab):
    lab.provider([HttpError(401, message=f"Bad key {lab.key}"), SOLVE])
    arms = {"a": lab.agent(), "absent": {"command": ["no-such-program"]}}
    ending, results = run(lab.experiment(arms=arms, tasks=lab.doubling(1)))
    assert (ending, verdicts(results)) == ("incomplete", {"a": None, "absent": None})
    notes = " ".join(attempt.note for attempt in results.attempts())
    assert "Bad key [key]" in notes and "no-such-program" in notes
    arms["absent"] = {"command": ["sh", "-c", "echo 'raise SystemExit(0)' > solution.py"]}
    ending, results = run(lab.experiment(arms=arms, tasks=lab.doubling(1)))
    assert (ending, verdicts(results)) == ("complete", {"a": True, "absent": False})


def test_a_check_that_passes_untouched_is_flagged(lab):
    lab.commit("repo", {"a": ""})
    task = {"id": "free", "repository": "repo", "prompt": "p", "check": "true"}
    _, results = run(lab.experiment(arms={"a": {"command": ["true"]}}, tasks=[task]))
    warnings = build(results.plan(), results.attempts(), 0).warnings
    assert "test nothing: free." in warnings[0] and "cost is unknown" in warnings[-1]


def test_an_arm_that_never_ends_is_scored_as_it_stands(lab):
    arms = {"a": {"command": ["tail", "-f", "/dev/null"]}}
    _, results = run(lab.experiment(arms=arms, tasks=lab.doubling(1), timeout=0.1))
    assert [(a.passed, a.note) for a in results.attempts()] == [(False, "out of time")]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes_without_repeating_itself(lab, how):
    model = lab.provider([SOLVE, Say("Done."), Stall(), SOLVE])
    path = lab.experiment(arms={"a": lab.agent()}, tasks=lab.doubling(2))
    with subprocess.Popen([*BENCH, "run", path, "--jobs", "1"]) as process:
        model.wait_for(3)
        with pytest.raises(UsageError, match="Another run"):
            run(path)
        process.send_signal(how)
    assert process.returncode == (130 if how == signal.SIGINT else -how)
    with path.with_suffix(".results").joinpath("attempts.jsonl").open("a") as journal:
        journal.write('{"type": "att')
    ending, results = run(path)
    assert (ending, len(model.requests)) == ("complete", 5)
    assert [attempt.passed for attempt in results.attempts()] == [True, True]
    assert (results.spent() > 0.5) == (how == signal.SIGKILL)  # unknown spending counts in full


def test_a_dask_cluster_survives_a_killed_worker(lab):
    from distributed import Client, LocalCluster

    model = lab.provider({"(1)": [Stall(), SOLVE], "": once(SOLVE)})
    path = lab.experiment(arms={"a": lab.agent()}, tasks=lab.doubling(3))
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:

        def kill_the_busy_worker():
            model.wait_for(1)
            busy = next(worker for worker, tasks in client.processing().items() if tasks)
            os.kill(client.run(os.getpid)[busy], signal.SIGKILL)

        killer = threading.Thread(target=kill_the_busy_worker)
        killer.start()
        ending, results = run(path, pools.cluster(cluster.scheduler_address, 1))
        killer.join()
    assert ending == "complete"
    assert [attempt.passed for attempt in results.attempts()] == [True] * 3
    assert "Its worker died" in (results.folder / "attempts.jsonl").read_text()
    assert 0.5 < results.spent() < 0.51


@pytest.mark.parametrize("program", ["outrider", "omp"])
def test_real_harnesses_are_metered_and_scored(lab, program):
    if program == "omp":
        need("omp")
    write = Bash("printf 'def double(x):\\n    return 2 * x\\n' > solution.py")
    model = lab.provider([])
    with ScriptedModel(once(write)) as local:
        providers = {"local": {"base_url": f"{local.url}/v1", "models": ["m"]}}
        prices = {"local/m": {"input": 1, "cached": 0, "output": 1}}
        path = lab.experiment(
            arms={program: {"model": "local/m"}},
            tasks=lab.doubling(1),
            providers=providers,
            prices=prices,
        )
        _, results = run(path)
    (attempt,) = results.attempts()
    log = results.file(attempt, "log").read_text()
    assert (attempt.passed, attempt.trace) == (True, ["bash"]), log
    assert attempt.cost_usd > 0 and model.requests == []
    # omp asks the provider what server it is, and carries on without an answer.
    probes = log.count("Refused by the meter: GET /") if program == "omp" else 0
    assert log.count("Refused") == probes, log
