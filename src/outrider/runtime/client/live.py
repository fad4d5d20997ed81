"""`outrider doctor --live`: one tiny request, with a tool call, to each provider in use."""

import asyncio
import os
import socket
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from outrider.base.findings import Finding
from outrider.base.rpc import MAX_MESSAGE_BYTES, Peer, RemoteError
from outrider.config.load import load
from outrider.config.schema import Config
from outrider.core import messages as p
from outrider.core.models.default import chosen_routes, in_use
from outrider.core.models.failures import classify, explain
from outrider.core.models.prices import cost, price
from outrider.core.models.providers import model_of
from outrider.core.models.route import Route
from outrider.hosts.dsh.headless import headless_patch
from outrider.hosts.dsh.launch import Headless, dsh_home
from outrider.hosts.dsh.operations import DshHost
from outrider.runtime.client.prepare import require_model

PATIENCE = 120  # seconds for each provider
_LONGEST_REPLY = 4096  # tokens, reasoning included
_TOOL = p.ToolSchema("ready", "Say that you are ready.", {"type": "object", "properties": {}})


@dataclass
class _Trial:
    route: Route
    sent: bool = False
    called: bool = False
    response: p.ResponseEvent | None = None


@dataclass
class _Answers:
    """Stands in for the sidecar, and lets one request through."""

    trial: _Trial = field(init=False)

    async def __call__(self, method: str, params: Any) -> object:
        trial = self.trial
        offer = p.Offering(p.HostRoute.of(trial.route), [_TOOL], {_TOOL.name: False})
        match method:
            case "step":
                return p.StepPlan(
                    "You test tools.", offer, [*range(len(params["messages"]))], False
                )
            case "request" if trial.sent:
                raise RemoteError("One request is enough.")
            case "request":
                trial.sent = True
                return 1
            case "refused":
                return classify(msgspec.convert(params, p.Refusal))
            case "response":
                trial.response = msgspec.convert(params, p.ResponseEvent)
            case "failure":
                return offer  # so that dsh does not pause before the retry, which is refused
            case "tool":
                trial.called |= params["name"] == _TOOL.name
                return p.ToolReply("Good.", False, {})
            case "finish":
                return []
        return None


def providers(cwd: Path) -> Iterator[Finding]:
    config = load(cwd)
    require_model(config)
    trials = [_Trial(_cheaply(config, route)) for route in chosen_routes(config)]
    asyncio.run(_try(config, trials))
    return (_finding(config, trial) for trial in trials)


def _cheaply(config: Config, route: Route) -> Route:
    """With reasoning on, as in real work, but as little of it as the model takes."""
    model = model_of(config, route.name)
    least = next((each for each in model.efforts if each != "off" and model.usual_effort), None)
    return Route(route.provider, route.model, least, None, min(model.max_tokens, _LONGEST_REPLY))


async def _try(config: Config, trials: list[_Trial]) -> None:
    answers, (ours, theirs) = _Answers(), socket.socketpair()
    with theirs, Path(os.devnull).open("wb") as log:
        dsh = Headless(theirs, log)
    dsh.compose(headless_patch(in_use(config)))
    peer = Peer("dsh", *await asyncio.open_connection(sock=ours, limit=MAX_MESSAGE_BYTES), answers)
    serving, host = asyncio.create_task(peer.serve()), DshHost(peer)
    try:
        for trial in trials:
            answers.trial, id = trial, f"doctor-{os.urandom(6).hex()}"
            await host.open_session(id, dsh_home(), resume=False)
            try:
                await asyncio.wait_for(host.prompt(id, "Call the tool `ready` now."), PATIENCE)
            except TimeoutError:
                await host.cancel(id)
    finally:
        peer.close()
        await serving
        await asyncio.to_thread(dsh.process.wait)


def _finding(config: Config, trial: _Trial) -> Finding:
    name, response = trial.route.name, trial.response
    if not response or response.finish in (None, "aborted"):
        return Finding("fail", f"{name} gave no answer in {PATIENCE} s. Check its address.")
    if response.failure:
        reason = explain(response.failure, trial.route, config)
        return Finding("fail", reason.replace(" with --continue", ""))
    used = response.usage or p.Tokens()
    tokens = (
        used.input_tokens,
        used.cache_read_tokens,
        used.cache_write_tokens,
        used.output_tokens,
    )
    rate = price(name, config.prices, datetime.now(UTC), config.providers)
    dollars = f"${cost(rate, *tokens):.6f}" if rate else "an unknown price"
    spent = f"{sum(tokens[:3]):,} tokens in and {tokens[3]:,} out, for {dollars}"
    if trial.called:
        return Finding("ok", f"{name} called a tool: {spent}.")
    return Finding("fail", f"{name} answered without calling the tool: {spent}. Choose another.")
