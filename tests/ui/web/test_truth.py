"""What the page says is so: of stops, subagents, verdicts, models and money."""

import json
import re
import sys
import threading
import tomllib

from page import Chat, expect
from world import BUG, FIX, TEST, call

from outrider.testing import Bash, Billed, Calls, Edit, Read, Say, Stall, Write

FLASH, PRO = "deepseek-official/deepseek-flash", "deepseek-official/deepseek-v4-pro"
AGENT = [sys.executable, "-m", "outrider.testing.acp_agent"]


def task(prompt, role="explore"):
    return call("task", subagent_type=role, prompt=prompt)


def width(element):
    return element.evaluate("element => element.getBoundingClientRect().width")


def test_a_stop_keeps_finished_reports_and_the_queue_and_cards_agree_with_the_panel(site):
    chat = site.chat
    site.world.configure("max_parallel = 2\n")
    names = ["SLOW", "QUICK", "STUCK", "LAST"]
    site.script(
        FAN=[Calls(*map(task, names)), Say("Carried on."), Say("Carried on.")],
        SLOW=[Stall("Hmm")],
        QUICK=[Say("It is in prices.py.")],
        STUCK=[Stall("Hmm")],
    )
    chat.say("FAN out")
    chat.open_team()

    def agree(*states):
        rows = [re.compile(f"{name}.*{state}") for name, state in zip(names, states, strict=True)]
        expect(chat.member("explore")).to_contain_text(rows)
        chat.unfold("SLOW")
        expect(chat.page.locator(".or-card > summary")).to_contain_text(rows)

    agree("Working", "Done", "Working", "Waiting to start")
    chat.send("A queued wish")
    chat.sees("A queued wish")
    chat.button("Stop all").click()
    expect(chat.strip).to_contain_text("Stopped")
    chat.idle()
    agree("Stopped", "Done", "Stopped", "Stopped")
    chat.sees("A queued wish")
    chat.say("Carry on")
    chat.sees("Carried on.")
    told = site.requests("FAN")[1].text
    assert re.search(r"done; task_id \w+]\s+It is in prices.py.", told)
    assert len(re.findall(r"task_id \w+ continues", told)) == 2
    site.world.model.wait_for(lambda request: "A queued wish" in request.text)


def test_a_review_shows_its_tests_can_be_accepted_and_goes_stale_in_mid_turn(site):
    chat, hold = site.chat, threading.Event()
    site.world.configure(f'check = "{TEST}"')
    loosen = Bash("sed -i 's/1500/-3000/' test_prices.py")
    site.script(LOOSEN=[loosen, Say("Loosened."), Say("As intended."), Stall(until=hold)])
    chat.say("LOOSEN it")
    expect(chat.strip.locator("dd")).to_contain_text(["DiscountTest::test_quarter"])
    chat.sees("As intended.")
    chat.idle()
    expect(chat.button("Accept")).to_be_visible()
    chat.sees("Sent back by the check")  # though the turn is folded
    chat.open_team()
    lead = chat.member("sisyphus")
    expect(lead).to_contain_text("Needs review")
    chat.button("Accept").press("Enter")
    expect(lead).to_contain_text("Verified")
    expect(lead).not_to_contain_text("/accept")
    site.world.write({"notes.txt": "new"})
    expect(lead).to_contain_text("Check stale")
    (site.world.project / "notes.txt").unlink()
    chat.page.reload()
    expect(chat.strip).to_contain_text("Verified")
    expect(chat.strip).not_to_contain_text("Needs review")
    chat.say("Think.")
    site.world.model.wait_for(lambda request: "Think." in request.last)
    site.world.write({"prices.py": "broken"})
    expect(chat.strip).to_contain_text("Check stale")
    chat.button("Stop all").click()
    expect(chat.strip).to_contain_text(re.compile("Stopped.*Check stale"))


def test_a_subagent_that_is_spoken_to_is_checked_and_can_be_stopped_and_undone(site):
    chat, world = site.chat, site.world
    world.configure(f'check = "{TEST}"')
    fix = [Read("prices.py"), Edit("prices.py", BUG, FIX), Say("Fixed it.")]
    site.script(
        BOSS=[task("HELPER", "sisyphus-junior"), Stall("Hmm")],
        HELPER=[Say("Ready."), *fix, Stall("Hmm")],
    )
    chat.say("BOSS")
    world.model.wait_for(lambda request: "Ready." in request.last)
    chat.open_team()
    chat.button("Stop all").click()
    expect(chat.strip).to_contain_text("Stopped")
    chat.idle()
    chat.page.get_by_role("button", name=re.compile("1 subagent")).click()
    chat.page.get_by_role("treeitem", name=re.compile("sisyphus-junior")).click()
    chat.sees("Ready.")
    chat.say("Fix the discount.")
    chat.sees("Fixed it.")
    expect(chat.strip).to_contain_text("Verified")
    chat.button("Undo").click()
    expect(chat.strip).to_contain_text("Undid the changes to prices.py")
    assert BUG in world.read("prices.py")
    chat.say("Ponder.")
    world.model.wait_for(lambda request: "Ponder." in request.last)
    chat.strip.get_by_role("button", name="Stop", exact=True).click()
    expect(chat.strip).to_contain_text("Stopped")


def test_the_model_that_is_named_is_the_one_that_is_asked(site):
    chat, world = site.chat, site.world
    world.configure("[roles.momus]\ndisabled = true\n")
    world.write({".outrider/config.toml": f'[roles.sisyphus]\nmodel = "{PRO}"\n'})
    page = chat.settings("Roles")
    expect(page.locator("[data-name=momus]")).to_contain_text("Disabled")
    page.locator("[data-name=sisyphus] summary").click()
    expect(page).to_contain_text("settings override: Model.In use: deepseek-v4-pro")
    chat.page.reload()
    button = chat.page.locator("[data-composer-card] button:has([data-model-id])")
    expect(button).to_have_accessible_name(re.compile("Pro"))
    button.click()
    chat.page.get_by_role("menuitem", name=re.compile("^Model")).click()
    chat.page.get_by_role("menuitemradio", name=re.compile("Flash")).click()
    expect(button).to_have_accessible_name(re.compile("Flash"))
    expect(button).to_have_attribute("aria-busy", "false")
    chat.say("WHICH")
    chat.sees("Done.")
    chat.idle()
    (world.project / ".outrider/config.toml").unlink()
    assert [request.model for request in site.requests("WHICH")] == ["deepseek-flash"]
    chat.open_team()
    expect(chat.panel.locator("header p").first).to_have_text(re.compile("1 request$"))


def test_a_long_diff_is_counted_whole_and_a_branch_carries_what_was_spent(site):
    chat = site.chat
    prices = f'[prices."{FLASH}"]\ninput = 1\ncached = 0\noutput = 0\n'
    site.world.configure(f"budget_usd = 1\nno_check = true\n{prices}")
    long = "".join(f"This is line number {n} of a long file.\n" for n in range(3000))
    site.script(
        SPEND=[Billed(Write("long.txt", long), output=1), Billed(Say("Spent."), input=10**6)]
    )
    chat.say("SPEND")
    chat.sees("Spent.")
    chat.idle()
    chat.unfold("long.txt")
    card = chat.page.locator(".or-card", has_text="long.txt")
    expect(card.locator("summary")).to_contain_text("+3000")
    expect(card.locator("pre span").last).to_contain_text("of a long file.")
    expect(card.locator("p")).to_contain_text("more lines are not shown")
    chat.branch_at("Spent.")
    expect(chat.strip).to_contain_text("$1.00")
    chat.say("More.")
    chat.page.get_by_text("Stop here").click()
    chat.submit_answer()
    expect(chat.strip).to_contain_text("Limit reached")
    assert len(site.requests("SPEND")) == 2


def test_an_agent_is_added_and_its_run_is_followed_on_a_narrow_page(site):
    chat, world = site.chat, site.world
    page = chat.settings("Delegation")
    page.get_by_text("Add an agent").click()
    form = page.get_by_role("form", name="Add an agent")
    form.get_by_label("Name").fill("guest")
    form.get_by_label("Command").fill(" ".join(AGENT))
    chat.page.keyboard.press("Enter")
    expect(page.locator("[data-name=guest]")).to_be_visible()
    saved = tomllib.loads((world.home / "config.toml").read_text())
    assert saved == {"agents": {"guest": {"command": AGENT}}}
    world.configure(f"[agents.opencode]\ncommand = {json.dumps(AGENT)}\n")
    running = world.start("delegate", "stall")
    row = page.get_by_role("row").nth(1)
    expect(row).to_contain_text("Working")
    running.kill()
    running.wait()
    expect(row).to_contain_text("Interrupted")
    try:
        chat.page.set_viewport_size({"width": 400, "height": 800})
        chat.until(lambda: width(page.locator("td").first) > 250)
        chat.button("Roles").click()
        page.locator("summary").first.click()
        chat.until(lambda: width(page.get_by_label("Step limit")) > 250)
    finally:
        chat.page.set_viewport_size({"width": 1440, "height": 900})


def test_modes_and_commands_are_described_in_the_pages_language(site, browser):
    chat = Chat(browser, site.url, locale="zh-CN")
    with chat.context:
        chat.picker.wait_for()
        chat.page.get_by_role("button", name="opencode-omo").click()
        chat.sees("主导者可独自工作")
        chat.page.keyboard.press("Escape")
        chat.composer.fill("/undo")
        chat.sees("撤销上一轮的改动")


def test_an_error_from_a_lost_connection_goes_when_it_is_back(site):
    chat, page = site.chat, site.chat.page
    page.add_init_script(
        """const { send } = WebSocket.prototype
        WebSocket.prototype.send = function (data) { send.call((window.socket = this), data) }"""
    )
    page.reload()
    chat.picker.wait_for()
    page.route("**/outriderApi/call", lambda route: route.abort())
    roles = chat.settings("Roles")
    expect(roles.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute("**/outriderApi/call")
    page.evaluate("socket.close()")
    expect(roles).to_contain_text("sisyphus")
    expect(roles.get_by_role("alert")).to_have_count(0)
