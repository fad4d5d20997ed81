"""The page shows the one verdict, and never an old one as current."""

from page import Chat, address
from playwright.sync_api import expect
from world import BUG, FIX, SHOP, TEST

from outrider.testing import Bash, HttpError, Say


def test_a_gutted_test_is_never_left_verified(browser, world):
    world.write(SHOP)
    world.configure(f'check = "{TEST}"')
    repair = Bash(f"sed -i 's|{BUG.strip()}|{FIX.strip()}|' prices.py")
    gut = Bash("sed -i '/test_quarter/,$d' test_prices.py")
    world.serve([repair, Say("Repaired."), gut, Bash(TEST), HttpError(400), Say("Still here.")])
    chat = Chat(browser, address(world.start("web", "--no-open", "--port", "0")))
    chat.say("Fix it.")
    expect(chat.strip).to_contain_text("Verified")
    chat.say("Tidy the tests.")
    expect(chat.strip).to_contain_text("Failed")
    expect(chat.strip).to_contain_text("Check stale")
    chat.say("Well?")
    expect(chat.strip).to_contain_text("Needs review")
    expect(chat.strip).to_contain_text("DiscountTest::test_quarter")
    chat.say("/accept")
    expect(chat.strip).to_contain_text("Verified")
    expect(chat.strip).not_to_contain_text("Needs review")
