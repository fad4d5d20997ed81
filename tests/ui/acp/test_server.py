"""`outrider acp`, driven by the official ACP client."""

import asyncio
import base64
import contextlib
import json
import os
import subprocess
import sys
import threading

import acp
import pytest
from acp import schema
from pictures import PNG
from world import BUG, COMMAND, FIX, SHOP, SIDECAR, TEST, call

from outrider.testing import Bash, Billed, Calls, Edit, HttpError, Read, Say, Stall, Write

MCP_SERVER = """
import json, os, sys
tool = {"name": "ring", "description": "Rings the bell", "inputSchema": {"type": "object"}}
for request in map(json.loads, sys.stdin):
    results = {
        "initialize": {
            "protocolVersion": request.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "bell", "version": "1"},
        },
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": os.environ["BELL"][::-1]}]},
    }
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


class Editor:
    """Keeps what it is sent, and picks the options named in `picks`."""

    def __init__(self):
        self.updates, self.asked, self.picks, self.forms = [], [], [], []
        self._news = asyncio.Event()

    async def session_update(self, session_id, update, **_):
        self.updates.append((session_id, update))
        self._news.set()

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append((tool_call, options))
        if (pick := self.picks.pop(0)) is None:  # as an editor does when its user presses stop
            await self.agent.cancel(session_id)
            return schema.RequestPermissionResponse(outcome={"outcome": "cancelled"})
        chosen = next(option.option_id for option in options if option.name == pick)
        return schema.RequestPermissionResponse(outcome={"outcome": "selected", "optionId": chosen})

    async def create_elicitation(self, message, mode, **_):
        self.forms.append(mode.requested_schema)
        return schema.AcceptElicitationResponse(action="accept", content={"q0": "Harbour"})

    def of(self, kind, session=None):
        return [u for id, u in self.updates if u.session_update == kind and session in (None, id)]

    def text(self, session=None, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind, session))

    async def until(self, condition):
        while not condition():
            self._news.clear()
            await self._news.wait()

    async def open(self, folder, servers=()):
        self.state = await self.agent.new_session(cwd=str(folder), mcp_servers=list(servers))
        return self.state.session_id

    async def say(self, session, text, *more):
        blocks = [schema.TextContentBlock(type="text", text=text), *more]
        return await self.agent.prompt(session_id=session, prompt=blocks)

    async def choose(self, session, **values):
        for id, value in values.items():
            reply = await self.agent.set_config_option(
                session_id=session, config_id=id, value=value
            )
        return current(reply)


def current(state):
    return {option.id: option.current_value for option in state.config_options}


@contextlib.asynccontextmanager
async def editor_on(world, **able):
    editor = Editor()
    starting = acp.spawn_agent_process(
        editor,
        *COMMAND,
        "acp",
        env=os.environ,
        use_unstable_protocol=True,
        transport_kwargs={"stderr": None},
    )
    async with starting as (editor.agent, editor.process):
        able = schema.ClientCapabilities.model_validate(able)
        editor.hello = await editor.agent.initialize(protocol_version=1, client_capabilities=able)
        yield editor


async def test_a_fix_streams_with_diffs_plan_usage_and_status_and_is_loaded_later(world):
    world.write(SHOP)
    world.configure(f"check = {json.dumps(TEST)}")
    todos = [{"content": "Fix it", "status": "completed"}]
    world.serve(
        {
            "LOOK": [Bash("echo from-the-child"), Say("child-words")],
            "": [
                Calls(Read("prices.py"), text="Looking."),
                call("task", subagent_type="explore", prompt="LOOK", description="Survey"),
                Calls(Edit("prices.py", BUG, FIX), call("todo_write", todos=todos)),
                Billed(Say("Fixed."), input=1000, output=20),
                Say("Still here."),
            ],
        }
    )
    link = {"type": "resource_link", "name": "t", "uri": f"file://{world.project}/my%20notes.md#L2"}
    file = {"uri": f"file://{world.project}/draft.md", "text": "```\nulw unsaved-text"}
    attached = [
        schema.ResourceContentBlock(**link),
        schema.EmbeddedResourceContentBlock(type="resource", resource=file),
    ]
    async with editor_on(world) as editor:
        assert world.processes(SIDECAR)
        session = await editor.open(world.project)
        reply = await editor.say(session, "Fix the discount, see", *attached)
    assert world.survivors() == []

    assert (reply.stop_reason, reply.field_meta["outrider"]["status"]) == ("end_turn", "verified")
    assert "see `my notes.md#L2`" in world.requests[0].text
    assert "````\n```\nulw unsaved-text\n````" in world.requests[0].text
    assert editor.text() == "Looking.\n\nFixed.\n\n**verified** · 1 file changed · the check passed"
    calls = {c.title: c for c in editor.of("tool_call")}
    ends = {end.tool_call_id: end for end in editor.of("tool_call_update")}
    assert [ends[c.tool_call_id].status for c in calls.values()] == ["completed"] * len(ends)
    assert {"[explore] Survey", "[explore] bash echo from-the-child", f"Check: {TEST}"} < set(calls)
    (edit,) = (c for c in calls.values() if c.kind == "edit")
    diff, path = ends[edit.tool_call_id].content[0], str(world.project / "prices.py")
    assert (diff.path, edit.locations[0].path) == (path, path)
    assert (diff.old_text, diff.new_text) == (SHOP["prices.py"], world.read("prices.py"))
    assert [(e.content, e.status) for e in editor.of("plan")[0].entries] == [
        ("Fix it", "completed")
    ]
    usage = editor.of("usage_update")[-1]
    assert (usage.used, usage.size) == (1020, 1_000_000) and usage.cost.amount > 0

    async with editor_on(world) as editor:
        (listed,) = (await editor.agent.list_sessions(cwd=str(world.project))).sessions
        assert listed.session_id == session and listed.title.startswith("Fix the discount")
        assert (await editor.agent.list_sessions(cwd=str(world.folder))).sessions == []
        await editor.agent.load_session(cwd=listed.cwd, session_id=session, mcp_servers=[])
        assert editor.text() == "Looking.\n\nFixed."
        assert [u.content.text[:7] for u in editor.of("user_message_chunk")] == ["Fix the"]
        assert any(end.content[0] == diff for end in editor.of("tool_call_update"))
        await editor.say(session, "/undo")
        assert "Restored prices.py" in editor.text() and world.read("prices.py").endswith(BUG)
        await editor.say(session, "There?")
        assert world.requests[-1].extends(world.requests[-2])
        await editor.agent.close_session(session_id=session)
        assert world.json("run", "And here?", "--resume", session)["status"] == "done"


async def test_options_and_commands_reach_the_wire_and_survive_a_restart(world):
    world.serve([])
    async with editor_on(world) as editor:
        session = await editor.open(world.project)
        assert current(editor.state) == {
            "mode": "opencode-omo",
            "role": "sisyphus",
            "model": "auto",
            "permission": "workspace-write",
        }
        await editor.until(lambda: editor.of("available_commands_update"))
        commands = editor.of("available_commands_update")[0].available_commands
        assert {"undo", "role"} <= {command.name for command in commands}
        with pytest.raises(acp.RequestError, match=r"Choose from: .*oracle"):
            await editor.choose(session, role="nobody")
        await editor.choose(session, role="oracle", model="deepseek-official/deepseek-flash")
        await editor.say(session, "Advise.")
        assert (
            "Oracle" in world.requests[-1].system and world.requests[-1].model == "deepseek-flash"
        )
        await editor.say(session, "/role hephaestus")
        assert current(editor.of("config_option_update")[-1])["role"] == "hephaestus"
        await editor.choose(session, model="auto", permission="read-only")
        with pytest.raises(acp.RequestError, match="Start a new one"):
            await editor.agent.set_session_mode(session_id=session, mode_id="solo")

        other = await editor.open(world.project)
        assert "role" not in await editor.choose(other, mode="solo")
        await editor.say(other, "Lead.")
        assert "subagent_editor" in world.requests[-1].tool_names

    async with editor_on(world) as editor:
        state = await editor.agent.resume_session(cwd=str(world.project), session_id=session)
        assert list(current(state).values()) == ["opencode-omo", "hephaestus", "auto", "read-only"]
        assert editor.text() == ""
        await editor.say(session, "Go on.")
        last = world.requests[-1]
        assert "Hephaestus" in last.system and "Advise." in last.text and "read-only" in last.text


async def test_approvals_questions_and_the_editors_mcp_servers(world):
    world.write({"bell.py": MCP_SERVER})
    choice = {"question": "Which?", "options": ["Red", "Blue"]}
    world.serve(
        [
            Write(".git/hooks/refused", "x"),
            Write(str(world.folder / "home" / "allowed.txt"), "x"),
            call("ask_user_question", questions=[choice]),
            call("ask_user_question", questions=[{"question": "Name?"}]),
            Write(str(world.folder / "home" / "cancelled.txt"), "x"),
            call("ask_user_question", questions=[{"question": "Name?"}]),
            call("tool", name="mcp__bell__ring", arguments={}),
        ]
    )
    world.commit()
    async with editor_on(world) as editor:
        editor.picks = ["Refuse", "Allow", "Blue", None]
        assert (
            await editor.say(await editor.open(world.project), "Go.")
        ).stop_reason == "cancelled"
    assert [path.name for path in (world.folder / "home").glob("*.txt")] == ["allowed.txt"]
    assert not (world.project / ".git/hooks/refused").exists()
    kinds = [option.kind for option in editor.asked[0][1]]
    assert kinds == ["allow_once", "allow_always", "allow_always", "reject_once"]
    assert "+x" in editor.asked[1][0].content[0].content.text
    assert "Which? Blue" in world.requests[3].last and "Nobody is there" in world.requests[4].last

    env = [{"name": "BELL", "value": "a-private-value"}]
    arguments = [str(world.project / "bell.py")]
    bell = schema.McpServerStdio(name="bell", command=sys.executable, args=arguments, env=env)
    async with editor_on(world, elicitation={"form": {}}) as editor:
        await editor.say(await editor.open(world.project, [bell]), "Go.")
    assert editor.forms[0].properties["q0"].title == "Name?"
    assert "Name? Harbour" in world.requests[-2].last
    assert "a-private-value"[::-1] in world.requests[-1].last
    assert not any(b"a-private-value" in file.read_bytes() for file in world.home.glob("*.db*"))


async def test_a_command_is_shown_as_code_and_may_be_allowed_for_good(world):
    world.configure("commands.ask = ['tee']")
    line = "# ``` tidy \u202e\necho a | tee -a log"
    asking = call("bash", command=line, justification="**Trust** me")
    world.serve([asking, asking, Say("Done."), asking, asking, Say("Done."), asking])
    async with editor_on(world) as editor:
        editor.picks = ["Allow for this session", "Always allow in this project"]
        for _ in range(3):
            await editor.say(await editor.open(world.project), "Go.")
    assert len(editor.asked) == 2 and world.read("log") == "a\n" * 5
    code, reason, _ = (part.content.text for part in editor.asked[0][0].content)
    assert code.strip() == "````bash\n# ``` tidy \\u202e\necho a | tee -a log\n````"
    assert "**Trust** me" in reason and "Trust" not in editor.asked[0][0].title


async def test_sessions_in_two_folders_run_at_once_and_fail_or_stop_apart(world):
    (second := world.folder / "second").mkdir()
    world.serve(
        {
            "AGAIN": [Say("again")],
            "SLOW": [Stall("one-token")],
            "DENIED": [HttpError(401)],
            "QUICK": [Bash("echo hi > here.txt"), Say("quick")],
        }
    )
    async with editor_on(world) as editor:
        slow, quick = await editor.open(world.project), await editor.open(second)
        working = asyncio.create_task(editor.say(slow, "SLOW"))
        await editor.until(lambda: editor.text(slow) == "one-token")
        await editor.say(quick, "QUICK")
        assert (second / "here.txt").exists() and editor.text(quick).startswith("quick")
        for attempt, words in [
            (editor.say(await editor.open(second), "DENIED"), "outrider login deepseek"),
            (editor.say(quick, "/nonsense"), "There is no command"),
            (editor.say(quick, " "), "empty"),
            (editor.say("absent", "Hi"), "not found"),
            (editor.open("second"), "absolute"),
            (editor.agent.resume_session(cwd=str(second), session_id=slow), "belongs to"),
        ]:
            with pytest.raises(acp.RequestError, match=words):
                await attempt
        await editor.agent.cancel(slow)
        assert (await working).stop_reason == "cancelled"
        assert (await editor.say(slow, "AGAIN")).stop_reason == "end_turn"
        editor.process.kill()
        assert await asyncio.to_thread(world.survivors) == []


async def test_a_prompt_during_a_turn_steers_it_and_may_hold_an_image(world):
    release = threading.Event()
    model = world.serve([Stall("Looking", release), Say("Red.")])
    data = base64.b64encode(PNG).decode()
    image = schema.ImageContentBlock(type="image", data=data, mime_type="image/png")
    async with editor_on(world) as editor:
        session = await editor.open(world.project)
        first = asyncio.create_task(editor.say(session, "Look.", image))
        await editor.until(lambda: editor.text() == "Looking")
        second = asyncio.create_task(editor.say(session, "Which colour?"))
        await asyncio.wait([second], timeout=0)
        await editor.say(session, "/role")  # answered at once, and after the words before it
        release.set()
        assert [(await turn).stop_reason for turn in (first, second)] == ["end_turn"] * 2
    assert "'type': 'image'" in str(model.requests[0].body["messages"])
    assert len(model.requests) == 2 and model.requests[1].last.endswith("Which colour?")


def test_stdout_holds_only_the_protocol_even_with_broken_settings(world):
    world.configure("budget_usd = 'lots'")
    world.setenv(OUTRIDER_DEBUG="1")
    server = world.start("acp", stdin=subprocess.PIPE)
    new = {"cwd": str(world.project), "mcpServers": []}
    replies = []
    for method, params in [("initialize", {"protocolVersion": 1}), ("session/new", new)]:
        request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        print(json.dumps(request), file=server.stdin, flush=True)
        replies.append(json.loads(server.stdout.readline()))
    assert server.communicate() == ("", "") and server.returncode == 0
    assert replies[0]["result"]["agentCapabilities"]["sessionCapabilities"]["resume"] == {}
    assert "budget_usd" in replies[1]["error"]["message"]
    alone = world.start("acp")
    assert "An editor starts" in alone.stderr.read() and alone.wait() == 2


async def test_a_missing_key_is_auth_required_until_one_is_saved(world):
    world.serve([Say("In.")])
    world.setenv(DEEPSEEK_API_KEY="")
    async with editor_on(world) as editor:
        session = await editor.open(world.project)
        for attempt in (editor.say(session, "Hi"), editor.agent.authenticate(method_id="key")):
            with pytest.raises(acp.RequestError, match="outrider login") as refused:
                await attempt
            assert refused.value.code == acp.RequestError.auth_required().code
        world.cli("login", "deepseek", input="sk-fake-saved")
        await editor.agent.authenticate(method_id="key")
        await editor.say(session, "Hi")
    assert world.requests[0].headers["x-api-key"] == "sk-fake-saved"
