"""An agent's shell and background jobs, always under the policy that holds for it now."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

from outrider.base.paths import home
from outrider.workspace.sandbox.environment import without_secrets
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.shell.jobs import Job, Jobs
from outrider.workspace.shell.once import run_once
from outrider.workspace.shell.session import Ran, Shell

if TYPE_CHECKING:
    from outrider.core.agent import Agent


class Terminal:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._shell: Shell | None = None
        self._policy: Policy | None = None
        self.cwd = agent.session.cwd
        self.jobs = Jobs()

    def clean_environment(self) -> dict[str, str]:
        """The user's environment without their keys."""
        config = self._agent.session.config
        keys = [p.api_key_env for p in config.providers.values() if p.api_key_env]
        passed = {name: os.environ[name] for name in config.pass_env if name in os.environ}
        return without_secrets(os.environ, keys) | passed

    async def environment(self) -> dict[str, str]:
        """What the shell has exported by now."""
        return await self._shell.exported() if self._shell else self.clean_environment()

    async def enforce(self) -> None:
        """End whatever was started under other rights, such as before plan mode began."""
        if self._policy not in (None, self._agent.policy):
            await self.close()

    async def shell(self) -> Shell:
        await self.enforce()
        if self._shell is None:
            policy, scratch = self._prepare(), self._agent.session.scratch
            self._shell = Shell(policy, self.cwd, scratch, self.clean_environment(), self.cache)
        return self._shell

    async def run(self, command: str, timeout: float, workdir: Path | None = None) -> Ran:
        ran = await (await self.shell()).run(command, timeout=timeout, workdir=workdir)
        self.cwd = ran.cwd
        return ran

    async def run_apart(
        self, command: str, policy: Policy, cwd: Path, env: dict[str, str], timeout: float
    ) -> Ran:
        """Run in a fresh shell, which nothing that the agent defined in its own can affect."""
        scratch = self._agent.session.scratch
        return await run_once(
            command, policy, cwd=cwd, env=env, scratch=scratch, timeout=timeout, cache=self.cache
        )

    async def start_job(self, command: str, cwd: Path) -> Job:
        await self.enforce()
        env, scratch = await self.environment(), self._agent.session.scratch
        return await self.jobs.start(
            command, self._prepare(), cwd=cwd, env=env, scratch=scratch, cache=self.cache
        )

    async def close(self) -> None:
        shell, self._shell, self._policy = self._shell, None, None
        self.cwd = self._agent.session.cwd
        await self.jobs.close()
        if shell:
            await shell.close()

    def _prepare(self) -> Policy:
        policy = self._policy = self._agent.policy
        if self._agent.writes == "plans":
            for folder in policy.also_writable:
                folder.mkdir(exist_ok=True)  # a sandbox can open only a folder that exists
        return policy

    @property
    def cache(self) -> Path:
        """For package managers. One per workspace, so that no project can poison another's."""
        return home() / "cache" / xxhash.xxh3_128_hexdigest(bytes(self._agent.session.cwd))
