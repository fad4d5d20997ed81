"""An agent's shell and background jobs, always under the policy that holds for it now."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from outrider.base.errors import OutriderError
from outrider.base.paths import git_root
from outrider.workspace.sandbox.environment import without_secrets
from outrider.workspace.sandbox.home import HomeWatch
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.shell.jobs import Job, Jobs
from outrider.workspace.shell.session import Ran, Shell

if TYPE_CHECKING:
    from outrider.core.agent import Agent


class _Reader:
    """A read-only shell for one line, which starts at once."""

    def __init__(self, shell: Shell, terms: object) -> None:
        self.shell, self._terms, self._home = shell, terms, HomeWatch()
        self._starting = asyncio.create_task(self._start())

    def fits(self, terms: object) -> bool:
        """A login that was made since it started would be open to it."""
        return terms == self._terms and not self._home.has_grown()

    async def _start(self) -> None:
        with suppress(OutriderError, OSError):  # its line will meet that again
            await self.shell.start()

    async def close(self) -> None:
        await self._starting
        await self.shell.close()


class Terminal:
    def __init__(self, agent: Agent) -> None:
        self._agent, self._workspace = agent, agent.session.workspace
        self._shell: Shell | None = None
        self._policy: Policy | None = None
        self.cwd = self._workspace.root
        self.jobs = Jobs()
        self.preamble = ""  # the lead's runs first in every agent's shell
        self._begun_with = ""
        self._reader: _Reader | None = None

    @property
    def lingering(self) -> bool:
        """A job runs, or a process that a command left behind."""
        return bool(self.jobs.running() or (self._shell and self._shell.lingering))

    def require_cwd(self) -> Path:
        """For a command that starts where the shell is. See `Shell.require_cwd`."""
        try:
            return self._shell.require_cwd() if self._shell else self.cwd
        finally:
            self.cwd = self._shell.cwd if self._shell else self.cwd

    def clean_environment(self) -> dict[str, str]:
        """The user's environment without their keys."""
        config = self._agent.session.config
        keys = [p.api_key_env for p in config.providers.values() if p.api_key_env]
        passed = {name: os.environ[name] for name in config.pass_env if name in os.environ}
        return without_secrets(os.environ, keys) | passed

    async def environment(self) -> dict[str, str]:
        """What the shell has exported by now."""
        if self._agent.session.lead.terminal.preamble:
            await self.shell()
        return await self._shell.exported() if self._shell else self.clean_environment()

    async def enforce(self) -> None:
        """End whatever was started under other rights, such as before plan mode began."""
        if self._policy not in (None, self._due()):
            await self.close()

    async def shell(self) -> Shell:
        await self.enforce()
        if self._shell is None:
            self._shell = self._workspace.shell(self._prepare(), self.cwd, self.clean_environment())
            self._begun_with = ""
        shell, preamble = self._shell, self._agent.session.lead.terminal.preamble
        if preamble != self._begun_with:
            self._begun_with = preamble
            await shell.run(preamble, timeout=60)
        return shell

    async def run(self, command: str, timeout: float, workdir: Path | None = None) -> Ran:
        ran = await (await self.shell()).run(command, timeout=timeout, workdir=workdir)
        self.cwd = ran.cwd
        return ran

    def expect_git(self) -> None:
        """Start the sandbox for the next `git` now, as that takes far longer than git does."""
        workspace, root = self._workspace, self._workspace.root
        if self._reader is None and git_root(root):
            policy, env = terms = self._reading_terms()
            with suppress(OSError):  # no room for a temporary folder, which the turn will report
                self._reader = _Reader(workspace.shell(policy, root, env), terms)

    def _reading_terms(self) -> tuple[Policy, dict[str, str]]:
        env = self.clean_environment() | {"GIT_OPTIONAL_LOCKS": "0"}
        return self._workspace.policy("read-only"), env

    async def git(self, line: str, timeout: float = 30) -> str:
        """What a line that only reads with git prints, or nothing if it fails.

        It runs in the sandbox, since a repository's settings can make git run a program.
        """
        workspace, root = self._workspace, self._workspace.root
        if git_root(root) is None:
            return ""
        policy, env = terms = self._reading_terms()
        reader, self._reader, line = self._reader, None, f"({line}) 2>/dev/null"
        try:
            if reader and reader.fits(terms):
                ran = await reader.shell.run(line, timeout=timeout)
            else:
                ran = await workspace.run(line, policy, root, env, timeout)
        finally:
            if reader:
                await reader.close()
        printed = ran.output.read_bytes().decode(errors="surrogateescape")
        ran.output.unlink()
        return printed if ran.exit_code == 0 else ""

    async def start_job(self, command: str, cwd: Path, *, tty: bool = False) -> Job:
        await self.enforce()
        env = await self.environment()
        return await self._workspace.start_job(self.jobs, command, self._prepare(), cwd, env, tty)

    async def close(self) -> None:
        shell, self._shell, self._policy = self._shell, None, None
        self.cwd = self._workspace.root
        reader, self._reader = self._reader, None
        if reader:
            await reader.close()
        await self.jobs.close()
        if shell:
            await shell.close()

    def _due(self) -> Policy:
        agent = self._agent
        closed = (rule for feature in agent.session.features for rule in feature.unreadable(agent))
        return replace(agent.policy, unreadable=tuple(closed))

    def _prepare(self) -> Policy:
        policy = self._policy = self._due()
        if self._agent.writes == "plans":
            for folder in policy.also_writable:
                folder.mkdir(exist_ok=True)  # a sandbox can open only a folder that exists
        return policy
