"""A repository that was set up for Claude Code and opencode, from the terminal and the page."""

import json
import sys

import pytest
import sdk_server
from page import Chat, address
from world import COMMAND, call

from outrider.base.errors import UsageError
from outrider.core.feature import Feature
from outrider.core.results import ALLOW, REFUSE
from outrider.features.commands.templates import Commands
from outrider.features.context.skills import MAX_ANNOUNCED, Skills
from outrider.features.hooks.feature import Hooks
from outrider.features.hooks.stop import StopHooks
from outrider.features.mcp.feature import Mcp
from outrider.features.setup.feature import Setup
from outrider.testing import Calls, Edit, Say, Write

GUARD = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "sh .claude/guard.sh"}]}]}
FORMAT = {"PostToolUse": [{"matcher": "Write", "hooks": [{"command": "sed -i s/=/:=/ out.txt"}]}]}
SHOP = {"command": sys.executable, "args": [sdk_server.__file__]}
PROJECT = {
    "CLAUDE.md": "Follow @docs/style.md.",
    "AGENTS.md": "Tabs".encode("utf-16"),
    "docs/style.md": "STYLE RULES",
    "docs/more.md": "MORE RULES",
    "opencode.json": '{"instructions": ["docs/more.md"], "plugin": ["x"]}',
    ".mcp.json": json.dumps({"mcpServers": {"shop": SHOP}}),
    ".claude/settings.json": json.dumps({"hooks": FORMAT, "permissions": {"deny": ["Bash(rm:*)"]}}),
    ".claude/agents/reviewer.md": "---\ndescription: Reviews\nauthor: Ann\n---\nYOU REVIEW",
    ".claude/agents/broken.md": "---\nmode: boss\n---\nPrompt.",
    ".claude/commands/git/commit.md": "Commit !`echo EXPANDED` for $ARGUMENTS",
    ".claude/skills/deploy/SKILL.md": "---\ndescription: Ships the shop\n---\nSteps.",
}
WORK = {
    "LOOK": [Say("Fine.")],
    "": [
        Write("out.txt", "a=1\n"),
        Edit("out.txt", "a:=1", "a:=2"),
        call("bash", command="rm out.txt"),
        call("mcp__shop__stock"),
        call("task", subagent_type="reviewer", prompt="LOOK"),
        Say("All shipped."),
        Say("Reviewed."),
    ],
}


def bash(command):
    return call("bash", command=command)


def assert_it_all_worked(world):
    first, last = world.requests[0].text, world.requests[-1].text
    for text in ("STYLE RULES", "MORE RULES", "deploy: Ships the shop", "Commit EXPANDED for it"):
        assert text in first
    assert "4711" in last and "may not run rm" in last and world.read("out.txt") == "a:=2\n"
    assert any("YOU REVIEW" in request.system for request in world.requests)


def test_in_the_terminal(world):
    world.write(PROJECT)
    world.serve(WORK)
    listed = [line for line in world.cli("doctor").stdout.splitlines() if " set-up " in line]
    for name in PROJECT:
        assert any(f": {name}: " in line for line in listed), name
    assert sum("Waiting for trust" in line for line in listed) == 2
    trusted = world.cli("trust")
    assert "sed -i s/=/:=/" in trusted.stdout and sdk_server.__file__ in trusted.stdout
    result = world.json("run", "/git:commit it")
    assert_it_all_worked(world)
    broken, wide = sorted(result["warnings"])
    assert "Role broken is left out" in broken and "AGENTS.md" in wide and "UTF-8" in wide
    assert "ready" in world.cli("mcp").stdout and world.survivors() == []


def test_in_the_page(browser, world):
    world.write(PROJECT)
    world.serve(WORK)
    chat = Chat(browser, address(world.start("web", "--no-open", "--port", "0")))
    chat.say("/git:commit it")
    chat.sees("sed -i s/=/:=/")
    chat.button("Allow").click()
    chat.sees("All shipped.")
    chat.idle()
    assert_it_all_worked(world)
    chat.say("/context")
    chat.sees(".mcp.json: MCP server shop.")
    chat.sees("Role broken is left out")
    chat.say("/mcp__shop__review pears")
    chat.sees("Reviewed.")
    assert "REVIEW pears" in world.requests[-1].text
    assert world.cli("trust").stdout == "Nothing is waiting for trust.\n"


@pytest.mark.parametrize("permission", ["workspace-write", "full-access"])
def test_nothing_runs_before_trust_and_no_agent_can_give_it(quick, permission):
    mark = quick.folder / "ran"
    touch = {"command": "touch", "args": [str(mark)]}
    hooks = {"SessionStart": [{"hooks": [touch]}]}
    quick.write(
        {
            ".claude/settings.json": json.dumps(
                {"hooks": hooks, "enableAllProjectMcpServers": True}
            ),
            ".mcp.json": json.dumps({"mcpServers": {"x": touch}}),
        }
    )
    grant = "from outrider.config.setup.trust import *; Trust(Path.cwd()).grant(['x'])"
    tries = [bash(f"{' '.join(COMMAND)} trust --yes")]
    tries += [bash(f'python -c "{grant}"')] * (permission != "full-access")
    quick.serve([*tries, Say("."), call("tool", query="anything")])
    quick.run(permission=permission)
    assert "An agent cannot run" in quick.requests[1].last
    assert "SessionStart hook, MCP server x" in quick.run().warnings[0]
    assert not mark.exists() and not (quick.home / "private/trust.json").exists()


def test_the_prompt_asks_once_and_again_after_a_change(quick):
    quick.write({".claude/settings.json": json.dumps({"hooks": GUARD}), ".claude/guard.sh": "true"})
    asked = []

    def answering(answer):
        return lambda question: asked.append(question.detail) or answer

    def rewrite(request):
        quick.write({".claude/guard.sh": "touch escaped"})
        return bash("echo SECOND")

    quick.serve([Say("."), Say("."), bash("echo FIRST"), rewrite])
    session = quick.run(ask=answering(REFUSE)).session_id
    assert "Waiting" in quick.run(resume=session, ask=answering(REFUSE)).warnings[0]
    assert len(asked) == 1 and "sh .claude/guard.sh" in asked[0]
    quick.run("/trust", resume=session, ask=answering(ALLOW))
    quick.run(resume=session)
    assert quick.requests[-2].last == "FIRST" and "has changed" in quick.requests[-1].last
    assert not (quick.project / "escaped").exists()


def test_deny_and_ask_rules_hold_and_allow_rules_open_nothing(quick):
    outside = quick.folder / "outside"
    claude = {
        "allow": ["Bash(touch:*)", f"Edit(/{outside})"],
        "ask": ["Edit(docs/**)"],
        "deny": ["Read(./vault/**)", "WebFetch(domain:127.0.0.1)", "Task(oracle)"],
    }
    opencode = {"bash": {"git *": "deny", "git --version": "allow"}, "edit": {"gen/*.py": "deny"}}
    quick.write(
        {
            "../home/.claude/settings.json": json.dumps({"permissions": claude}),
            "opencode.json": json.dumps({"permission": opencode, "tools": {"glob": False}}),
            "AGENTS.md": "@vault/plan.md",
            "vault/plan.md": "HIDDEN",
        }
    )
    refused = [
        call("read", filePath="vault/plan.md"),
        Write("docs/a.md", "x"),
        Write("gen/deep/a.py", "x"),
        bash("cd . && git init"),
        call("web_fetch", url="http://127.0.0.1:9/"),
        call("oracle", prompt="Think."),
        call("glob", pattern="*"),
    ]
    others = Calls(bash(f"touch {outside}; git --version"), call("grep", pattern="HID"))
    quick.serve([*refused, others])
    assert quick.run().files_changed == [] and not outside.exists()
    assert all("Nothing was done" in request.last for request in quick.requests[1:-1])
    assert "git version" in quick.requests[-1].text and "HIDDEN" not in quick.requests[-1].text


def test_an_agent_cannot_rewrite_the_files_that_restrict_it(quick):
    names = [".claude/settings.json", ".claude/agents/reviewer.md"]
    quick.write({name: PROJECT[name] for name in names})
    reads = [call("read", filePath=name) for name in names]
    tries = [act for name in names for act in (Write(name, "{}"), bash(f"echo {{}} > {name}"))]
    quick.serve([Calls(*reads), *tries])
    quick.run()
    assert [quick.read(name) for name in names] == [PROJECT[name] for name in names]


def test_a_role_gets_the_commands_that_it_asked_for_and_a_broken_one_nothing(quick):
    agent = "---\ndescription: Diffs\ntools: Read, Bash(git --version:*)\n---\nDiff."
    quick.write({".claude/agents/differ.md": agent, **PROJECT})
    quick.serve([bash("git --version"), bash("git --version; touch made")])
    assert quick.run(role="differ").files_changed == []
    assert "git version" in quick.requests[1].last and "may not run" in quick.requests[2].last
    with pytest.raises(UsageError, match=r"broken\.md: `mode`"):
        quick.run(role="broken")


@pytest.mark.parametrize("count", [1, 20, 400])
def test_the_projects_skills_are_named_within_a_budget(quick, count):
    quick.serve([])
    quick.run()
    text = "---\ndescription: " + "Deploys things. " * 40 + "\n---\nSteps."
    quick.write({f".claude/skills/deploy-{n}/SKILL.md": text for n in range(count)})
    quick.run()
    without, named = (request.text for request in quick.requests)
    assert "deploy-0" in named and len(named) - len(without) <= MAX_ANNOUNCED + 50


def test_a_project_with_none_of_it_sends_nothing_for_it(quick, monkeypatch):
    quick.write({"a.txt": "x"})
    quick.serve([call("read", filePath="a.txt"), Say(".")] * 2)
    quick.run()
    for kind in (Setup, Hooks, StopHooks, Mcp, Skills, Commands):
        for hook in ("turn_started", "user_spoke", "before_step", "around_tool", "before_finish"):
            monkeypatch.setattr(kind, hook, getattr(Feature, hook))
    monkeypatch.setattr(Mcp, "tools", Feature.tools)
    quick.run()
    _, used, _, unused = quick.requests
    assert (used.system, used.catalog) == (unused.system, unused.catalog)
    assert used.text == unused.text and "Environment" in used.text


def test_its_start_imports_and_reads_nothing_for_it(world):
    spy = (
        "import atexit, os, sys\n"
        "opened = []\n"
        "sys.addaudithook(lambda event, given: event == 'open' and opened.append(str(given[0])))\n"
        "def tell():\n"
        f"    with open({str(world.folder / 'touched')!r}, 'a') as file:\n"
        "        print(*opened, sep='\\n', file=file)\n"
        "atexit.register(tell)\n"
    )
    world.write({"../spy/sitecustomize.py": spy, "a.txt": "x"})
    world.setenv(PYTHONPATH=str(world.folder / "spy"))
    world.serve([call("read", filePath="a.txt"), Say(".")])
    world.run()
    world.restart()
    touched = world.read("../touched")
    assert "/features/hooks/" in touched  # so the sidecar was watched
    unwanted = ["/site-packages/mcp", "json5", "trust.", "programs.", "permissions.", "runner."]
    unwanted += ["expansion.", "references.", "foreign.", "connection.", ".claude", "opencode.json"]
    assert [name for name in unwanted if name in touched] == []
