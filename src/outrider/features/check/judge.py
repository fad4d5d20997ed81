"""Chooses the suites to run, has each compared with "before", and adds what else casts doubt."""

import asyncio
import time
from collections import Counter

import msgspec

from outrider.features.check.comparison import BeforeAndAfter, SuiteFindings
from outrider.features.check.discovery import CODE, Project
from outrider.features.check.doubts import doubts_about, note_on_secrets
from outrider.features.check.leads import Leads, files_named, follow_sightings
from outrider.features.check.records import ProjectTests, Standing, load, matches, save
from outrider.features.check.runs import SuiteRun, around, is_file, unit
from outrider.features.check.suite import Suite
from outrider.features.check.trial import Trial
from outrider.features.check.witness import Witness

QUICK = 10  # seconds, up to which a whole suite is run again only to say what was fixed
_MOST_SUITES = 50  # whose counts are remembered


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
            await self._follow_leads()
            for comparison in comparisons:
                await comparison.excuse_varying_names()
        findings = [c.found for c in comparisons if not _has_no_tests(c.found)]
        for found in findings:
            found.doubts += doubts_about(found, self._witness, self._trial.files)
            environment = self._witness.environment(found.suite)
            self.notes += note_on_secrets(found, self._session.workspace.root, environment)
        passing = {test for found in findings for test in found.now.having("passed")}
        passing |= {group for test in passing for group in around(test)}  # it loads again
        counts = {
            found.suite.label: dict(_counts(found.now))
            for found in findings
            if found.suite.source != "agent" and not (found.broken or found.changed or found.doubts)
        }
        self._remember(
            known=tuple(test for test in self._tests.known if test not in passing),
            counts=dict([*(self._tests.counts | counts).items()][-_MOST_SUITES:]),
        )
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
            limit = self._patience()
            setting = "slow_suite" if limit < self._config.check_timeout else "check_timeout"
            said = f"`{suite.label}` is too slow for {setting}, {limit:g} s"
            if own:
                self.notes.append(f"{said}, so the agent's tests stood in.")
            else:
                self.doubts.append(f"No test ran: {said}, and the agent ran none.")

    async def _take(self, suite: Suite) -> bool:
        """False if the suite is too slow."""
        optional, limit = suite.source == "project", self._patience()
        if optional and self._tests.is_slow(suite.label, limit):
            return False
        comparison = BeforeAndAfter(self._trial, suite, self._is_known)
        seconds = limit if optional else 0
        # Half, since what was counted includes skipped tests.
        known = sum(self._tests.counts.get(suite.label, {}).values()) // 2
        parts = await comparison.shortcut(self._witness, known, seconds) if self._compares else None
        now = parts or await self._settled(suite, seconds)
        if optional and now.exit_code is None:  # slow, building for the first time, or made to hang
            comparison.found.now = now
            before = await comparison.before(seconds=limit) if self._compares else now
            if before.exit_code is None or before.seconds > self._config.check_timeout / 2:
                self._remember(slow=self._tests.slow | {suite.label: (limit, time.time())})
                return False
            if limit < self._config.check_timeout:
                now = await self._settled(suite, 0)
        if optional and not parts and now.exit_code is not None:
            self._note_time(suite, now.seconds)
        leads = follow_sightings(self._witness, now.tests) if now.having("failed") else Leads()
        await comparison.find_breaks(now, self._suspects(now, leads))
        if not self._compares:  # nothing shows that a failure is old
            comparison.found.broken += comparison.found.already_failing
            comparison.found.already_failing = []
        if now.empty and not now.reported and suite.source != "user":
            comparison.found.already_failing = []  # the runner is missing, as it was before
        self._comparisons.append(comparison)
        return True

    def _patience(self) -> float:
        """A found suite is cut short only if the agent's own tests can stand in for it."""
        config = self._config
        stand_ins = self._witness.widest()
        return min(config.slow_suite, config.check_timeout) if stand_ins else config.check_timeout

    def _note_time(self, suite: Suite, seconds: float) -> None:
        """It is slow from the second long run in a row, as the first may have filled caches."""
        slow, limit = dict(self._tests.slow), self._config.slow_suite
        again = slow.pop(suite.label, None)
        if seconds > limit:
            slow[suite.label] = limit, time.time() if again else 0
        self._remember(slow=slow)

    async def _follow_leads(self) -> None:
        """Finds the tests that were fixed, and those that the code has made vanish."""
        comparisons = self._comparisons
        tests = {test for c in comparisons for test in c.found.now.tests}
        originals = {test for c in comparisons for test in c.original.tests}
        leads = await asyncio.to_thread(follow_sightings, self._witness, tests | originals)
        # Beside old failures a fix changes the status, so there the agent's output is not enough.
        decisive = any(c.found.already_failing for c in comparisons)
        for comparison in comparisons:
            found, now = comparison.found, comparison.found.now
            seen = self._suspects(now, leads)
            sure = [] if decisive else [test for test in seen if test in leads.failed_before]
            settled = {*sure, *found.fixed}
            wanted = [t for t in seen if t not in settled and t in comparison.original.tests]
            affordable = now.reported and now.seconds < QUICK
            if (leads.unnamed and not settled) or (wanted and not now.narrows):
                # A whole run only to name what was fixed, which the agent's own pass makes a third.
                spare = affordable and not self._witness.passed(comparison.suite, self._trial.files)
                wanted = [now.label] if spare else wanted * now.narrows
            missed = [*files_named(leads.missing, now)] if now.reported else []
            wanted += [t for t in missed if affordable or (now.narrows and t != now.label)]
            wanted += [now.label] * (now.reported and self._counted(found.suite) > len(originals))
            wanted += await self._shrunk(comparison)
            if wanted:
                await comparison.compare(wanted)
            if decisive and not any(c.found.fixed for c in comparisons):
                await comparison.compare()
            await comparison.confirm_fixes(seen, decisive=decisive)
            comparison.add_fixed(sure)

    def _suspects(self, now: SuiteRun, leads: Leads) -> list[str]:
        """Tests that pass, and were seen to fail."""
        last = load(self._session.store.history, self._session.id, Standing).verdict
        earlier = {*self._tests.known, *(last.already_failing if last else ()), *leads.failed}
        return [t for t in now.having("passed") if not earlier.isdisjoint([t, *around(t)])]

    def _counted(self, suite: Suite) -> int:
        """The most of its tests that the agent saw run on the old files."""

        def belongs(run: Suite) -> bool:
            found_here = suite.source == "project" and run.folder == suite.folder
            return found_here or self._witness.covers(suite, run)

        seen = (s for s in self._witness.sightings if s.on_old_files and belongs(s.on_old_files))
        return max((sighting.count for sighting in seen), default=0)

    async def _shrunk(self, comparison: BeforeAndAfter) -> list[str]:
        """Tests, or their files, that the code may have stopped generating."""
        suite, witness, counts = comparison.suite, self._witness, _counts(comparison.original)
        fewer = [f for f, n in self._tests.counts.get(suite.label, {}).items() if counts[f] < n]
        root = self._session.workspace.root
        fewer = [f for f in fewer if not CODE.fullmatch(f) or is_file(root, f)]  # or it was deleted
        old_runs = (s.on_old_files for s in witness.sightings if s.on_old_files and s.count)
        if any(witness.covers(run, suite) for run in old_runs):  # it has counted them
            return fewer
        return [*fewer, *await comparison.no_longer_generated()]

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


def _counts(run: SuiteRun) -> Counter[str]:
    return Counter(unit(test) for test in run.tests if "::" in test and test != run.label)


def _has_no_tests(found: SuiteFindings) -> bool:
    """Nor had it any before. The user's own check has to run some."""
    now = found.now
    quiet = now.reported or now.exit_code == 0 or found.suite.source == "agent"
    return (
        now.empty and quiet and found.suite.source != "user" and not (found.changed or found.broken)
    )
