"""`--attempts`, `--escalate`, pi and Codex as arms: all that they spend is metered."""

import pytest
from programs import ROOT, need

from outrider.base.errors import UsageError
from outrider.bench import pools, runner
from outrider.bench.experiment import load
from outrider.bench.results import Results
from outrider.testing import Bash, Say


def test_an_arm_escalates_and_pays_for_every_attempt(lab):
    def reply(request):
        body = "2 * x" if request.model == "deepseek-v4-pro" else "x"
        write = Bash(f"printf 'def double(x):\\n    return {body}\\n' > solution.py")
        return Say("Done.") if "<assistant>" in request.text else write

    model = lab.provider(reply)
    args = ["--attempts", "2", "--escalate", "v4-pro", "--check", "grep -q '2 . x' solution.py"]
    path = lab.experiment(arms={"thrifty": {"args": args}}, tasks=lab.doubling(1))
    results = Results(path.with_suffix(".results"))
    with pools.local(1) as pool:
        runner.run(load(path), results, pool, ROOT)
    (attempt,) = results.attempts()
    assert attempt.passed, results.file(attempt, "log").read_text()
    assert len(attempt.steps) == len(model.requests)
    assert sum("<assistant>" not in request.text for request in model.requests) == 4


@pytest.mark.parametrize("arm", ["pi", "codex"])
def test_pi_and_codex_solve_a_task_behind_the_meter(lab, arm):
    need(arm)
    model = lab.provider([Bash("echo 'def double(x): return 2 * x' > solution.py"), Say("Done.")])
    path = lab.experiment(arms={arm: {}}, tasks=lab.doubling(1))
    results = Results(path.with_suffix(".results"))
    with pools.local(1) as pool:
        runner.run(load(path), results, pool, ROOT)
    (attempt,) = results.attempts()
    log = results.file(attempt, "log").read_text()
    assert attempt.passed and "Refused by the meter" not in log, log
    assert len(attempt.steps) == len(model.requests) == 2 and attempt.cost_usd > 0


def test_codex_is_refused_a_provider_that_it_cannot_speak_to(lab):
    providers = {"local": {"base_url": "http://127.0.0.1:9/v1", "models": ["m"]}}
    arms = {"codex": {"model": "local/m"}}
    with pytest.raises(UsageError, match="openai-responses"):
        load(lab.experiment(arms=arms, providers=providers, tasks=lab.doubling(1)))
