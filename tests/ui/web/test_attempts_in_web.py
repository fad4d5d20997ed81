"""A task that was given to the command line, opened in the page."""

from page import Chat, address, expect
from world import BUG, FIX, SHOP

from outrider.testing import Edit, Say, Stall


def test_the_page_shows_the_attempts_and_goes_on_in_their_mode(world, browser):
    edits = [Edit("prices.py", BUG, FIX), Edit("test_prices.py", "1500", "-3000")]
    world.write(SHOP)

    def mend(request):
        return edits.pop() if request.last.endswith("Fix it.") else Say("Mended.")

    world.serve({"Thanks.": [Stall()], "": mend})
    result = world.json("run", "Fix it.", "--attempts", "2", "--mode", "anchored")
    assert result["status"] == "verified"

    url = address(world.start("web", "--no-open", "--port", "0"))
    chat = Chat(browser, url)
    chat.picker.wait_for()
    chat.page.get_by_role("treeitem", name="Untitled").click()
    table = chat.strip.get_by_role("table", name="Attempts")
    rows = table.locator("tbody tr")
    expect(rows).to_have_count(2)
    cells = rows.filter(has_text="Applied").get_by_role("cell")
    expect(cells).to_contain_text(["deepseek-flash", "Verified", "1", "0", "+1 \u22121", "$0.0"])
    expect(rows.filter(has_text="Weakened tests")).to_contain_text("Needs review")

    chat.button("Undo").click()
    chat.sees("None of them is applied")
    assert BUG in world.read("prices.py")
    chat.say("Thanks.")
    expect(table).to_have_count(0)
    chat.sees("anchored")
    chat.button("Attempts: 2").click()
    expect(rows).to_have_count(2)
    assert chat.errors == []
