"""A scripted ACP agent, for testing clients: `python -m outrider.testing.acp_agent`.

The task is its script: steps separated by semicolons, as in `say Looking; tool; say Done`.
Each `do_` method of `Turn` is a step. A task that starts with no step is echoed. Steps given
as arguments replace every task, and the options make it misbehave before any task.

It speaks the protocol by hand, so that it starts quickly and can break the rules.
"""

import argparse
import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MODELS = ("scripted/small", "scripted/large")
# The code, words and error name that opencode v2 gives for each kind of provider failure.
ERRORS = {
    "auth": (-32000, "Authentication required", None),
    "free-limit": (-32603, "Come back tomorrow", "provider.free-limit"),
    "quota": (-32603, "Nothing left this month", "provider.quota"),
    "rate-limit": (-32603, "Slow down", "provider.rate-limit"),
    "model-unavailable": (-32603, "The endpoint is down", "provider.internal"),
}


class RpcRefusal(Exception):
    """A JSON-RPC error: code, message and error name."""


@dataclass
class ScriptedSession:
    id: str
    cwd: Path
    model: str = MODELS[0]
    cost: float = 0
    cancelled: threading.Event = field(default_factory=threading.Event)

    def describe(self) -> Json:
        choices = [{"value": model, "name": model} for model in MODELS]
        option = {"id": "model", "name": "Model", "type": "select", "options": choices}
        return {"sessionId": self.id, "configOptions": [option | {"currentValue": self.model}]}


class ScriptedTurn:
    """One prompt, played step by step."""

    def __init__(self, agent: "ScriptedAgent", session: ScriptedSession) -> None:
        self.agent, self.session = agent, session
        self.stop_reason: str | None = None

    def play(self, script: str) -> Json:
        self.session.cancelled.clear()
        for step in script.split(";"):
            verb, _, argument = step.strip().partition(" ")
            if action := getattr(self, f"do_{verb}", None):
                action(argument)
            else:
                self.do_say(step)
            if self.stop_reason:
                break
        usage = {"inputTokens": 70, "cachedReadTokens": 30, "outputTokens": 9, "totalTokens": 109}
        return {"stopReason": self.stop_reason or "end_turn", "usage": usage}

    def update(self, kind: str, /, **fields: Any) -> None:
        update = {"sessionUpdate": kind, **fields}
        params = {"sessionId": self.session.id, "update": update}
        self.agent.send(method="session/update", params=params)

    def do_say(self, text: str, **fields: Any) -> None:
        """Send one message, in two chunks."""
        message = uuid.uuid4().hex
        for part in (text[: len(text) // 2], text[len(text) // 2 :]):
            content = {"type": "text", "text": part}
            self.update("agent_message_chunk", messageId=message, content=content, **fields)

    def do_relay(self, text: str) -> None:
        """Pass on the words of a subagent."""
        self.do_say(text, _meta={"opencode/child-session": {"id": "child"}})

    def do_report(self, _: str) -> None:
        """Say, as JSON, how it was started."""
        facts = {"pid": os.getpid(), "cwd": str(self.session.cwd), "env": dict(os.environ)}
        self.do_say(json.dumps(facts))

    def do_tool(self, title: str) -> None:
        self.update("tool_call", toolCallId=uuid.uuid4().hex, title=title, kind="other")

    def do_write(self, name: str) -> None:
        """Write a file without asking."""
        self.do_tool(f"write {name}")
        (self.session.cwd / name).write_text("written by the scripted agent\n")

    def do_ask(self, command: str) -> None:
        """Ask for permission as dsh does, by the call's id alone. A refusal ends the turn."""
        call = {"toolCallId": "1", "kind": "execute", "title": command, "status": "pending"}
        self.update("tool_call", rawInput={"command": command}, **call)
        kinds = ("allow_always", "allow_once", "reject_once")
        reply = self.agent.request(
            "session/request_permission",
            sessionId=self.session.id,
            toolCall={"toolCallId": "1"},
            options=[{"optionId": kind, "name": kind, "kind": kind} for kind in kinds],
        )
        outcome = reply.get("result", {}).get("outcome", {})
        if outcome.get("outcome") == "cancelled":
            self.do_say("The question was withdrawn.")
        if outcome.get("optionId") != "allow_once":
            self.stop_reason = "end_turn"

    def do_spend(self, usd: str) -> None:
        self.session.cost += float(usd)
        cost = {"amount": self.session.cost, "currency": "USD"}
        self.update("usage_update", used=100, size=1000, cost=cost)

    def do_switch(self, model: str) -> None:
        """Change the model in mid-turn."""
        self.session.model = model
        self.update("config_option_update", configOptions=self.session.describe()["configOptions"])

    def do_daemon(self, name: str) -> None:
        """Leave a detached process behind, and write its id to a file."""
        argv = [sys.executable, "-c", "import signal; signal.pause()"]
        daemon = subprocess.Popen(argv, start_new_session=True)
        (self.session.cwd / name).write_text(str(daemon.pid))

    def do_stop(self, reason: str) -> None:
        self.stop_reason = reason

    def do_fail(self, why: str) -> None:
        """Fail with one of `ERRORS`, or with these words, in which variables are expanded."""
        raise RpcRefusal(*ERRORS.get(why, (-32603, os.path.expandvars(why), None)))

    def do_retry(self, why: str) -> None:
        """Announce a retry in the far future, and wait for it."""
        _, message, name = ERRORS[why]
        retry = {"nextRetryAt": "2999-01-01T00:00:00Z", "error": {"type": name, "message": message}}
        self.update("session_info_update", _meta={"opencode/retry": retry})
        self.do_stall("")

    def do_die(self, words: str) -> None:
        print(os.path.expandvars(words), file=sys.stderr, flush=True)
        os._exit(3)

    def do_stall(self, _: str) -> None:
        """Fall silent until cancelled."""
        self.session.cancelled.wait()
        self.stop_reason = "cancelled"

    def do_hang(self, _: str) -> None:
        """Fall silent, and ignore cancellation."""
        threading.Event().wait()

    def do_dawdle(self, _: str) -> None:
        """Keep thinking until cancelled."""
        while not self.session.cancelled.wait(0.02):
            self.update("agent_thought_chunk", content={"type": "text", "text": "hm"})
        self.stop_reason = "cancelled"

    def do_flood(self, what: str) -> None:
        """Send `text` (the default), `thoughts`, `stderr` or one `line`, without end."""
        block = "x" * 50_000
        while True:
            if what in ("line", "stderr"):
                (sys.stdout if what == "line" else sys.stderr).write(block)
            else:
                kind = "agent_thought_chunk" if what == "thoughts" else "agent_message_chunk"
                self.update(kind, content={"type": "text", "text": block})

    def do_nonsense(self, line: str) -> None:
        """Print a line that is not ACP, and fall silent."""
        print(line or "<html>Bad Gateway</html>", flush=True)
        self.do_hang("")


class ScriptedAgent:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.sessions: dict[str, ScriptedSession] = {}
        self.replies: dict[int, queue.SimpleQueue[Json]] = {}
        self.ids = itertools.count()
        self.writing = threading.Lock()

    def send(self, **message: Any) -> None:
        with self.writing:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def request(self, method: str, **params: Any) -> Json:
        number = next(self.ids)
        self.replies[number] = queue.SimpleQueue()
        self.send(id=number, method=method, params=params)
        return self.replies[number].get()

    def serve(self) -> None:
        for message in map(json.loads, sys.stdin):
            if "method" not in message:
                self.replies[message["id"]].put(message)
            elif "id" in message:
                threading.Thread(target=self.answer, args=(message,), daemon=True).start()
            elif message["method"] == "session/cancel":
                self.sessions[message["params"]["sessionId"]].cancelled.set()

    def answer(self, request: Json) -> None:
        try:
            self.send(id=request["id"], result=self.handle(request["method"], request["params"]))
        except RpcRefusal as refusal:
            code, message, name = refusal.args
            error = {"code": code, "message": message, "data": {"errorName": name} if name else {}}
            self.send(id=request["id"], error=error)

    def handle(self, method: str, params: Json) -> Json:
        if method == "initialize":
            resume: Json = {"resume": {}} if self.options.resume == "resume" else {}
            able = {"loadSession": self.options.resume == "load", "sessionCapabilities": resume}
            info = {"name": "scripted", "version": "1.0"}
            return {"protocolVersion": 1, "agentCapabilities": able, "agentInfo": info}
        if method in ("session/new", f"session/{self.options.resume}"):
            name = params.get("sessionId", f"scripted-{uuid.uuid4().hex[:8]}")
            if not name.startswith("scripted-"):
                raise RpcRefusal(-32602, "No such session", None)
            session = self.sessions[name] = ScriptedSession(name, Path(params["cwd"]))
            if method == "session/load":
                ScriptedTurn(self, session).play("tool from the past; say Words from the past")
            return session.describe()
        if params.get("sessionId") not in self.sessions:
            raise RpcRefusal(-32602, "No such session", None)
        session = self.sessions[params["sessionId"]]
        if method == "session/set_config_option":
            if not self.options.substitute:
                session.model = params["value"]
            return session.describe()
        if method == "session/prompt":
            script = " ".join(self.options.steps) or params["prompt"][0]["text"]
            return ScriptedTurn(self, session).play(script)
        raise RpcRefusal(-32601, "Method not found", None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", help="the script to play, whatever the task")
    parser.add_argument("--substitute", action="store_true", help="agree to a model, use another")
    parser.add_argument("--stubborn", action="store_true", help="outlive stdin; ignore SIGTERM")
    parser.add_argument("--resume", choices=("resume", "load", "never"), default="resume")
    options = parser.parse_args()
    if options.stubborn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    ScriptedAgent(options).serve()
    if options.stubborn:
        threading.Event().wait()
    os._exit(0)  # a flooding thread may hold stdout's lock


if __name__ == "__main__":
    main()
