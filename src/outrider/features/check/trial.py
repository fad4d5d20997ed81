"""Runs a suite on the files as they are, or in a copy on some mix of old and new."""

from collections.abc import Callable, Collection
from dataclasses import replace

from outrider.config.schema import Config
from outrider.core import events
from outrider.core.session import Session
from outrider.features.check.commands import TestRun, names_missing_file
from outrider.features.check.runs import SuiteRun, run_suite
from outrider.features.check.sides import Files
from outrider.features.check.suite import Suite
from outrider.features.tools.bash import sandbox_hint
from outrider.workspace.copies.copy import Copy


class Trial:
    """`old` and `new` hold the files that differ from "before"."""

    def __init__(
        self,
        session: Session,
        config: Config,
        files: str,
        differences: tuple[Files, Files],
        environment: Callable[[Suite], dict[str, str]],
    ) -> None:
        self.session, self.config, self.files = session, config, files
        self.old, self.new = differences
        self._environment = environment
        self.ran_in_copy: set[Suite] = set()  # those of which some test has passed there
        self._copy: Copy | None = None
        self._venvs: dict[Suite, str] = {}

    async def here(self, suite: Suite, only: Collection[str] = (), seconds: float = 0) -> SuiteRun:
        session, env = self.session, self._environment(suite)
        self._say("Checking", only, suite.label)
        seconds = seconds or self.config.check_timeout
        async with session.changes.writing():
            run = await run_suite(suite, session.workspace, session.lead.policy, env, seconds, only)
        if run.exit_code and sandbox_hint(session.lead, run.output):
            run.output += "\n[The sandbox may have refused a write; the user can set `writable`.]"
        self._venvs[suite] = run.venv
        return run

    async def in_copy(
        self,
        suite: Suite,
        put_back: Files,
        what: str,
        only: Collection[str] = (),
        seconds: float = 0,
        *,
        listing: bool = False,
    ) -> SuiteRun:
        session, env = self.session, self._environment(suite)
        env = env | {"OUTRIDER_LIST": "1"} if listing else env
        self._say("Checking in a copy", only, what)
        copy = self._copy = self._copy or await Copy.of(session.workspace, self.files)
        copy.put({**self.new, **put_back})
        cwd = copy.root / suite.folder
        test = TestRun(suite.command, cwd, True)
        if not cwd.is_dir() or (suite.source == "agent" and names_missing_file(test)):
            return SuiteRun(suite.label, 0, reported=True)  # these tests did not exist
        if venv := self._venvs.get(suite):  # Poetry would look for another, by the folder's name
            env = env | {"VIRTUAL_ENV": venv, "PATH": f"{env.get('PATH', '')}:{venv}/bin"}
        closed = copy.policy(session.permission)
        policy = replace(
            session.lead.policy,
            workspace=copy.root,
            original=closed.original,
            borrowed=closed.borrowed,
        )
        run = await run_suite(suite, copy, policy, env, seconds or self.config.check_timeout, only)
        self.ran_in_copy |= {suite} if run.count else set()
        return run

    def _say(self, where: str, only: Collection[str], what: str) -> None:
        text = f"{where}{', in part' if only else ''}: {what}"
        self.session.lead.emit(events.Notice(text=text, topic="checking"))

    def close(self) -> None:
        if self._copy:
            self._copy.close()
