"""Delegation against the scripted agent, whose task is its script."""

import asyncio
import json
import subprocess
import sys

import psutil
import pytest
from peers import scripted_agent

from outrider.config.schema import AgentSettings
from outrider.features.delegation.pool import Delegates

PLAIN = scripted_agent()


@pytest.fixture
def run(delegates, tmp_path):
    def run(task, settings=PLAIN, **options):
        return delegates.run("guest", settings, task, tmp_path, **options)

    return run


@pytest.fixture
def process(run):
    async def process(settings=PLAIN):
        return psutil.Process(json.loads((await run("report", settings)).answer)["pid"])

    return process


@pytest.fixture
def under_way(run):
    async def under_way(task, settings=PLAIN):
        """A run that has reached `task`, and the progress that it reports."""
        reached, seen = asyncio.Event(), []

        def note(progress):
            seen.append(progress)
            if progress.cost_usd:
                reached.set()

        running = asyncio.create_task(run(f"spend 0.5; {task}", settings, on_progress=note))
        await reached.wait()
        return running, seen

    return under_way


async def test_only_the_final_message_comes_back(run):
    outcome = await run("say Looking; tool grep; spend 0.25; say 完成 ✓; relay An aside")
    assert (outcome.answer, outcome.failure, outcome.warnings) == ("完成 ✓", None, ())
    assert (outcome.model, outcome.tool_calls, outcome.cost_usd) == ("scripted/small", 1, 0.25)
    assert (outcome.input_tokens, outcome.cached_tokens, outcome.output_tokens) == (100, 30, 9)


async def test_a_large_task_and_answer_pass(run):
    assert (await run("é" * 600_000)).answer == "é" * 600_000


async def test_half_an_emoji_is_no_reason_to_fail(run):
    outcome = await run("tool \ud83d; say cut \ud83d")
    assert (outcome.failure, outcome.answer) == (None, "cut \ufffd")


async def test_no_answer_and_no_cost_are_not_passed_off_as_either(run):
    outcome = await run("tool")
    assert (outcome.cost_usd, outcome.warnings) == (None, ("guest finished without a message.",))


async def test_the_directory_can_be_pinned(run, tmp_path):
    (tmp_path / "pinned").mkdir()
    await run("write made.txt", scripted_agent(directory="pinned"))
    assert (tmp_path / "pinned/made.txt").exists()


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (scripted_agent(directory="absent"), "agents.guest.directory"),
        (AgentSettings(command=["no-such-agent"]), "agents.guest.command"),
        (scripted_agent(env={"KEY": "$NEVER_EXPORTED"}), "NEVER_EXPORTED"),
        (scripted_agent(env={"OPENCODE_CONFIG_CONTENT": "{"}), "agents.guest.env"),
    ],
)
async def test_a_wrong_setting_is_named(run, settings, named):
    failure = (await run("hello", settings)).failure
    assert failure.category == "setup"
    assert named in failure.message


async def test_the_agent_gets_only_its_own_keys_and_cannot_show_them(run, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-ours-alone")
    monkeypatch.setenv("LENT", "sk-lent-to-it")
    settings = scripted_agent(env={"A": "$LENT", "B": "Bearer ${LENT}", "C": '{"$schema": 1}'})
    env = json.loads((await run("report", settings)).answer)["env"]
    assert "DEEPSEEK_API_KEY" not in env
    assert (env["A"], env["B"], env["C"]) == ("$LENT", "Bearer $LENT", '{"$schema": 1}')
    for task in ("fail bad value $A", "die bad value $A"):
        assert "bad value $LENT" in (await run(task, settings)).failure.message


async def test_the_model_asked_for_is_the_model_used(run):
    large = scripted_agent(model="scripted/large")
    assert (await run("hello", large)).model == "scripted/large"
    switched = await run("switch scripted/small; stall", large)
    assert (switched.failure.category, switched.model) == ("model-unavailable", "scripted/small")


@pytest.mark.parametrize(
    "settings",
    [
        scripted_agent("--substitute", model="scripted/large"),
        scripted_agent(model="scripted/huge"),
        scripted_agent(small_model="scripted/tiny"),
    ],
)
async def test_no_work_is_done_on_a_model_that_is_not_on_offer(run, tmp_path, settings):
    assert (await run("write made.txt", settings)).failure.category == "model-unavailable"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("permission", "reply", "why"),
    [
        ("allow", False, None),
        ("ask", True, None),
        ("ask", False, "the user did not allow it"),
        ("ask", None, "--permission allow"),
        ("reject", True, 'agents.guest.permission is "reject"'),
    ],
)
async def test_permission(run, tmp_path, permission, reply, why):
    asked = []

    async def ask(request):
        asked.append((request.agent, request.kind, request.title, request.detail))
        return reply

    settings = scripted_agent(permission=permission)
    outcome = await run("ask make; write out", settings, ask=None if reply is None else ask)
    assert (tmp_path / "out").exists() == (why is None)
    assert why in outcome.failure.message if why else not outcome.failure
    question = ("guest", "execute", "make", '{"command": "make"}')
    assert asked == [question] * (permission == "ask" and reply is not None)


async def test_cancelling_withdraws_an_open_question(run, tmp_path):
    asked, answer = asyncio.Event(), asyncio.get_running_loop().create_future()

    def ask(_):
        asked.set()
        return answer

    seen = []
    running = asyncio.create_task(run("ask make; write out", ask=ask, on_progress=seen.append))
    await asked.wait()
    running.cancel()
    await asyncio.wait([running])
    assert answer.cancelled()
    assert (seen[-1].answer, seen[-1].warnings) == ("The question was withdrawn.", ())
    assert not (tmp_path / "out").exists()


async def test_provider_errors_have_categories(run):
    named = ("auth", "free-limit", "quota", "rate-limit", "model-unavailable")
    cases = {f"fail {category}": category for category in named} | {
        "fail Insufficient Balance": "quota",
        "fail Internal error: Payment Required": "quota",
        "fail Internal error: Not Found": "model-unavailable",
        "fail Internal Server Error": "model-unavailable",
        "fail The author is out": "error",
        "retry rate-limit": "rate-limit",
        "stop max_tokens": "incomplete",
    }
    for step, category in cases.items():
        outcome = await run(f"say So far; {step}")
        assert (outcome.failure.category, outcome.answer) == (category, "So far"), step


@pytest.mark.parametrize(
    ("step", "limits", "category"),
    [
        ("die", {}, "crash"),
        ("stall", {"idle_timeout": 1}, "timeout"),
        ("hang", {"idle_timeout": 1}, "timeout"),
        ("dawdle", {"deadline": 1}, "timeout"),
        ("flood thoughts", {}, "protocol"),
        ("flood line", {}, "protocol"),
        ("flood stderr", {}, "protocol"),
        ("nonsense", {}, "protocol"),
        ("nonsense [1]", {}, "protocol"),
        ('nonsense {"jsonrpc": "2.0", "id": 3, "error": 7}', {}, "protocol"),
        ('nonsense {"jsonrpc": "2.0", "method": "session/update", "params": 7}', {}, "protocol"),
    ],
)
async def test_a_broken_agent_fails_with_its_partial_text(run, process, step, limits, category):
    broken = await process(scripted_agent(grace=0.1))
    outcome = await run(f"say So far; {step}", scripted_agent(grace=0.1, **limits))
    assert (outcome.failure.category, outcome.answer) == (category, "So far")
    assert not broken.is_running()


async def test_an_endless_answer_is_cut_off(run):
    outcome = await run("flood")
    assert (outcome.failure.category, len(outcome.answer)) == ("protocol", 2_000_000)


@pytest.mark.parametrize(
    ("code", "category", "said"),
    [
        ("exit('unknown option')", "crash", "unknown option"),
        ("while True: print('y')", "protocol", "not ACP"),
    ],
)
async def test_a_program_that_is_no_agent_fails(run, code, category, said):
    failure = (await run("hello", AgentSettings(command=[sys.executable, "-c", code]))).failure
    assert failure.category == category
    assert said in failure.message


async def test_the_process_is_kept_until_its_settings_change_or_it_dies(process, run):
    first = await process()
    assert await process() == first
    assert await process(scripted_agent(env={"NEW": "1"})) != first
    await asyncio.to_thread(first.wait, 60)
    await run("die")
    assert (await run("hello")).answer == "hello"


async def test_an_idle_process_is_reaped(process):
    warm = await process()
    assert await process(scripted_agent(keep_warm=0.3)) == warm
    await asyncio.to_thread(warm.wait, 60)


async def test_concurrent_runs_share_a_process_and_keep_apart(run, process):
    assert len(set(await asyncio.gather(process(), process(), process()))) == 1
    outcomes = await asyncio.gather(*(run(f"spend {n}; say {n}") for n in range(1, 9)))
    assert [(o.answer, o.cost_usd) for o in outcomes] == [(str(n), n) for n in range(1, 9)]


async def test_cancelling_stops_the_turn_and_keeps_the_process(run, process, under_way):
    warm = await process(patient := scripted_agent(grace=60))
    running, seen = await under_way("stall", patient)
    session = seen[0].remote_session
    assert (await run("hello", patient, resume=session)).failure.category == "session"
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (seen[-1].cost_usd, seen[-1].output_tokens) == (0.5, 9)
    assert (await run("hello", patient, resume=session)).answer == "hello"
    assert await process(patient) == warm


async def test_an_agent_that_ignores_cancellation_is_killed(process, under_way):
    deaf = await process(settings := scripted_agent("--stubborn", grace=0.1))
    running, _ = await under_way("hang", settings)
    running.cancel()
    await asyncio.wait([running])
    assert not deaf.is_running()


async def test_new_settings_spare_a_run_but_closing_does_not(delegates, process, under_way):
    old = await process()
    running, _ = await under_way("stall")
    new = await process(scripted_agent(permission="allow"))
    assert not running.done()
    await delegates.close()
    assert (await running).failure.category == "crash"
    assert not old.is_running()
    assert not new.is_running()


async def test_a_follow_up_reports_only_its_own_cost(run):
    first = await run("spend 1; spend 1")
    second = await run("spend 0.5", resume=first.remote_session)
    assert (first.cost_usd, second.cost_usd) == (2, 0.5)


@pytest.mark.parametrize("method", ["resume", "load"])
async def test_a_session_resumes_after_a_restart(run, tmp_path, method):
    settings = scripted_agent("--resume", method)
    async with Delegates() as earlier:
        session = (await earlier.run("guest", settings, "spend 1", tmp_path)).remote_session
    outcome = await run("spend 0.5", settings, resume=session)
    assert (outcome.failure, outcome.remote_session, outcome.cost_usd) == (None, session, 0.5)
    assert (outcome.answer, outcome.tool_calls) == ("", 0)
    assert (await run("hello", settings, resume="unheard-of")).failure.category == "session"


async def test_a_failing_callback_stops_the_run(run):
    def record(progress):
        if progress.cost_usd:
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        await run("spend 1; stall", on_progress=record)


def test_nothing_survives_our_being_killed(tmp_path):
    program = f"""
import asyncio, pathlib, sys
from outrider.config.schema import AgentSettings
from outrider.features.delegation.pool import Delegates
assert "acp" not in sys.modules
settings = AgentSettings(command={scripted_agent("--stubborn").command})
tell = lambda progress: progress.tool_calls and print(flush=True)
task = "daemon pid; tool; hang"
asyncio.run(Delegates().run("a", settings, task, pathlib.Path.cwd(), on_progress=tell))
"""
    argv = [sys.executable, "-c", program]
    with subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE) as host:
        assert host.stdout.readline()
        daemon = psutil.Process(int((tmp_path / "pid").read_text()))
        family = [daemon, daemon.parent()]
        host.kill()
    assert psutil.wait_procs(family, timeout=60)[1] == []
