"""Each major provider from first contact, against a server that enforces its rules."""

import base64
import itertools
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from hosted import HOSTED, KEY, host
from world import call

from outrider.testing import Bash, Calls, HttpError, Read, Say, StreamError, Think

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
LEADS = [f"{name}/{facts.lead}" for name, facts in HOSTED.items()]
STORY = "".join(f"Line {n} of a story that is long enough to be cached.\n" for n in range(200))
# Dollars per million tokens of input, cache reads, cache writes and output, as dsh lists them.
RATES = {
    "claude-sonnet-5-5": (2, 0.1, 2.5, 10),
    "anthropic/claude-sonnet-5.5": (2, 0.1, 2.5, 10),
    "claude-haiku-4-5": (1, 0.1, 1.25, 5),
    "gpt-6.1-sol": (2, 0.1, 2.5, 10),
    "gpt-5.4-nano": (0.2, 0.02, 0.2, 1.25),
    "gemini-3.1-pro-preview": (2, 0.2, 2, 12),
    "gemini-3.8-flash": (0.75, 0.075, 0.75, 3.75),
    "moonshotai/kimi-k3": (0.405, 0.28, 0.405, 15),
}


def dollars(request):
    fresh, cached, output, written = request.billed
    if request.model in RATES:
        counts = (fresh, cached, written, output)
        return sum(n * rate for n, rate in zip(counts, RATES[request.model], strict=True)) / 1e6
    now = datetime.now(UTC)
    at = now.replace(hour=12) if now.weekday() > 4 else now  # weekends are off-peak
    used = Usage(input_tokens=fresh + cached, cache_read_tokens=cached, output_tokens=output)
    found = calc_price(used, request.model, provider_id="deepseek", genai_request_timestamp=at)
    return float(found.total_price)


def reasoning(request):
    body = request.body
    level = body.get("generationConfig", {}).get("thinkingConfig", {}).get("thinkingLevel", "")
    late = [m.get("output_config") or m["reasoning"] for m in efforts(body)]
    told = [body.get("reasoning"), body.get("output_config"), *late]
    return level.lower() or next((each["effort"] for each in reversed(told) if each), None)


def efforts(body):
    items = body.get("messages") or body.get("input") or []
    return [m for m in items if "output_config" in m or m.get("type") == "configuration_update"]


@pytest.mark.parametrize("provider", HOSTED)
def test_a_whole_session_with_only_a_key_and_then_a_fallback_to_each_other(world, provider):
    world.write({"a.txt": STORY, "b.txt": STORY.upper(), "dot.png": PIXEL})
    world.setenv(DEEPSEEK_API_KEY="")
    lead = [
        Think("Read both.", Calls(Read("a.txt"), Read("b.txt"), text="Reading.")),
        Think("Ask.", call("task", subagent_type="explore", prompt="SEARCH")),
        Think("Look.", call("tool", name="read_image", arguments={"filePath": "dot.png"})),
        Think("Enough.", Say("Seen.")),
        Think("Again.", Bash("echo one")),
        HttpError(503),
    ]
    child = [Think("Search.", Bash("echo found")), Say("Found it.")]
    own = host(world, provider, {"SEARCH": child, "": lead}, side=Say("A summary."))
    if provider == "openrouter":  # which has both of its protocols in use then
        world.configure('[roles.explore]\nmodel = "openrouter/moonshotai/kimi-k3"')
    first = world.run()
    assert (first.status, first.answer, own.refused) == ("done", "Seen.", []), first.reason
    facts, steps = HOSTED[provider], [r for r in own.steps if "Explore" not in r.system[:20]]
    assert {(r.path, r.model) for r in steps} == {(facts.endpoint, facts.lead)}
    assert KEY.format(provider) in steps[0].headers[facts.header]
    assert {reasoning(r) for r in steps} == {"medium" if provider == "openai" else "high"}
    assert "Found it." in steps[2].last and "[image" in steps[3].last.replace("input_", "")
    assert "Read both." in steps[1].text
    for earlier, later in itertools.pairwise(steps):
        size = sum(earlier.billed) - earlier.billed.output
        if size >= {"google": 4096}.get(provider, 1024):
            assert later.billed.cached > size - 128
    assert steps[-1].billed.cached > 4096

    world.run("/compact", resume=first.session_id)
    (summary,) = [request for request in own.requests if request.compaction]
    assert summary.billed.cached > 4096

    world.restart()
    names = [name for name in HOSTED if name != provider]
    others = [
        host(world, name, [Think("Mine.", Bash(f"echo {name}")), HttpError(503)])
        for name in names[:3]
    ]
    others.append(host(world, names[3], [Think("Last.", Bash("echo last")), Say("Finished.")]))
    chain = [f"{name}/{HOSTED[name].lead}" for name in names]
    world.configure(f'model = "{provider}/{facts.lead}"\n[roles.sisyphus]\nfallbacks = {chain}')
    second = world.run("Go on.", resume=first.session_id)
    assert [server.refused for server in (own, *others)] == [[]] * 5
    assert second.answer == "Finished." and "A summary." in others[-1].steps[-1].text
    assert [len(server.steps) for server in others] == [2] * 4
    billed = [request for server in (own, *others) for request in server.requests if request.billed]
    assert second.usage.cost_usd == pytest.approx(sum(map(dollars, billed)))
    assert second.usage.cached_tokens == sum(request.billed.cached for request in billed)


def test_the_commonest_errors_fall_back_and_a_bad_key_does_not(world):
    low = "Your credit balance is too low to access the Anthropic API."
    errors = {
        "anthropic": [
            StreamError(HttpError(529), "Half"),
            HttpError(404),
            HttpError(400, None, low),
        ],
        "openai": [StreamError(HttpError(500)), HttpError(429, kind="insufficient_quota")],
        "google": [HttpError(429, 30), HttpError(503)],
        "openrouter": [HttpError(402), StreamError(HttpError(502, message="Oh"), "Half")],
    }
    deepseek = world.serve(lambda request: Say("Standing in."))
    bad_key = HttpError(400, message="API key not valid.", kind="API_KEY_INVALID")
    for name, script in errors.items():
        host(world, name, [*script, bad_key if name == "google" else HttpError(401)])
    models = {name: f"{name}/{HOSTED[name].lead}" for name in errors}
    models["openrouter"] = "openrouter/moonshotai/kimi-k3"
    world.configure(
        f'fallback_cooldown = 0\n[roles.sisyphus]\nfallbacks = ["{LEADS[0]}"]\n'
        f"[roles.oracle]\nfallbacks = {list(models.values())}"
    )
    for name, script in errors.items():
        for error in script:
            assert world.run(model=models[name]).answer == "Standing in.", (name, error)
        refused = world.run(model=models[name]).reason
        assert f"check {HOSTED[name].prefix}_API_KEY, or run `outrider login {name}`" in refused
    assert len(deepseek.steps) == 9


def test_what_the_user_sets_wins_and_an_address_changes_nothing_else(world):
    host(world, "anthropic")
    moved = world.another_model([Calls(*[call("explore", prompt=f"FIND {n}") for n in range(2)])])
    table = f'[providers.anthropic]\nbase_url = "{moved.url}/v1"\n'
    world.configure(f"{table}max_tokens = 8000\n[roles.sisyphus]\ntemperature = 0.5")
    result = world.run(model="opus-4-7", effort="max")
    lead, child = moved.steps[:2]
    assert (lead.path, lead.model, reasoning(lead)) == ("/v1/messages", "claude-opus-4-7", "max")
    assert lead.body["max_tokens"] == child.body["max_tokens"] == 8000
    assert child.model == "claude-haiku-4-5" and child.body["thinking"]["type"] == "enabled"
    assert "temperature" not in lead.body | child.body
    assert result.warnings == ["anthropic/claude-opus-4-7 refuses a temperature, so none is sent."]
    assert result.usage.cost_usd > 0 and not result.usage.unpriced_tokens


@pytest.mark.parametrize(("limit", "thinking"), [(3000, "enabled"), (1000, "disabled")])
def test_a_roles_reply_limit_holds_its_thinking_too(world, limit, thinking):
    claude = host(world, "anthropic")
    world.configure(f"[roles.sisyphus]\nmax_tokens = {limit}")
    assert world.run(model="haiku-4-5").status == "done"
    body = claude.steps[0].body
    assert (body["max_tokens"], body["thinking"]["type"]) == (limit, thinking)


def test_a_makers_model_behind_a_gateway_keeps_its_ways(world):
    script = [Think("Hm.", Calls(Bash("true"), Bash("false"))), Say("Yes.")]
    gateway = world.another_model(script * 4)
    table = f'[providers.{{}}]\nbase_url = "{gateway.url}/v1"\nmodels = {{}}\n'
    world.configure(
        table.format("chat", ["vendor/claude-opus-4.8", "gpt-5.5", "gemini-3.8-flash"])
        + table.format("new", ["gpt-5.5"])
        + 'api = "openai-responses"'
    )
    for model in ("chat/vendor/claude-opus-4.8", "chat/gpt-5.5", "chat/gemini", "new/gpt-5.5"):
        assert world.run(model=model, role="atlas").answer == "Yes.", gateway.refused
    claude, gpt, gemini, responses = (request.body for request in gateway.steps[1::2])
    assert claude["reasoning_effort"] == "high" and gateway.steps[1].billed.cached > 1024
    assert "temperature" not in claude | gpt | gemini | responses
    first, second = gemini["messages"][-3]["tool_calls"]
    assert "skip" not in str(first["extra_content"]) and "extra_content" not in second
    assert responses["reasoning"]["effort"] == "medium"
    assert {tool["strict"] for tool in responses["tools"]} == {False}
    lookup = next(tool for tool in responses["tools"] if tool["name"] == "tool")
    assert lookup["parameters"]["properties"]["arguments"]["additionalProperties"] is True


def test_five_explorers_on_a_dear_model_run_at_once_under_the_default_budget(world):
    def meet(request):
        server.wait_for(6)
        return Say("Here.")

    five = Calls(*[call("explore", prompt=f"FIND {n}") for n in range(5)])
    server = host(world, "anthropic", {"FIND": meet, "": [five]})
    world.configure('[roles.explore]\nmodel = "session"')
    assert world.run(model="opus-4-8").status == "done" and server.problems == []
