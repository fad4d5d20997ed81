"""The budget and the ledger."""

import itertools
import re
import threading

import pytest
from world import call

from outrider.testing import Bash, Billed, Call, Calls, Cut, HttpError, Read, Say, Stall

FLASH, PRO = "deepseek-official/deepseek-flash", "deepseek-official/deepseek-v4-pro"


def prices(*models, input=1, cached=0.1, output=0):
    table = f"input = {input}\ncached = {cached}\noutput = {output}\n"
    return "".join(f'[prices."{model}"]\n{table}' for model in models or (FLASH, PRO))


def costing(dollars, action):
    return Billed(action, input=round(dollars * 1e6))


def endless(dollars):
    return (costing(dollars, Bash(f"echo {n}")) for n in itertools.count())


def local(world, script, extra="", **options):
    model = world.model = world.another_model(script, **options)
    return f"""model = "lab/m"\n[providers.lab]\nbase_url = "{model.url}/v1"\nmodels = ["m"]
{extra}\n"""


def test_a_runaway_child_stops_at_the_cap_and_at_the_cycle(quick):
    quick.write({"stock.py": "count = 1\n"})
    quick.commit()
    quick.configure(prices())

    def forever():
        steps = [Calls(Read("stock.py"), text="Rechecking."), Bash("git status")]
        return (costing(0.02, step) for step in itertools.cycle(steps))

    def delegate(marker):
        return [costing(0.001, call("task", subagent_type="oracle", prompt=marker))]

    quick.serve(
        {"ONE": forever(), "TWO": forever(), "capped": delegate("ONE"), "open": delegate("TWO")}
    )
    result = quick.run("capped", budget=0.10)
    assert (result.status, result.exit_code, len(quick.of("ONE"))) == ("limit", 4, 5)
    assert len(quick.requests) == 6 and result.usage.cost_usd == pytest.approx(0.101)
    assert all(part in result.answer for part in ("Rechecking.", "budget of $0.10", PRO))

    quick.run("open")
    assert len(quick.of("TWO")) == 8 and quick.of("TWO")[-1].text.count("repeating") == 1
    assert all(part in quick.requests[-1].last for part in ("stalled", "Rechecking.", PRO))


def test_the_cap_covers_children_and_survives_a_restart(world):
    world.configure(prices())
    world.serve(
        {
            "CHILD": [costing(0.60, Say("child's findings"))],
            "": [costing(0.45, call("task", prompt="CHILD")), costing(0.01, Say("On we go."))],
        }
    )
    first = world.run(budget=1)
    assert first.status == "limit" and "child's findings" in first.answer
    world.restart()
    second = world.run("Go on.", continue_last=True)
    assert (second.status, second.usage.cost_usd, len(world.requests)) == ("limit", 1.05, 2)
    assert "$1.00 is used up ($1.05)" in second.reason
    assert world.run("Go on.", continue_last=True, budget=2).answer == "On we go."

    shown = world.json("runs", "show", first.session_id[:5])
    costs = {role: usage["cost_usd"] for role, usage in shown["roles"].items()}
    assert costs == {"sisyphus": 0.46, "sisyphus-junior": 0.6}
    assert [agent["parent"] for agent in shown["tree"]] == [None, first.session_id]
    assert [(r["model"], r["input_tokens"], r["outcome"]) for r in shown["requests"]] == [
        (FLASH, tokens, "ok") for tokens in (450_000, 600_000, 10_000)
    ]
    assert all(request["seconds"] > 0 for request in shown["requests"])
    table = world.cli("runs", "show", first.session_id).stdout
    assert re.search(r"^  sisyphus-junior .* \$0.6000", table, re.M)
    assert re.search(rf"^2 +sisyphus-junior +{FLASH} +600,000 .* \$0.600000 .* ok", table, re.M)
    assert re.search(rf"{first.session_id} .* done +3 .* \$1.06 ", world.cli("runs").stdout)


def test_the_user_is_asked_whether_to_raise_it(quick):
    quick.configure(prices())
    quick.serve(endless(0.003))
    questions = []

    def ask(question):
        questions.append(question)
        return question.options[len(questions) - 1]

    assert quick.run(budget=0.005, ask=ask).status == "limit" and len(quick.requests) == 4
    assert questions[0].text == "The budget of $0.005 is used up ($0.006)."
    assert questions[0].options == ["Raise it to $0.011", "Stop here"]
    assert "$0.011 is used up" in quick.run("More.", continue_last=True).reason


@pytest.mark.parametrize("billing", ["within the worst case", "past it"])
def test_parallel_children_do_not_each_spend_the_remainder(world, billing):
    def bill(action):
        if billing == "past it":  # more input than the request has bytes
            return costing(0.25, action)
        return Billed(action, input=0, output=250_000)

    world.configure(prices(output=1) if billing != "past it" else prices())
    five = Calls(*(call("task", prompt=f"CHILD {n}") for n in range(5)))
    numbers = itertools.count()
    world.serve({"CHILD": lambda request: bill(Bash(f"echo {next(numbers)}")), "": [bill(five)]})
    result = world.run(budget=0.9)
    assert (result.status, result.usage.cost_usd, len(world.requests)) == ("limit", 1.0, 4)


def test_children_far_from_the_cap_still_run_side_by_side(world):
    together = threading.Barrier(3)

    def meet(request):
        together.wait(60)
        return Say("Met.")

    world.serve({"CHILD": meet, "": [Calls(*[call("task", prompt=f"CHILD {n}") for n in "abc"])]})
    result = world.run()
    assert world.requests[-1].last.count("Met.") == 3 and 0 < result.usage.cost_usd < 0.01


def test_an_unpriced_model_gets_a_token_cap_and_a_notice(quick):
    quick.configure("unpriced_token_cap = 25000\n" + local(quick, endless(0.01)))
    result = quick.run(budget=1)
    assert (result.status, len(quick.requests)) == ("limit", 3)
    assert (result.usage.cost_usd, result.usage.unpriced_tokens) == (None, 30_000)
    assert "lab/m has no known price" in result.warnings[0] and "25,000" in result.reason


def test_compaction_is_billed_capped_and_named_as_a_cache_break(world):
    noise = (Calls(Bash(f"echo {n}"), text="word " * 2000) for n in itertools.count())
    summary = Billed(Say("Summary."), output=100_000)
    settings = local(world, noise, "context_window = 16000", side=summary)
    world.configure(settings + prices("lab/m", output=5))
    result = world.run(budget=0.9)
    kinds = [request.compaction for request in world.model.requests]
    assert (result.status, kinds.count(True), kinds[-1]) == ("limit", 2, True)
    entries = world.json("runs", "show", result.session_id)["requests"]
    assert [e["purpose"] == "compaction" for e in entries] == kinds
    assert 1 < result.usage.cost_usd == pytest.approx(sum(e["cost_usd"] for e in entries))
    steps = [entry for entry in entries if entry["purpose"] == "step"]
    broke = [not new.extends(old) for old, new in itertools.pairwise(world.requests)]
    assert [bool(step["break_cause"]) for step in steps[1:]] == broke
    assert "compaction" in [step["break_cause"] for step in steps]


def test_breaks_of_the_prefix_have_their_cause_and_cost(quick):
    quick.configure(prices())
    usage = [(1000, 0), (100, 1000), (1200, 0), (1000, 300)]
    quick.serve([Billed(Say("Yes."), input=fresh, cached=cached) for fresh, cached in usage])
    id = quick.run().session_id
    quick.restart()
    for options in ({}, {"model": PRO}, {"role": "hephaestus"}):
        quick.run("Again.", resume=id, **options)
    entries = quick.json("runs", "show", id)["requests"]
    assert [(e["break_cause"], e["break_cost_usd"]) for e in entries] == [
        (None, None),
        (None, None),
        ("model changed", pytest.approx(1100 * 0.9e-6)),
        ("role changed", pytest.approx(900 * 0.9e-6)),
    ]
    assert "model changed, $0.000990" in quick.cli("runs", "show", id).stdout


def test_replies_that_break_off_are_billed_and_refusals_are_not(world):
    world.configure(prices(input=1000, output=1000))
    world.serve(
        {
            "REFUSED": [HttpError(429, 0.01), Billed(Say("Yes."), input=1)],
            "MALFORMED": [Call("bash", "{not json")],
            "EMPTY": lambda request: Say(""),
            "CUT": lambda request: Cut("word " * 400),
        }
    )
    assert world.run("REFUSED").usage.cost_usd == 0.001
    for task in ("MALFORMED", "EMPTY", "CUT"):
        result = world.run(task, budget=0.5)  # less than one prompt, so there is no retry
        assert len(world.of(task)) == 1 and result.usage.cost_usd > 0.5, task
    (entry,) = world.json("runs", "show", result.session_id)["requests"]
    assert entry["estimated"] and entry["output_tokens"] == 500 and result.status == "limit"


def test_killing_every_process_loses_no_spend_beside_another_run(world):
    world.configure(prices())
    world.serve({"KILLED": [costing(0.6, Bash("true")), Stall("So")], "": [costing(0.2, Say("."))]})
    world.start("run", "KILLED", "--budget", "0.61")
    world.model.wait_for(2)
    victims = world.processes()
    assert world.run("Beside it.").usage.cost_usd == 0.2
    world.crash(victims)
    killed = world.json("runs")[1]
    assert killed["status"] is None and killed["usage"]["cost_usd"] > 0.61
    assert world.run("Go on.", resume=killed["id"]).status == "limit" and len(world.requests) == 3
