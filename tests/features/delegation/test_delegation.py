"""Outside agents as a session's subagents, and from the shell."""

import itertools
import json
import os
import re
import shlex
import signal
import threading

import msgspec
import pexpect
import psutil
import pytest
import tomlkit
from peers import MODELS, opencode, scripted_agent, stock_dsh
from world import COMMAND, call, task_id

from outrider.testing import Bash, Billed, Calls, Say, Stall


def configure(world, top="", **agents):
    tables = {
        name: {key: value for key, value in msgspec.to_builtins(agent).items() if value is not None}
        for name, agent in agents.items()
    }
    world.configure(f"{top}\n{tomlkit.dumps({'agents': tables})}")


def outside_runs(world, session):
    return [a for a in world.json("runs", "show", session)["tree"] if "agent" in a["detail"]]


def wait_for(process, words):
    assert any(words in line for line in process.stderr), f"it ended without printing {words!r}"


def test_an_answer_comes_by_notice_and_its_cost_and_files_count(world):
    world.write({"a.txt": "a\n"})
    configure(world, opencode=scripted_agent(model="scripted/large"))
    task = "say narration; write new.txt; spend 0.25; relay gossip; say the-answer"
    world.serve([call("subagent_opencode", prompt=task), Say("Waiting."), Say("Relayed.")])
    result = world.run(check="test -f new.txt")

    first, started, last = world.requests[0], world.requests[1], world.requests[-1]
    assert "subagent_opencode" not in first.tool_names and "Started; task_id" in started.text
    assert last.text.count("[opencode on scripted/large: done;") == 1 and last.extends(first)
    assert last.text.count("the-answer") == 2 and last.text.count("narration") == 1  # the call's
    assert (result.status, result.files_changed) == ("verified", ["new.txt"])
    (outside,) = (agent for agent in result.agents if agent.role == "opencode")
    assert (outside.model, outside.usage.cost_usd) == ("scripted/large", 0.25)
    assert result.usage.cost_usd > 0.25 and outside.parent == result.session_id
    kinds = [e.kind for e in world.events if e.agent == outside.id and e.kind != "usage"]
    assert kinds == ["started", "tool", "ended"]
    (run,) = outside_runs(world, result.session_id)
    detail = run["detail"]
    assert detail["remote_session"].startswith("scripted-") and detail["seconds"] > 0
    assert (detail["tool_calls"], detail["input_tokens"], detail["output_tokens"]) == (1, 100, 9)
    assert world.json("undo")["restored"] == ["new.txt"]


def test_a_named_agent_stays_warm_and_is_followed_up_after_a_restart(quick):
    def follow_up(request):
        return call("task", task_id=task_id(request), prompt="report")

    def until_answered(*actions):
        actions = list(actions)

        def act(request):
            waiting = request.text.count("Started;") > request.text.count("[helper on")
            return Say("Waiting.") if waiting else actions.pop(0)

        return act

    configure(quick, helper=scripted_agent(env={"MINE": "given"}))
    start = call("task", subagent_type="Helper", prompt="report")
    wrong = call("task", subagent_type="helpr", prompt="report")
    steps = until_answered(wrong, start, follow_up, Say("One."), follow_up, Say("Two."))
    quick.serve(lambda request: act(request) if callable(act := steps(request)) else act)
    first = quick.run()
    quick.restart()
    assert quick.survivors() == []
    assert quick.run("More.", resume=first.session_id).answer == "Two."

    assert "subagent_type helper:" in quick.requests[0].text
    assert "opencode, helper" in quick.requests[1].last
    reports = [json.loads(x) for x in re.findall(r'^\{"pid".*', quick.requests[-1].text, re.M)]
    assert reports[0]["pid"] == reports[1]["pid"] != reports[2]["pid"]
    assert reports[0]["cwd"] == str(quick.project) and reports[0]["env"]["MINE"] == "given"
    assert "DEEPSEEK_API_KEY" not in reports[0]["env"]
    runs = outside_runs(quick, first.session_id)
    assert len(runs) == 3 and len({run["detail"]["remote_session"] for run in runs}) == 1
    assert first.usage.unpriced_tokens == 2 * 109  # it reported no cost


def attempt(world, **options):
    """The result, and all that the lead saw, when opencode asks before it writes it.txt."""
    configure(world, opencode=scripted_agent())
    world.serve([call("subagent_opencode", prompt="ask touch it; write it.txt; say Touched")])
    return world.run(**options), world.requests[-1].text


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"permission": "read-only"}, "runs outside the sandbox"),
        ({"role": "prometheus"}, "runs outside the sandbox"),
        ({"ask": lambda question: "Refuse"}, "did not allow it"),
    ],
)
def test_read_only_work_and_what_the_user_refuses_are_not_done(quick, options, why):
    assert why in attempt(quick, **options)[1] and not (quick.project / "it.txt").exists()


def test_with_nobody_to_ask_the_setting_is_named(quick):
    result, seen = attempt(quick)
    assert "nobody to ask" in seen and "agents.opencode.permission" in result.warnings[0]
    assert not (quick.project / "it.txt").exists()


def test_ask_goes_to_the_user(quick):
    asked = []
    result, _ = attempt(quick, ask=lambda question: asked.append(question) or "Allow")
    assert result.files_changed == ["it.txt"]
    assert asked[0].kind == "approval" and "touch it" in asked[0].text


@pytest.mark.parametrize(
    ("tool", "refusal"),
    [("bash", "may not do"), ("edit", "may not do"), ("subagent_opencode", "not available")],
)
def test_a_denied_tool_is_not_regained_through_an_outside_agent(quick, tool, refusal):
    denial = f'[roles.sisyphus]\ndeny_tools = ["{tool}"]'
    configure(quick, denial, opencode=scripted_agent(permission="allow"))
    quick.serve([call("task", subagent_type="opencode", prompt="write it.txt")])
    assert quick.run().files_changed == [] and refusal in quick.requests[-1].last


@pytest.mark.parametrize("most", [1, 2])
def test_outside_agents_and_subagents_share_max_parallel(quick, most):
    configure(quick, f"max_parallel = {most}", opencode=scripted_agent())
    inside = call("task", prompt="CHILD", run_in_background=True)
    outside = call("subagent_opencode", prompt="ask wait; say Answered")
    working, all_called = threading.Event(), threading.Event()

    def hold(question):  # so that the first outside agents keep their slots
        working.set()
        assert all_called.wait(timeout=60)
        return "Allow"

    def release(request):
        all_called.set()
        return Say("Waiting.")

    more = Stall(until=working, then=Calls(inside, outside, inside))
    quick.serve({"CHILD": [], "": [Calls(*[outside] * most), more, release]})
    assert quick.run(ask=hold).status == "done"
    children = [event for event in quick.events if event.agent != event.session_id]
    moves = [{"started": 1, "ended": -1}.get(event.kind, 0) for event in children]
    assert max(itertools.accumulate(moves)) == most and moves.count(1) == most + 3
    assert quick.requests[-1].text.count("[opencode on") == most + 1


def test_the_budget_and_a_stop_end_a_delegation(quick):
    def stop_once_working(event):
        if event.kind == "tool" and event.role == "opencode":
            quick.outrider.stop()

    def start(request):
        task = re.search("TASK (.*)", request.text)[1]
        return (
            Say("Waiting.")
            if "Started;" in request.text
            else call("subagent_opencode", prompt=task)
        )

    configure(quick, opencode=scripted_agent())
    quick.serve(start)
    spent = quick.run("TASK say so-far; spend 2; stall", budget=1)
    assert spent.status == "limit" and "Partial result: so-far" in spent.answer
    assert outside_runs(quick, spent.session_id)[0]["status"] == "limit"

    stopped = quick.run("TASK spend 0.5; write half.txt; stall", on_event=stop_once_working)
    assert stopped.status == "stopped" and stopped.usage.cost_usd >= 0.5
    assert outside_runs(quick, stopped.session_id)[0]["status"] == "stopped"


def test_the_command_prints_the_answer_alone_resumes_and_is_undone(world):
    world.write({"a.txt": "a\n"})
    configure(world, opencode=scripted_agent())
    task = "say narration; write new.txt; spend 0.25; say Done."
    done = world.cli("delegate", "-", "--model", "scripted/large", input=task)
    assert (done.returncode, done.stdout) == (0, "Done.\n") and "write new.txt" in done.stderr
    (session,) = (entry["id"] for entry in world.json("runs"))

    again = world.json("delegate", "say Again.", "--resume", session[:6])
    assert (again["answer"], again["model"], again["status"]) == (
        "Again.",
        "scripted/large",
        "done",
    )
    assert (again["usage"]["cost_usd"], again["usage"]["unpriced_tokens"]) == (0.25, 109)
    assert {run["detail"]["remote_session"] for run in outside_runs(world, session)} == {
        again["remote_session"]
    }
    assert world.json("undo")["restored"] == ["new.txt"]
    assert "outrider delegate --resume" in world.cli("run", "Go.", "--resume", session).stderr
    assert world.cli("run", "Go.", "--continue").returncode == 2


def test_the_command_explains_failures(world):
    configure(world, opencode=scripted_agent())
    failed = world.cli("delegate", "say half; fail free-limit", "--json")
    report = json.loads(failed.stdout)
    assert (failed.returncode, report["category"], report["answer"]) == (1, "free-limit", "half")


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["ask rm it"], 1, "--permission allow"),
        (["x", "--agent", "missing"], 2, "agents.missing.command"),
        (["x", "--agent", "other"], 2, "there are: opencode, missing"),
        (["x", "--health"], 2, "Give a task, or"),
        ([" "], 2, "The task is empty"),
    ],
)
def test_the_command_explains_what_to_change(world, arguments, code, words):
    missing = msgspec.structs.replace(scripted_agent(), command=["no-such-agent"])
    configure(world, opencode=scripted_agent(), missing=missing)
    done = world.cli("delegate", *arguments)
    assert (done.returncode, done.stdout) == (code, "") and words in done.stderr


def test_health_model_test_and_the_cached_list(world, tmp_path):
    starts = tmp_path / "starts"
    counted = ["sh", "-c", f'echo >> {starts}; exec "$@"', "-", *scripted_agent().command]
    configure(world, opencode=msgspec.structs.replace(scripted_agent(), command=counted))
    assert (
        "scripted 1.0 starts and would use scripted/small"
        in world.cli("delegate", "--health").stdout
    )
    assert world.cli("delegate", "--models").stdout == "scripted/small\nscripted/large\n"
    assert starts.read_text() == "\n"
    tried = world.json("delegate", "--test-model", "--model", "scripted/large")
    assert tried["model"] == "scripted/large" and "OK" in tried["answer"]
    absent = world.cli("delegate", "--test-model", "--model", "scripted/huge")
    assert absent.returncode == 1 and "model-unavailable" in absent.stderr


def test_a_terminal_is_asked_and_ctrl_c_stops_the_agent(world):
    configure(world, opencode=scripted_agent())
    arguments = [*COMMAND[1:], "delegate", "ask first; write one.txt; ask second; write two.txt"]
    with pexpect.spawn(COMMAND[0], arguments, cwd=world.project, timeout=120) as terminal:
        terminal.expect("execute: first(?s:.*)Allow")
        terminal.sendline("y")
        terminal.expect("execute: second(?s:.*)Allow")
        terminal.sendintr()
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 130 and b"Traceback" not in terminal.before
    assert world.json("undo")["restored"] == ["one.txt"]

    working = world.start("delegate", "say so-far; spend 0.5; tool busy; stall", "--json")
    wait_for(working, "> other busy")
    working.send_signal(signal.SIGINT)
    report = json.loads(working.stdout.read())
    assert (working.wait(), report["status"], report["usage"]["cost_usd"]) == (130, "stopped", 0.5)
    assert report["answer"] == "so-far"


@pytest.mark.parametrize("version", [2, 1])
def test_nothing_of_opencode_survives_kill_9_and_its_session_resumes(world, version):
    script = [Bash(f"echo hi > {(running := world.folder / 'running')}; exec sleep 600")]
    os.mkfifo(running)
    model = world.another_model(lambda request: script.pop(0))
    agent = opencode(version, world.folder / "theirs", model.url)
    # Found on PATH, with no settings. The wrapper only keeps it off the network.
    offline = [f"{name}={value}" for name, value in agent.env.items()]
    command = shlex.join(["env", f"TEST_WORLD={world.folder}", *offline, agent.command[0]])
    (wrapper := world.folder / "bin" / "opencode").parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nexec {command} "$@"')
    wrapper.chmod(0o755)
    world.setenv(PATH=f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")

    process = world.start("delegate", "Greet the harbour", "--permission", "allow")
    assert running.read_text() == "hi\n"
    family = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    assert len(family) > 2 and world.survivors(family) == world.survivors() == []

    script.append(Billed(Say("Greeted."), input=1000, output=10))
    (session,) = (entry["id"] for entry in world.json("runs"))
    result = world.json("delegate", "And now?", "--resume", session)
    assert (result["answer"], result["model"]) == ("Greeted.", MODELS[0])
    assert "Greet the harbour" in [r for r in model.requests if not r.side][-1].text
    assert result["usage"]["cost_usd"] >= 0.00102  # with what the killed run had spent, if known
    assert world.survivors() == []


def test_real_opencode_asks_and_stock_dsh_answers_beside_it(world):
    theirs = world.another_model(
        {"GREET": [Bash("echo hi > hello.txt"), Say("from-opencode")], "": [Say("from-dsh")]}
    )
    configure(
        world,
        opencode=opencode(2, world.folder / "opencode", theirs.url),
        dsh=stock_dsh(world.folder / "dsh", theirs.url),
    )
    both = Calls(
        call("subagent_opencode", prompt="GREET"), call("task", subagent_type="dsh", prompt="Hi")
    )
    world.serve([both])
    asked = []
    result = world.run("A-PRIVATE-WORD", ask=lambda question: asked.append(question) or "Allow")
    assert "from-opencode" in world.requests[-1].text and "from-dsh" in world.requests[-1].text
    assert result.files_changed == ["hello.txt"] and "echo hi" in asked[0].text
    assert not any("A-PRIVATE-WORD" in request.text for request in theirs.requests)
    tools = [e for e in world.events if e.role == "opencode" and e.kind.startswith("tool")]
    assert [e.kind for e in tools] == ["tool", "tool-result"] and "echo hi" in tools[0].text
    assert result.usage.unpriced_tokens > 0  # dsh reports no cost
