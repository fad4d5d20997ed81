"""`--attempts` and `--escalate` as arms: all that they spend is metered."""

from programs import ROOT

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
