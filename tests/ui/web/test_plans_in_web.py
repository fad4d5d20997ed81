"""Plan mode, a command and an MCP tool in dsh's web UI."""

import json
import sys

import notes_server
from page import Chat, address
from playwright.sync_api import expect
from world import call

from outrider.hosts.dsh.minimal import minimal
from outrider.testing import Edit, Say, Write

PLAN = "# Tidy up\n\n- [ ] 1. Sweep the floor"
SAVED = ".omo/plans/tidy-up.md"


def test_a_plan_is_approved_and_carried_out_in_the_browser(browser, world):
    command = [sys.executable, notes_server.__file__, "${workspaceFolder}/notes.txt"]
    world.configure(f"[mcp.notes]\ncommand = {json.dumps(command)}")
    world.serve(
        [
            Write("early.txt", "x"),
            call("tool", name="exit_plan_mode", arguments={"plan": PLAN}),
            Say("Planned it."),
            call("tool", name="mcp__notes__add_note", arguments={"text": "swept"}),
            Edit(SAVED, "[ ]", "[x]"),
            Say("Swept it."),
            Say("Refactored it."),
        ]
    )
    url = address(world.start("web", "--no-open", "--port", "0"))
    chat = Chat(browser, url)
    chat.say("/plan tidy up")
    chat.sees("Sweep the floor")
    chat.button("Allow").click()
    chat.sees("Planned it.")
    chip = chat.page.get_by_role("button", name="Plan mode on")
    expect(chip).to_have_count(0)
    chat.say("/plan on")
    expect(chip).to_be_visible()
    chat.say("/start-work tidy")
    chat.sees("Swept it.")
    chat.idle()
    chat.page.reload()
    expect(chat.strip).to_contain_text("Plan 1/1")
    expect(chip).to_have_count(0)
    chat.say("/refactor broom.py --scope=file")
    chat.sees("Refactored it.")
    expect(chat.strip).not_to_contain_text("Plan")
    assert not (world.project / "early.txt").exists()
    assert "[x] 1." in world.read(SAVED) and world.read("notes.txt") == "swept\n"
    assert "You are Atlas" in world.requests[3].system
    refactor = world.requests[-1].last
    assert "Skill refactor" in refactor and "broom.py --scope=file" in refactor


def test_a_branch_keeps_the_role_plan_mode_and_the_anchoring_phase(browser, world):
    world.serve([Say("First answer."), Write("early.txt", "x"), Say("Second answer.")])
    chat = Chat(browser, address(world.start("web", "--no-open", "--port", "0")))
    chat.choose_mode("anchored")
    chat.say("/role hephaestus")
    expect(chat.picker).to_contain_text("hephaestus", ignore_case=True)
    chat.say("/plan tidy up")
    chat.branch_at("First answer.")
    chat.say("Go on.")
    chat.sees("Second answer.")
    chat.idle()
    branch = world.requests[1]
    assert branch.system.startswith(f"{minimal().persona}\n\nYou are Hephaestus")
    assert "First answer." in branch.text and "<system>" not in branch.text
    assert len(world.json("runs")) == 2 and list(world.project.iterdir()) == []
