"""What the sidecar may ask of dsh. plugin/operations.mjs is the other end."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

from outrider.base.rpc import Peer, RemoteError
from outrider.core.messages import ToolSchema
from outrider.core.models.route import Offer
from outrider.core.results import Question, Said
from outrider.hosts.dsh.rows import Plugins, Row
from outrider.hosts.dsh.workflows import Workflows


class DshHost:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self.workflows = Workflows(peer)
        self._loading: dict[tuple[str | None, str], asyncio.Future[Any]] = {}

    async def _call(self, method: str, /, **params: object) -> Any:
        return await self._peer.call(method, params)

    async def open_session(self, id: str, cwd: Path, *, resume: bool) -> None:
        await self._call("session.open", id=id, cwd=cwd, resume=resume)

    async def close_session(self, id: str) -> None:
        self.forget(id)
        await self._call("session.close", id=id)

    async def prompt(self, agent: str, text: str) -> None:
        """Say `text` as the user, and wait until the agent is idle and its log is saved."""
        await self._call("prompt", agent=agent, text=text)

    async def cancel(self, agent: str) -> None:
        """Abort the agent's turn, drop its queued messages and wait until it is idle."""
        await self._call("cancel", agent=agent)

    async def transcript(self, agent: str) -> list[Said]:
        """The whole conversation as the user saw it, what has been compacted included."""
        return msgspec.convert(await self._call("transcript", agent=agent), list[Said])

    async def compact(self, agent: str) -> bool:
        return bool(await self._call("compact", agent=agent))

    async def run_child(
        self, parent: str, id: str, label: str, text: str, start: Literal["spawn", "fork", "resume"]
    ) -> None:
        """Returns when the child has ended, and stops it when cancelled."""
        try:
            await self._call("child.run", parent=parent, id=id, label=label, text=text, start=start)
        finally:
            self.forget(id)

    async def tools(self, agent: str) -> list[ToolSchema]:
        """Every tool registered for the agent, dsh's own and placeholders for ours."""
        return msgspec.convert(await self._call("tool.list", agent=agent), list[ToolSchema])

    async def run_tool(self, call: int, name: str, arguments: object) -> tuple[str, bool]:
        """Run one of dsh's tools as part of `call`. Gives its text, and whether it failed."""
        result = await self._call("tool.run", call=call, name=name, arguments=arguments)
        return result["text"], result["failed"]

    async def require(self, plugins: Plugins, agent: str) -> None:
        """Load the plugins that a feature needs, the first time that it needs them."""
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

    def forget(self, agent: str) -> None:
        """dsh has unloaded the agent, and with it the plugins loaded for it."""
        self._loading = {key: load for key, load in self._loading.items() if key[0] != agent}

    async def models(self) -> list[Offer]:
        """The models of every provider that has its credentials."""
        return msgspec.convert(await self._call("models"), list[Offer])

    async def approve(self, agent: str, tool: str, reason: str) -> bool | None:
        """Ask in dsh's own UI. None if nobody is there."""
        outcome = await self._call("approve", agent=agent, tool=tool, reason=reason)
        return None if outcome in (None, "unavailable") else outcome == "allowed-once"

    async def ask(self, agent: str, questions: Sequence[Question]) -> list[str] | None:
        """Ask in dsh's own UI. None if nobody is there, or the user dismissed the questions."""
        items = [
            {"id": str(number), "question": question.text}
            | ({"options": [{"label": o} for o in question.options]} if question.options else {})
            | ({"detail": question.detail} if question.detail else {})
            for number, question in enumerate(questions)
        ]
        try:
            answers = await self._call("ask", agent=agent, questions=items)
        except RemoteError:
            return None
        if answers is None:
            return None
        given = {a["id"]: a.get("custom") or ", ".join(a["selected"]) for a in answers}
        return [given.get(str(number), "") for number in range(len(questions))]
