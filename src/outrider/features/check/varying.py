"""Tests that get another name in each run. They can only be matched by counting them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from outrider.features.check.runs import SuiteRun


def maybe_renamed(
    missing: Collection[str], earlier: Sequence[SuiteRun], original: SuiteRun, now: SuiteRun
) -> set[str]:
    """The files, classes and so on that miss a test, although as many pass as they ever had.

    The original tests are counted too, or an added test could stand in for a dropped one.
    """
    passing = _sizes(now.having("passed")) & _sizes(original.having("passed"))
    sizes = [_sizes(run.having("passed", "flaky", "failed")) for run in earlier]
    return {g for g in _sizes(missing) if g and all(size[g] <= passing[g] for size in sizes)}


def renamed(
    missing: Collection[str],
    earlier: Sequence[SuiteRun],
    groups: Collection[str],
    now: SuiteRun,
    again: SuiteRun,
) -> set[str]:
    """`again` ran on the same files as `now`, so a name that it lacks is one that varies."""
    passed, repeated = now.having("passed"), _sizes(again.having("passed"))
    sizes, varying = _sizes(passed), _sizes(test for test in passed if test not in again.tests)
    lost = [_sizes(test for test in run.tests if test not in now.tests) for run in earlier]
    explained = {
        group
        for group in groups
        if repeated[group] == sizes[group] and all(n[group] <= varying[group] for n in lost)
    }
    return {test for test in missing if _group(test) in explained}


def _group(test: str) -> str:
    return test.rpartition("::")[0]


def _sizes(tests: Iterable[str]) -> Counter[str]:
    return Counter(map(_group, tests))
