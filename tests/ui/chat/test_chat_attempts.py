"""Attempts in the terminal chat."""

import threading

from terminal import ENTER, Terminal
from world import BUG, FIX, SHOP

from outrider.testing import Edit, Say, Stall

GOOD = Edit("prices.py", BUG, FIX)


def test_the_chat_shows_each_attempt_and_goes_on_with_the_winner(world):
    world.write(SHOP)
    go, first = threading.Event(), iter([True])

    def reply(request):
        if "NEXT" in request.last or "TASK" not in request.text:
            return Say("Noted.")
        if "// 100" in str(request.conversation):
            return Say("Mended.")
        return Stall("Looking. ", go, GOOD) if next(first, None) else Say("No idea.")

    world.serve(reply)
    with Terminal(world, "chat") as chat:
        chat.say("Prices are in cents.", "Noted.")
        chat.idle()
        chat.press("/attempts 2 TASK: fix it.", ENTER)
        chat.until("attempt 1 · ")
        chat.until("attempt 2 · ")
        go.set()
        chat.until("Going on in that attempt's conversation.")
        assert "applied" in chat.text and "no change" in chat.text
        chat.say("NEXT", until="Noted.")
    assert FIX in world.read("prices.py")
    assert all(said in world.requests[-1].text for said in ("in cents", "Mended.", "NEXT"))
