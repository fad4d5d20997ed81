"""`outrider web` in real Chromium. The tests share one server, and each has a chat of its own."""

import contextlib
import http.client
import json
import re
import sys
import threading
import tomllib
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest
from page import expect
from world import BUG, FIX, TEST, call

from outrider.testing import Billed, Calls, Edit, HttpError, Read, Say, Stall, Write

FLASH, PRO = "deepseek-official/deepseek-flash", "deepseek-official/deepseek-v4-pro"
AGENT = json.dumps([sys.executable, "-m", "outrider.testing.acp_agent"])
KEY = "sk-scripted-0123456789"
MARKUP = "<img src=x onerror=window.hacked=1>"


def test_a_role_picked_by_keyboard_on_a_blank_chat_is_on_the_wire_and_lasts(site):
    chat, keyboard = site.chat, site.chat.page.keyboard
    site.script(ADVISE=[Say("Use a queue."), Say("Still me.")])
    chat.choose_mode("solo")
    expect(chat.picker).to_have_count(0)
    chat.choose_mode("anchored")
    chat.choose_mode("opencode-omo")
    expect(chat.picker).to_have_text("sisyphus")
    chat.picker.focus()
    keyboard.press("Enter")
    expect(chat.page.get_by_role("menuitem", name="oracle")).to_contain_text("deepseek-v4-pro")
    focused = "document.activeElement.innerText"
    assert any(
        keyboard.press("ArrowDown") or chat.page.evaluate(focused).startswith("oracle")
        for _ in range(20)
    )
    keyboard.press("Enter")
    expect(chat.picker).to_have_text("oracle")
    chat.say("ADVISE me")
    chat.sees("Use a queue.")
    chat.page.reload()
    expect(chat.picker).to_have_text("oracle")
    chat.say("/role hephaestus")
    expect(chat.picker).to_have_text("hephaestus")
    chat.say("And you?")
    chat.sees("Still me.")
    first, second = site.requests("ADVISE")
    assert "Oracle" in first.system and first.model == "deepseek-v4-pro"
    assert "edit" not in first.tool_names and first.messages[-1].count("ADVISE me") == 1
    assert "Hephaestus" in second.system and "Oracle" not in json.dumps(second.body)
    assert not any(key.startswith("dsh_") for key in first.body)
    assert not any(request.side for request in site.world.model.requests)
    assert not site.world.model.strays


def test_a_fallback_saved_in_settings_is_taken_and_shown(site):
    chat, world = site.chat, site.world
    world.configure("# Mine.\n[roles.sisyphus]\nmax_steps = 50 # enough\n")
    form = chat.settings("Roles").locator("[data-name=sisyphus]")
    form.locator("summary").click()
    chat.button("Add a fallback").click()
    chat.button("Cancel").click()
    expect(chat.button("Save")).to_be_disabled()
    for number, model in enumerate((FLASH, PRO), 1):
        chat.button("Add a fallback").click()
        form.get_by_label(f"Fallback {number}").select_option(model)
    chat.button(f"Move {PRO} up").click()
    expect(form.get_by_label("Fallback 1")).to_have_value(PRO)
    expect(chat.button(f"Move {PRO} up")).to_be_focused()
    chat.button(f"Remove {FLASH}").click()
    form.get_by_label("Model", exact=True).select_option("session")
    form.get_by_label("Effort", exact=True).select_option("low")
    form.get_by_label("Ultrawork effort").select_option("max")
    form.get_by_label("Step limit").fill("-3")
    chat.button("Delegation").click()
    chat.button("Roles").click()
    expect(form.get_by_role("status")).to_have_text("Not saved yet")
    chat.button("Save").click()
    expect(form.get_by_role("alert")).to_contain_text("Step limit: It must be a whole number")
    assert "fallbacks" not in (world.home / "config.toml").read_text()
    form.get_by_label("Step limit").fill("40")
    chat.page.keyboard.press("Enter")
    chat.sees("Saved.")
    saved = (world.home / "config.toml").read_text()
    assert "# Mine." in saved and "max_steps = 40 # enough" in saved
    assert tomllib.loads(saved)["roles"]["sisyphus"] == {
        "max_steps": 40,
        "fallbacks": [PRO],
        "model": "session",
        "effort": "low",
        "ultrawork": {"effort": "max"},
    }
    world.configure(f"fallback_cooldown = 0\n{saved}")  # the other tests need that model
    chat.page.keyboard.press("Escape")
    site.script(FLAKY=[HttpError(503), Say("Second choice.")])
    chat.say("FLAKY")
    chat.sees("Second choice.")
    failed, answered = site.requests("FLAKY")
    assert (failed.model, answered.model) == ("deepseek-flash", "deepseek-v4-pro")
    assert failed.body["output_config"]["effort"] == "low"
    chat.open_team()
    expect(chat.member("sisyphus")).to_contain_text(
        "deepseek-flash failed (SERVER); fell back to deepseek-v4-pro"
    )


def test_a_setting_applies_to_the_next_step_and_a_broken_page_is_contained(site):
    chat, saved = site.chat, threading.Event()
    site.script(SLOWLY=[Stall(until=saved, then=Read("prices.py")), Say("Read it.")])
    chat.say("SLOWLY")
    site.world.model.wait_for(lambda request: "SLOWLY" in request.last)
    page = chat.settings("Roles")
    for name in ("sisyphus", "quick"):
        form = page.locator(f"[data-name={name}]")
        form.locator("summary").press("Enter")
        form.get_by_label("Model", exact=True).select_option(PRO)
        form.get_by_role("button", name="Save").press("Enter")
        expect(form.get_by_role("status")).to_have_text("Saved.")
        expect(form.get_by_role("button", name="Save")).to_be_focused()
    assert PRO in site.world.cli("config", "get", "categories.quick.model").stdout

    def spoil(route):
        if '"agents"' not in route.request.post_data:
            return route.fallback()
        reply = route.fetch().json()
        reply["result"]["value"]["value"] = {"agents": [{}]}
        return route.fulfill(json=reply)

    chat.page.route("**/outriderApi/call", spoil)
    chat.button("Delegation").click()
    chat.sees("This part of Outrider failed")
    chat.page.unroute("**/outriderApi/call")
    chat.page.keyboard.press("Escape")
    saved.set()
    chat.sees("Read it.")
    assert [r.model for r in site.requests("SLOWLY")] == ["deepseek-flash", "deepseek-v4-pro"]


def test_the_team_is_live_survives_a_reload_and_can_be_stopped(site):
    chat, world = site.chat, site.world
    world.configure(
        '[roles.explore]\ndeny_tools = ["retired_tool", "grep"]\n'
        f"[agents.opencode]\ncommand = {AGENT}\n"
        + "".join(f'[prices."{m}"]\ninput = 1\ncached = 0\noutput = 0\n' for m in (FLASH, PRO))
    )
    todos = [{"content": MARKUP, "status": "in_progress"}, {"content": "b", "status": "completed"}]
    background = {"run_in_background": True, "description": MARKUP}
    start = Calls(
        call("todo_write", todos=todos),
        call("task", subagent_type="explore", prompt="SEARCH", **background),
        call("task", subagent_type="oracle", prompt="PONDER", **background),
        call("subagent_opencode", prompt="say Begun; stall"),
    )
    site.script(
        SEARCH=[Billed(call("bash", command="sleep 600"), input=250_000, cached=750_000)],
        PONDER=[Billed(Read("prices.py"), input=500_000), Stall("Hmm")],
        LEAD=[Billed(start, input=1_000_000), *[Billed(Say(f"Waiting. {MARKUP}"), output=1)] * 9],
    )
    chat.say(f"LEAD {MARKUP}")
    chat.open_team()
    expect(chat.member("oracle")).to_contain_text("Writing…")  # until it counts as silent
    expect(chat.member("explore")).to_contain_text("bash sleep 600")
    chat.page.reload()
    chat.open_team()
    expect(chat.member("explore")).to_contain_text(re.compile(f"{MARKUP}.*75% cached · .0.25"))
    expect(chat.member("oracle")).to_contain_text(re.compile("(Writing…|silent).*deepseek-v4-pro"))
    expect(chat.panel.locator("header")).to_contain_text("$1.75")
    expect(chat.panel.get_by_role("row").filter(has_text="oracle")).to_contain_text("$0.50")
    for role in ("explore", "opencode"):
        chat.member(role).get_by_role("button").click()
        expect(chat.member(role)).to_contain_text("Stopped")
    world.model.wait_for(lambda request: request.text.count(": stopped; task_id") == 2)
    expect(chat.member("oracle")).to_contain_text("Working")
    expect(chat.strip).to_contain_text(f"To-do 1/2{MARKUP}")
    chat.button("Stop all").click()
    expect(chat.panel.get_by_text("Stopped", exact=True)).to_have_count(4)
    expect(chat.strip).to_contain_text(re.compile("Stopped.*To-do 1/2"))
    chat.idle()
    chat.unfold("oracle")
    card = chat.page.locator(".or-card").filter(has_text="oracle").first
    expect(card).to_contain_text(re.compile(f"{MARKUP}.*deepseek-v4-pro.*Stopped"))
    assert "grep" not in site.requests("SEARCH")[0].tool_names
    assert not world.survivors(world.processes("sleep"))


def test_edits_the_check_and_undo_are_shared_with_the_command_line(site):
    chat, world, name = site.chat, site.world, f"{MARKUP}.txt"
    world.write({"leak": KEY})
    world.configure(f'check = "{TEST}"\n')
    edits = Calls(Edit("prices.py", BUG, FIX), Write(name, MARKUP))
    site.script(REPAIR=[Read("prices.py"), edits, Say("Repaired."), Write("more", "x")])
    chat.say("REPAIR it")
    expect(chat.strip).to_contain_text(re.compile(f"{MARKUP}.*Verified"))
    chat.idle()
    chat.unfold("prices.py")
    expect(chat.page.locator("[data-line=added]")).to_contain_text([FIX.strip(), MARKUP])
    assert "REPAIR it" in world.cli("runs").stdout
    chat.button("Undo").click()
    chat.button("Redo").click()
    expect(chat.strip).to_contain_text(re.compile("Redid the changes to .*Changed .*Verified"))
    chat.button("Undo").click()
    expect(chat.strip).to_contain_text(re.compile("Undid the changes to .*Check stale"))
    expect(chat.strip).not_to_contain_text("Changed")
    assert BUG in world.read("prices.py") and not (world.project / name).exists()
    assert world.cli("redo").returncode == 0 and FIX in world.read("prices.py")
    chat.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(chat.strip).to_contain_text("Verified")
    world.write({"prices.py": "def discounted(*_):\n    assert False, open('leak').read()\n"})
    expect(chat.strip).to_contain_text("Check stale")  # with no event from the window
    chat.say("Go on.")
    expect(chat.strip).to_contain_text(re.compile("Failing before too: .*Check failing"))
    chat.idle()
    chat.button("Details").click()
    expect(chat.strip.locator("pre")).to_contain_text(re.compile("AssertionError.*redacted", re.S))
    assert KEY not in chat.page.content()
    chat.unfold("The user undid")
    assert "The user undid" in site.requests("REPAIR")[3].last


def test_plans_commands_limits_and_errors_are_shown(site):
    chat, world = site.chat, site.world
    world.write({".omo/plans/tidy.md": "# Tidy\n- [x] Sweep\n- [ ] Mop\n"})
    site.script(Atlas=[Say("Shall I mop?"), HttpError(400, message="Bad weather")])
    chat.say("/start-work tidy")
    chat.sees("Shall I mop?")
    chat.idle()
    expect(chat.strip).to_contain_text("Plan 1/2Mop")
    expect(chat.picker).to_have_text("atlas")
    site.script(Atlas=[HttpError(401)])
    chat.say("Yes.")
    expect(chat.strip).to_contain_text("The key was refused")
    chat.idle()
    world.configure("budget_usd = 0.000001\n")
    chat.say("Again.")
    chat.page.get_by_text("Stop here").click()
    chat.submit_answer()
    expect(chat.strip).to_contain_text(re.compile("Limit reached.*budget.*to go on"))
    chat.sees("Ended early")
    chat.idle()
    expect(chat.page.get_by_text("UNKNOWN")).to_have_count(0)
    world.configure("budget = 1\n")
    chat.say("Once more.")
    expect(chat.flow).to_contain_text(re.compile("config.toml.*budget.*Once more"))
    chat.idle()
    assert len(site.requests("Atlas")) == 2
    world.configure("[roles.atlas]\ndisabled = true\n")
    chat.page.reload()
    chat.picker.click()
    chat.page.get_by_role("menuitem", name="oracle").click()
    expect(chat.picker).to_have_text("oracle")
    chat.say("Mended.")
    asked = world.model.wait_for(lambda request: "Mended." in request.last)
    assert "Oracle" in asked.system and asked.text.count("Once more.") == 1


def test_the_access_mode_chosen_in_dsh_holds(site):
    chat = site.chat
    site.script(CAREFULLY=[call("bash", command="echo a > shell.txt"), Write("asked.txt", "b")])
    chat.page.get_by_role("button", name="Access mode").click()
    chat.page.get_by_role("menuitem", name="Read Only").click()
    chat.page.get_by_role("button", name="Access mode, current: Read Only").wait_for()
    chat.say("CAREFULLY")
    chat.sees("Write asked.txt?")
    assert not (site.world.project / "asked.txt").exists()
    chat.button("Allow").click()
    chat.sees("Done.")
    assert site.world.read("asked.txt") == "b" and not (site.world.project / "shell.txt").exists()


def test_solo_shows_its_round(site):
    chat, hold = site.chat, threading.Event()
    found = f"TARGET TESTS: all\nTEST COMMAND: {TEST}\nROOT CAUSE: prices.py"
    lead = [call(f"subagent_{name}", prompt=name.upper()) for name in ("explore", "editor")]
    site.script(ALONE=lead, EXPLORE=[Say(found)], EDITOR=[Stall(until=hold)])
    chat.choose_mode("solo")
    chat.say("ALONE")
    expect(chat.strip).to_contain_text("Round 1/5")
    chat.open_team()
    expect(chat.member("solo-editor")).to_contain_text("Working")
    chat.button("Stop all").click()
    expect(chat.strip).to_contain_text("Stopped")
    assert "bash" not in site.requests("ALONE")[0].tool_names


def test_delegation_settings_probes_and_history_keep_secrets(site):
    chat, world, received = site.chat, site.world, []
    world.configure(f'[agents.opencode]\ncommand = {AGENT}\nenv = {{ OLD = "old-secret" }}\n')
    assert world.cli("delegate", "say Hello").stdout == "Hello\n"
    chat.page.on("requestfinished", received.append)
    page = chat.settings("Delegation")
    expect(page.get_by_role("row").nth(1)).to_contain_text(re.compile("say Hello.*scripted/small"))
    chat.button("Refresh list").click()
    expect(page.locator("datalist option")).to_have_count(2)
    page.get_by_label("Model", exact=True).fill("scripted/large")
    page.get_by_label("Edits and commands").select_option("reject")
    page.get_by_label("Deadline").fill("90")
    page.get_by_label("Variable name").fill("NEW")
    page.get_by_label("Value", exact=True).first.fill("new-secret")
    chat.button("Save").click()
    chat.sees("Saved.")
    chat.button("Check health").click()
    chat.sees("is ready. Model: scripted/large.")
    chat.button("Test model").click()
    chat.sees("scripted/large answered")
    saved = tomllib.loads((world.home / "config.toml").read_text())["agents"]["opencode"]
    assert saved["env"] == {"OLD": "old-secret", "NEW": "new-secret"}
    assert (saved["permission"], saved["deadline"]) == ("reject", 90)
    page.get_by_label("Working directory").fill("nowhere")
    chat.button("Save").click()
    chat.sees("Saved.")
    expect(page).not_to_contain_text("answered in")
    chat.button("Check health").click()
    expect(page.get_by_role("alert")).to_contain_text(f"{world.project}/nowhere is not a directory")
    page.get_by_label("Working directory").fill("")
    page.get_by_label("Command", exact=True).first.fill("no-such-agent acp")
    chat.button("Save").click()
    chat.button("Check health").click()
    expect(page.get_by_role("alert")).to_contain_text("no-such-agent")
    ours = [request.response().text() for request in received if "outriderApi" in request.url]
    assert len(ours) > 5
    assert not re.search("(old|new)-secret", "".join([*ours, chat.page.content()]))


def test_the_gateway_wants_the_cookie_and_reaches_only_the_pages_methods(site):
    url = site.url.partition("/?")[0] + "/api/outriderApi/call"
    with site.chat.page.expect_request(
        lambda r: r.url == url and '"agents"' in r.post_data
    ) as sent:
        site.chat.settings("Delegation")
    body = sent.value.post_data
    request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(request)
    with site.chat.page.expect_websocket() as opened:
        site.chat.page.reload()
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    stream = urlsplit(opened.value.url)
    with contextlib.closing(http.client.HTTPConnection(stream.netloc)) as connection:
        connection.request("GET", stream.path, headers=upgrade)
        assert connection.getresponse().status == 401
    site.chat.picker.wait_for()
    post = site.chat.context.request.post
    foreign = {"Origin": "http://elsewhere.invalid"}
    assert post(url, data=json.loads(body), headers=foreign).status == 403
    assert "opencode" in post(url, data=json.loads(body)).text()
    assert (
        "no method 'page.tool'" in post(url, data=json.loads(body.replace("agents", "tool"))).text()
    )
