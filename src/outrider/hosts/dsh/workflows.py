"""Running a script on dsh's workflow engine. plugin/workflows.mjs is the other end."""

import uuid
from collections.abc import Sequence

import msgspec

from outrider.base.rpc import Peer
from outrider.core.host import RunAgent
from outrider.core.messages import AgentCall, Answer, ScriptResult
from outrider.hosts.dsh.rows import dsh

MAX_AGENTS = 200
_ROWS = (
    dsh("subprocess-local"),
    dsh("ptc-runtime-node"),
    # The children wait for Outrider's own slots.
    dsh("workflow-ptc", maxConcurrentAgents=MAX_AGENTS, maxTotalAgents=MAX_AGENTS),
)


class Workflows:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._running: dict[str, RunAgent] = {}

    async def run(
        self, script: str, args: object, confine: Sequence[str], run_agent: RunAgent
    ) -> ScriptResult:
        run = uuid.uuid4().hex
        self._running[run] = run_agent
        params = {"run": run, "script": script, "args": args, "confine": confine}
        try:
            rows = {"rows": [row.entry() for row in _ROWS]}
            return msgspec.convert(
                await self._peer.call("workflow.run", params | rows), ScriptResult
            )
        finally:
            del self._running[run]

    async def agent(self, call: AgentCall) -> Answer:
        if call.run not in self._running:
            return Answer("The workflow has ended.", failed=True)
        return await self._running[call.run](call)
