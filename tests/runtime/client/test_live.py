from hosted import host
from world import call

from outrider.base.findings import Finding
from outrider.testing import Billed, HttpError, Say


def test_each_chosen_provider_gets_one_small_request_and_an_idle_key_none(world):
    deepseek = world.serve([Say("Hello.")])
    claude = host(world, "anthropic", [Billed(call("ready"), input=500, output=50)])
    google, idle = host(world, "google", lambda _: HttpError(429, 30)), host(world, "openai")
    world.configure(
        'model = "anthropic/claude-opus-5-5"\n[roles.oracle]\nfallbacks = '
        '["google/gemini-3.8-flash", "deepseek-official/deepseek-flash", "anthropic/claude-opus-5"]'
    )
    report = [entry for entry in world.json("doctor", "--live") if entry["check"] == "live"]
    called, limited, mute = (Finding(entry["level"], entry["text"]) for entry in report)
    assert (called.level, limited.level, mute.level) == ("ok", "fail", "fail")
    assert called.text.endswith("called a tool: 500 tokens in and 50 out, for $0.003000.")
    assert "Too Many Requests" in limited.text and "without calling the tool" in mute.text
    assert [len(each.requests) for each in (claude, google, deepseek, idle)] == [1, 1, 1, 0]
    assert claude.requests[0].wire_bytes < 1500 and world.survivors() == []
