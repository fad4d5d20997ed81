"""Plan mode, a command and an MCP tool in dsh's web UI."""

import json
import sys

import notes_server
from page import Chat, address
from world import call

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
    chat.page.get_by_text("Allow", exact=True).click()
    chat.submit_answer()
    chat.sees("Planned it.")
    chat.say("/start-work tidy")
    chat.sees("Swept it.")
    chat.say("/refactor broom.py --scope=file")
    chat.sees("Refactored it.")
    assert not (world.project / "early.txt").exists()
    assert "[x] 1." in world.read(SAVED) and world.read("notes.txt") == "swept\n"
    assert "You are Atlas" in world.requests[3].system
    refactor = world.requests[-1].last
    assert "Skill refactor" in refactor and "broom.py --scope=file" in refactor
