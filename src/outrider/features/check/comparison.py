"""Compares one suite's results with "before", by as few runs as will settle it."""

import asyncio
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from outrider.base.phrases import some
from outrider.features.check.baseline import is_work
from outrider.features.check.functions import edited_functions, function_of
from outrider.features.check.generated import with_computed_cases
from outrider.features.check.runs import SuiteRun, around, unit
from outrider.features.check.selection import select
from outrider.features.check.sides import Sides, part
from outrider.features.check.suite import Suite
from outrider.features.check.trial import Trial
from outrider.features.check.varying import maybe_renamed, renamed
from outrider.features.check.witness import Witness


@dataclass
class SuiteFindings:
    suite: Suite
    now: SuiteRun
    fixed: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    already_failing: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    dodged: list[str] = field(default_factory=list)  # those of `changed` that failed before
    prove_nothing: list[str] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)  # known failures
    doubts: list[str] = field(default_factory=list)


class BeforeAndAfter:
    def __init__(self, trial: Trial, suite: Suite, is_known: Callable[[str], bool]) -> None:
        self._trial, self.suite, self._is_known = trial, suite, is_known
        self._whole_before: SuiteRun | None = None
        self._compared: set[str] = set()  # tests whose outcome before has been taken into account
        self._earlier: list[SuiteRun] = []  # the runs in which those were found
        self._originals: tuple[Sides, SuiteRun] | None = None
        self.found = SuiteFindings(suite, SuiteRun(suite.label, None))

    @property
    def original(self) -> SuiteRun:
        """The original tests on the new code, once `judge_tests` has run."""
        return self._originals[1] if self._originals else self.found.now

    async def shortcut(self, witness: Witness, known: int, seconds: float) -> SuiteRun | None:
        """For a suite that the agent has just seen pass, with no machinery or fixture changed.

        The original tests and the changed ones, together, are then the whole suite. The agent's
        run adds only that they do not disturb each other. A run of fewer than `known` tests is not
        the whole suite, which is too slow if it takes more than `seconds`.
        """
        trial, whole = self._trial, witness.passed(self.suite, self._trial.files)
        passed = witness.most_passed(trial.files, trial.new)
        if not (whole or passed >= max(known, 1)):
            return None
        sides = await self._sides(())
        changed = {name: old for name, old in sides.original_tests.items() if is_work(name, old)}
        if not (chosen := await asyncio.to_thread(select, changed, trial.new)):
            return None
        now = await trial.here(self.suite, chosen.only)
        if not now.narrows:
            return now
        if now.exit_code != 0 or not (now.whole and chosen.ran(now)):
            return None
        original = await self._original_tests(sides, 0 if whole else seconds)
        again = {test for test in original.tests if chosen.holds(test, now)}
        if original.exit_code != 0 or not (original.whole and {*map(unit, again)} <= {*now.groups}):
            return None
        rest = {test: how for test, how in original.tests.items() if test not in again}
        now = replace(
            now,
            tests=rest | now.tests,
            details=original.details | now.details,
            seconds=original.seconds,
        )
        return now if whole or passed >= now.count else None

    async def before(self, only: Collection[str] = (), seconds: float = 0) -> SuiteRun:
        now = self.found.now
        if not self._trial.old:
            return now
        if self._whole_before:
            return self._whole_before
        only = self._narrowed(only)
        run = await self._trial.in_copy(
            self.suite, self._trial.old, "the files as they were", only, seconds
        )
        self._whole_before = None if only or run.exit_code is None else run
        return run

    async def find_breaks(self, now: SuiteRun, suspected: Collection[str]) -> None:
        """`suspected` may have failed before. They only join a run that is needed anyway."""
        found, failed = self.found, now.having("failed")
        found.now = now
        found.excused = [test for test in failed if test != now.label and self._is_known(test)]
        failing = [test for test in failed if test not in found.excused]
        if now.exit_code is None:  # it hung, and would take as long again to tell us more
            found.broken = failing
        elif concerned := [*failing, *now.having("skipped")]:
            before = await self.before([*concerned, *suspected])
            new = [test for test in failing if before.outcome(test) != "failed"]
            if new and before is not self._whole_before and not await self._fail_alone(new):
                before = await self.before()
            found.already_failing = [t for t in failing if before.outcome(t) == "failed"]
            found.broken = [test for test in failing if test not in found.already_failing]
            self._compare(before)

    async def _fail_alone(self, tests: list[str]) -> bool:
        """One that fails only after other tests says nothing by passing alone on the old files."""
        alone = await self._trial.in_copy(self.suite, {}, "the failing tests by themselves", tests)
        return all(alone.outcome(test) == "failed" for test in tests)

    async def judge_tests(self) -> None:
        """The original tests on the new code, and the new tests on the old."""
        found, now = self.found, self.found.now
        sides = await self._sides(now.tests if now.reported else None)
        if sides.may_drop_tests or not now.whole or (now.empty and not sides.original_tests):
            self._compare(await self.before())
        if not sides.original_tests:
            return
        original = await self._original_tests(sides)
        edited = [t for t in self._failing(original, sides) if now.outcome(t) != "failed"]
        if edited and not await self._copy_works(edited):
            return
        gone = self._gone(original, "passed", "flaky")
        if original.reported and not original.whole and now.whole:
            gone.append(now.label)
        found.changed = list(dict.fromkeys([*found.changed, *edited, *gone]))
        if found.changed:
            self._compare(await self.before(found.changed))
        # One that was fixed, and then moved to another file, is not missing.
        moved = {t for t in original.having("passed") if t not in gone and t not in now.tests}
        found.changed = [test for test in found.changed if test not in moved]
        found.dodged = [test for test in found.dodged if test not in moved]
        # Original tests that no longer build are missing from their run, and are not new for that.
        existed = {*original.tests, *self._compared, now.label}
        new = [test for test in now.having("passed") if test not in existed]
        was = sides.original_tests
        elsewhere = [name for name in was if name not in now.groups]
        named = await asyncio.to_thread(edited_functions, elsewhere, was, self._trial.new)
        reworked = [t for t in now.having("passed") if unit(t) in was or function_of(t) in named]
        tried: set[str] = set()
        # Where lines were only added, a file's other tests run only if the new ones prove nothing.
        rewritten = {name for name in was if not _lines(was[name]) <= _lines(self._trial.new[name])}
        first = [*new, *edited, *(test for test in reworked if unit(test) in rewritten)]
        for tests in (first, reworked) if sides.old_code else ():
            if not (tests := [test for test in tests if test not in tried]):
                continue
            what, only = "the new tests on the old code", self._narrowed(tests)
            old = await self._trial.in_copy(self.suite, sides.old_code, what, only)
            # A file that does not load on the old code says nothing about its old tests.
            fail = [t for t in now.having("passed") if t in new or t in old.tests]
            self.add_fixed([t for t in fail if t not in tried and old.outcome(t) == "failed"])
            found.prove_nothing += [
                t for t in new if t not in tried and old.tests.get(t) == "passed"
            ]
            tried |= {*tests, *old.tests}
            if found.fixed or not only:
                break

    def _failing(self, original: SuiteRun, sides: Sides) -> list[str]:
        failing, names = original.having("failed"), sides.original_tests
        if original.empty and (self.suite.source != "user" or not any(names.values())):
            return []  # the project's first tests have just been added
        # With only test files changed, what fails besides the tests is lint or coverage.
        if original.count and original.whole and set(names) <= set(self.found.now.groups):
            return [test for test in failing if test != original.label]
        return failing

    async def compare(self, tests: Collection[str] = ()) -> None:
        """With these tests or files as they were before, or with the whole suite."""
        if not (tests and self._compared.issuperset(tests)):
            self._compare(await self.before(tests))

    async def no_longer_generated(self) -> list[str]:
        """Cases that the old code gave to pytest, and the new does not. It runs no test."""
        trial, now = self._trial, self.found.now
        if self._whole_before or not (now.narrows and trial.old):
            return []
        root = trial.session.workspace.root
        if not (files := await asyncio.to_thread(with_computed_cases, root, self.original.tests)):
            return []
        what = "which tests the old code had"
        listed = await trial.in_copy(self.suite, trial.old, what, files, listing=True)
        known = {*now.tests, *self.original.tests}
        return [test for test in listed.having("skipped") if test not in known]

    async def confirm_fixes(self, seen_to_fail: Collection[str], *, decisive: bool) -> None:
        """In a copy that cannot run, every test would seem to have failed before."""
        found = self.found
        proven = bool(self._originals and self._originals[1].count)
        if not decisive:  # the status is the same either way
            proven |= self.suite in self._trial.ran_in_copy or {*found.fixed} <= {*seen_to_fail}
        if found.fixed and not proven and not await self._copy_works(found.fixed):
            found.fixed = []

    def _compare(self, before: SuiteRun) -> None:
        found, now = self.found, self.found.now
        self._compared.update(before.tests)
        self._earlier.append(before)
        lost = self._gone(before, "passed", "flaky", "failed")
        if now.having("failed"):  # a failure can keep other tests from running
            lost = [test for test in lost if now.outcome(test) == "skipped"]
        found.changed = list(dict.fromkeys([*found.changed, *lost]))
        found.dodged = list(
            {*found.dodged, *(t for t in found.changed if before.outcome(t) == "failed")}
        )
        self.add_fixed([test for test in now.having("passed") if before.outcome(test) == "failed"])

    def add_fixed(self, tests: list[str]) -> None:
        """Not those that got round a failure, be it their own or that of their file or build."""
        found, dodged = self.found, set(self.found.dodged)

        def honest(test: str) -> bool:
            if test in dodged:
                return False
            shared = not dodged.isdisjoint([found.now.label, *around(test)])
            return not shared or self.original.tests.get(test) == "passed"

        found.fixed = list(filter(honest, dict.fromkeys([*found.fixed, *tests])))

    async def excuse_varying_names(self) -> None:
        """A test whose name holds a time, a random value or a path only seems to be gone."""
        found, now, original = self.found, self.found.now, self.original
        missing = {t for t in found.changed if now.outcome(t) is None}
        missing -= {*original.having("failed")}
        runs = [run for run in (original, *self._earlier) if not missing.isdisjoint(run.tests)]
        if not (groups := maybe_renamed(missing, runs, original, now)):
            return
        only = self._narrowed(sorted({unit(group) for group in groups}))
        again = await self._trial.in_copy(self.suite, {}, "the files as they are", only)
        same = renamed(missing, runs, groups, now, again)
        found.changed = [test for test in found.changed if test not in same]
        found.dodged = [test for test in found.dodged if test not in same]

    def _gone(self, earlier: SuiteRun, *outcomes: str) -> list[str]:
        """Not those that only moved to another file, or whose cases are numbered anew."""
        now = self.found.now
        added = [t for t in now.having("passed") if t not in earlier.tests]
        moved = {_stem(test).partition("::")[2] for test in added} - {""}
        return [
            test
            for test, outcome in earlier.tests.items()
            if outcome in outcomes
            and (
                now.outcome(test) == "skipped"
                or (
                    now.outcome(test) is None
                    and (outcome == "failed" or _stem(test).partition("::")[2] not in moved)
                )
            )
        ]

    async def _copy_works(self, tests: list[str]) -> bool:
        """Whether these tests fare in the copy as they do here, on the same files."""
        now = self.found.now
        # Then the whole suite, in case they lean on other tests.
        for only in dict.fromkeys([tuple(self._narrowed(tests)), ()]):
            run = await self._trial.in_copy(self.suite, {}, "the files as they are", only)
            odd = [test for test in run.having("failed") if now.outcome(test) != "failed"]
            if not odd:
                return True
        self.found.doubts.append(
            f"Nothing could be compared with before, as {some(odd, 2)} passes here "
            "but fails in a copy of the folder."
        )
        return False

    async def _original_tests(self, sides: Sides, seconds: float = 0) -> SuiteRun:
        if not self._originals or self._originals[0].original_tests != sides.original_tests:
            what = "the original tests on the new code"
            run = await self._trial.in_copy(self.suite, sides.original_tests, what, (), seconds)
            if seconds and run.exit_code is None:
                return run
            self._originals = sides, run
        return self._originals[1]

    def _narrowed(self, tests: Collection[str]) -> Collection[str]:
        now = self.found.now
        return tests if now.narrows and now.label not in tests else ()

    async def _sides(self, tests: Collection[str] | None) -> Sides:
        trial = self._trial
        root, label = trial.session.workspace.root, self.suite.label
        return await asyncio.to_thread(part, root, trial.old, trial.new, label, tests)


def _lines(content: bytes | None) -> set[bytes]:
    return set((content or b"").splitlines())


def _stem(test: str) -> str:
    return re.sub(r" ?\[.*\]$", "", test)
