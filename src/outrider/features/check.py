"""'Done' is decided by a check that Outrider runs, not by what the model says."""

import asyncio
import re
from pathlib import Path

import msgspec

from outrider.checks.claims import claims_success
from outrider.checks.commands import TestRun, find_test_command, narrows
from outrider.checks.weakening import matters, weakened
from outrider.core.agent import Agent, State
from outrider.core.feature import Feature, Halt, RunTool
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.features.changes import Changes
from outrider.redact import redact
from outrider.results import CheckResult
from outrider.tools.bash import report

RETRIES = 2
# After these, a command in the agent's shell may not mean what it says.
_REDEFINES = re.compile(
    r"\b(alias|function|trap|hash|enable|eval)\s|^\s*\w+\s*\(\)|[;&]\s*\w+\s*\(\)", re.M
)
_EXPORTS = re.compile(
    r"\b(export|declare|source|unset)\s|(^|[;&\s])\.\s+\S+\s*($|[;&])|\bPATH=", re.M
)


class Evidence(State):
    key = "check"
    command: str | None = None  # the agent's latest test command
    cwd: str = ""
    pinned: bool = False  # set by the mode, so later test commands do not replace it
    failing: bool = False
    last: CheckResult | None = None
    files: str | None = None  # the snapshot that `last` was run on


class Check(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._failures = 0
        self._env: dict[str, str] | None = None  # what the test command was run with
        self._redefined: set[str] = set()
        self._exported: set[str] = set()
        self._judged = False

    @property
    def evidence(self) -> Evidence:
        return self.session.lead.state(Evidence)

    @property
    def command(self) -> str | None:
        return self.session.config.check or self.evidence.command

    def pin(self, command: str) -> None:
        """Make this the check, unless the user gave one."""
        self._env = None
        self.session.lead.save(Evidence(command, str(self.session.cwd), pinned=True))

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self._failures, self._judged = 0, False

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        if call.tool.name != "bash":
            return await run()
        agent, changes = call.agent, self.session.feature(Changes)
        line, workdir = str(call.arguments.get("command")), call.arguments.get("workdir")
        cwd = call.path(str(workdir)) if workdir else agent.terminal.cwd
        begun, alone = changes.writes_begun, changes.writes_running <= 1
        result = await run()
        for pattern, agents in ((_REDEFINES, self._redefined), (_EXPORTS, self._exported)):
            agents.update([agent.id] if pattern.search(line) else [])
        # Under a read-only sandbox tests fail for other reasons, and 127 means no such program.
        if not result.ran or result.ran.exit_code == 127 or agent.writes != "workspace":
            return result
        passed = result.ran.exit_code == 0
        test = await asyncio.to_thread(find_test_command, line, cwd)
        if test and test.cwd.is_relative_to(self.session.cwd):
            await self._adopt(agent, test, passed)
        undisturbed = alone and begun == changes.writes_begun and not agent.terminal.jobs.running()
        if passed and undisturbed and self._is_the_check(agent, test or TestRun(line, cwd, True)):
            await self._record(CheckResult(self.command or line, True, 0))
        return result

    async def _adopt(self, agent: Agent, test: TestRun, passed: bool) -> None:
        old = self.evidence
        if old.pinned:
            return
        if old.command and old.failing and narrows(test, TestRun(old.command, Path(old.cwd), True)):
            return  # retreating to the tests that pass proves nothing
        self._env = await agent.terminal.environment()
        failing = not (passed and test.exit_is_its_own)
        self.session.lead.save(
            msgspec.structs.replace(old, command=test.command, cwd=str(test.cwd), failing=failing)
        )

    def _is_the_check(self, agent: Agent, test: TestRun) -> bool:
        given = bool(self.session.config.check) or self.evidence.pinned
        if agent.id in self._redefined or (given and agent.id in self._exported):
            return False
        return test.exit_is_its_own and (test.command.strip(), test.cwd) == (
            self.command,
            self._cwd,
        )

    @property
    def _cwd(self) -> Path:
        return self.session.cwd if self.session.config.check else Path(self.evidence.cwd)

    async def _record(self, result: CheckResult) -> None:
        files = await self.session.feature(Changes).now()
        self.session.lead.save(
            msgspec.structs.replace(
                self.evidence, last=result, files=files, failing=not result.passed
            )
        )

    async def verify(self) -> CheckResult | None:
        """The check's result on the files as they are now. It runs only if no pass is on record."""
        command, last = self.command, self.evidence.last
        if command is None:
            return None
        changes, session = self.session.feature(Changes), self.session
        passed_before = last is not None and last.passed and last.command == command
        if passed_before and self.evidence.files == await changes.current():
            return last
        await changes.will_write()
        terminal = session.lead.terminal
        env = (None if session.config.check else self._env) or terminal.clean_environment()
        policy = session.lead.policy
        cwd = self._cwd if self._cwd.is_dir() else session.cwd
        session.lead.emit("notice", f"Checking: {command}")
        ran = await terminal.run_apart(command, policy, cwd, env, session.config.check_timeout)
        output = redact(await report(ran, command))
        if ran.timed_out:
            output += f"\n[Stopped after check_timeout, {session.config.check_timeout:g} s.]"
        passed = ran.exit_code == 0
        result = CheckResult(command, passed, ran.exit_code, "" if passed else output)
        await self._record(result)
        session.lead.emit("check", command, **msgspec.structs.asdict(result))
        return result

    async def before_finish(self, agent: Agent) -> str | None:
        if not agent.is_lead:
            return None
        turn = agent.turn
        turn.status = "done"
        if not await self._due(agent) or (result := await self.verify()) is None:
            return None
        turn.check = result
        if result.passed:
            turn.status = "done" if await self._report_weakening() else "verified"
            return None
        self._failures += 1
        if self._failures > RETRIES:
            raise Halt("check-failed", f"The check still fails: {result.command}")
        return (
            f"Not done: Outrider ran the check `{result.command}` and it failed.\n{result.output}\n"
            "Fix the cause without weakening the tests, or say plainly what still fails."
        )

    async def _due(self, agent: Agent) -> bool:
        if self.command is None or agent.writes != "workspace":
            return False
        changes = self.session.feature(Changes)
        if self._failures or changes.untracked or await changes.changed():
            return True
        # A turn that changed nothing is left alone, unless it claims work that the check denies.
        expected = bool(self.session.config.check) or self.evidence.failing
        return expected and claims_success(agent.turn.words, agent.turn.answer)

    async def _report_weakening(self) -> bool:
        changes, cwd, check = self.session.feature(Changes), self.session.cwd, self.command or ""
        self._judged = True
        if changes.before is None or not any(
            matters(p, cwd, check) for p in await changes.changed()
        ):
            return False
        relevant = await changes.snapshots.changes(
            changes.before, await changes.current(), lambda path: matters(path, cwd, check)
        )
        warnings = await asyncio.to_thread(weakened, relevant, cwd, check)
        for warning in warnings:
            self.session.lead.warn(warning)
        return bool(warnings)

    async def turn_ended(self, agent: Agent) -> None:
        if agent.is_lead and not self._judged:
            await self._report_weakening()
