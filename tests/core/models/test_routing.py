"""Which model each request goes to, judged by what the servers received."""

from world import call

from outrider.testing import Calls, Edit, HttpError, Read, Say

FLASH, PRO = "deepseek-flash", "deepseek-v4-pro"


def provider(name, server, *models):
    return f'[providers.{name}]\nbase_url = "{server.url}/v1"\nmodels = {list(models)}\n'


def effort(request):
    return request.body.get("output_config", {}).get("effort") or request.body.get(
        "reasoning_effort"
    )


def fallbacks(result):
    return [warning for warning in result.warnings if "falls back" in warning]


def test_a_fallback_to_another_provider_and_family_can_edit(world):
    world.write({"a.txt": "one\n"})
    world.serve(lambda request: HttpError(429, message="allowance spent until the 1st"))
    patch = "*** Begin Patch\n*** Update File: a.txt\n@@\n-one\n+two\n*** End Patch"
    other = world.another_model([call("apply_patch", patchText=patch), Say("Changed.")])
    world.configure(
        provider("lab", other, "gpt-5.5")
        + '[roles.sisyphus]\neffort = "max"\nfallbacks = ["lab/gpt-5.5"]'
    )
    result = world.run()
    (refused,), (retry, following) = world.requests, other.steps
    assert world.read("a.txt") == "two\n" and result.answer == "Changed."
    assert "edit" in refused.tool_names and retry.tool_names == following.tool_names
    assert "apply_patch" in retry.tool_names and "edit" not in retry.tool_names
    assert (effort(refused), effort(retry), effort(following)) == ("max", None, None)
    assert fallbacks(result) == [
        f"deepseek-official/{FLASH} failed (429); sisyphus falls back to lab/gpt-5.5."
    ]
    assert "model lab/gpt-5.5" in following.text
    later = world.run()  # a new session skips the dead model too, and says so
    assert len(world.requests) == 1 and "falls back to lab/gpt-5.5" in fallbacks(later)[0]


def test_a_fallback_mid_conversation_gets_the_other_familys_tools_and_returns(world):
    world.write({"a.txt": "one\n"})
    other = world.another_model([Read("a.txt"), HttpError(503), Say("Back."), HttpError(401)])
    world.serve([Edit("a.txt", "one", "two")])
    world.configure(
        "fallback_cooldown = 0\n"
        + provider("lab", other, "gpt-5.5")
        + f'[roles.sisyphus]\nmodel = "lab/gpt-5.5"\nfallbacks = ["deepseek-official/{FLASH}"]'
    )
    result = world.run()
    (stand_in,) = world.requests
    assert world.read("a.txt") == "two\n" and result.answer == "Back."
    assert "edit" in stand_in.tool_names and "apply_patch" not in stand_in.tool_names
    assert any("back on lab/gpt-5.5" in event.text for event in world.events)
    assert world.run().status == "error" and len(world.requests) == 1  # a bad key is not hidden


def test_a_child_falls_back_without_its_effort_and_is_reported_on_the_real_model(quick):
    quick.configure('[roles.oracle]\neffort = "max"')
    advice = [HttpError(503), Say("Advice.")]
    quick.serve({"ADVISE": advice, "": [call("oracle", prompt="ADVISE")]})
    result = quick.run()
    _, first, second, lead = quick.requests
    assert [(r.model, effort(r)) for r in (first, second)] == [(PRO, "max"), (FLASH, "high")]
    assert f"oracle on deepseek-official/{FLASH}: done" in lead.last
    assert fallbacks(result) == [
        f"deepseek-official/{PRO} failed (503); oracle falls back to deepseek-official/{FLASH}."
    ]


def test_one_model_serves_everything_and_that_is_said_once(world):
    world.setenv(DEEPSEEK_API_KEY="")
    tasks = [call("task", category=name, prompt=f"WORK {name}") for name in ("ultrabrain", "Quick")]
    tasks.append(call("task", subagent_type="general-purpose", prompt="WORK"))
    vote = call("structured_output", verdict="approve")
    only = world.another_model(
        {
            "Your angle": lambda request: Say("Voted.") if "Recorded" in request.last else vote,
            "WORK": [],
            "": [*tasks, call("council", question="WORK?")],
        }
    )
    world.configure(provider("lab", only, "org/small"))
    assert world.run().status == "done"
    final = only.steps[-1].text
    assert {request.model for request in only.steps} == {"org/small"} and len(only.steps) == 14
    assert final.count("[sisyphus-junior on") == 3
    assert final.count("only model") == 1 and "on lab/org/small" in final and "same model" in final
    assert sum("only model" in event.text for event in world.events if event.kind == "notice") == 1


def test_the_users_choice_wins_for_the_lead_alone(quick):
    quick.configure(f'[roles.hephaestus]\nmodel = "deepseek-official/{PRO}"')
    both = Calls(call("task", category="deep", prompt="DEEP"), call("explore", prompt="FIND"))
    quick.serve({"DEEP": [], "FIND": [], "": [both]})
    quick.run(role="hephaestus", model=f"deepseek-official/{FLASH}")
    models = sorted((request.system.split(",")[0], request.model) for request in quick.requests)
    assert models == [
        ("You are Explore", FLASH),
        *[("You are Hephaestus", FLASH)] * 2,
        ("You are Sisyphus Junior", PRO),
    ]
    quick.run(role="hephaestus")
    assert quick.requests[-1].model == PRO


def test_ultrawork_comes_only_from_the_users_words_and_lasts_a_turn(world):
    world.configure(
        f'[roles.sisyphus.ultrawork]\nmodel = "deepseek-official/{PRO}"\neffort = "max"'
    )
    job = call("task", prompt="ECHO ultrawork", run_in_background=True)
    world.serve({"ECHO": [Say("ultrawork")], "": [job]})
    session = world.run("open notes/ulw.md and try ulw-plan, or `ulw`").session_id
    assert {request.model for request in world.requests} == {FLASH}
    assert not any("asked for ultrawork" in request.text for request in world.requests)
    world.run("ulw repair the importer", resume=session)
    boosted = world.requests[-1]
    assert (boosted.model, effort(boosted)) == (
        PRO,
        "max",
    ) and "asked for ultrawork" in boosted.last
    world.run("Thanks.", resume=session)
    assert (world.requests[-1].model, effort(world.requests[-1])) == (FLASH, "high")


def test_only_a_retry_that_is_sent_is_announced(world):
    world.serve([HttpError(503), Say("Back."), HttpError(404)])
    first = world.run()
    assert (first.answer, world.run(resume=first.session_id).status) == ("Back.", "error")
    notices = [event.text for event in world.events if event.kind == "notice"]
    assert notices == [f"deepseek-official/{FLASH} failed (503); trying again."]
