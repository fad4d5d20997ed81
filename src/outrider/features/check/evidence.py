"""What the check is and what is known of it, learnt from the commands that the agents run."""

import asyncio
from pathlib import Path
from typing import Any

import msgspec

from outrider.core.agent import Agent, State
from outrider.core.arguments import parse
from outrider.core.feature import RunTool
from outrider.core.results import Verdict
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.features.check.bytecode import drop_stale_bytecode
from outrider.features.check.commands import (
    TestRun,
    builds,
    covers,
    find_test_command,
    is_one_file,
    names_missing_file,
    narrows,
    strictly,
)
from outrider.features.check.environment import equivalent, for_check, redefines, steers, toolchain
from outrider.features.check.verdicts import counts_tests, shows_failure, tested_nothing
from outrider.features.tools.bash import Args

REMEMBERED = 5  # test commands


class Earlier(msgspec.Struct, frozen=True):
    """A test command that another has replaced as the check."""

    command: str
    cwd: str
    passed_on: str | None = None  # a snapshot

    @property
    def test(self) -> TestRun:
        return TestRun(self.command, Path(self.cwd), True)


class Evidence(State):
    key = "check"
    inherited = True
    command: str | None = None  # the agent's latest test command
    cwd: str = ""
    pinned: bool = False  # set by the mode, so later test commands do not replace it
    failing: bool = False  # its latest run did not clearly pass
    last: Verdict | None = None
    files: str | None = None  # the snapshot that `last` was run on
    built: str | None = None  # for a command that does not build: the snapshot when it last ran
    toolchain: dict[str, str] = msgspec.field(default_factory=dict)  # as its virtual environment
    earlier: tuple[Earlier, ...] = ()
    owed: tuple[tuple[str, str], ...] = ()  # commands and folders seen to fail, and not since


class Witness:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._exported: dict[str, str] | None = None  # when the test command was run
        self._found: dict[str, str] = {}  # the toolchain of a read-only agent's test run
        self._redefined: set[str] = set()  # the agents whose shell proves nothing

    @property
    def evidence(self) -> Evidence:
        return self._session.lead.state(Evidence)

    def update(self, **fields: Any) -> None:
        self._session.lead.save(msgspec.structs.replace(self.evidence, **fields))

    @property
    def given(self) -> bool:
        """Whether the user or the mode chose the check."""
        return bool(self._session.config.check) or self.evidence.pinned

    @property
    def check(self) -> TestRun | None:
        session, evidence = self._session, self.evidence
        if session.config.check:
            return TestRun(session.config.check, session.workspace.root, True)
        return TestRun(evidence.command, Path(evidence.cwd), True) if evidence.command else None

    def environment(self) -> dict[str, str]:
        users = self._session.lead.terminal.clean_environment()
        if self._session.config.check:
            return users
        if self.evidence.pinned or self._exported is None:
            return users | self.evidence.toolchain
        return self._trusted(self._exported)

    def _trusted(self, exported: dict[str, str]) -> dict[str, str]:
        session = self._session
        users = session.lead.terminal.clean_environment()
        return for_check(exported, users, (session.workspace.root, session.workspace.scratch))

    async def _toolchain(self, agent: Agent) -> dict[str, str]:
        exported = await agent.terminal.environment()
        return toolchain(self._trusted(exported), agent.terminal.clean_environment())

    @property
    def lost_shell(self) -> bool:
        """Whether the tests were run in an environment that has not outlived a restart."""
        return bool(self.evidence.toolchain) and not self.given and self._exported is None

    def pin(self, command: str) -> None:
        cwd = str(self._session.workspace.root)
        self._session.lead.save(Evidence(command, cwd, pinned=True, toolchain=self._found))

    def record(self, result: Verdict, files: str | None) -> None:
        self.update(last=result, files=files, failing=not result.passed)
        if result.passed and self.check:
            self._settle(self.check)

    def fall_back(self) -> None:
        """Return to the test command before this one, if there was one."""
        earlier = self.evidence.earlier
        self._switch(earlier[-1].test if earlier else None, earlier[:-1])

    def replace(self, test: TestRun) -> None:
        """Make `test` the check, and remember the one that it replaces."""
        known = self.evidence
        earlier = [e for e in known.earlier if (e.command, e.cwd) != (test.command, str(test.cwd))]
        if known.command:
            earlier.append(
                Earlier(known.command, known.cwd, None if known.failing else known.files)
            )
        self._switch(test, tuple(earlier[-REMEMBERED:]))

    def _switch(self, test: TestRun | None, earlier: tuple[Earlier, ...]) -> None:
        command, cwd = (test.command, str(test.cwd)) if test else (None, "")
        self.update(command=command, cwd=cwd, earlier=earlier, last=None, files=None, built=None)

    def unconfirmed(self, files: str) -> list[TestRun]:
        """Earlier test commands that may have broken since, and that no other includes."""
        known, check = self.evidence, self.check
        if self.given or not check:
            return []
        usable = [
            old
            for old in known.earlier
            if (old.command, old.cwd) not in known.owed
            and old.test.cwd.is_dir()
            and not names_missing_file(old.test)
        ]
        passed = [check, *(old.test for old in usable if old.passed_on == files)]
        due: list[TestRun] = []
        for test in (old.test for old in reversed(usable) if old.passed_on != files):
            if not any(covers(other, test) for other in (*passed, *due)):
                due = [*(other for other in due if not covers(test, other)), test]
        return due

    async def watch(self, call: Call, run: RunTool) -> ToolResult:
        """Run a shell command. If it is a test run, it may become the check, or pass as it."""
        agent, changes = call.agent, self._session.changes
        line = parse(call.tool.name, Args, call.arguments)
        cwd = call.path(line.workdir) if line.workdir else agent.terminal.cwd
        begun, alone = changes.writes_begun, not self._disturbed()
        if redefines(line.command):
            self._redefined.add(agent.id)
        result = await run()
        began = result.ran or (line.run_in_background and not result.failed)
        if not began:
            return result
        test = await asyncio.to_thread(find_test_command, line.command, cwd)
        if test and not test.cwd.is_relative_to(self._session.workspace.root):
            test = None
        if agent.writes != "workspace":  # under a read-only sandbox, tests fail for other reasons
            self._found = await self._toolchain(agent) if test else self._found
            return result
        code = result.ran.exit_code if result.ran else None
        if result.ran and tested_nothing(code, result.text):
            return result
        if test and not self.given and (counts_tests(result.text) or not is_one_file(test)):
            await self._adopt(agent, test, code, result.text)
        elif test and self.evidence.pinned and self.check and covers(test, self.check):
            await self._follow(agent)
        whole = TestRun(line.command, cwd, strictly(line.command) == line.command)
        same = next((ran for ran in (whole, test) if ran and self._is_check(ran)), None)
        if same and result.ran and _failed(same, code, result.text):
            self.update(failing=True, files=None)  # an earlier pass no longer stands
        elif same and same.exit_is_its_own and code == 0 and alone:
            await self._accept(agent, begun)
        return result

    def _is_check(self, test: TestRun) -> bool:
        check = self.check
        return bool(check and (test.command.strip(), test.cwd) == (check.command, check.cwd))

    def _disturbed(self) -> bool:
        """Whether something besides one call may be writing."""
        session = self._session
        jobs = any(agent.terminal.jobs.running() for agent in session.agents.values())
        return jobs or session.changes.writes_running > 1

    async def _adopt(self, agent: Agent, test: TestRun, code: int | None, output: str) -> None:
        old = self.check
        if old and self.evidence.failing and (narrows(test, old) or steers(test.command)):
            return  # retreating to the tests that pass proves nothing
        self._exported = await agent.terminal.environment()
        if not self._is_check(test):
            self.replace(test)
        await self._follow(agent)
        passed = code == 0 and test.exit_is_its_own and agent.id not in self._redefined
        built = None if builds(test) else await self._session.changes.now()
        self.update(failing=not passed, built=built)
        if passed:
            self._settle(test)
        elif code is not None and _failed(test, code, output):
            owed = dict.fromkeys([*self.evidence.owed, (test.command, str(test.cwd))])
            self.update(owed=tuple(owed)[-REMEMBERED:])

    async def _follow(self, agent: Agent) -> None:
        """Run the check with the programs that the agent's shell finds."""
        if (found := await self._toolchain(agent)) and found != self.evidence.toolchain:
            self.update(toolchain=found, last=None, files=None)

    def _settle(self, passed: TestRun) -> None:
        if owed := self.evidence.owed:
            left = (o for o in owed if not covers(passed, TestRun(o[0], Path(o[1]), True)))
            self.update(owed=tuple(left))

    async def _accept(self, agent: Agent, begun: int) -> None:
        """Take a pass in the agent's shell for Outrider's own, if nothing could have faked it."""
        changes, check = self._session.changes, self.check
        if not check or agent.id in self._redefined:
            return
        if not equivalent(await agent.terminal.environment(), self.environment()):
            return
        files = await changes.now()
        stale = await asyncio.to_thread(drop_stale_bytecode, await changes.touched(files))
        if not stale and begun == changes.writes_begun and not self._disturbed():
            self.record(Verdict(check.command, True, 0), files)


def _failed(test: TestRun, code: int | None, output: str) -> bool:
    return code != 0 if test.exit_is_its_own else shows_failure(output)
