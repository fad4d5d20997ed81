"""Chooses the suites to run, has each compared with "before", and adds what else casts doubt."""

import asyncio
import os
import re

import msgspec

from outrider.base.phrases import some
from outrider.features.check.commands import builds, find_test_command
from outrider.features.check.comparison import Comparison, Findings
from outrider.features.check.discovery import Project, text_of
from outrider.features.check.records import ProjectTests, load, matches, save
from outrider.features.check.runs import Run, unit
from outrider.features.check.sides import CODE
from outrider.features.check.suite import Suite
from outrider.features.check.trial import Trial
from outrider.features.check.witness import Witness
from outrider.workspace.shell.line import calls
from outrider.workspace.shell.runners import runner


class Judge:
    def __init__(
        self, trial: Trial, witness: Witness, changed: list[str], *, compares: bool
    ) -> None:
        self._trial, self._witness, self._changed = trial, witness, changed
        self._session, self._config, self._compares = trial.session, trial.config, compares
        self._tests = load(
            self._session.store.history, self._session.workspace.project, ProjectTests
        )
        self._comparisons: list[Comparison] = []
        self.doubts: list[str] = []
        self.notes: list[str] = []  # for the summary

    async def examine(self) -> list[Findings]:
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
            self._doubt(found)
        passing = {test for found in findings for test in found.now.having("passed")}
        passing |= {g for f in findings for g in f.now.groups if f.now.outcome(g) == "passed"}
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
            if not broken and any(run.exit_code == 0 and unloaded <= run.groups for run in own):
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
        if optional and self._tests.seconds.get(suite.label, 0) > limit:
            return False
        comparison = Comparison(trial, suite, self._is_known)
        quick = self._compares and self._witness.passed(suite, trial.files)
        now = await comparison.shortcut() if quick else None
        now = now or await self._settled(suite, limit if optional else 0)
        if optional and now.exit_code is None:  # slow, or made to hang
            comparison.found.now = now
            before = await comparison.before(seconds=limit) if self._compares else now
            if before.exit_code is None:
                self._remember(seconds=self._tests.seconds | {suite.label: before.seconds + 1})
                return False
            if before.seconds > limit / 2:
                now = await self._settled(suite, 0)
        if optional and now.exit_code is not None:
            self._remember(seconds=self._tests.seconds | {suite.label: now.seconds})
        said = self._witness.failures
        suspected = [t for t in now.having("passed") if said and t.rpartition("::")[2] in said]
        await comparison.find_breaks(now, suspected if self._compares else ())
        if not self._compares:  # nothing shows that a failure is old
            comparison.found.broken += comparison.found.already_failing
            comparison.found.already_failing = []
        if now.empty and not now.reported and suite.source != "user":
            comparison.found.already_failing = []  # the runner is missing, as it was before
        self._comparisons.append(comparison)
        return True

    async def _settled(self, suite: Suite, seconds: float) -> Run:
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

    def _doubt(self, found: Findings) -> None:
        now, suite, doubts = found.now, found.suite, found.doubts
        failing = found.broken or found.already_failing
        if not now.whole and not failing:
            doubts.append(f"`{suite.label}` ended before the runner had reported every test.")
        elif not failing and (now.empty or (now.reported and not now.count)):
            last = now.output.removesuffix(f"[exit code {now.exit_code}]").strip().splitlines()[-1:]
            why = f" It said: {last[0][:200]}" if last and not now.reported else ""
            doubts.append(
                "Every test was skipped."
                if now.having("skipped")
                else f"No test ran in `{suite.label}`.{why}"
            )
        if flaky := now.having("flaky"):
            doubts.append(f"Passing only on a second try: {some(flaky, 3)}.")
        root, test = self._session.workspace.root, self._witness.test(suite)
        last_call = calls(suite.command, root)[-1:]
        if (
            found.excused
            and find_test_command(suite.command, root)
            and not runner(last_call[0].words)
            and "&&" in suite.command
        ):
            doubts.append("Known failures kept the rest of the check's command from running.")
        if suite.source == "agent" and not (
            builds(test) or self._witness.passed(suite, self._trial.files)
        ):
            doubts.append(f"`{suite.label}` does not build, so it may have tested older code.")
        if withheld := self._withheld(found):
            self.notes.append(
                f"Tests may need {some(withheld, 3)}, which Outrider keeps from commands. "
                "The pass_env setting lets a variable through."
            )

    def _withheld(self, found: Findings) -> list[str]:
        now, root = found.now, self._session.workspace.root
        names = sorted(set(os.environ) - set(self._witness.environment(found.suite)))
        tests = [*now.having("skipped"), *found.already_failing]
        if not (names and tests):
            return []
        files = {*map(unit, tests), "conftest.py", "tests/conftest.py"}
        text = "".join(
            [*(now.details.get(t, "") for t in tests), *(text_of(root / f) for f in files)]
        )
        named = [name for name in names if re.search(rf"\b{re.escape(name)}\b", text)]
        return named or (
            []
            if now.count or not now.having("skipped")
            else [n for n in names if not re.match("DSH_|.*_API_KEY", n)]
        )

    def _is_known(self, test: str) -> bool:
        return test in self._tests.known or matches(self._config.known_failures, test)

    def _remember(self, **fields: object) -> None:
        history, project = self._session.store.history, self._session.workspace.project
        if (tests := msgspec.structs.replace(self._tests, **fields)) != self._tests:
            self._tests = tests
            save(history, project, tests)


def _has_no_tests(found: Findings) -> bool:
    """Nor had it any before. The user's own check has to run some."""
    now = found.now
    quiet = now.reported or now.exit_code == 0 or found.suite.source == "agent"
    return (
        now.empty and quiet and found.suite.source != "user" and not (found.changed or found.broken)
    )
