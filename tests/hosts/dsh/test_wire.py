"""Streams from compatible servers, which bend the format in small ways."""

import json
import threading

from outrider.testing import Raw, Say

A, B = '{"command": "echo AA"}', '{"command": "echo BB"}'


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def piece(arguments, name="bash", **fields):
    return {"function": {"arguments": arguments} | ({"name": name} if name else {}), **fields}


def calls(*pieces):
    return [chunk(tool_calls=[each]) for each in pieces]


def stream(*chunks, end="data: [DONE]\n\n", gap="\n\n"):
    return Raw("".join(f"data:{json.dumps(each)}{gap}" for each in chunks) + end)


def both(*pieces):
    return stream(*calls(*pieces), chunk("tool_calls"))


WHOLE = {"message": {"content": None, "tool_calls": [piece(A), piece(B)]}, "finish_reason": "stop"}
TWO_CALLS = {
    "no ids": both(piece(A, index=0), piece(B, index=1)),
    "one id": both(piece(A, index=0, id="c"), piece(B, index=1, id="c")),
    "an earlier reply's id": both(piece(A, index=0, id="c"), piece(B, index=1, id="d")),
    "one index": both(piece(A, index=0, id="e"), piece(B, index=0, id="f")),
    "no index": both(piece(A[:9]), piece(A[9:], None), piece(B[:9]), piece(B[9:], None)),
    "a new id for each piece": both(
        piece(A[:9], index=0, id="g"), piece(A[9:], None, index=0, id="h"), piece(B, index=1)
    ),
    "the name in each piece": both(piece(A[:9], index=0), piece(A[9:], index=0), piece(B, index=1)),
    "interleaved": both(
        *(piece(text[:9], index=n, id=f"i{n}") for n, text in enumerate((A, B))),
        *(piece(text[9:], None, index=n) for n, text in enumerate((A, B))),
    ),
    "all of it again": both(
        *(piece(text, index=0, id="j") for text in (A[:9], A, A)), piece(B, index=1, id="k")
    ),
    "objects": both(piece(json.loads(A), index=0), piece(json.loads(B), index=1)),
    "ends with stop": stream(*calls(piece(A), piece(B)), chunk("stop")),
    "no finish reason": stream(*calls(piece(A), piece(B))),
    "not streamed": Raw(json.dumps({"choices": [WHOLE]}, indent=1), 200, "application/json"),
}
PARTS = [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": "Hé"}]
ANSWERS = {
    "parts": stream(chunk(content=PARTS), chunk("stop", content="llo")),
    "eos": stream(chunk(content="Héllo", tool_calls=None), chunk("eos")),
    "no DONE": stream(chunk("stop", content="Héllo"), end=""),
    "usage ends it": stream(chunk(content="Héllo"), {"usage": {"prompt_tokens": 9}}, end=""),
    "lines": stream(chunk(content="Hé"), chunk("stop", content="llo"), gap="\r\n: ping\r\n"),
}


def serve(world, script, settings=""):
    model = world.another_model(script)
    table = f'[providers.lab]\nbase_url = "{model.url}/v1"\nmodels = ["m"]\n'
    world.configure(f'model = "lab/m"\n{table}{settings}')
    return model


def test_every_unambiguous_reading_is_taken(world):
    script = [reply for each in TWO_CALLS.values() for reply in (each, Say("Ran."))]
    model, session = serve(world, [*script, *ANSWERS.values()]), None
    for name in TWO_CALLS:
        result = world.run(resume=session)
        session, (*_, asked, first, second) = result.session_id, model.steps[-1].body["messages"]
        assert result.answer == "Ran.", (name, result.reason)
        assert [each["id"] for each in asked["tool_calls"]] == [
            each["tool_call_id"] for each in (first, second)
        ], name
        assert "AA" in first["content"] and "BB" in second["content"], name
    ids = [m["tool_call_id"] for m in model.steps[-1].body["messages"] if m["role"] == "tool"]
    assert len(set(ids)) == 2 * len(TWO_CALLS)
    world.restart()
    for name in ANSWERS:
        assert world.run(resume=session).answer == "Héllo", name
    assert len(model.steps) == len(script) + len(ANSWERS)
    assert model.steps[-1].text.count("echo AA") == len(TWO_CALLS)  # the resume lost none


def test_half_a_reply_is_asked_for_again_and_a_web_page_is_named_for_what_it_is(world):
    half = stream(*calls(piece('{"command": "touch half')), end="")
    serve(world, [half, Say("Whole."), Raw("<html>Sign in</html>", 200, "text/html")])
    assert world.run().answer == "Whole." and not (world.project / "half").exists()
    reason = world.run().reason
    assert "no model's: <html>Sign in" in reason and "network" not in reason


def test_pings_keep_a_slow_reply_alive(world):
    def pinging(handler):
        handler.read_body()
        handler.begin(200, [("Content-Type", "text/event-stream")])
        for _ in range(30):  # for half as long again as the limit
            handler.send(b": thinking\n\n")
            threading.Event().wait(0.1)
        handler.send(stream(chunk("stop", content="At last.")).body.encode(), last=True)

    model = serve(world, [], "idle_timeout = 2")
    model.RequestHandlerClass = type("Slow", (model.RequestHandlerClass,), {"do_POST": pinging})
    result = world.run()
    assert (result.answer, result.usage.requests) == ("At last.", 1)
