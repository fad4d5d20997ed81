"""Chooses the suites to run, has each compared with "before", and adds what else casts doubt."""

import asyncio
import time

import msgspec

from outrider.features.check.comparison import BeforeAndAfter, SuiteFindings
from outrider.features.check.discovery import CODE, Project
from outrider.features.check.doubts import doubts_about, note_on_secrets
from outrider.features.check.hints import without_passes
from outrider.features.check.records import ProjectTests, Standing, load, matches, save
from outrider.features.check.runs import SuiteRun, around
from outrider.features.check.suite import Suite
from outrider.features.check.trial import Trial
from outrider.features.check.witness import Witness

QUICK = 10  # seconds, up to which a whole suite is run again only to say what was fixed


class Judge:
    def __init__(
        self, trial: Trial, witness: Witness, changed: list[str], *, compares: bool
    ) -> None:
        self._trial, self._witness, self._changed = trial, witness, changed
        self._session, self._config, self._compares = trial.session, trial.config, compares
        self._tests = load(
            self._session.store.history, self._session.workspace.project, ProjectTests
        )
        self._comparisons: list[BeforeAndAfter] = []
        self.doubts: list[str] = []
        self.notes: list[str] = []  # for the summary

    async def examine(self) -> list[SuiteFindings]:
        await self._run_suites()
        comparisons = self._comparisons
        if self._compares and not any(c.found.broken for c in comparisons):
            for comparison in comparisons:
                await comparison.judge_tests()
            if any(c.found.already_failing for c in comparisons):
                for comparison in comparisons:
                    if not any(c.found.fixed for c in comparisons):
                        await comparison.look_for_fixes()
            for comparison in comparisons:
                await comparison.confirm_fixes()
        findings = [c.found for c in comparisons if not _has_no_tests(c.found)]
        for found in findings:
            found.doubts += doubts_about(found, self._witness, self._trial.files)
            environment = self._witness.environment(found.suite)
            self.notes += note_on_secrets(found, self._session.workspace.root, environment)
        passing = {test for found in findings for test in found.now.having("passed")}
        passing |= {group for test in passing for group in around(test)}  # it loads again
        self._remember(known=tuple(test for test in self._tests.known if test not in passing))
        return findings

    async def _run_suites(self) -> None:
        if self._config.check:
            await self._take(Suite(self._config.check, source="user"))
            return
        witness, root = self._witness, self._session.workspace.root
        project = Project(root, self._trial.old, witness.environment(Suite("")).get("PATH", ""))
        found = await asyncio.to_thread(project.suites, self._changed)
        slow = [suite for suite in found if not await self._take(suite)]
        idle = [c for c in self._comparisons if not any("::" in t for t in c.found.now.tests)]
        idle = [c for c in idle if c.found.now.reported or c.found.now.exit_code != 0]
        sound = [c.suite for c in self._comparisons if c not in idle]
        # The agent's commands count where the project's do not reach, or were left failing.
        tried = [t.suite for t in witness.widest() if t.failed or slow or idle or not found]
        extra: list[Suite] = []
        for suite in filter(None, [witness.seen.pinned, *tried]):
            same = any(suite.label == c.suite.label for c in self._comparisons)
            if not (same or any(witness.covers(other, suite) for other in (*sound, *extra))):
                extra.append(suite)
                await self._take(suite)
        own = [c.found.now for c in self._comparisons if c.suite in extra and not c.found.now.empty]
        for comparison in idle:  # it may only need the agent's way of starting it
            now, broken = comparison.found.now, comparison.found.broken
            unloaded = set(now.tests) - {now.label}
            if not broken and any(
                run.exit_code == 0 and unloaded <= set(run.groups) for run in own
            ):
                self._comparisons.remove(comparison)
        for suite in slow:
            said = f"`{suite.label}` takes more than slow_suite, {self._config.slow_suite:g} s"
            if own:
                self.notes.append(f"{said}, so the agent's tests stood in.")
            else:
                self.doubts.append(f"No test ran: {said}, and the agent ran none.")

    async def _take(self, suite: Suite) -> bool:
        """False if the suite is too slow."""
        trial, limit = self._trial, self._config.slow_suite
        optional = suite.source == "project" and limit < self._config.check_timeout
        if optional and self._tests.is_slow(suite.label, limit):
            return False
        comparison = BeforeAndAfter(trial, suite, self._is_known)
        quick = self._compares and self._witness.passed(suite, trial.files)
        now = await comparison.shortcut() if quick else None
        now = now or await self._settled(suite, limit if optional else 0)
        if optional and now.exit_code is None:  # slow, or made to hang
            comparison.found.now = now
            before = await comparison.before(seconds=limit) if self._compares else now
            if before.exit_code is None:
                self._remember(slow=self._tests.slow | {suite.label: (limit, time.time())})
                return False
            if before.seconds > limit / 2:
                now = await self._settled(suite, 0)
        await comparison.find_breaks(now, self._suspects(now) if self._compares else ())
        if not self._compares:  # nothing shows that a failure is old
            comparison.found.broken += comparison.found.already_failing
            comparison.found.already_failing = []
        if now.empty and not now.reported and suite.source != "user":
            comparison.found.already_failing = []  # the runner is missing, as it was before
        self._comparisons.append(comparison)
        return True

    def _suspects(self, now: SuiteRun) -> list[str]:
        """Tests that were seen to fail, and may have been fixed. The label stands for them all."""
        last = load(self._session.store.history, self._session.id, Standing).verdict
        earlier = {*self._tests.known, *(last.already_failing if last else ())}
        said = without_passes(self._witness.failures)
        named = [
            test
            for test in now.having("passed")
            if not earlier.isdisjoint([test, *around(test)]) or test.rpartition("::")[2] in said
        ]
        if named and now.narrows:
            return named
        seen = named or self._witness.failures
        return [now.label] if seen and now.reported and now.seconds < QUICK else []

    async def _settled(self, suite: Suite, seconds: float) -> SuiteRun:
        """A pass says nothing of code that changed while it ran. Reports and logs may change."""
        session, changes = self._session, self._session.changes
        for first in (True, False):
            before, jobs = await changes.current(), session.lead.terminal.jobs.running()
            run = await self._trial.here(suite, seconds=seconds)
            moved = await changes.between(before, await changes.current())
            hidden = await changes.snapshots.ignored(moved) if moved else set()
            code = [path for path in moved if CODE.fullmatch(path.name) and path not in hidden]
            if run.exit_code != 0 or not (code or (moved and jobs and first)):
                return run
        self.doubts.append(f"{session.workspace.name(code[0])} changes whenever the check runs.")
        return run

    def _is_known(self, test: str) -> bool:
        return test in self._tests.known or matches(self._config.known_failures, test)

    def _remember(self, **fields: object) -> None:
        history, project = self._session.store.history, self._session.workspace.project
        if (tests := msgspec.structs.replace(self._tests, **fields)) != self._tests:
            self._tests = tests
            save(history, project, tests)


def _has_no_tests(found: SuiteFindings) -> bool:
    """Nor had it any before. The user's own check has to run some."""
    now = found.now
    quiet = now.reported or now.exit_code == 0 or found.suite.source == "agent"
    return (
        now.empty and quiet and found.suite.source != "user" and not (found.changed or found.broken)
    )
