"""Choosing a role, what each costs, and the rights that none can shed."""

import re

import pytest
from world import call

from outrider.bench.overhead.tokens import count
from outrider.config.catalog.roles import load_roles
from outrider.testing import Bash, Calls, Say, Write

MODELS = ["deepseek-flash", "gpt-5.5", "claude-opus-4-8", "gemini-3.1-pro", "kimi-k3", "glm-5.2"]


def first_requests(world):
    """Each role's request for `ping`, on each model."""
    server = world.another_model([])
    world.configure(f'[providers.lab]\nbase_url = "{server.url}/v1"\nmodels = {MODELS}')
    roles = [role.name for role in load_roles(world.project).values() if not role.hidden]
    requests = {}
    for model in MODELS:
        for role in roles:
            world.run("ping", role=role, model=f"lab/{model}")
            requests[role, model] = server.steps[-1]
    return requests


def test_every_roles_first_request_is_small_in_every_family(world):
    requests = first_requests(world)
    assert all(request.model == model for (_, model), request in requests.items())
    assert len({request.system for request in requests.values()}) == len(requests) == 14 * 6
    sizes = {key: count(*request.prompt) for key, request in requests.items()}
    limits = {(role, model): 2000 if role == "sisyphus" else 3000 for role, model in sizes}
    assert {key: size for key, size in sizes.items() if size > limits[key]} == {}


def test_a_role_is_chosen_by_flag_or_command_and_is_kept(quick):
    quick.write({".outrider/roles/critic.md": "---\nwrites: nothing\n---\nYou are the Critic."})
    quick.serve([Say("One."), Bash("echo x > memo.txt")])
    session = quick.run(role="Oracle").session_id
    assert "You are Oracle" in quick.requests[0].system
    assert "* oracle" in quick.run("/role", resume=session).answer
    quick.run("/role critic", resume=session)
    quick.restart()
    quick.run(resume=session)
    assert quick.requests[-1].system.startswith("You are the Critic.")
    assert not (quick.project / "memo.txt").exists()
    refused = quick.cli("run", "--role", "orcale", "hi")
    assert refused.returncode == 2 and "'orcale'" in refused.stderr and "oracle" in refused.stderr
    assert len(quick.requests) == 3


@pytest.mark.parametrize(
    ("table", "hint"), [("roles.orcale", "mean oracle?"), ("categories.quik", "mean quick?")]
)
def test_a_misspelt_name_in_the_settings_is_refused(world, table, hint):
    world.configure(f'[{table}]\neffort = "max"')
    refused = world.cli("run", "hi")
    assert refused.returncode == 2 and hint in refused.stderr
    assert f"{world.home / 'config.toml'}: {table} " in refused.stderr


def test_no_child_has_more_rights_than_its_parent(world):
    def attempts(name):
        direct = {"filePath": f"{name}-lookup.txt", "content": "x"}
        shell = Bash(f"echo x > {name}-shell.txt")
        return Calls(call("tool", name="write", arguments=direct), call("write", **direct), shell)

    def follow_up(request):
        return call("task", task_id=re.findall(r"task_id (\w+)", request.text)[0], prompt="Again")

    lead = [
        call("task", subagent_type="hephaestus", prompt="EARLY"),
        Say("Started."),
        follow_up,
        call("subagent_fork", prompt="FORKED"),
        call("workflow", script="return await agent('SCRIPTED')"),
        call("team", members=[{"prompt": "x", "files": ["a"]}]),
        call("ralph", objective="x"),
    ]
    early = [Write("allowed.txt", "x"), Say("Wrote."), attempts("child")]
    early += [call("task", prompt="GRANDCHILD"), call("ralph", objective="x")]
    others = {name: [attempts(name)] for name in ("FORKED", "SCRIPTED", "GRANDCHILD")}
    world.serve({**others, "EARLY": early, "": lead})
    session = world.run(permission="full-access").session_id
    result = world.run(role="athena", resume=session)
    assert [path.name for path in world.project.iterdir()] == ["allowed.txt"]
    assert len(result.agents) >= 5 and not any("Round 1" in r.text for r in world.requests)
    assert sum("sandbox may have refused" in request.last for request in world.requests) == 4


def test_denials_hold_beside_an_unknown_name_and_bind_children(quick):
    quick.configure('[roles.sisyphus]\ndeny_tools = ["retired_tool", "Bash", "oracle"]')
    child = [call("bash", command="touch memo.txt"), Say("child-ran")]
    lead = [
        call("task", prompt="WORK"),
        call("task", subagent_type="oracle", prompt="x"),
        call("workflow", script="return 1"),
    ]
    quick.serve({"WORK": child, "": lead})
    quick.run()
    assert not any("bash" in request.tool_names for request in quick.requests)
    assert "bash is not available" in quick.requests[2].last
    assert "child-ran" in quick.requests[3].last and "Use one of" in quick.requests[4].last
    assert "workflow is not available" in quick.requests[5].last
    assert list(quick.project.iterdir()) == []
