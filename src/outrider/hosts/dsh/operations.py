"""dsh as a `Host`. plugin/operations.mjs is the other end."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from outrider.base.errors import UsageError
from outrider.base.methods import Methods
from outrider.base.rpc import Peer, RemoteError
from outrider.core import messages as p
from outrider.core.host import RunAgent, Start
from outrider.core.loop.steps import Loop
from outrider.core.models.route import Offer, Route
from outrider.core.results import Branch, Image, Question, Said
from outrider.hosts.dsh.questions import answer, item
from outrider.hosts.dsh.rows import HOST_TOOLS, LOGS, SUBAGENTS, Plugins, Row
from outrider.hosts.dsh.workflows import Workflows


class DshHost:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._workflows = Workflows(peer)
        self._loading: dict[tuple[str | None, str], asyncio.Future[Any]] = {}

    def register(self, loop: Loop, methods: Methods) -> None:
        """What the bridge may call."""
        methods.add("step", p.StepEvent, loop.step)
        methods.add("request", p.RequestEvent, loop.request)
        methods.add("delta", p.DeltaEvent, loop.delta)
        methods.add("refused", p.Refusal, loop.refused)
        methods.add("response", p.ResponseEvent, loop.response)
        methods.add("failure", p.FailureEvent, loop.failure)
        methods.add("tool", p.ToolEvent, loop.tool)
        methods.add("finish", p.AgentEvent, loop.finish)
        methods.add("steered", p.AgentEvent, loop.steered)
        methods.add("ended", p.EndedEvent, loop.ended)
        methods.add("workflow.agent", p.AgentCall, self._workflows.agent)

    async def _call(self, method: str, /, **params: object) -> Any:
        return await self._peer.call(method, params)

    async def open_session(
        self, id: str, cwd: Path, *, resume: bool, mode: str | None = None
    ) -> None:
        await self._call("session.open", id=id, cwd=cwd, resume=resume, mode=mode)

    async def close_session(self, id: str) -> None:
        self._forget(id)
        await self._call("session.close", id=id)

    async def fork_session(self, id: str, branch: Branch) -> None:
        await self.require(LOGS, id)
        await self._call(
            "session.fork", id=id, source=branch.source, turns=branch.turns, cwd=branch.cwd
        )

    async def store_images(self, images: Sequence[Image], route: Route) -> list[object]:
        if not await self._call("sees", provider=route.provider, model=route.model):
            raise UsageError(f"{route.name} cannot see images. Choose a model that can.")
        try:
            return list(await self._call("images", images=images))
        except RemoteError as error:
            raise UsageError(f"The images were not sent. {error}") from None

    async def prompt(self, agent: str, text: str, images: Sequence[object] = ()) -> None:
        await self._call("prompt", agent=agent, text=text, images=images)

    async def steer(self, agent: str, text: str, images: Sequence[object] = ()) -> bool:
        return bool(await self._call("steer", agent=agent, text=text, images=images))

    async def cancel(self, agent: str) -> None:
        await self._call("cancel", agent=agent)

    async def transcript(self, agent: str) -> list[Said]:
        await self.require(LOGS, agent)
        return msgspec.convert(await self._call("transcript", agent=agent), list[Said])

    async def context(self, agent: str) -> list[p.Part]:
        return msgspec.convert(await self._call("context", agent=agent), list[p.Part])

    async def compact(self, agent: str, wish: str = "") -> bool:
        return bool(await self._call("compact", agent=agent, wish=wish))

    async def run_child(self, parent: str, id: str, label: str, text: str, start: Start) -> None:
        await self.require(SUBAGENTS, parent)
        try:
            await self._call("child.run", parent=parent, id=id, label=label, text=text, start=start)
        finally:
            self._forget(id)

    async def tools(self, agent: str) -> list[p.ToolSchema]:
        return msgspec.convert(await self._call("tool.list", agent=agent), list[p.ToolSchema])

    async def run_tool(
        self, agent: str, call: int, name: str, arguments: object
    ) -> tuple[str, bool]:
        await self.require(HOST_TOOLS.get(name, Plugins()), agent)
        result = await self._call("tool.run", call=call, name=name, arguments=arguments)
        return result["text"], result["failed"]

    async def run_workflow(
        self, script: str, args: object, confine: Sequence[str], run_agent: RunAgent
    ) -> p.ScriptResult:
        return await self._workflows.run(script, args, confine, run_agent)

    async def minimal(self) -> p.Minimal:
        from outrider.hosts.dsh.minimal import minimal  # most sessions are not anchored

        return await asyncio.to_thread(minimal)

    async def require(self, plugins: Plugins, agent: str) -> None:
        """Load the plugins that a feature needs, the first time that it needs them."""
        for needed in plugins.needs:
            await self.require(needed, agent)
        await self._load(None, plugins.shared, plugins.service)
        await self._load(agent, plugins.per_agent, None)

    async def _load(self, agent: str | None, rows: Sequence[Row], unless: str | None) -> None:
        if not rows:
            return
        key = (agent, rows[0].id)
        if key not in self._loading:
            loading = self._call("load", agent=agent, rows=[r.entry() for r in rows], unless=unless)
            self._loading[key] = asyncio.ensure_future(loading)
        try:
            await asyncio.shield(self._loading[key])
        except RemoteError:
            self._loading.pop(key, None)
            raise

    def _forget(self, agent: str) -> None:
        """dsh has unloaded the agent, and with it the plugins loaded for it."""
        self._loading = {key: load for key, load in self._loading.items() if key[0] != agent}

    async def models(self) -> list[Offer]:
        return msgspec.convert(await self._call("models"), list[Offer])

    async def ask(self, agent: str, questions: Sequence[Question]) -> list[str] | None:
        items = [item(number, question) for number, question in enumerate(questions)]
        try:
            answers = await self._call("ask", agent=agent, questions=items)
        except RemoteError:
            return None
        if answers is None:
            return None
        given = {reply["id"]: reply for reply in answers}
        return [answer(asked, given.get(str(n), {})) for n, asked in enumerate(questions)]
