"""The test commands that the agents run. They are leads to follow, and never proof."""

import asyncio
import os
import re
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import msgspec

from outrider.core.agent import Agent, State
from outrider.core.arguments import parse
from outrider.core.feature import RunTool
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.features.check.baseline import is_work
from outrider.features.check.commands import (
    TestRun,
    covers,
    find_test_command,
    goes_beyond,
    is_one_file,
    names_missing_file,
)
from outrider.features.check.environment import for_check, steers, toolchain
from outrider.features.check.hints import (
    counts_tests,
    failures_named,
    shows_failure,
    tally,
    tested_nothing,
)
from outrider.features.check.records import Standing, load
from outrider.features.check.suite import Suite
from outrider.features.tools.bash import Args
from outrider.workspace.shell.line import calls
from outrider.workspace.shell.runners import HINT, program, runner

REMEMBERED = 5  # test commands


class Tried(msgspec.Struct, frozen=True):
    suite: Suite
    failed: bool  # or did not clearly pass
    files: str  # the snapshot after it ran
    count: int = 0  # the tests that it said it ran


@dataclass
class Sighting:
    """What one of this turn's test runs printed."""

    failed: bool
    names: list[str]  # of the tests that failed
    count: int
    on_old_files: Suite | None  # its command, if the files were as "before"
    when: float


class Witnessed(State):
    key = "tests-seen"
    inherited = True
    tried: tuple[Tried, ...] = ()  # the latest last
    pinned: Suite | None = None  # named by the mode
    toolchain: dict[str, str] = msgspec.field(default_factory=dict)  # as a virtual environment


class Witness:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._exported: dict[str, str] | None = None  # when tests were last run
        self.last_failure: str | None = None  # this turn's latest test command, if it failed
        self.failures = ""  # what this turn's failing ones printed
        self.sightings: list[Sighting] = []

    def begin_turn(self) -> None:
        self.last_failure, self.failures, self.sightings = None, "", []

    @property
    def seen(self) -> Witnessed:
        return self._session.lead.state(Witnessed)

    def update(self, **fields: object) -> None:
        self._session.lead.save(msgspec.structs.replace(self.seen, **fields))

    @property
    def lost_shell(self) -> bool:
        """Whether the tests were run in an environment that has not outlived a restart."""
        return bool(self.seen.toolchain) and self._exported is None

    def environment(self, suite: Suite) -> dict[str, str]:
        users = self._session.lead.terminal.clean_environment()
        if suite.source == "agent" and self._exported is not None:
            return self._exported
        return users if suite.source == "user" else users | self.seen.toolchain

    def covers(self, outer: Suite, inner: Suite) -> bool:
        same = (outer.command, outer.folder) == (inner.command, inner.folder)
        return same or covers(self.test(outer), self.test(inner))

    def test(self, suite: Suite) -> TestRun:
        return TestRun(suite.command, self._session.workspace.root / suite.folder, True)

    def widest(self) -> list[Tried]:
        """Those that can still be run, less any that another includes."""
        kept: list[Tried] = []
        for tried in reversed(self.seen.tried):
            test = self.test(tried.suite)
            usable = test.cwd.is_dir() and not names_missing_file(test)
            if usable and not any(self.covers(other.suite, tried.suite) for other in kept):
                kept = [*(k for k in kept if not self.covers(tried.suite, k.suite)), tried]
        return kept

    def passed(self, suite: Suite, files: str) -> bool:
        runs = (t for t in self.seen.tried if t.files == files and not t.failed)
        return any(self.covers(tried.suite, suite) for tried in runs)

    def failed_on(self, files: str) -> bool:
        return bool(self.last_failure) and any(t.files == files for t in self.seen.tried)

    def most_passed(self, files: str, beyond: Collection[str]) -> int:
        """The largest pass on these files, by any runner, of more than the files `beyond`."""
        paths = [self._session.workspace.root / name for name in beyond]
        runs = (t for t in self.seen.tried if t.files == files and not t.failed)
        return max((t.count for t in runs if goes_beyond(self.test(t.suite), paths)), default=0)

    async def watch(self, call: Call, run: RunTool) -> ToolResult:
        agent, root = call.agent, self._session.workspace.root
        line = parse(call.tool.name, Args, call.arguments)
        cwd = call.path(line.workdir) if line.workdir else agent.terminal.cwd
        result = await run()
        began = result.ran or (line.run_in_background and not result.failed)
        code = result.ran.exit_code if result.ran else None
        if not (began and HINT.search(line.command)) or tested_nothing(code, result.text):
            return result
        test = await asyncio.to_thread(find_test_command, line.command, cwd)
        if test and is_one_file(test) and code == 0 and not counts_tests(result.text):
            return result  # it may only have defined the tests
        if test and test.cwd.is_relative_to(root):
            await self._follow(agent)
        elif test or not _loops_over_tests(line.command, cwd):
            return result
        if agent.writes != "workspace":  # under a read-only sandbox, tests fail for other reasons
            return result
        own = bool(test and test.exit_is_its_own)
        failed = bool(result.ran) and (code != 0 if own else shows_failure(result.text))
        self.last_failure = (test.command if test else line.command) if failed else None
        self.failures = (self.failures + result.text)[-50_000:] if failed else self.failures
        count, on_old_files = tally(result.text), None
        if test and not steers(test.command):
            suite = Suite(test.command, os.path.relpath(test.cwd, root), "agent")
            tried = Tried(suite, not (own and code == 0), await self._session.changes.now(), count)
            others = (other for other in self.seen.tried if other.suite != suite)
            self.update(tried=(*others, tried)[-REMEMBERED:])
            on_old_files = suite if test.untouched and await self._nothing_changed() else None
        for earlier in self.sightings if on_old_files and not failed else ():
            earlier.on_old_files = None if earlier.failed else earlier.on_old_files  # it may flake
        names = failures_named(result.text) if failed else []
        self.sightings.append(Sighting(failed, names, count, on_old_files, time.time()))
        del self.sightings[REMEMBERED:-REMEMBERED]
        return result

    async def _nothing_changed(self) -> bool:
        session = self._session
        if load(session.store.history, session.id, Standing).changed or session.changes.untracked:
            return False
        names = map(session.workspace.name, await session.changes.changed())
        return not any(is_work(name, None) for name in names)

    async def _follow(self, agent: Agent) -> None:
        """Tests are run with the programs that the agent's shell finds."""
        workspace, users = self._session.workspace, agent.terminal.clean_environment()
        exported = await agent.terminal.environment()
        self._exported = for_check(exported, users, (workspace.root, workspace.scratch))
        if (found := toolchain(self._exported, users)) and found != self.seen.toolchain:
            self.update(toolchain=found)


def _loops_over_tests(line: str, cwd: Path) -> bool:
    """As `for f in test/*.js; do node $f; done`, which cannot be repeated by itself."""

    def tests(words: list[str]) -> bool:
        found, started = runner(words), program(words[1:] if words[0] == "node" else words)
        return found.gives_verdict if found else bool(started and re.match(r"(\./)?\$", started[0]))

    return any(tests(call.words) for call in calls(line, cwd))
