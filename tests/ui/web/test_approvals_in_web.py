"""Approvals, plans and the budget question in real Chromium, on one server."""

import contextlib

import pytest
from page import Chat, address, expect
from world import World, call

from outrider.config.grants import granted
from outrider.testing import Billed, Say, Write

LINE = "# tidy <b>up</b> \u202e\necho a | tee -a log\n  echo '" + "long " * 80 + "END'"
PLAN = "# Tidy\n\n" + "".join(
    f"## Task {n}\n\n- [ ] Sweep room {n}\n\n" + "A paragraph on how.\n\n" * 6 for n in (1, 2, 3)
)


@pytest.fixture(scope="module")
def shared(tmp_path_factory, browser):
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        world = World(tmp_path_factory.mktemp("asking").resolve(), patch, stack)
        world.steps = []
        world.serve(lambda request: world.steps.pop(0) if world.steps else Say("Done."))
        url = address(world.start("web", "--no-open", "--port", "0"))
        world.chat = Chat(browser, url)
        world.chat.picker.wait_for()
        yield world


@pytest.fixture
def site(shared):
    shared.configure("commands.ask = ['tee']\nediting.ask = ['*.sql']")
    chat = shared.chat
    chat.page.set_viewport_size({"width": 1280, "height": 720})
    chat.new()
    chat.prompt = chat.page.locator(".or-approval")
    chat.words = chat.prompt.get_by_role("textbox")
    yield shared
    chat.idle()  # or the turn would take the next test's steps
    assert chat.errors == []


def all_in_view(chat):
    for control in (*chat.prompt.get_by_role("button").all(), chat.words):
        expect(control).to_be_in_viewport(ratio=1)


def test_a_command_and_a_diff_are_code_and_the_turn_can_be_stopped(site):
    chat, asking = site.chat, call("bash", command=LINE, justification="It is **fine**")
    site.steps += [asking, asking, asking, Write("a.sql", "one\ntwo\n")]
    chat.say("Go.")
    code = chat.prompt.locator("pre")
    expect(code).to_be_visible()
    assert code.text_content() == LINE.replace("\u202e", "\\u202e") + "\n"
    tops = [line.bounding_box()["y"] for line in code.locator("span").all()]
    assert len(set(tops)) == 3 and code.evaluate("pre => pre.scrollWidth <= pre.clientWidth")
    expect(chat.prompt.locator(".or-reason")).to_have_text("The model says: It is **fine**")
    chat.words.fill("not yet, I am looking")
    chat.words.press("Enter")
    site.model.wait_for(lambda request: "not yet, I am looking" in request.last)
    assert not (site.project / "log").exists()

    expect(chat.words).to_have_value("")
    chat.page.reload()
    chat.page.set_viewport_size({"width": 400, "height": 640})
    expect(code).to_be_visible()
    all_in_view(chat)
    chat.button("Always allow in this project").click()
    expect(code.locator("[data-line=added]").last).to_have_text("+two")
    assert site.read("log") == "a\na\n" and granted(site.project) == ["run tee -a log"]

    chat.prompt.get_by_role("button", name="Stop").click()
    expect(chat.prompt).to_have_count(0)
    expect(chat.strip).to_contain_text("Stopped")
    assert not (site.project / "a.sql").exists()


def test_a_long_plan_is_refused_and_then_allowed_with_words(site):
    chat, propose = site.chat, call("exit_plan_mode", plan=PLAN)
    site.steps += [propose, propose, Write("swept.txt", "yes"), Say("Swept.")]
    chat.say("/plan tidy up")
    expect(chat.prompt.get_by_role("heading", name="Task 3")).to_be_attached()
    all_in_view(chat)
    chat.words.fill("Mop as well")
    chat.button("Refuse").click()
    site.model.wait_for(lambda request: "They say: Mop as well" in request.last)
    expect(chat.words).to_have_value("")
    chat.words.fill("yes go ahead")
    chat.button("Allow").press("Enter")
    chat.sees("Swept.")
    expect(chat.composer).to_be_focused()
    assert site.read("swept.txt") == "yes" and "yes go ahead" in site.requests[-2].last

    chat.idle()
    chat.unfold("Not approved")
    cards = chat.page.locator(".or-card", has=chat.page.locator(".or-plan"))
    expect(cards.locator("summary")).to_have_text(["PlanTidyNot approved", "PlanTidyApproved"])
    cards.first.locator("summary").click()
    expect(cards.first.get_by_role("heading", name="Task 1")).to_be_visible()
    expect(cards.first).to_contain_text("You said: Mop as well")
    expect(chat.page.get_by_text("Failed")).to_have_count(0)


def test_an_amount_typed_into_the_budget_question_is_the_new_budget(site):
    price = "{input = 0, cached = 0, output = 1}"
    site.configure(f"budget_usd = 1\nprices.'deepseek-official/deepseek-flash' = {price}")
    chat = site.chat
    site.steps += [Billed(Write(f"{n}.txt", "a"), output=n * 10**6) for n in (2, 1, 3)]
    chat.say("Spend.")
    chat.sees("The budget of $1.00 is used up")
    chat.page.locator("textarea:visible").fill("Raise it to $5")
    chat.submit_answer()
    chat.sees("The budget of $5.00 is used up ($6.00)")
    assert (site.project / "3.txt").exists() and "Raise it to $5" in site.requests[-1].text
    chat.page.get_by_text("Stop here").click()
    chat.submit_answer()
