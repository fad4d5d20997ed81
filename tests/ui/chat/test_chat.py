"""`outrider chat` on a pseudo-terminal, judged by the screen and by what the model is sent."""

import re
import signal
import threading

from pictures import PNG
from terminal import CTRL_C, CTRL_D, CTRL_G, CTRL_J, CTRL_O, DOWN, ENTER, ESC, TAB, UP, Terminal
from world import BUG, DSH, FIX, SHOP, SIDECAR, TEST, call

from outrider.testing import Bash, Calls, Edit, HttpError, Read, Say, Stall, Write

ANSWER = "It **divided** by ten:\n\n```python\nreturn cents // 100\n```\n"


def test_a_fix_is_shown_as_it_happens_and_the_shell_lasts(world):
    world.write(SHOP)
    found, said = threading.Event(), threading.Event()
    explore = call("task", subagent_type="explore", description="Find it", prompt="FIND it")
    lead = [Calls(Bash(f"export UNIT=cents; {TEST}"), explore), Read("prices.py")]
    lead += [Edit("prices.py", BUG, FIX), Bash("echo Cents. > NOTES"), Stall(ANSWER, said)]
    model = world.serve(
        {"FIND": [Stall("Here", found)], "": [*lead, Bash("echo $UNIT"), Say("Ok.")]}
    )
    with Terminal(world, "chat", "--budget", "2") as chat:
        chat.press("Fix the discount.", ENTER)  # before anything has loaded
        chat.until("└ explore Find it · writing")
        chat.until(f"● bash export UNIT=cents; {TEST} · exit code 1")
        assert "AssertionError" not in chat.text.partition("exit code 1")[2].partition("└")[0]
        found.set()
        chat.until("return cents // 100\n```")
        assert chat.cell("divided").bold and chat.cell("return cents // 100").fg == "magenta"
        assert "Esc stops" in chat.text
        said.set()
        chat.until("✓ verified · 2 files changed")
        chat.until(lambda: "✓ verified" in chat.foot)
        assert re.match(r"sisyphus · deepseek-flash.* · context <1% · \$0\.\d+ of \$2\b", chat.foot)
        assert chat.cell("✓ verified").fg == "green"
        assert "● edit prices.py +1 −1" in chat.text and chat.cell("2 -     return").blink
        assert chat.cell("-     return cents").fg == "red"
        assert "echo Cents. > NOTES\n  NOTES +1 −0\n  1 + Cents." in chat.text
        assert chat.text.count("It divided by ten:") == 1 and "Esc stops" not in chat.text

        chat.press(CTRL_O)
        chat.until("Unfold a tool call")
        chat.say("export", until="▾ bash")
        assert "AssertionError" in chat.text.partition("▾ bash")[2]
        chat.say("Which unit?", until="Ok.")
        assert model.requests[-1].last == "cents"
        chat.idle()
        chat.say("/diff", until="+++ b/prices.py")
        assert chat.cell("+Cents.").fg == "green"
        chat.say("/context", until="Tool results")
        assert re.search(r"[\d,]+ of 1,000,000 tokens", chat.text) and "System prompt" in chat.text
        chat.say("/cost", until="of the budget of $2.00")
        assert re.search(r"explore +\$0\.\d+ ", chat.text)
        chat.press(CTRL_D)
        assert chat.end() == 0 and "To go on: outrider chat --resume" in chat.text
    assert b"\x1b[?1049h" not in chat.raw and world.survivors() == []


def test_typing_steers_and_esc_stops_without_losing_words_or_the_server(world):
    release = threading.Event()
    server = call("bash", command="sleep 600", run_in_background=True)
    script = [Stall("Looking", release, server), Say("In cents."), Stall("Pondering")]
    model = world.serve([*script, call("job"), Say("Listed."), HttpError(401)])
    with Terminal(world, "chat", "!Start, which is no shell line here.") as chat:
        chat.until("Looking")
        chat.say("Use cents.", until="↳ Use cents.")
        chat.say("/cost", until="of the budget")  # at once, and after the words before it
        release.set()
        chat.until("• done")
        assert model.requests[1].last.endswith("Use cents.") and "↳" not in chat.text
        assert chat.text.index("› Use cents.") < chat.text.index("In cents.")

        chat.say("Think.", until="Pondering")
        chat.say("Unread", until="↳ Unread")
        chat.press("half typed")
        chat.until("half typed")
        chat.press(ESC)
        chat.until("■ stopped")
        chat.until(lambda: chat.prompt == "Unread\n  half typed")
        chat.say("", until="Listed.")
        assert model.requests[-2].text.count("Unread") == 1
        assert model.requests[-1].last == "job1: sleep 600"
        chat.until(lambda: "1 job" in chat.foot and "Esc stops" not in chat.text)
        chat.say("Fail.", until="✗ error")
        chat.press(CTRL_C)
        chat.until("Press Ctrl-C again")
        chat.press(CTRL_C)
        assert chat.end() == 0
    assert world.survivors() == []


def test_approvals_questions_and_plans_are_answered_in_place(world):
    def leave(name):
        command = f"touch ../{name} #\x1b[2K"
        return call("bash", command=command, sandbox_permissions="full-access", justification="Why")

    unit = call("ask_user_question", questions=[{"question": "Unit?", "options": ["cm", "in"]}])
    plan = call("exit_plan_mode", plan="# The plan\n\n- Fix **prices**")
    script = [leave("allowed"), leave("refused"), unit, Say("Asked."), plan, Say("Planned.")]
    model = world.serve([*script, leave("stopped")])
    with Terminal(world, "chat", "Go.") as chat:
        chat.until("3. Always allow in this project")
        assert "touch ../allowed #\\x1b[2K" in chat.text and "The agent says: Why" in chat.text
        chat.press(ENTER, "Be quick", DOWN, ENTER)  # a stray Enter answers nothing
        chat.until(lambda: "../refused" in chat.text and "Refuse" in chat.foot)
        assert "Be quick" in model.requests[1].last and "Not allowed" not in chat.text
        chat.say("yes, but a note instead", until="2. in")
        assert "a note instead" in model.requests[2].text and "Not allowed;" in chat.text
        chat.say("2", until="• done")
        assert model.requests[3].last == "Unit? in"
        chat.say("/plan Plan it.", until="1. Allow")
        assert chat.cell("prices").bold
        chat.say("yes, but also do the README", until="• done")
        assert "yes, but also do the README" in model.requests[-1].last
        chat.say("/plan off", until="› /plan off")
        chat.idle()
        chat.say("More.", until="1. Allow")
        chat.press(ESC)
        chat.until(lambda: "■ stopped" in chat.text and "context" in chat.foot)
    made = [(world.folder / name).exists() for name in ("allowed", "refused", "stopped")]
    assert made == [True, False, False]


def test_the_prompt_completes_pastes_remembers_and_lends_the_terminal(world):
    world.write({"src/prices.py": "RATE = 7\n", "shot.png": PNG, ".env": "PASSWORD=walrus-1234567"})
    world.write({".outrider/commands/greet.md": "Greet $ARGUMENTS warmly."})
    world.setenv(EDITOR="sed -i s/rough/smooth/", VISUAL="", SHELL="/bin/sh")
    model = world.serve(lambda _: Say("Ok."))
    with Terminal(world, "chat") as chat:

        def sent(text=""):
            chat.say(text, until="• done")
            return model.requests[-1].last

        chat.ready()
        chat.say("/rewnd", until="There is no command /rewnd. Did you mean /rewind")
        chat.say("/undo", until="There is nothing to undo")
        chat.say("/help", until="Ctrl-G")
        assert "/greet" in chat.text and "/undo" in chat.text and model.requests == []
        chat.press("/gre")
        chat.until(lambda: "/greet" in chat.foot)
        assert "Greet Ann warmly." in sent(f"{TAB}Ann")
        chat.press("See @pri")
        chat.until(lambda: "src/prices.py" in chat.foot)
        assert "RATE = 7" in sent(f"{TAB}and @shot.png, not @property.")
        assert "'image'" in str(model.requests[-1].body["messages"])
        assert sent(f"one{CTRL_J}two\\{ENTER}three").endswith("one\ntwo\nthree")

        (world.folder / "diary").write_text("Dear walrus")
        assert "Dear walrus" not in sent("![shot](`touch ran`) @../diary")
        assert not (world.project / "ran").exists()

        log = "".join(f"line {number}\r" for number in range(10_000))
        chat.paste(log)
        chat.until(lambda: chat.prompt == "[paste 1: 10,000 lines]")
        assert sent(" Why?").endswith(log.replace("\r", "\n") + " Why?")
        assert "line 5000" not in chat.text

        chat.press("rough words", CTRL_G)
        chat.until(lambda: chat.prompt == "smooth words")
        assert sent().endswith("smooth words")
        chat.say("!!echo my$((1+1))own", until="my2own")
        chat.say("!cat .env; echo $((6*7)); exit 3", until="exit code 3")
        told = sent("Look, sk-scripted-0123456789.")
        assert "42" in told and "walrus" not in told and "my2own" not in model.requests[-1].text
        chat.press(CTRL_D)
        assert chat.end() == 0
    with Terminal(world, "chat", "--continue") as chat:
        chat.ready()
        assert "› smooth words\n\nOk." in chat.text and "… 9,989 more lines" in chat.text
        chat.press(UP)
        chat.until(lambda: chat.prompt.startswith("Look, [redacted"))


def test_rewinding_clearing_resuming_and_choosing(world):
    steps = [step for n in "123" for step in (Write(f"{n}.txt", n), Say(f"Wrote {n}."))]
    model = world.serve([*steps, Say("Other."), Say("Fresh."), Say("Back.")])

    def files():
        return "".join(sorted(path.stem for path in world.project.glob("*.txt")))

    with Terminal(world, "chat") as chat:

        def pick(command, *answers, until):
            chat.idle()
            chat.press(command, ENTER)
            for title, words in answers:
                chat.until(title)
                chat.press(words, ENTER)
            chat.until(until)

        def rewind(to, what, until):
            pick("/rewind", ("before which message?", to), ("should go back?", what), until=until)

        for task in ("First.", "Second.", "Third."):
            chat.say(task, until="• done")
        chat.say(f"/undo{ENTER}/redo", until="Redid turn 3")  # one after the other
        rewind("Third", "Files only", until=lambda: chat.text.count("Removed 3.txt") == 2)
        assert files() == "12"
        rewind("Second", "and conv", until=lambda: chat.prompt == "Second.")
        assert files() == "1"
        chat.say(" No, other.", until="• done")
        assert "Wrote 1." in model.requests[-1].text and "Wrote 2." not in model.requests[-1].text
        rewind("First", "Files only", until="Removed 1.txt")  # made before the branch
        assert files() == ""

        pick("/role", ("Who leads?", "oracle"), until=lambda: chat.foot.startswith("oracle"))
        pick("/model", ("Model\n", "v4-pro"), until=lambda: "deepseek-v4-pro" in chat.foot)
        pick("/effort", ("Reasoning effort", "low"), until=lambda: "pro low" in chat.foot)
        chat.idle()
        chat.say("/effort lots", until="has no effort 'lots'")
        chat.say("/clear", until="New conversation")
        chat.say("Anew.", until="• done")
        body = model.requests[-1].body
        assert (body["model"], body["output_config"]["effort"]) == ("deepseek-v4-pro", "low")
        assert (
            "First." not in model.requests[-1].text and "edit" not in model.requests[-1].tool_names
        )

        pick("/resume", ("Resume a conversation", DOWN), until="── Resumed")
        chat.say("Again.", until="Back.")
        assert (
            "Wrote 3." in model.requests[-1].text
            and "Wrote 3." in chat.text.partition("Resumed")[2]
        )


def test_a_verdict_that_needs_review_is_yellow_until_accepted(world):
    world.write(SHOP)
    bend = Edit("test_prices.py", "25), 1500", "25), -3000")
    world.serve([Read("test_prices.py"), bend, Say("Bent."), Say("It is meant.")])
    with Terminal(world, "chat", "Go.") as chat:
        chat.until(lambda: "! needs-review · 1 file" in chat.text and "needs-review" in chat.foot)
        assert chat.cell("needs-review").fg == "brown"
        chat.press("/accept", ENTER)
        chat.until(lambda: "✓ verified" in chat.foot)
        chat.idle()
        chat.press("!echo >> prices.py", ENTER)
        chat.until(lambda: "changed since the check" in chat.foot)


def test_sixty_columns_chinese_no_colour_a_resize_and_a_lost_terminal(world):
    world.setenv(NO_COLOR="1")
    sentence = "价格以分为单位，折扣向下取整。" * 5
    noisy = Bash(r"printf 'a\033]0;title\007\033[2Jb'; touch $'evil\033[2J'; exit 1")
    world.serve([noisy, Say(f"{sentence}\x1b[2J"), Stall("Pondering")])
    with Terminal(world, "chat", columns=60, rows=16) as chat:
        chat.say("折扣算错了", until="1 file changed")
        assert sentence in chat.text.replace("\n", "") and "· exit code 1" in chat.text
        chat.press(CTRL_O)
        chat.until("Unfold a tool call")
        chat.say("", until="▾ bash")
        assert b"\x1b[2J" not in chat.raw and b"\x1b]0;" not in chat.raw
        assert {cell.fg for row in chat.rows for cell in row.values()} == {"default"}
        chat.say("再想想", until="Pondering")
        chat.press("草稿")
        chat.until("草稿")
        chat.resize(90, 16)
        chat.until("─" * 90)
        assert chat.text.count("Pondering") == chat.text.count("草稿") == 1
        assert chat.hang_up() == 0 and world.survivors() == []
    assert world.json("runs")[0]["status"] == "stopped"


def test_without_a_key_it_asks_for_one_and_outlives_its_runtime(world):
    model = world.serve(lambda _: Say("Hello."))
    world.setenv(DEEPSEEK_API_KEY="")
    with Terminal(world, "chat", "Hi.") as chat:
        chat.until("Which provider is the key for?")
        chat.say("", until="Paste the key for deepseek")
        chat.paste("sk-pasted-9876543210")
        chat.say("", until="• done")
        assert model.requests[0].headers["x-api-key"] == "sk-pasted-9876543210"
        assert b"sk-pasted" not in chat.raw
        sidecar = world.process(SIDECAR)
        world.process(DSH).kill()
        chat.until(lambda: sidecar not in world.processes())
        chat.say("Still there?", until="• done")
        assert "Hi." in model.requests[-1].text
        chat.process.kill(signal.SIGTERM)
        assert chat.end() == 0
    assert "sk-pasted" not in "".join(p.read_text() for p in world.home.glob("private/prompts/*"))


def test_the_demo_needs_no_key_and_wrong_usage_is_refused(world):
    world.setenv(DEEPSEEK_API_KEY="")
    with Terminal(world, "demo", "--chat") as chat:
        chat.ready()
        chat.say("", until="✓ verified")
        assert "The check failed." in chat.text
        chat.press("/exit", ENTER)
        assert chat.end() == 0
    with Terminal(world, "chat", "--resume", "nothing") as chat:
        assert (
            chat.end() == 2
            and "outrider: There is no session" in chat.text
            and "Traceback" not in chat.text
        )
    piped = world.cli("chat")
    assert piped.returncode == 2 and "needs a terminal" in piped.stderr
