"""How `outrider web` starts, ends and starts again."""

import re
import signal
import socket
import threading
from urllib.parse import urlsplit

from hosted import host
from page import Chat, address, expect
from world import call

from outrider.testing import Billed, Calls, HttpError, Say, Stall, Think


def start(world, *arguments, port=0):
    server = world.start(*arguments, "--no-open", "--port", str(port))
    return server, address(server)


def test_a_first_run_asks_for_the_key_and_a_killed_run_goes_on(world, browser, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    key, todos = "sk-typed-0123456789", [{"content": "Sweep", "status": "blocked"}]
    begin = Calls(
        call("todo_write", todos=todos), call("task", subagent_type="explore", prompt="SEARCH")
    )
    world.configure(
        '[prices."deepseek-official/deepseek-v4-pro"]\ninput = 1\ncached = 0\noutput = 0'
    )
    lead = [Billed(begin, input=2_000_000), Say("Back again."), Stall("Half")]
    world.serve({"SEARCH": [call("bash", command="sleep 600")], "": lead})
    world.setenv(HTTPS_PROXY=world.model.url, HTTP_PROXY=world.model.url)
    server, url = start(world, "web")
    chat = Chat(browser, url)
    chat.button("Add API Key").click()
    chat.page.get_by_role("textbox", name="API key").fill(key)
    chat.button("Save and continue").click()
    expect(chat.page.get_by_role("dialog")).to_have_count(0)
    chat.picker.click()
    chat.page.get_by_role("menuitem", name="hephaestus").click()
    expect(chat.picker).to_have_text("hephaestus")
    chat.say("Tidy up")
    chat.open_team()
    expect(chat.member("explore")).to_contain_text("sleep 600")
    assert world.requests[0].headers["x-api-key"] == key
    assert str(world.project) in world.requests[0].text

    server.kill()
    assert world.survivors() == []
    server, url = start(world, "web", port=urlsplit(url).port)
    expect(chat.member("explore")).not_to_contain_text("Working")  # with no reload
    expect(chat.strip).to_contain_text(
        re.compile(r"Interrupted.*was restarted.*To-do 0/1Sweep\$2.00")
    )
    assert len(world.requests) == 2
    chat.say("Go on")
    chat.sees("Back again.")
    chat.idle()
    resumed = world.requests[2]
    assert "Hephaestus" in resumed.system and "Tidy up" in resumed.text
    assert chat.errors == [] and key not in chat.page.content()
    assert chat.hosts == {urlsplit(url).netloc} and world.model.strays == []

    chat.page.get_by_role("button", name="Select model").click()
    chat.page.get_by_role("menuitem", name="Model DeepSeek").click()
    chat.page.get_by_role("menu").get_by_text("DeepSeek-V4.1-Flash").last.click()
    chosen = chat.page.get_by_role("button", name="current DeepSeek-V4.1-Flash")
    expect(chosen).to_have_attribute("aria-busy", "false")
    chat.say("Once more")
    world.model.wait_for(4)
    expect(chat.member("hephaestus")).to_contain_text("Writing")
    assert [r.model for r in world.requests[2:]] == ["deepseek-v4-pro", "deepseek-flash"]
    world.process("outrider.ui.web").kill()
    expect(chat.member("hephaestus")).to_contain_text("Interrupted")
    expect(chat.strip).to_contain_text("restarted during this turn")

    server.send_signal(signal.SIGINT)
    assert server.wait() == 0 and world.survivors() == []
    assert key not in server.stderr.read()


def test_two_folders_are_served_at_once_by_a_local_model(world, browser, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    world.configure("max_parallel = 12")
    everyone = threading.Barrier(12)  # more than dsh allows by default
    tasks = Calls(*[call("task", subagent_type="explore", prompt=f"SEARCH {n}") for n in range(12)])
    model = world.another_model(
        {
            "SEARCH": lambda request: Say(f"Number {everyone.wait(timeout=60)}."),
            "": [Say("Answer 1."), Say("Answer 2."), tasks, Say("All back.")],
        }
    )
    local = ["web", "--base-url", f"{model.url}/v1", "--model", "coder"]
    other = world.folder / "第二 project"
    other.mkdir()
    first = Chat(browser, start(world, *local)[1])
    first.picker.wait_for()
    second = Chat(first.context, start(world, *local, "-C", str(other))[1])
    for number, (chat, folder) in enumerate([(second, other), (first, world.project)], 1):
        chat.say("Where are we?")
        chat.sees(f"Answer {number}.")
        request = model.steps[-1]
        assert (request.path, request.model) == ("/v1/chat/completions", "coder")
        assert f"directory {folder}" in request.text and "Sisyphus" in request.system
    first.say("Spread out.")
    first.sees("All back.")
    assert model.steps[-1].last.count("Number") == everyone.parties
    first.open_team()
    expect(first.panel.locator("header")).to_contain_text(re.compile(r"K tokensof a cap of \d"))


def test_the_demo_in_chinese(world, browser):
    server, url = start(world, "demo", "--web")
    chat = Chat(browser, url, locale="zh-CN", reduced_motion="no-preference")
    chat.picker.click()
    expect(chat.page.get_by_role("menuitem").first).to_contain_text("默认的主导者")
    chat.page.keyboard.press("Escape")
    chat.say("修一下")
    chat.open_team()
    expect(chat.strip).to_contain_text(re.compile("3/3.*已验证"))
    for role in ("explore", "oracle"):
        expect(chat.member(role)).to_contain_text("完成")
    server.terminate()
    assert server.wait() == 0 and "scripted" in server.stderr.read()
    assert not any(world.home.iterdir()) and not list(world.folder.glob("tmp/outrider-*"))


def test_a_port_or_an_address_that_cannot_be_used_is_explained(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], 70_000):
            done = world.cli("web", "--no-open", "--port", str(port))
            assert done.returncode == 2 and "--port" in done.stderr and not done.stdout
    world.setenv(DEEPSEEK_BASE_URL="no address")
    done = world.cli("web", "--no-open", "--port", "0")
    assert done.returncode == 2 and "DEEPSEEK_BASE_URL" in done.stderr


def test_another_providers_key_is_enough_and_advice_fits_the_page(world, browser):
    world.setenv(DEEPSEEK_API_KEY="")
    claude = host(world, "anthropic", [Think("Hm.", Say("From Claude.")), HttpError(401)])
    chat = Chat(browser, start(world, "web")[1])
    chat.say("Who is there?")
    chat.sees("From Claude.")
    assert claude.steps[0].body["thinking"]["type"] == "adaptive"
    chat.say("And now?")
    expect(chat.strip).to_contain_text("run `outrider login anthropic` and restart")
