"""Delegation's entry point: runs tasks on agent processes that stay warm between them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Self

from outrider.config.schema import AgentSettings
from outrider.features.delegation.agent import AgentProcess
from outrider.features.delegation.launch import prepare, require_directory
from outrider.features.delegation.outcome import Ask, Failed, OnProgress, OnTool, RunOutcome
from outrider.features.delegation.run import Run


def read_only_refusal(name: str) -> str:
    """An agent needs its own files and the network, and need not ask before it writes."""
    return f"{name} runs outside the sandbox, so read-only work cannot go to it."


class Delegates:
    """At most one warm process for each agent name, shared by concurrent runs."""

    def __init__(self) -> None:
        self._warm: dict[str, AgentProcess] = {}
        self._users: dict[AgentProcess, int] = {}  # every process that may be alive
        self._reapers: dict[AgentProcess, asyncio.TimerHandle] = {}
        self._runs: set[Run] = set()

    async def run(
        self,
        name: str,
        settings: AgentSettings,
        task: str,
        cwd: Path,
        *,
        resume: str | None = None,
        ask: Ask | None = None,
        on_progress: OnProgress = lambda progress: None,
        on_tool: OnTool = lambda event: None,
    ) -> RunOutcome:
        """Whatever goes wrong with the agent or its settings comes back as `RunOutcome.failure`.

        `resume` is an earlier outcome's `remote_session`. `ask` is None when there is nobody to
        ask. Cancelling stops the agent's turn; `on_progress` then gets its outcome so far.
        """
        try:
            if not task.strip():
                raise Failed("setup", f"The task is empty. Say what {name} should do.")
            folder = require_directory(name, settings, cwd)
            if resume and any((r.agent.name, r.session) == (name, resume) for r in self._runs):
                raise Failed("session", f"Session {resume} is still at work. Wait for its answer.")
            async with self.lease(name, settings) as agent:
                self._runs.add(run := Run(agent, settings, resume, ask, on_progress, on_tool))
                try:
                    return await run.perform(task, folder)
                finally:
                    self._runs.remove(run)
        except Failed as failed:
            return RunOutcome(remote_session=resume, failure=failed.failure)

    @asynccontextmanager
    async def lease(self, name: str, settings: AgentSettings) -> AsyncIterator[AgentProcess]:
        """The warm process if it was started with these settings, else a new one."""
        launch, agent = prepare(name, settings), self._warm.get(name)
        if not agent or agent.retired or agent.launch != launch:
            if agent and not self._users[agent]:
                self._reap(agent)
            agent = self._warm[name] = AgentProcess(name, launch)
            self._users[agent] = 0
        if reaper := self._reapers.pop(agent, None):
            reaper.cancel()
        self._users[agent] += 1
        try:
            yield agent
        finally:
            await self._release(agent, settings.keep_warm)

    async def _release(self, agent: AgentProcess, keep_warm: float) -> None:
        if agent not in self._users:  # closed meanwhile
            return
        self._users[agent] -= 1
        if self._users[agent]:
            return
        if keep_warm and not agent.retired and self._warm.get(agent.name) is agent:
            loop = asyncio.get_running_loop()
            self._reapers[agent] = loop.call_later(keep_warm, self._reap, agent)
        else:
            await asyncio.shield(self._reap(agent))

    def _reap(self, agent: AgentProcess) -> asyncio.Task[None]:
        if reaper := self._reapers.pop(agent, None):
            reaper.cancel()
        if self._warm.get(agent.name) is agent:
            del self._warm[agent.name]
        closing = agent.close()
        closing.add_done_callback(lambda _: self._users.pop(agent, None))
        return closing

    async def close(self) -> None:
        """End every process. Runs still under way fail."""
        await asyncio.shield(asyncio.gather(*map(self._reap, list(self._users))))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
