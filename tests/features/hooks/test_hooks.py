"""Hooks as Claude Code's users have written them. These are the user's own, so need no trust."""

import json

from world import call, patch

from outrider.core.results import ALLOW
from outrider.testing import Edit, Say, Write

LOG = 'cat >> "$HOME/events"'
LATE = {"additionalContext": "LATE"}


def hook(command, matcher="", **more):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}


def says(**said):
    return f"echo '{json.dumps(said)}'"


def install(world, **events):
    world.write({"../home/.claude/settings.json": json.dumps({"hooks": events})})


def logged(world):
    return [json.loads(line) for line in world.read("../home/events").splitlines()]


def bash(command):
    return call("bash", command=command)


def test_every_event_gets_claude_codes_json(world):
    events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"]
    events += ["SubagentStart", "SubagentStop", "Stop", "SessionEnd"]
    hooks = {event: [hook(LOG)] for event in events}
    hooks["SessionStart"] += [hook("echo BRANCH main", "startup"), hook("echo AGAIN", "resume")]
    hooks["UserPromptSubmit"] += [hook("echo KEY=$DEEPSEEK_API_KEY in $CLAUDE_PROJECT_DIR")]
    keep = "import json, shutil, sys; shutil.copy(json.load(sys.stdin)['transcript_path'], 't')"
    hooks["Stop"] += [hook("python", args=["-c", keep])]
    install(world, **hooks)
    lead = [Write("a.txt", "x"), call("bash", cmd="false"), call("explore", prompt="LOOK")]
    world.serve({"LOOK": [Say("Seen.")], "": [*lead, Say("All done.")]})
    result = world.run("Go on.")
    world.restart()
    first = world.requests[0].text
    assert "BRANCH main" in first and "AGAIN" not in first and f"KEY= in {world.project}" in first
    seen = logged(world)
    assert [(each["hook_event_name"], each.get("tool_name")) for each in seen] == [
        ("SessionStart", None),
        ("UserPromptSubmit", None),
        ("PreToolUse", "Write"),
        ("PostToolUse", "Write"),
        ("PreToolUse", "Bash"),
        ("PostToolUseFailure", "Bash"),
        ("PreToolUse", "Agent"),
        ("SubagentStart", None),
        ("SubagentStop", None),
        ("PostToolUse", "Agent"),
        ("Stop", None),
        ("SessionEnd", None),
    ]
    assert {each["session_id"] for each in seen} == {result.session_id} and result.warnings == []
    assert seen[1]["prompt"] == "Go on." and seen[4]["tool_input"]["command"] == "false"
    assert seen[3]["tool_input"] == {"file_path": str(world.project / "a.txt"), "content": "x"}
    assert seen[8]["agent_type"] == "explore" and seen[10]["last_assistant_message"] == "All done."
    assert json.loads(world.read("t").splitlines()[-1])["message"]["content"] == [
        {"type": "text", "text": "All done."}
    ]


def test_a_formatter_leaves_nothing_stale_and_its_changes_are_the_turns(quick):
    quick.configure(
        '[hooks.format]\nevent = "PostToolUse"\nmatcher = "Edit|Write"\n'
        "command = \"sed -i 's/=/ = /; s/  */ /g' *.py\""
    )
    quick.write({"b.py": "b=1\n"})
    edits = [Edit("a.py", "x = 1", "x=2"), Edit("b.py", "b = 1", "b = 3"), Write("a.py", "y=4\n")]
    quick.serve([call("read", filePath="b.py"), Write("a.py", "x=1\n"), *edits])
    result = quick.run(no_check=True)
    assert "A hook then changed a.py" in quick.requests[2].last
    assert "+x = 1" in quick.requests[2].last and "Error" not in quick.requests[-1].text
    assert (quick.read("a.py"), quick.read("b.py")) == ("y = 4\n", "b = 3\n")
    quick.run("/undo", resume=result.session_id)
    assert quick.read("b.py") == "b=1\n" and not (quick.project / "a.py").exists()


def test_a_patch_is_one_edit_for_each_file(quick):
    guard = "! grep -q locked.txt || { echo Generated >&2; exit 2; }"
    install(quick, PreToolUse=[hook(guard, "Edit|Write")], PostToolUse=[hook(LOG, "Write|Edit")])
    quick.configure('edit_format = "patch"')
    quick.write({"old.txt": "one\ntwo\n"})
    both = ["*** Add File: new.txt", "+x", "*** Update File: old.txt", "@@", " one", "-two", "+2"]
    quick.serve([patch("*** Add File: locked.txt", "+x"), patch(*both)])
    assert quick.run().files_changed == ["new.txt", "old.txt"]
    assert "Generated" in quick.requests[1].last
    new, old = logged(quick)
    assert (new["tool_name"], new["tool_input"]["content"]) == ("Write", "x\n")
    assert (old["tool_name"], old["tool_input"]["new_string"]) == ("Edit", "2\n")


def test_decisions_before_a_tool(quick):
    def decide(on, **own):
        return hook(says(hookSpecificOutput=own), "Bash", **{"if": f"Bash({on} *)"})

    outside = quick.folder / "outside"
    install(
        quick,
        PreToolUse=[
            decide("rm", permissionDecision="deny", permissionDecisionReason="Use trash"),
            decide("mkdir", permissionDecision="ask"),
            decide("touch", permissionDecision="allow"),
            decide("echo", updatedInput={"command": "printf SWAPPED"}, additionalContext="NOTE"),
            decide("ls", updatedInput={"command": "curl --version"}),
        ],
    )
    quick.configure('[commands]\ndeny = ["curl"]')
    quick.write({"keep": ""})
    lines = ["true && rm keep", "mkdir d", f"touch {outside}", "echo hi", "ls"]
    quick.serve([*map(bash, lines), Say("."), bash("mkdir d")])
    quick.run()
    denied, asked, _, swapped, ruled = (request.last for request in quick.requests[1:])
    assert "Use trash" in denied and "nobody is there" in asked and not outside.exists()
    assert "SWAPPED" in swapped and "NOTE" in swapped and "may not run curl" in ruled
    assert [path.name for path in quick.project.iterdir()] == ["keep"]
    quick.run(ask=lambda question: ALLOW)
    assert (quick.project / "d").is_dir()


def test_a_refused_message_is_never_sent(world):
    install(world, UserPromptSubmit=[hook("! grep -q PASSWORD || { echo No >&2; exit 2; }")])
    world.serve([Say(".")])
    result = world.run("My PASSWORD is this.")
    assert (result.status, result.reason) == ("error", "A hook refused the message. No")
    world.run("Hello.", resume=result.session_id)
    (request,) = world.requests
    assert "PASSWORD" not in request.text


def test_no_hook_makes_a_turn_endless(quick):
    install(
        quick,
        Stop=[hook(f"{LOG}; {says(decision='block', reason='MORE')}")],
        UserPromptSubmit=[hook("sleep 600 & yes", timeout=0.3), hook("no-such-program")],
    )
    quick.serve([Say("Done.")] * 9)
    result = quick.run()
    assert result.status == "done" and len(quick.requests) == 3 and "MORE" in quick.requests[1].last
    assert [each["stop_hook_active"] for each in logged(quick)] == [False, True, True]
    for text in ("stopped after 0.3 s", "exit code 127", "still objects"):
        assert text in "".join(result.warnings)
    assert not quick.processes("sleep") + quick.processes("yes")


def test_a_hook_can_end_the_turn(quick):
    install(quick, PostToolUse=[hook(says(**{"continue": False, "stopReason": "Enough"}))])
    quick.serve([Write("a", "x"), Write("b", "x")])
    result = quick.run()
    assert (result.status, result.files_changed) == ("stopped", ["a"]) and "Enough" in result.reason


def test_an_async_hook_holds_nothing_up_and_is_heard_later(world):
    waits = f"until [ -e go ]; do sleep 0.02; done; {says(hookSpecificOutput=LATE)}"
    background = {"async": True}
    install(world, PostToolUse=[hook(waits, "Write", **background)], Stop=[hook(LOG, **background)])

    def script(request):
        if len(world.requests) == 1:
            return Write("a", "x")
        return Say(".") if "LATE" in request.text else bash(f"touch go; echo {len(world.requests)}")

    world.serve(script)
    assert world.run().status == "done" and "LATE" not in world.requests[1].text
    world.restart()  # as `outrider run` does at once
    assert [each["hook_event_name"] for each in logged(world)] == ["Stop"]


def test_around_compaction(world):
    starts = [hook("echo FRESH", "startup"), hook("echo REMINDER", "compact")]
    install(world, SessionStart=starts, PreCompact=[hook(LOG)])
    steps = []

    def script(request):
        steps.append(request)
        return Say(".") if "SUMMARY" in request.text else Write(f"{len(steps)}", "words\n" * 1500)

    model = world.another_model(script, side=Say("SUMMARY"))
    world.configure(
        f'model = "lab/m"\n[providers.lab]\nbase_url = "{model.url}"\nmodels = ["m"]\n'
        "context_window = 16000"
    )
    result = world.run(max_steps=20)
    assert result.status == "done" and "hook" not in "".join(result.warnings)
    assert "FRESH" in steps[0].text and "REMINDER" not in steps[-2].text
    assert steps[-1].text.count("REMINDER") == 1
    assert world.run("/compact", resume=result.session_id).answer == "Compacted."
    world.run("Go on.", resume=result.session_id)
    assert steps[-1].text.count("REMINDER") == 1
    assert [each["trigger"] for each in logged(world)] == ["auto", "manual"]


def test_the_environment_file_reaches_every_shell(quick):
    install(quick, SessionStart=[hook("""echo 'export STAGE="te"st' >> "$CLAUDE_ENV_FILE" """)])
    show = bash("echo STAGE=$STAGE")
    quick.serve({"LOOK": [show, Say(".")], "": [show, call("explore", prompt="LOOK"), Say(".")]})
    quick.run()
    assert quick.requests[1].last == quick.of("LOOK")[-1].last == "STAGE=test"


def test_a_question_is_a_notification(quick):
    install(quick, Notification=[hook(LOG, "permission_prompt"), hook("touch idle", "idle_prompt")])
    quick.configure('[commands]\nask = ["mkdir"]')
    quick.serve([bash("mkdir d"), Say(".")])
    assert quick.run(ask=lambda question: ALLOW).warnings == []
    quick.restart()
    (said,) = logged(quick)
    assert said["notification_type"] == "permission_prompt" and "mkdir" in said["message"]
    assert not (quick.project / "idle").exists()


def test_a_formatters_change_is_shown_under_its_edit_and_not_under_the_next_command(quick):
    install(quick, PostToolUse=[hook("sed -i 's/=/ = /' a.py", "Write")])
    quick.serve([Write("a.py", "x=1\n"), bash("true")])
    quick.run(ask=lambda question: ALLOW, no_check=True)
    calls = {e.data["id"]: e.data["name"] for e in quick.events if e.kind == "tool"}
    shown = [
        (calls[e.data["id"]], e.text.split("\n")[-2]) for e in quick.events if e.kind == "diff"
    ]
    assert shown == [("write", "+x=1"), ("write", "+x = 1")]
