"""The extension in the real Oh My Pi."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pexpect
import pytest
from omp_driver import APIS, KEY, MATCHED, UNMATCHED, Omp, command_line, configure
from world import PAIR, call, editor, opens

from outrider.base.errors import UsageError
from outrider.hosts.dsh.minimal import minimal
from outrider.hosts.omp.install import agent_folder, findings, install, uninstall
from outrider.testing import Calls, HttpError, Say

RULE = "Always indent with tabs."
SETTINGS = "omp-dsh-minimal.json"


def create(path):
    return editor("create", path, file_text="new\n")


def promoted(request):
    leads = request.system.startswith(f"{minimal().persona}\n\n")
    return leads and len(request.tools) > 5 and "str_replace_editor" not in str(request.tool_names)


def untouched(request):
    return minimal().persona not in request.system


def sidecars(world):
    return world.processes("outrider.hosts.omp")


@pytest.fixture(autouse=True)
def no_omp_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PI_", "OMP_"))]:
        monkeypatch.delenv(name)


def prepare(world, script, api=APIS[0], **settings):
    model = world.serve(script, strict=False)  # omp chooses the fields of its own requests
    world.setenv(HTTP_PROXY=model.url, HTTPS_PROXY=model.url)  # a stray request ends there
    configure(agent_folder(), model.url, api, **settings)
    install()
    return model


@pytest.mark.parametrize("api", APIS)
def test_the_life_of_a_session_on_the_wire(world, api):
    def spawn(request):
        name = next(name for name in request.tool_names if name.endswith("task"))
        task = {"name": "Kid", "agent": "kid", "task": "CHILD-JOB", "solutionSpace": "Small."}
        return call(name, context="None.", tasks=[task])

    def finish(request):
        name = next((name for name in request.tool_names if name.endswith("yield")), None)
        return call(name, data={"said": "child-done"}) if name else Say("child-done")  # 18; 19

    scoped = "---\nglobs: ['*.txt']\ndescription: Plain text style\n---\nWrap at 72."
    kid = "---\nname: kid\ndescription: Waited for\nblocking: true\n---\nDo the job."
    world.write({"AGENTS.md": RULE, ".omp/rules/text.md": scoped, ".omp/agents/kid.md": kid})
    first = Calls(call("bash", command="echo shell-ran"), create("a.txt"))
    lead = [HttpError(400), first, create("a.txt"), spawn]
    lead += [Say("## Goal\nDone.")] * 20  # omp takes no handoff without this heading
    model = prepare(world, {"CHILD-JOB": finish, "": lead}, api)
    with Omp(world.project) as omp:
        assert not sidecars(world)
        omp.prompt("Try ultrathink")
        assert "is minimal" in omp.command("/dsh status")
        omp.prompt("Again")
        failed, retry, second, third, child, *_ = model.steps
        assert opens(failed) and failed.messages == ["<user>Try ultrathink"]
        assert [tool["description"] for tool in failed.tools] == [
            minimal().bash.description,
            minimal().editor.description,
        ]
        assert opens(retry) and "Today" not in retry.text and "system-notice" not in retry.text
        assert promoted(second) and RULE in second.system and "bash" in second.tool_names
        assert "Today" in second.text and "system-notice" in second.text
        assert not re.search("You are omp|§ Role|Claude Code", second.system)
        assert "shell-ran" in second.last and "Nothing was written" in second.last
        assert RULE in second.last and "_bash" not in second.text
        assert "Plain text style" in second.last
        assert third.extends(second) and world.read("a.txt") == "new\n"
        assert not isinstance(second.body.get("system"), str)
        assert untouched(child) and "Do the job." in child.system and len(sidecars(world)) == 1
        assert promoted(model.steps[-1]) and "child-done" in model.steps[-1].last
        assert PAIR[1] not in str(child.tool_names)
        file = omp.send("get_state")["sessionFile"]
    assert not world.survivors(sidecars(world))  # omp's own daemon ends later, when idle

    with Omp(world.project, "--resume", file) as omp:

        def then(message="More"):
            omp.prompt(message)
            return model.steps[-1]

        assert promoted(then()) and "promoted" in omp.command("/dsh")
        omp.send("compact")
        assert {untouched(request) for request in model.requests if request.side} == {True}
        assert opens(then()) and promoted(then())
        omp.send("handoff")
        assert untouched(model.requests[-1]) and "handoff" in model.requests[-1].last
        assert opens(then())
        points = omp.send("get_branch_messages")["messages"]
        omp.send("branch", entryId=points[2]["entryId"])
        assert promoted(then())
        omp.send("branch", entryId=points[0]["entryId"])
        assert opens(then())
        omp.send("new_session")
        assert opens(then())
        omp.send("switch_session", sessionPath=file)
        assert promoted(then())
        omp.send("new_session")
        omp.send("set_model", provider="mock", modelId=UNMATCHED)
        other = then()
        assert not omp.notices

    uninstall()
    with Omp(world.project, "--model", f"mock/{MATCHED}") as omp:
        omp.send("set_model", provider="mock", modelId=UNMATCHED)
        omp.prompt("More")
    stock = model.steps[-1]
    assert (other.tools, other.messages) == (stock.tools, stock.messages)
    # The Anthropic dialect begins with a checksum of the request.
    assert other.system.split("\n")[1:] == stock.system.split("\n")[1:]
    assert re.search("You are omp|§ Role", stock.system)
    # omp asks its provider what server it is. A request for any other host would name that host.
    assert untouched(other) and all(stray.startswith("GET /") for stray in model.strays)


def test_in_the_terminal_a_side_question_is_left_alone_and_clear_begins_an_epoch(world):
    def chore(request):  # beside a turn and after it, omp asks for a title and the next prompt
        return re.search("<(title-request|composer-prediction)>", request.last)

    world.write({"a.txt": "looked-up"})
    replies = iter([Say("reply-0"), call("read", path="a.txt"), Say("reply-1"), Say("reply-2")])
    model = prepare(world, lambda r: Say("NO_PREDICTION") if chore(r) else next(replies))
    world.setenv(TERM="xterm")
    program, *arguments = map(str, command_line("Hello"))
    with pexpect.spawn(
        program, arguments, cwd=world.project, timeout=60, dimensions=(60, 120)
    ) as terminal:
        terminal.expect("reply-0")
        terminal.send("/btw Why?\r")
        terminal.expect("reply-1")
        terminal.send("\x1b[27u/clear\r")
        terminal.expect("(?i)context reset")
        terminal.send("Again\r")
        terminal.expect("reply-2")
        terminal.kill(signal.SIGKILL)  # `close` gives it only a tenth of a second
        terminal.wait()
    first, aside, lookup, cleared = (step for step in model.steps if not chore(step))
    assert all(map(untouched, filter(chore, model.steps)))
    assert untouched(lookup) and "looked-up" in lookup.last
    assert opens(first) and untouched(aside) and "Why?" in aside.last
    assert opens(cleared) and cleared.messages == ["<user>Again"]


def test_the_command_the_settings_and_the_dump(world):
    world.setenv(PI_CODING_AGENT_DIR=str(world.folder / "elsewhere"))
    leak = call("bash", command="cat $PI_CODING_AGENT_DIR/models.yml; echo $DEEPSEEK_API_KEY")
    model = prepare(world, [Say("One."), Say("Two."), leak])
    file = world.folder / "elsewhere" / SETTINGS
    file.write_bytes(b'\xef\xbb\xbf{\r\n// mine\r\n"modelPatterns": ["OTHER"], "kept": 1}')
    with Omp(world.project) as omp:
        omp.prompt("Hello")
        assert f"{MATCHED}: not anchored" in omp.command("/dsh status")
        omp.send("set_model", provider="mock", modelId=UNMATCHED)
        omp.send("new_session")
        assert "is off" in omp.command("/dsh off")
        omp.prompt("Hello")
        assert all(map(untouched, model.steps))
        omp.send("new_session")
        assert "is minimal" in omp.command("/dsh ON") and "dumped" in omp.command("/dsh dump on")
        omp.prompt("Hello")
        assert "dumped" not in omp.command("/dsh dump off") and "Use" in omp.command("/dsh what")
        omp.prompt("Hello")
        saved = {"modelPatterns": ["OTHER"], "kept": 1, "enabled": True, "dumpRequests": False}
        assert json.loads(file.read_text()) == saved

        file.write_text('{"enabled": "no"}')
        omp.prompt("Hello")
        omp.prompt("Hello")
        (notice,) = omp.notices
        assert SETTINGS in notice and "enabled" in notice and untouched(model.steps[-1])
        assert SETTINGS in omp.command("/dsh on") and file.read_text() == '{"enabled": "no"}'
    dump = file.with_name("omp-dsh-minimal-requests.jsonl")
    entries = [json.loads(line) for line in dump.read_text().splitlines()]
    assert [entry["phase"] for entry in entries] == ["opening", "promoted"]
    assert entries[0]["payload"] == model.steps[2].body and dump.stat().st_mode & 0o077 == 0
    for key in (KEY, os.environ["DEEPSEEK_API_KEY"]):
        assert key in model.steps[3].last and key not in dump.read_text()


def test_the_editor_asks_when_omp_would_and_shows_what_it_will_do(world):
    world.write({"old.txt": b"one\r\n"})
    both = Calls(
        editor("str_replace", "old.txt", old_str="one", new_str="two"),
        editor("insert", "old.txt", insert_line=0, new_str="top"),
    )
    disguised = editor("view", "x.txt", cmd="create", file_text="x")
    script = [editor("view", "old.txt"), disguised, create("no.txt"), Say("."), both]
    model = prepare(world, script, tools={"approvalMode": "always-ask"})
    with Omp(world.project) as omp:
        omp.answer = "Deny"
        omp.prompt("Edit")
        (question,) = omp.questions
        assert "create" in question and "no.txt" in question and "1|one" in model.steps[1].last
        omp.answer = "Approve"
        omp.prompt("Edit")
    assert [path.name for path in world.project.iterdir()] == ["old.txt"]
    assert (world.project / "old.txt").read_bytes() == b"top\r\ntwo\r\n"


@pytest.mark.parametrize(
    ("tools", "arguments", "expected"),
    [
        ({"approvalMode": "write"}, [], "Wrote a.txt"),
        ({"approval": {"write": "deny"}}, [], "tools.approval.write"),
        ({"approval": {"edit": "deny"}}, [], "tools.approval.edit"),
        ({}, ["--plan-yolo"], "Plan mode is on"),
        ({}, ["--tools", "read,grep"], "no tool that edits"),
    ],
)
def test_the_editor_obeys_omps_rules(world, tools, arguments, expected):
    model = prepare(world, [create("a.txt")], tools=tools)
    with Omp(world.project, *arguments) as omp:
        omp.prompt("Edit")
    assert expected in model.steps[1].last and not omp.questions
    assert (world.project / "a.txt").exists() == expected.startswith("Wrote")
    assert ("Plan mode active" in model.steps[0].text) == ("--plan-yolo" in arguments)


def test_a_rule_to_ask_or_allow_outranks_the_mode(world):
    world.write({"old.txt": "one\n"})
    change = editor("str_replace", "old.txt", old_str="one", new_str="two")
    script = [editor("view", "old.txt"), create("a.txt"), change]
    rules = {"read": "prompt", "write": "allow"}
    prepare(world, script, tools={"approvalMode": "always-ask", "approval": rules})
    with Omp(world.project) as omp:
        omp.answer = "Deny"
        omp.prompt("Edit")
    view, replace = omp.questions
    assert '"view"' in view and '"two"' in replace
    assert (world.read("a.txt"), world.read("old.txt")) == ("new\n", "one\n")


def test_a_restricted_folder_asks_however_the_path_is_written(world):
    vault = Path.home() / "vault"
    (vault / "inner").mkdir(parents=True)
    (vault / "note.txt").write_text("private")
    (world.project / "link").symlink_to(vault / "inner")
    inside = [f"{vault}/a.txt", "~/vault/b.txt", "link/c.txt"]
    script = [*map(create, inside), editor("view", "~/vault/note.txt"), create("link/../free.txt")]
    model = prepare(world, script, tools={"restrictedFolders": ["~/vault"]})
    with Omp(world.project) as omp:
        omp.answer = "Deny"
        omp.prompt("Edit")
    assert ["Restricted folder" in question for question in omp.questions] == [True] * 4
    assert sorted(path.name for path in vault.rglob("*")) == ["inner", "note.txt"]
    assert world.read("free.txt") == "new\n" and "1|private" not in model.steps[-1].text


def test_omp_carries_on_without_the_sidecar_and_says_so_once(world):
    def kill(request):
        sidecars(world)[0].kill()
        return Calls(create("a.txt"), call("bash", command="echo shell-ran"))

    model = prepare(world, [kill])
    with Omp(world.project) as omp:
        omp.prompt("Hello")
        omp.prompt("Hello")
    (notice,) = omp.notices
    assert "unanchored" in notice and "shell-ran" in model.steps[1].last
    assert all(map(untouched, model.steps[1:])) and PAIR[1] not in model.steps[2].tool_names

    pointer = agent_folder() / "extensions" / "outrider" / "sidecar.json"
    pointer.write_text(json.dumps(json.loads(pointer.read_text()) | {"command": ["/gone/python"]}))
    done = subprocess.run(
        command_line("--print", "Hello"),
        cwd=world.project,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.strip()) == (0, "Done.")
    assert done.stderr.count("unanchored") == 1
    assert [finding.level for finding in findings()] == ["warn"]


def test_install_and_uninstall_touch_only_their_own_files(world):
    other = agent_folder() / "extensions" / "outrider" / "index.js"
    other.parent.mkdir(parents=True)
    other.write_text("mine")
    with pytest.raises(UsageError, match="another extension"):
        install()
    assert "not installed" in uninstall() and other.read_text() == "mine"
    other = other.replace(other.parents[1] / "mine.js")
    assert world.cli("install", "omp").stdout.strip() == install()
    assert "is installed" in findings()[0].text
    assert "Removed" in world.cli("uninstall", "omp").stdout
    assert "not installed" in findings()[0].text
    assert sorted(agent_folder().rglob("*")) == [other.parent, other]
