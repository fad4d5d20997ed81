"""What the agent's own test runs suggest about the tests as they were before the change."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from outrider.features.check import dependencies
from outrider.features.check.runs import SuiteRun, around, unit
from outrider.features.check.witness import Sighting, Witness

_MOST_NAMES = 100  # of one run


@dataclass
class Leads:
    failed: set[str] = field(default_factory=set)  # tests that may have failed at some time
    failed_before: set[str] = field(default_factory=set)  # those that did on the old files
    missing: list[str] = field(default_factory=list)  # failures that are no test of today's
    unnamed: bool = False  # a run on the old files failed, and named no test


def follow_sightings(witness: Witness, tests: Collection[str]) -> Leads:
    leads, names = Leads(), _Names(tests)
    groups = _Names({group for test in tests for group in around(test)})
    for sighting in (s for s in witness.sightings if s.failed):
        meant = {name: names.meant_by(name) for name in sighting.names[:_MOST_NAMES]}
        failed = {test for found in meant.values() for test in found}
        leads.failed |= failed
        if _is_about_the_code(witness, sighting):
            leads.failed_before |= {found[0] for found in meant.values() if len(found) == 1}
        # Some runners list the file or the group around a failed test as well.
        outer = {group for test in failed for group in around(test)}
        unknown = (name for name, found in meant.items() if not found)
        for name in unknown:
            group = groups.meant_by(name)
            # A file that did not load halfway through the work says nothing about "before".
            halfway = not sighting.on_old_files and (group or "_FailedTest" in name)
            leads.missing += [name] if outer.isdisjoint(group) and not halfway else []
        leads.unnamed |= bool(sighting.on_old_files and not meant)
    return leads


def files_named(names: Sequence[str], run: SuiteRun) -> Iterator[str]:
    """For each name the run's files that it mentions, or else the label, which stands for all."""
    files = {file: PurePosixPath(file).stem for file in map(unit, run.tests)}
    for name in names:
        words = _words(name)
        found = [file for file, stem in files.items() if file in name or stem in words]
        yield from found or [run.label]


def _is_about_the_code(witness: Witness, sighting: Sighting) -> bool:
    """Not about a variable that it set, or a package that has been installed since."""
    if not (suite := sighting.on_old_files):
        return False
    passed_since = any(t.suite == suite and not t.failed for t in witness.seen.tried)
    cwd = witness.test(suite).cwd
    packages = dependencies.installed([cwd, *cwd.parents[: len(PurePosixPath(suite.folder).parts)]])
    return (passed_since or not re.match(r"\w+=", suite.command)) and all(
        folder.stat().st_mtime < sighting.when for folder in packages
    )


class _Names:
    """Runners spell one test differently: `tests/a.py::T::test_b`, `test_b (tests.a.T.test_b)`."""

    def __init__(self, tests: Collection[str]) -> None:
        self._last = {test: re.sub(r" \[\d+\]$", "", test.rpartition("::")[2]) for test in tests}

    def meant_by(self, name: str) -> list[str]:
        words = _words(name)
        fit = [t for t, last in self._last.items() if last in name and words <= _words(t)]
        fit = [test for test in fit if _words(self._last[test]) <= words]
        longest = max((len(self._last[test]) for test in fit), default=0)
        return [test for test in fit if len(self._last[test]) == longest]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
