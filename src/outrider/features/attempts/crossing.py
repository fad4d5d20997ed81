"""Test runs that compare: an attempt with the old files, and with the others' new tests."""

import asyncio
import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from outrider.core.results import AttemptResult
from outrider.core.session import Session
from outrider.features.check.inline import mixed
from outrider.features.check.runs import SuiteRun
from outrider.features.check.sides import TEST_FILE, Files, part
from outrider.features.check.suite import Suite
from outrider.features.check.trial import Trial
from outrider.features.check.witness import Witness

BRIEFLY = 30  # seconds that the old files may be tested, only to count what was fixed


@dataclass
class EndedAttempt:
    """An attempt that has ended, and whose copy still stands."""

    row: AttemptResult
    session: Session
    files: str  # the copy's snapshot
    old: Files
    new: Files

    @property
    def suite(self) -> Suite:
        assert self.row.check
        given = self.session.config.check
        return Suite(self.row.check.command, source="user" if given else "project")

    async def run(
        self, suite: Suite, tests: Files, what: str, only: Collection[str], seconds: float = 0
    ) -> SuiteRun:
        session = self.session
        differences, environment = (self.old, self.new), Witness(session).environment
        trial = Trial(session, session.config, self.files, differences, environment)
        with contextlib.closing(trial):
            return await trial.in_copy(suite, tests, what, only, seconds)


async def count_fixes(attempts: Sequence[EndedAttempt]) -> None:
    """A verdict that passes has had no need of the old files, so it may not know what it fixed."""
    old: dict[Suite, SuiteRun] = {}
    for work in attempts:
        verdict, suite = work.row.check, work.suite
        if not verdict or verdict.fixed or verdict.changed:
            continue
        if suite not in old:
            old[suite] = await work.run(suite, work.old, "the files as they were", (), BRIEFLY)
        before = old[suite]
        if before.exit_code is not None and (failed := before.having("failed")):
            only = failed if before.narrows and before.label not in failed else ()
            now = await work.run(suite, {}, "the tests that failed", only, BRIEFLY)
            verdict.fixed = [t for t in now.having("passed") if before.outcome(t) == "failed"]


async def cross(authors: Sequence[EndedAttempt], finalists: Sequence[EndedAttempt]) -> None:
    """Fills in `fails_tests_of`. A test counts only if it passes on its author's code."""
    for author in authors:
        suite, root = author.suite, author.session.workspace.root
        sides = await asyncio.to_thread(part, root, author.old, author.new, suite.label, ())
        names = [name for name in sides.original_tests if author.new[name] is not None]
        only = names if all(map(TEST_FILE.fullmatch, names)) else []
        own: SuiteRun | None = None
        for rival in finalists:
            tests = {name: _grafted(name, author, rival, name in sides.old_code) for name in names}
            if rival is author or all(rival.new.get(n) == tests[n] for n in names):
                continue  # its own verdict has run these
            own = own or await author.run(suite, {}, "its own tests", only)
            run = await rival.run(suite, tests, f"the tests of attempt {author.row.number}", only)
            if any(run.outcome(test) == "failed" for test in own.having("passed")):
                rival.row.fails_tests_of.append(author.row.number)


def _grafted(
    name: str, author: EndedAttempt, rival: EndedAttempt, holds_code: bool
) -> bytes | None:
    """The author's tests, around the rival's code if one file holds both."""
    tests, code = author.new[name], rival.new.get(name, author.old[name])
    if tests and code and (holds_code or name.endswith(".rs")) and "tests/" not in name:
        return mixed(PurePosixPath(name), code=code, tests=tests)
    return tests
