"""Esc during `/attempts`."""

from terminal import ENTER, ESC, Terminal
from world import BUG, FIX, SHOP

from outrider.testing import Edit, Say, Stall


def test_esc_stops_them_all_and_the_chat_goes_on_without_them(world):
    world.write(SHOP)
    script = {"TASK": [Edit("prices.py", BUG, FIX), Stall("Hm. "), Stall("Hm. ")]}
    world.serve(script | {"": [Say("Noted."), Say("Still here.")]})
    with Terminal(world, "chat") as chat:
        chat.say("Prices are in cents.", "Noted.")
        chat.idle()
        chat.press("/attempts 2 TASK: fix it.", ENTER)
        chat.until(lambda: len(world.requests) >= 4)
        chat.press(ESC)
        chat.until("Nothing was applied.")
        chat.idle()
        chat.say("NEXT", "Still here.")
    assert BUG in world.read("prices.py") and "in cents" in world.requests[-1].text
    assert not list((world.folder / "tmp").glob("*/.outrider-attempt"))
