"""MCP servers behind the lookup tool, through the real dsh and its client."""

import json
import sys

import notes_server
from world import DSH, call

from outrider.testing import Calls, Say, Write
from outrider.testing.loopback import Handler, Loopback

NOTES = [sys.executable, notes_server.__file__]


def server(name, command, more=""):
    return f"[mcp.{json.dumps(name)}]\ncommand = {json.dumps(command)}\n{more}\n"


def note(server, text):
    return call("tool", name=f"mcp__{server}__add_note", arguments={"text": text})


def started(world):
    return world.processes(NOTES[1])


def test_tools_are_found_and_called_without_changing_the_prefix(world):
    world.setenv(LAB_LOGIN="lab-key-0123456789", SHOP_AUTH="hidden", PLAIN_SETTING="1")
    world.configure(
        '[providers.lab]\nbase_url = "http://127.0.0.1:9"\nmodels = ["m"]\n'
        'api_key_env = "LAB_LOGIN"\n'
        + server("notes", [*NOTES, "${workspaceFolder}/notes.txt"], "env = {NOTES_TOKEN = 'own'}")
        + server("gone", ["no-such-server"])
        + server("sick one", [sys.executable, "-c", "exit('database is locked')"])
    )
    running = []

    def search(request):
        running.extend(started(world))
        return call("tool", query="add to my notebook")

    world.serve(
        [
            search,
            note("notes", "first"),
            call("mcp__notes__add_note", text="second"),
            call("tool", name="mcp__notes__variables", arguments={}),
            call("tool", name="mcp__notes__flood", arguments={}),
            Say("Done."),
            call("tool", name="mcp__notes__crash", arguments={}),
            Write("after.txt", "x"),
        ]
    )
    result = world.run()
    first, found, _, _, variables, flood = world.requests
    assert running == [] and "notes, gone, sick one" in first.text
    assert "mcp" not in "".join(first.catalog) and flood.extends(first)
    assert '"name":"mcp__notes__add_note"' in found.last
    for problem in ("No such program: no-such-server", "database is locked"):
        assert problem in found.last and problem in "".join(result.warnings)
    assert world.read("notes.txt") == "first\nsecond\n" and result.files_changed == ["notes.txt"]
    assert "NOTES_TOKEN" in variables.last and "PLAIN_SETTING" in variables.last
    assert not {"DEEPSEEK_API_KEY", "LAB_LOGIN", "SHOP_AUTH"} & set(variables.last.split())
    assert len(flood.last) < 31_000 and "Cut for size" in flood.last

    assert world.run("More.", resume=result.session_id).files_changed == ["after.txt"]
    assert "MCP server notes:" in world.requests[-2].last
    world.restart()
    assert world.survivors() == []


def test_readers_get_only_read_only_servers_and_none_outlives_dsh(world):
    books = {name: world.folder / f"{name}.txt" for name in ("safe", "safe__not")}
    world.configure(
        server("safe", [*NOTES, str(books["safe"])], "read_only = true")
        + server("safe__not", [*NOTES, str(books["safe__not"])])
        + server("notes", [*NOTES, str(books["safe__not"])])
    )
    tries = [Calls(note("notes", "no"), note("safe__not", "no"), note("safe", "yes")), Say(".")]
    direct = call("mcp__safe__add_note", text="direct")
    lead = [*tries, call("explore", prompt="SEARCH"), call("tool", query="note"), Say("."), *tries]
    world.serve({"SEARCH": [direct, *tries], "": lead})
    world.run(permission="read-only")
    world.run("/plan a notebook", resume=world.run().session_id)
    assert books["safe"].read_text().split() == ["yes", "direct", "yes", "yes"]
    assert not books["safe__not"].exists()
    assert "mcp__notes__add_note is not available" in world.requests[-1].last
    assert started(world)
    world.process(DSH).kill()
    assert world.survivors() == []


def test_a_remote_server_for_a_role_that_has_nothing_else(world):
    keys = set()

    class Remote(Handler):
        def do_POST(self):
            keys.add(self.headers["Authorization"])
            request = json.loads(self.read_body())
            body = notes_server.reply(request).encode() if "id" in request else b""
            self.send_response(200 if body else 202)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    role = "---\ndescription: Asks\nkind: primary\ntools: read, mcp__far\n---\nAsk the server."
    world.write({"../home/.outrider/roles/asker.md": role})
    world.serve([call("tool", query="environment"), call("mcp__far__flood")])
    world.setenv(FAR_KEY="own")
    with Loopback(Remote) as remote:
        far = f'[mcp.far]\nurl = "{remote.url}/mcp"\nheaders.Authorization = "Bearer $FAR_KEY"\n'
        world.configure(far + server("notes", NOTES))
        world.run(role="asker")
    first, found, called = world.requests
    assert first.tool_names == ["read", "tool"] and called.extends(first)
    assert "mcp__far__variables" in found.last and "notes" not in found.text
    assert "word word" in called.last and len(called.last) < 31_000
    assert keys == {"Bearer own"} and not started(world)
