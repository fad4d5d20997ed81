"""`--mode anchored`."""

from pathlib import Path

import pytest
from world import call, editor, opens

import outrider
from outrider.hosts.dsh.minimal import minimal
from outrider.testing import Bash, Calls, Cut, HttpError, Read, Say

RULE = "Always indent with tabs."
LOCAL = '[providers.local]\nbase_url = "{}/v1"\nmodels = ["DeepSeek-V4-Mini", "qwen"]\n'


def promoted(request):
    return request.system.startswith(f"{minimal().persona}\n\nYou are Sisyphus")


def test_request_one_is_minimal_and_the_first_call_promotes(world):
    world.write({"AGENTS.md": RULE, "a.txt": b"\xef\xbb\xbfone\r\ntwo\r\n", "sub/b.txt": "b"})
    change = editor("str_replace", str(world.project / "a.txt"), old_str="one", new_str="1")
    later = Calls(
        editor("insert", "a.txt", insert_line=2, new_str="three", view_range=None),
        editor("create", "c.txt", file_text="c\n"),
        editor("create", "a.txt", file_text="lost"),
        editor("create", "../outside.txt", file_text="x"),
        editor("view", "a.txt", view_range=[2, -1]),
        editor("view", "."),
    )
    world.serve([change, change, later, Say("Changed."), Say("Plain.")])
    result = world.run("Change it.", mode="anchored")
    world.run()
    first, second, third, fourth, default = world.requests
    assert opens(first) and first.messages == ["<user>Change it."]
    assert first.tools[1]["parameters"] == minimal().editor.parameters
    assert first.tools[0]["description"] == minimal().bash.description

    assert second.system == f"{minimal().persona}\n\n{default.system}"
    assert second.tool_names == default.tool_names
    assert "Nothing was written" in second.last and RULE in second.last
    assert "Environment:" in second.last and "<system>" not in second.text
    assert third.extends(second) and fourth.extends(third) and fourth.text.count(RULE) == 1

    assert (world.project / "a.txt").read_bytes() == b"\xef\xbb\xbf1\r\ntwo\r\nthree\r\n"
    assert result.files_changed == ["a.txt", "c.txt"]
    assert not (world.folder / "outside.txt").exists()
    for shown in ("never overwrites", "2|two\n3|three", "sub/b.txt"):
        assert shown in fourth.last


def test_the_runtimes_words_are_not_in_the_package(world):
    preset = minimal()
    texts = [preset.persona, *(t.description.splitlines()[1] for t in (preset.bash, preset.editor))]
    files = [p for p in Path(outrider.__file__).parent.rglob("*") if p.is_file()]
    assert not [p for p in files if any(text.encode() in p.read_bytes() for text in texts)]


def test_failures_do_not_promote_and_a_resume_keeps_the_phase(world):
    world.write({"AGENTS.md": RULE})
    world.configure("[roles.sisyphus]\nfallbacks = []")
    world.serve([Cut("Half"), HttpError(400), Say("Hello."), Say("Again.")])
    failed = world.run(mode="anchored")
    assert failed.status == "error"
    for _ in range(2):
        world.restart()
        assert world.run("Go on.", resume=failed.session_id).status == "done"
    *attempts, last = world.requests
    assert len(attempts) == 3 and all(opens(r) and RULE not in r.text for r in attempts)
    assert promoted(last) and last.text.count(RULE) == 1


def test_compaction_begins_a_new_epoch_and_its_own_request_is_left_alone(world):
    world.write({"AGENTS.md": RULE, "big.txt": "some words\n" * 240})
    todo = call("todo_write", todos=[{"content": "the-item", "status": "completed"}])
    world.serve([Bash("true"), todo, Read("big.txt"), Say("Read."), Say("Early."), Say("Late.")])
    id = world.run(mode="anchored").session_id
    before = world.requests[-1]
    world.restart()
    assert world.run("/compact", resume=id).answer == "Compacted."
    (summary,) = (request for request in world.model.requests if request.compaction)
    assert (summary.system, summary.tools) == (before.system, before.tools)
    assert world.run("Next.", resume=id).answer == "Late."
    reopened, after = world.requests[-2:]
    assert opens(reopened) and RULE not in reopened.text and "Environment" not in reopened.text
    assert promoted(after) and RULE in after.last and "the-item" in after.last


def test_a_subagent_keeps_its_own_prompt_and_a_fork_keeps_the_phase(world):
    fork = call("subagent_fork", prompt="Recall")
    lead = [Bash("true"), call("explore", prompt="SEARCH"), Say("Found."), fork]
    world.serve({"SEARCH": [Say("There.")], "": lead})
    world.run("Again.", resume=world.run(mode="anchored").session_id)
    child, forked = world.requests[2], world.requests[5]
    assert child.system.startswith("You are Explore") and "grep" in child.tool_names
    assert "Recall" in forked.last and promoted(forked)
    assert promoted(world.requests[-1])


def test_only_matching_models_are_anchored_and_a_fallback_stays_minimal(quick):
    local = quick.another_model([])
    fallback = '[roles.sisyphus]\nfallbacks = ["local/DeepSeek-V4-Mini"]\n'
    quick.configure(LOCAL.format(local.url) + fallback)
    quick.serve([HttpError(429)])
    for mode in ("anchored", "opencode-omo"):
        quick.run(mode=mode, model="local/qwen")
    assert local.steps[0].prompt == local.steps[1].prompt

    quick.run(mode="anchored")
    assert opens(quick.requests[0]) and opens(local.steps[2])
    assert local.steps[2].messages == ["<user>Do the task."]

    quick.configure(LOCAL.format(local.url) + '[anchoring]\nmodels = ["QW*"]')
    quick.run(mode="anchored", model="local/qwen")
    assert opens(local.steps[3])


def test_a_chosen_role_and_a_command_reach_request_one(quick):
    quick.write({".outrider/commands/greet.md": "Greet $ARGUMENTS warmly.", "AGENTS.md": RULE})
    quick.serve([Say("Hi."), editor("create", "x.txt", file_text="x")])
    quick.run("/greet Ann", mode="anchored")
    quick.run(mode="anchored", role="oracle")
    command, role, refused = quick.requests
    assert opens(command) and "Greet Ann warmly." in command.text and RULE not in command.text
    assert opens(role) and "You are Oracle" in role.text
    assert "may not edit" in refused.last and not (quick.project / "x.txt").exists()
    quick.run("/plan a greeting", mode="anchored")
    assert opens(quick.requests[-1]) and "Plan mode is on" in quick.requests[-1].text


@pytest.mark.parametrize("api", ["openai-completions", "openai-responses", "anthropic-messages"])
def test_an_epoch_on_the_wire_of_each_dialect(world, api):
    world.write({"AGENTS.md": RULE, "big.txt": "some words\n" * 240})
    lead = [HttpError(400), Read("big.txt"), call("explore", prompt="SEARCH"), Say("Read.")]
    local = world.another_model({"SEARCH": [], "": lead})
    url = local.url if api == "anthropic-messages" else f"{local.url}/v1"
    world.configure(
        f'model = "local/deepseek-v4"\n[providers.local]\napi = "{api}"\nbase_url = "{url}"\n'
        'models = ["deepseek-v4", "qwen"]'
    )
    id = world.run(mode="anchored").session_id
    world.run("Again.", resume=id)
    world.restart()
    for task in ("More.", "/compact", "Next."):
        world.run(task, resume=id)
    world.run(mode="anchored", model="local/qwen")
    failed, retry, second, child, _, resumed, reopened, other = local.steps
    assert all(opens(r) and RULE not in r.text for r in (failed, retry, reopened))
    assert promoted(second) and RULE in second.text and resumed.extends(second)
    assert child.system.startswith("You are Explore") and other.system.startswith("You are Sis")
