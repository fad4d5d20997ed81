"""What someone who knows other agents tries first: keys, the window, providers and pauses."""

import re
import shlex
import threading

from terminal import CTRL_R, CTRL_Z, DOWN, ENTER, ESC, Terminal
from world import COMMAND, call

from outrider.testing import Bash, Billed, HttpError, Say, Stall


def test_searching_narrowing_and_suspending(world):
    words = " ".join(f"word{n}" for n in range(40))
    world.serve([Say("One."), Say("Two."), Stall(words)])
    with Terminal(world, command=["bash", "--norc", "-i"], rows=60) as chat:
        chat.press(shlex.join([*COMMAND, "chat"]), ENTER)
        chat.ready()
        chat.say("Fix the prices", until="• done")
        chat.say("Write the docs", until="• done")
        chat.press(CTRL_R)
        chat.until("❯ Write the docs")
        chat.press("pric", ENTER)
        chat.until(lambda: chat.prompt == "Fix the prices" and "context" in chat.foot)
        chat.say("", until="word39")
        chat.until("Writing")  # the last change of layout, which must not cross the resize

        chat.press("draft " * 15, "end")
        chat.until("draft end")
        chat.resize(45, 60)
        chat.until(lambda: "\n  " in chat.prompt and "\nword0 " in chat.text and "$" in chat.foot)
        assert chat.text.count("word0 ") == chat.text.count("Esc stops") == 1
        assert chat.text.count("Two.") == 1 and chat.text.count("› Fix the prices") == 2

        chat.press(CTRL_Z)
        chat.until("Stopped")
        assert "The agents go on working" in chat.text and "draft" not in chat.text
        chat.press("fg", ENTER)
        chat.until("Esc stops")
        chat.press(ESC)
        chat.until(lambda: "■ stopped" in chat.text and chat.prompt.endswith("end"))


def test_a_message_begun_before_an_approval_does_not_answer_it(world):
    typed = threading.Event()
    leave = call(
        "bash", command="touch ../out", sandbox_permissions="full-access", justification=""
    )
    model = world.serve([Stall("Shall I go on?", typed, leave), Say("Left alone.")])
    with Terminal(world, "chat", "Go.") as chat:
        chat.until("Shall I go on?")
        chat.press("yes, go")
        chat.until("› yes, go")
        typed.set()
        chat.until("4. Refuse")
        chat.press(" ahead", ENTER)
        chat.until(lambda: not chat.prompt and "4. Refuse" in chat.foot)
        chat.say("4", until="Left alone.")
    assert not (world.folder / "out").exists() and "yes, go ahead" in model.requests[-1].last


def test_choosing_among_keys_logging_in_and_changing_provider(world):
    release = threading.Event()
    script = [Bash("export UNIT=cents"), Say("Set."), Bash("echo $UNIT"), Stall("Slow", release)]
    claude, gpt = world.another_model(script), world.another_model(lambda _: Say("From GPT."))
    world.setenv(DEEPSEEK_API_KEY="", ANTHROPIC_API_KEY="sk-ant-0123456789")
    world.setenv(GEMINI_API_KEY="gm-0123456789", GEMINI_BASE_URL=gpt.url)
    world.setenv(ANTHROPIC_BASE_URL=claude.url, OPENAI_BASE_URL=f"{gpt.url}/v1")
    world.setenv(OPENROUTER_BASE_URL=gpt.url)
    with Terminal(world, "chat", "First.") as chat:
        chat.until("Several providers have keys")
        assert "google/gemini" in chat.foot and claude.requests == []
        chat.say("anthropic", until="• done")
        assert "anthropic/claude-sonnet" in (world.home / "config.toml").read_text()

        chat.say("/login openrouter", until="Paste the key")
        chat.say("sk-or-0123456789", until="Saved the key")
        chat.say("Second.", until="Slow")
        assert claude.requests[-1].last == "cents"  # an unused key does not cost the shell

        chat.say("/model openai", until="Paste the key for openai")
        chat.say("sk-gpt-0123456789", until="ends the agent's shell")
        release.set()
        chat.idle()
        assert gpt.requests == []
        chat.say("/rewind", until="before which message?")
        chat.press("Second", ENTER)
        chat.until(lambda: "Rewound" in chat.text and chat.prompt == "Second.")
        chat.say("", until="From GPT.")
        assert "Set." in gpt.steps[-1].text and "Slow" not in gpt.steps[-1].text
        chat.idle()
        chat.say("/resume", until="Resume a conversation")
        chat.say("", until="── Resumed")
        chat.say("Third.", until="From GPT.")
        assert "Slow" in gpt.steps[-1].text


def test_a_pause_is_counted_down_and_a_rewound_message_is_as_it_was_typed(world):
    world.write({"notes.md": "Walrus\n```\ncode\n```\n"})
    dear = Billed(Say("Read."), output=1_000_000)
    model = world.serve([dear, HttpError(429, 100), Say("Again.")])
    with Terminal(world, "chat") as chat:
        chat.say("!echo Nar''whal", until="with your next message")
        chat.say("Read @notes.md now", until="• done")
        chat.say("More.", until="Trying again in 9")
        chat.press(ESC)
        chat.until("■ stopped")
        chat.say("/rewind", until="before which message?")
        chat.press(DOWN, ENTER)
        chat.until(lambda: "Rewound" in chat.text and chat.prompt == "Read @notes.md now")
        chat.until(lambda: "context 0%" in chat.foot)
        assert re.search(r"\$(0\.[1-9]|[1-9])[\d.]* of \$10", chat.foot)  # what was spent stays so
        chat.say("", until="Again.")
        assert "Walrus" not in chat.text
        assert [model.requests[-1].text.count(word) for word in ("Walrus", "Narwhal")] == [1, 1]
