"""What holds in the web UI when the sidecar is restarted or a chat is branched."""

import os

from page import Chat, address
from playwright.sync_api import expect
from world import BUG, SHOP, TEST, call

from outrider.testing import Bash, HttpError, Say, Write


def open_chat(browser, world):
    return Chat(browser, address(world.start("web", "--no-open", "--port", "0")))


def test_a_new_sidecar_does_not_carry_on_the_turn_of_one_that_died(browser, world):
    """It has neither the turn's first snapshot nor its limits, so nothing would be checked."""
    os.mkfifo(world.project / "gate")
    lead = [call("task", prompt="CHILD"), Bash("echo > gate; sleep 600"), Say("All done.")]
    world.serve({"CHILD": [HttpError(400, message="Bad weather")], "": lead})
    chat = open_chat(browser, world)
    chat.say("Work.")
    world.read("gate")
    world.process("outrider.ui.web").kill()
    chat.sees("Outrider was restarted during this turn")
    expect(chat.strip).to_contain_text("Interrupted")
    chat.open_team()
    expect(chat.member("sisyphus-junior")).to_contain_text("Bad weather")
    assert len(world.requests) == 3
    chat.say("Go on.")
    chat.sees("All done.")


def test_a_branch_remembers_that_tests_were_weakened(browser, world):
    world.write(SHOP)
    world.configure(f'check = "{TEST}"')
    loosen = Bash("sed -i 's/1500/-3000/' test_prices.py")
    later = [Say("Hello."), Write("a.txt", "a"), Say("Second answer.")]
    world.serve([loosen, Say("Loosened."), Say("First answer."), *later])
    chat = open_chat(browser, world)
    chat.say("Fix it.")
    chat.branch_at("First answer.")
    chat.say("Hi.")
    chat.sees("Hello.")
    expect(chat.strip).to_contain_text("Needs review")
    chat.say("Go on.")
    chat.sees("Second answer.")
    chat.idle()
    expect(chat.strip).to_contain_text("DiscountTest::test_quarter")
    assert "verified" not in [run["status"] for run in world.json("runs")]
    assert BUG in world.read("prices.py")
