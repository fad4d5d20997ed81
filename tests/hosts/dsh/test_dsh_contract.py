"""What Outrider assumes of dsh. To move to a new release, change the pin and run this file first.

The real bridge runs in the real dsh, once, with a recorder in the sidecar's place.
"""

import asyncio
import contextlib
import re
import socket
import subprocess
import tomllib
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from world import World, call

import outrider
from outrider.base.rpc import MAX_MESSAGE_BYTES, Peer, RemoteError
from outrider.config.schema import Config, Provider
from outrider.core import messages as p
from outrider.core.models.route import DEEPSEEK
from outrider.hosts.dsh import bundle, launch, minimal, rows, web, workflows
from outrider.hosts.dsh.headless import headless_patch, headless_rows
from outrider.hosts.dsh.operations import DshHost
from outrider.testing import Billed, Call, Calls, Cut, HttpError, Say
from outrider.testing.streams import Messages

SOURCE = Path(outrider.__file__).parent
SCRIPTS = "\n".join(path.read_text() for path in launch.PLUGIN.glob("*.mjs"))
PROVIDERS = {"local": Provider(base_url="http://127.0.0.1:9/v1", models=["m"])}
BUNDLES = minimal.PRESET.partition("dsh-web-app")[0]

MEMBERS = """
agents.create agents.get agents.resume sessions.flush sessionProjections.stateOf appReady.onReady
llm.listProviders llm.listModels llm.resolveModelInfo loader.import loader.unwrapExports
tools.execute tools.register tools.schemas systemPrompt.context compaction.compactNow
subagents.startActivation subagents.sendMessage subagents.drainChildren subagents.registerProvider
agent.followup agent.steer agent.cancel agent.whenIdle agent.inbox.remove agent.inbox.nextStep
agent.session.header.cwd agent.session.deriveMessages agent.session.snapshotEvents
agent.session.surface.contentGeneration
"""
# Services that only the web profile starts, by package.
CLASSES = {
    "agent-default-model": ["currentSelection"],
    "agent-preset-registry": ["composedPreset", "serviceFor"],
    "api-session-controller": ["resolveAgent"],
    "commands": ["register"],
    "sandbox-policy": ["overrideOf", "resolve"],
    "user-questions": ["ask"],
    "workspace": ["create"],
}
STEP = ["system-prompt/assemble", "agent/pre-step", "agent/request", "llm/stream"]
ORDER = [
    *("agent/created", "agent/inbox/inserted", "agent/inbox/claimed", *STEP),
    *("agent/request-error", "agent/request", "llm/stream"),  # a retry does not assemble again
    *("assistant/message", "tool/call", "tools/execute", "tools/post-execute", "tool/result"),
    *(*STEP, "assistant/message", "agent/turn-stopping", "agent/inbox/inserted"),
    *("agent/inbox/claimed", *STEP, "assistant/message", "agent/turn-stopping", "turn/end"),
]
FAILURES = {
    "AUTH": HttpError(401),
    "QUOTA": HttpError(402, message="Insufficient Balance"),
    "RATE_LIMIT": HttpError(429),
    "SERVER": HttpError(503),
    "CONTEXT_WINDOW_EXCEEDED": HttpError(400, message="maximum context length is 9 tokens"),
    "EMPTY_RESPONSE": Say(""),
    "TRANSPORT": Cut("half"),
}
EVENTS = {
    "step": p.StepEvent,
    "request": p.RequestEvent,
    "delta": p.DeltaEvent,
    "response": p.ResponseEvent,
    "refused": p.Refusal,
    "failure": p.FailureEvent,
    "tool": p.ToolEvent,
    "finish": p.AgentEvent,
    "steered": p.AgentEvent,
    "ended": p.EndedEvent,
}


class Recorder:
    """Answers the bridge as plainly as it can, and keeps each turn's events and requests."""

    def __init__(self, world):
        self.world, self.turns, self.turn = world, {}, None
        world.serve(lambda request: next(self.turn.script))

    async def play(self, name, script, system="Be brief.", notes=(), refuse=None):
        self.turn = self.turns[name] = SimpleNamespace(
            script=iter(script), system=system, notes=list(notes), refuse=refuse, events=[]
        )
        self.world.model.requests.clear()
        await self.host.prompt("lead", "Go.")
        self.turn.requests = list(self.world.model.requests)

    async def __call__(self, method, params):
        turn, event = self.turn, msgspec.convert(params, EVENTS[method])
        turn.events.append((method, event))
        if method == turn.refuse:
            raise RemoteError("Refused.")
        tool = p.ToolSchema("ours", "Ours.", {"type": "object"})
        offer = p.Offering(p.HostRoute(DEEPSEEK, "deepseek-flash"), [tool], {"ours": True})
        match method:
            case "step":
                kept = list(range(len(event.messages)))
                return p.StepPlan(turn.system, offer, kept, turn.system != "Be brief.")
            case "request":
                return len(turn.events)
            case "refused":
                return event.failure
            case "failure":
                return offer
            case "tool":
                return p.ToolReply(f"Ran {event.name}.", False, {})
            case "finish":
                return [p.Note(turn.notes.pop(), "", "topic", "digest")] if turn.notes else []


async def record(world):
    recorder, (ours, theirs) = Recorder(world), socket.socketpair()
    with theirs, (world.folder / "dsh.log").open("wb") as log:
        started = launch.Headless(theirs, log)
    started.compose(headless_patch(PROVIDERS))
    process = started.process
    peer = Peer("dsh", *await asyncio.open_connection(sock=ours, limit=MAX_MESSAGE_BYTES), recorder)
    serving = asyncio.create_task(peer.serve())
    host = recorder.host = DshHost(peer)
    try:
        probe = rows.Row("probe", str(Path(__file__).with_name("dsh_probe.mjs")))
        await host.require(rows.Plugins(shared=(probe,)), "")
        await host.require(rows.SUBAGENTS, "")
        await host.open_session("lead", world.project, resume=False)
        first = Billed(call("ours", a=1), input=7, cached=5, output=3)
        await recorder.play("plain", [HttpError(503), first, Say("A"), Say("B")], notes=["More."])
        asked = {
            "agent": "lead",
            "members": MEMBERS.split(),
            "packages": packages(),
            "classes": {rows.dsh(name).name: methods for name, methods in CLASSES.items()},
            "files": [f"{BUNDLES}dsh-{name}/cordis.patch.yml" for name in ("base", "web-app")],
        }
        recorder.found = SimpleNamespace(**await peer.call("probe", asked))
        await recorder.play("failures", [*FAILURES.values(), Say("A")])
        await recorder.play("odd", [Calls(call("unknown"), Call("ours", '{"a')), Say("A")])
        await recorder.play("prompt", [Say("A")], system="Be {{slow}}.")
        for event in ("step", "request"):
            await recorder.play(event, [], refuse=event)
        await recorder.play("cut", [Say("Cut…"), call("ours")], notes=["More."])
        for plugins in (rows.WEB, rows.IMAGES):
            await host.require(plugins, "lead")
        recorder.tools = {tool.name for tool in await host.tools("lead")}
        recorder.models = await host.models()
    finally:
        peer.close()
        await serving
        try:
            await asyncio.to_thread(process.wait, 60)  # it ends when its socket closes
        finally:
            process.kill()
    recorder.minimal = minimal.minimal.__wrapped__()
    return recorder


def packages():
    """Every package that a row or a script names, less those that only the web profile finds."""
    sets = (rows.WEB, rows.IMAGES, rows.SUBAGENTS, *rows.SUBAGENTS.needs)
    lazy = (*(row for each in sets for row in (*each.shared, *each.per_agent)), *workflows._ROWS)
    names = {row.name for row in (*headless_rows(PROVIDERS), *lazy)}
    for path in (*(SOURCE / "hosts/dsh").glob("*.py"), *launch.PLUGIN.glob("*.mjs")):
        names.update(re.findall(r"""["'](@deepseek-ai/[a-z-]+)["']""", path.read_text()))
    elsewhere = ("base", "web-app", "host-directory-picker", "api-workspace-controller")
    return sorted(names - {rows.dsh(name).name for name in elsewhere})


@pytest.fixture(scope="module")
def dsh(tmp_path_factory):
    finish = Messages.finish

    def cut_at_ellipsis(reply, *rest):
        stop = "max_tokens" if reply.said.endswith("…") else "end_turn"
        return finish(reply, *rest).replace("end_turn", stop)

    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        patch.setattr(Messages, "finish", cut_at_ellipsis)
        return asyncio.run(record(World(tmp_path_factory.mktemp("dsh").resolve(), patch, stack)))


def events(dsh, turn, method):
    return [event for name, event in dsh.turns[turn].events if name == method]


def test_the_pin_is_what_is_installed_and_what_the_installer_accepts():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    pins = dict(each.split("==") for each in project["dependencies"] if "deepseek-harness" in each)
    assert pins and pins == {name: metadata.version(name) for name in pins}
    version = subprocess.check_output([launch.executable(), "--version"], text=True).split()[-1]
    assert {version.replace("-rc.", "rc")} == set(pins.values())
    assert re.fullmatch(bundle.VERSIONS, version)
    assert project["version"] == bundle.VERSION


def test_the_packages_services_and_methods_that_we_use_exist(dsh):
    assert dsh.found.missing == []
    assert {"web_fetch", "web_search", "read_image"} <= dsh.tools


def test_the_rows_that_the_web_profile_changes_exist(dsh):
    """dsh only warns of a patch to a missing row, and some of these keep logs from being sent."""
    config = Config(mode="solo", providers=PROVIDERS)
    changed = {
        row.get("id") for row in (*web._patch(Path(), config, PROVIDERS), *bundle._repair())
    } - {None}
    present = set(re.findall(r"- id: (\S+)", "\n".join(dsh.found.texts)))
    assert "session-log-deepseek" in changed and changed - present == set()


def test_events_come_in_this_order(dsh):
    assert [name for name in dsh.found.heard if name in ORDER] == ORDER
    elsewhere = {"session/event", "subagent/end", "agent-preset/selected"}  # test_tasks, test_web
    assert set(re.findall(r"\.on\('([\w-]+/[\w/-]+)'", SCRIPTS)) - set(ORDER) == elsewhere


def test_steps_count_from_one_and_a_steered_note_stays_in_the_log(dsh):
    steps = [(s.number, [m.kind for m in s.messages]) for s in events(dsh, "plain", "step")]
    assert steps == [(1, ["user"]), (2, []), (3, ["outrider"])]
    assert events(dsh, "failures", "step")[0].history == p.History({"topic": "digest"}, 0, True)
    assert [each.reason for each in events(dsh, "plain", "ended")] == ["completed"]


def test_a_request_holds_only_what_we_gave(dsh):
    first = dsh.turns["plain"].requests[0]
    assert (first.system, first.tool_names, first.messages) == (
        "Be brief.",
        ["ours"],
        ["<user>Go."],
    )
    sent = {"model", "stream", "system", "messages", "tools", "max_tokens"}
    assert set(first.body) - sent == {"thinking", "output_config"}


def test_a_new_prompt_replaces_the_old_one_and_is_no_template(dsh):
    (request,) = dsh.turns["prompt"].requests
    assert request.system == "Be {{slow}}." and "Be brief." not in request.text


def test_every_attempt_is_announced_with_its_limit_and_reports_its_usage(dsh):
    announced, sent = events(dsh, "plain", "request"), dsh.turns["plain"].requests
    assert [each.max_tokens for each in announced] == [each.body["max_tokens"] for each in sent]
    assert events(dsh, "plain", "response")[1].usage == p.Tokens(7, 3, 5)  # cached are apart


def test_failures_have_these_codes(dsh):
    failures = events(dsh, "failures", "failure")
    assert [failure.code for failure in failures] == list(FAILURES)
    assert [failure.status for failure in failures[:4]] == [401, 402, 429, 503]
    seen = events(dsh, "failures", "refused")  # which holds only while dsh uses the global fetch
    assert [each.status for each in seen] == [401, 402, 429, 503, 400, 200, 200]


def test_unknown_tools_and_broken_arguments_reach_us(dsh):
    assert [event.name for event in events(dsh, "odd", "tool")] == ["unknown", "ours"]
    assert dsh.turns["odd"].requests[1].last == "Ran unknown.\nRan ours."


@pytest.mark.parametrize("event", ["step", "request"])
def test_a_hook_that_throws_ends_the_turn_with_nothing_sent(dsh, event):
    (ended,) = events(dsh, event, "ended")
    assert (ended.reason, ended.failure.code, dsh.turns[event].requests) == ("error", "UNKNOWN", [])
    assert "Refused." in ended.failure.message


def test_after_a_reply_is_cut_the_turn_ends_even_on_a_tool_call(dsh):
    assert events(dsh, "cut", "response")[0].finish == "max-tokens"
    assert len(events(dsh, "cut", "tool")) == 1 and len(dsh.turns["cut"].requests) == 2
    assert events(dsh, "cut", "ended")[0].reason == "max-tokens"


def test_the_models_and_their_efforts(dsh):
    efforts = ["off", "low", "high", "max"]
    assert {(each.provider, each.model): list(each.efforts) for each in dsh.models} == {
        (DEEPSEEK, "deepseek-flash"): efforts,
        (DEEPSEEK, "deepseek-v4-pro"): efforts,
        ("local", "m"): ["minimal", "low", "medium", "high", "xhigh", "max"],
    }


def test_the_minimal_persona_and_tool_pair(dsh):
    found = dsh.minimal
    assert found.persona.strip() and "\n" not in found.persona.strip()
    assert (found.bash.name, list(found.bash.parameters["properties"])) == ("bash", ["command"])
    assert found.bash.description and found.editor.name == "str_replace_editor"
    editor = found.editor.parameters["properties"]
    assert editor["command"]["enum"] == ["view", "create", "str_replace", "insert"]
    assert set(editor) == {
        *("command", "path", "file_text", "insert_line", "new_str", "old_str", "view_range")
    }
