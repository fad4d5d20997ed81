"""`outrider run` as people use it: piped, at a terminal, on their own server, and killed."""

import json
import os
import re
import signal
import socket
import subprocess

import pexpect
import pytest
from confinement import each_sandbox, use
from world import BUG, COMMAND, DSH, FIX, SHOP, SIDECAR, TEST, call

from outrider.testing import Bash, Edit, HttpError, Read, Say, Stall, Write


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def test_a_fix_then_continue_and_resume(world):
    world.write(SHOP)
    fix = [Bash(TEST), Read("prices.py"), Edit("prices.py", BUG, FIX), Bash(TEST), Say("Fixed.")]
    model = world.serve([*fix, Say("Second."), Say("Third.")])
    done = world.cli("run", "Discounts come out wrong. Fix it.")
    assert (done.returncode, done.stdout) == (0, "Fixed.\n") and FIX in world.read("prices.py")
    assert "> read prices.py\n" in done.stderr and "\x1b" not in done.stderr
    session = re.search(r"verified · 1 file changed .* session (\w+)", done.stderr)[1]
    second = world.cli("run", "Explain.", "--stdin", "--continue", input="+diff")
    assert second.stdout == "Second.\n"
    assert model.requests[-1].last.endswith("Explain.\n\n+diff")
    project, world.project = world.project, world.folder
    third = world.json("run", "Again.", "--resume", session[:6], "-C", str(project))
    assert (third["session_id"], third["answer"], third["usage"]["requests"]) == (
        session,
        "Third.",
        7,
    )
    first, *_, last = model.requests
    assert len(model.requests) == 7 and last.extends(first) and model.strays == []
    assert [key for request in model.requests for key in request.body if "dsh" in key] == []
    assert world.survivors() == [] and list((world.folder / "tmp").glob("outrider*")) == []


def test_wrong_usage_exits_2_before_any_request(world):
    model = world.serve([])

    def refusal(*arguments):
        done = world.cli("run", *arguments)
        assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr
        return done.stderr

    assert "Leave out --continue" in refusal("Go.", "--continue")
    assert "fits deepseek-official/deepseek-flash, " in refusal("Go.", "--model", "seek")
    assert "--base-url must look like" in refusal("Go.", "--base-url", "")
    assert "Put quotes around" in refusal("Go.", "--check", "pytest", "tests")
    assert "task is empty" in refusal() and "nowhere is not a folder" in refusal("x", "-Cnowhere")
    assert "Choose from: " in refusal("Go.", "--role", "nobody")
    world.write({".outrider/config.toml": 'permission = "full-access"'})
    assert "a project cannot set permission" in refusal("Go.")
    world.write({".outrider/config.toml": "budget = 1"})
    assert "config.toml: unknown key budget. Did you mean budget_usd?" in refusal("Go.")
    world.write({".outrider/config.toml": ""})
    world.setenv(DEEPSEEK_BASE_URL=model.url.removeprefix("http://"))
    assert "DEEPSEEK_BASE_URL must look like" in refusal("Go.")
    world.setenv(DEEPSEEK_API_KEY="")
    assert "Set DEEPSEEK_API_KEY" in refusal("Go.") and model.requests == []


def test_a_wrong_key_or_an_unreachable_server_exits_1(world, closed_port):
    world.serve(lambda _: HttpError(401, message="Bad key sk-scripted-0123456789"))
    done = world.cli("run", "Go.")
    assert done.returncode == 1 and "check DEEPSEEK_API_KEY" in done.stderr
    assert "sk-scripted" not in done.stderr and len(world.requests) <= 2
    other = world.another_model([HttpError(404), HttpError(401)])
    for advice in (f"often ends in /v1: {other.url}", "set OUTRIDER_API_KEY"):
        assert advice in world.run(base_url=other.url, model="qwen").reason
    world.setenv(DEEPSEEK_BASE_URL=closed_port)
    for options in ([], ["--base-url", closed_port, "--model", "qwen"]):
        result = world.json("run", "Go.", *options)
        assert result["status"] == "error" and "could not be reached" in result["reason"]
        assert result["usage"]["requests"] <= 3
    done = world.cli("run", "Go.", "--base-url", closed_port)
    assert done.returncode == 1 and "server is running" in done.stderr


def test_another_server_gets_no_other_key_and_a_small_window_compacts(world):
    def listing(handler):
        handler.begin(200, [])
        served = {"data": [{"id": "org/small", "meta": {"n_ctx": 8000}}]}
        handler.send(json.dumps(served).encode(), last=True)

    world.write({"AGENTS.md": "Count in cents."})
    world.write({f"{n}.txt": f"part {n} of the long story\n" * 150 for n in range(10)})
    deepseek = world.serve([])
    script = [*(Read(f"{n}.txt") for n in range(10)), Say("Read."), Say("Again.")]
    model = world.another_model(script, side=Say("Summary so far."))
    model.RequestHandlerClass = type("Listed", (model.RequestHandlerClass,), {"do_GET": listing})
    result = world.json("run", "Read them.", "--base-url", f"{model.url}/v1")
    assert (result["answer"], result["agents"][0]["model"]) == ("Read.", "custom/org/small")
    assert "Summary so far." in model.steps[-1].text and "Count in cents." in model.steps[-1].text
    assert max(len("".join(request.prompt)) for request in model.steps) < 8000 * 4
    assert world.json("run", "More.", "--continue")["answer"] == "Again."
    assert "sk-scripted" not in str([request.headers for request in model.requests])
    assert deepseek.requests == []


def test_approvals_questions_and_ctrl_c_at_a_terminal(world):
    def leave(name):
        command = f"touch ../{name}"
        return call("bash", command=command, sandbox_permissions="full-access", justification="Why")

    model = world.serve(
        [
            leave("allowed"),
            leave("refused"),
            Write("../written", "new \x1b[2J text\n"),
            call("ask_user_question", questions=[{"question": "Unit?", "options": ["cm", "in"]}]),
            Stall("Thinking"),
            Say("Resumed."),
        ]
    )
    world.setenv(TERM="xterm")
    piped = ["-c", 'exec "$@" run - <<< Go.', "bash", *COMMAND]
    with pexpect.spawn("bash", piped, cwd=world.project, encoding="utf-8", timeout=90) as terminal:
        for shown, answer in (("touch ../allowed", "y"), ("touch ../refused", ""), ("+new", "y")):
            terminal.expect_exact("[y/N]")
            assert shown in terminal.before and "\x1b[2J" not in terminal.before
            terminal.sendline(answer)
            terminal.expect("Working|Starting")
            assert "\x1b[2K" not in terminal.before, "the answer must stay on the screen"
        terminal.expect_exact("your own answer")
        assert "\x1b[32m  +new" in terminal.before
        terminal.sendline("2")
        terminal.expect("tokens in")
        stalled = model.wait_for(5)
        terminal.sendintr()
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 130 and "To go on: outrider run --resume" in terminal.before
    made = [(world.folder / name).exists() for name in ("allowed", "refused", "written")]
    assert made == [True, False, True] and stalled.last == "Unit? in"
    assert world.json("run", "--continue")["answer"] == "Resumed."
    assert model.requests[-1].last.endswith("Go on from where you stopped.")


def test_closed_and_full_streams_and_input_that_is_not_read(world):
    def shell(line):
        command = ["bash", "-c", f'"$@" {line}', "bash", *COMMAND]
        return subprocess.run(command, cwd=world.project, capture_output=True, text=True)

    model = world.serve([])
    world.write({"notes": "Use cents.", "task": "修 it".encode("utf-16")})
    done = shell("run Go. <notes >&-")
    assert done.returncode == 0 and "Add --stdin" in done.stderr
    done = shell("run - <task 2>&-")
    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert model.requests[-1].last.endswith("\n修 it")
    assert shell("run - <&-").stderr.startswith("outrider: The task is empty.")
    done = shell("runs >/dev/full")
    assert (done.returncode, done.stderr) == (1, "outrider: No space left on device.\n")


@pytest.mark.skipif(
    not __file__.isascii(), reason="in ASCII, Python cannot read this checkout's .pth file"
)
def test_a_locale_that_is_not_utf8_in_folders_with_chinese_names(world):
    world.project = world.folder / "工作 区"
    world.write({"价格.txt": "十"})
    model = world.serve([Read("价格.txt"), Say("是 ten")])
    world.setenv(LC_ALL="C", PYTHONUTF8="0", OUTRIDER_HOME=str(world.folder / "李 小明"))
    done = world.cli("run", "多少?")
    assert (done.returncode, done.stdout) == (0, "? ten\n"), done.stderr
    assert "多少?" in model.requests[0].last and "十" in model.requests[1].last


@each_sandbox
@pytest.mark.parametrize("victim", ["cli", "dsh", "sidecar"])
def test_kill_9_leaves_nothing_behind_and_the_session_resumes(world, backend, victim):
    use(backend, world.setenv)
    os.mkfifo(gate := world.project / "gate")
    model = world.serve(
        [
            call("bash", command="sleep 600", run_in_background=True),
            Bash("(setsid sleep 600 &); echo > gate; sleep 600"),
            Say("Resumed."),
        ]
    )
    run = world.start("run", "Remember the walrus.", "--json")
    gate.read_text()
    world.process({"cli": "--json", "dsh": DSH, "sidecar": SIDECAR}[victim]).kill()
    output, _ = run.communicate()
    assert run.returncode == (-signal.SIGKILL if victim == "cli" else 1)
    assert victim == "cli" or f"{victim} stopped unexpectedly" in json.loads(output)["reason"]
    assert world.survivors() == [] and len(model.requests) == 2
    assert list((world.folder / "tmp").glob("outrider*")) == []
    if backend == "landlock":
        assert world.json("run", "Go on.", "--continue")["answer"] == "Resumed."
        assert "walrus" in model.requests[-1].text


DIES_BETWEEN_FILES = """
import os, sys
def hook(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("/b.txt"):
        os.kill(os.getpid(), 9)
if "outrider.runtime.sidecar" in sys.orig_argv:
    sys.addaudithook(hook)
"""


def test_an_edit_cut_off_by_the_sidecars_death_is_settled_before_the_run_returns(world):
    (world.folder / "sitecustomize.py").write_text(DIES_BETWEEN_FILES)
    world.setenv(PYTHONPATH=str(world.folder))
    world.configure('edit_format = "patch"')
    world.write({"a.txt": "old\n", "b.txt": "old\n"})
    hunks = "".join(f"*** Update File: {name}.txt\n@@\n-old\n+new\n" for name in "ab")
    world.serve([call("apply_patch", patchText=f"*** Begin Patch\n{hunks}*** End Patch")])
    assert "sidecar stopped unexpectedly" in world.run().reason
    assert {path.name for path in world.project.iterdir()} == {"a.txt", "b.txt"}
    assert world.read("a.txt") == world.read("b.txt")
