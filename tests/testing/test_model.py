import http.client
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from outrider.testing import (
    Bash,
    Billed,
    Call,
    Calls,
    Cut,
    Edit,
    Grep,
    HttpError,
    Read,
    Request,
    Say,
    ScriptedModel,
    Stall,
)
from outrider.testing.mapping import to_call

PATHS = ["/v1/messages", "/v1/chat/completions", "/v1/responses"]


def tool(name, *parameters):
    properties = {parameter: {"type": "string"} for parameter in parameters}
    return {"name": name, "input_schema": {"properties": properties, "required": parameters}}


def user(content):
    return {"role": "user", "content": content}


def post(model, *messages, path=PATHS[0], headers=None, **body):
    key = "input" if path.endswith("responses") else "messages"
    body = {"model": "m", "tools": [tool("bash", "command")], key: messages or [user("hi")], **body}
    connection = http.client.HTTPConnection(model.url.removeprefix("http://"))
    connection.request("POST", path, json.dumps(body), {"Connection": "close", **(headers or {})})
    return connection.getresponse()


def ask(model, *messages, **options):
    return post(model, *messages, **options).read().decode()


def events(text):
    return [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")]


@pytest.mark.parametrize("path", PATHS)
def test_each_api_streams_text_calls_and_usage(path):
    reply = Calls(Bash("ls"), Call("raw", "{broken"), text="Looking")
    with ScriptedModel([Billed(reply, input=111, cached=2000, output=33)]) as model:
        text = ask(model, path=path)
        assert "Done." in ask(model, path=path)
    assert all(word in text for word in ("Looking", "ls", '"{broken"'))
    last = next(e for e in reversed(events(text)) if "usage" in e.get("response", e))
    usage = json.dumps(last.get("response", last)["usage"])
    assert ": 2000" in usage and ": 33" in usage
    assert (": 111" if path == PATHS[0] else ": 2111") in usage
    assert model.problems == []


def test_abstract_actions_use_the_offered_tools(tmp_path):
    tools = [tool("Read", "file_path"), tool("bash", "command", "description")]
    with ScriptedModel([Calls(Read("a"), Grep("x y")), Edit("a", "1", "2")], tmp_path) as model:
        ask(model, tools=tools)
        assert "The script failed" in ask(model, tools=tools)
    read, grep = model.requests[0].calls
    assert read == Call("Read", {"file_path": str(tmp_path / "a")})
    assert "'x y'" in grep.arguments["command"] and grep.arguments["description"]
    assert "Edit fits none" in model.problems[0]


def test_an_edit_is_written_out_for_a_tool_that_takes_one_text():
    schema = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
    tool = {"name": "edit", "description": "Start with `@@:open path`.", "input_schema": schema}
    call = to_call(Edit("a.py", "old\n", "new\n"), Request("/v1/messages", {"tools": [tool]}), None)
    assert call == Call("edit", {"input": "@@:open a.py\n@@:find\nold\n@@:rep\nnew"})


def test_markers_route_on_instructions_only():
    result = user([{"type": "tool_result", "content": "CHILD"}])
    scripts = {"": itertools.repeat(Say("parent")), "CHILD": lambda r: Say(f"child of {r.model}")}
    with ScriptedModel(scripts) as model:
        assert "child of m" in ask(model, user("You are CHILD"))
        assert "child of m" in ask(model, system="CHILD")
        assert "parent" in ask(model, user("go"), {"role": "assistant", "content": "CHILD"}, result)


def test_side_requests_leave_the_script_alone():
    with ScriptedModel([Say("one")], toolless=True, side=Say("aside")) as model:
        assert "aside" in ask(model, tools=[], system="Create a title")
        assert "aside" in ask(model, headers={"X-DeepSeek-Harness-Compact": "1"})
        assert "one" in ask(model, tools=[])
    assert [request.side for request in model.requests] == [True, True, False]
    with ScriptedModel([Say("one")]) as model:
        assert "one" not in ask(model, tools=[])


def test_requests_read_alike_and_know_their_prefix():
    call = {"type": "function_call", "name": "bash", "arguments": '{"command":"ls"}'}
    output = {"type": "function_call_output", "output": "a.py"}
    with ScriptedModel() as model:
        ask(model, user("x" * 4000), path=PATHS[2], instructions="S")
        reply = ask(model, user("x" * 4000), call, output, path=PATHS[2], instructions="S")
        ask(model, user("x" * 4000), call, output, path=PATHS[2], instructions="changed")
    first, second, third = model.requests
    assert (second.system, second.last, second.tool_names) == ("S", "a.py", ["bash"])
    assert second.messages[1:] == ['<assistant>bash {"command": "ls"}', "<tool>a.py"]
    assert second.extends(first) and not first.extends(second) and not third.extends(second)
    assert events(reply)[-1]["response"]["usage"]["input_tokens_details"]["cached_tokens"] > 1000


def test_errors_cuts_and_strays():
    with ScriptedModel([HttpError(429, retry_after=2, message="slow"), Cut("half")]) as model:
        refused = post(model)
        assert (refused.status, refused.headers["Retry-After"]) == (429, "2")
        assert json.load(refused)["error"] == {"type": "rate_limit_error", "message": "slow"}
        with pytest.raises(http.client.IncompleteRead) as cut:
            ask(model)
        assert b"half" in cut.value.partial
        assert post(model, path="/telemetry").status == 404
    assert model.strays == ["POST /telemetry"]


def test_a_stall_holds_one_reply_until_released():
    release = threading.Event()
    script = [Stall("wait", release, then=Bash("ls")), Say("other")]
    with ScriptedModel(script) as model, ThreadPoolExecutor() as pool:
        held = pool.submit(ask, model)
        assert not model.wait_for(1).answered
        assert "other" in ask(model) and not held.done()
        release.set()
        assert "wait" in held.result() and "tool_use" in held.result()
        with pytest.raises(TimeoutError):
            model.wait_for(lambda request: request.compaction, timeout=0)
