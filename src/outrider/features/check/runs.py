"""Runs a test command with the probes in place, and collects the result of each test."""

import asyncio
import json
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import get_args

from outrider.features.check import jvm, reports
from outrider.features.check.commands import strictly
from outrider.features.check.hints import tested_nothing
from outrider.features.check.reports import Outcome
from outrider.features.check.suite import Suite
from outrider.features.tools.bash import report
from outrider.workspace.redact import redact
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.workspace import Workspace

_PROBES = Path(__file__).with_name("probes")
_SHIMMED = ("go", "cargo", "node", "python", "python3", "pytest")
_TAP = re.compile(r"(?m)^(?:TAP version \d+|1\.\.\d+)$")
_SETS_PYTHONPATH = re.compile(r"(?:^|[;&|(\n]) *(?:env |export )?(?:\w+=\S* +)*PYTHONPATH=")
_MAX_BYTES = 64 << 20


@dataclass
class SuiteRun:
    """A test's id is `unit::name`. What no test accounts for has the suite's label as its id."""

    label: str
    exit_code: int | None
    output: str = ""
    tests: dict[str, Outcome] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)
    reported: bool = False  # a runner began a report
    whole: bool = True  # and every one finished it
    narrows: bool = False  # the runner can leave out the tests that are not wanted
    seconds: float = 0
    venv: str = ""  # the virtual environment that the tests ran in

    def having(self, *outcomes: Outcome) -> list[str]:
        return [test for test, outcome in self.tests.items() if outcome in outcomes]

    @cached_property
    def groups(self) -> dict[str, Outcome]:
        """The files, classes and so on that loaded. One is skipped if all of its tests are."""
        every: dict[str, Outcome] = {g: "skipped" for test in self.tests for g in around(test)}
        ran = self.having("passed", "flaky", "failed")
        return every | {group: "passed" for test in ran for group in around(test)}

    @property
    def count(self) -> int:
        return sum(test != self.label for test in self.having("passed", "flaky"))

    @property
    def empty(self) -> bool:
        """It found no test, or there is no such runner: neither a pass nor a failure."""
        if self.reported:
            return self.whole and not self.tests
        return tested_nothing(self.exit_code, self.output)

    def outcome(self, test: str) -> Outcome | None:
        """A test that did not run shares the fate of its file, or of a run that crashed."""
        if test in self.tests:
            return self.tests[test]
        if test == self.label or test in self.groups:
            return self.groups.get(test, "passed")
        for group in around(test):
            if self.tests.get(group) in ("failed", "skipped"):
                return self.tests[group]
        return "failed" if self.tests == {self.label: "failed"} and not self.empty else None


def around(test: str) -> Iterator[str]:
    while "::" in test:
        test = test.rpartition("::")[0]
        yield test


def unit(test: str) -> str:
    return test.partition("::")[0]


async def run_suite(
    suite: Suite,
    workspace: Workspace,
    policy: Policy,
    env: Mapping[str, str],
    seconds: float,
    only: Collection[str] = (),
) -> SuiteRun:
    """With `only`, the runner may leave out the other tests."""
    root, began = workspace.root, time.time()
    cwd = root / suite.folder if (root / suite.folder).is_dir() else root
    with tempfile.TemporaryDirectory(dir=workspace.scratch, ignore_cleanup_errors=True) as made:
        probes = Path(made)
        wanted = [_absolute(root, test) if is_file(root, test) else test for test in only]
        env = await asyncio.to_thread(_install, probes, dict(env), wanted)
        command = _SETS_PYTHONPATH.sub(lambda set: f"{set[0]}{probes}:", suite.command)
        by_class = jvm.can_narrow(command, cwd)
        command = jvm.narrowed(command, only, probes) if by_class else command
        ran = await workspace.run(strictly(command), policy, cwd, env, seconds)
        run = SuiteRun(suite.label, ran.exit_code, narrows=by_class, seconds=time.time() - began)
        await asyncio.to_thread(_collect, run, probes / "reports", ran.output, root, cwd, began)
    run.output = redact(await report(ran, suite.command)).replace(f"{root}/", "")
    if ran.timed_out:
        run.output += f"\n[Stopped after check_timeout, {seconds:g} s.]"
    # pytest and unittest exit 5 when they find no test. cargo exits 101 when it cannot compile.
    found_none = (
        run.reported and run.empty and (ran.exit_code == 5 or only) and ran.exit_code != 101
    )
    if ran.timed_out or (ran.exit_code != 0 and not run.having("failed") and not found_none):
        run.tests[run.label] = "failed"
    elif not run.reported:
        run.tests[run.label] = "passed"
    return run


def is_file(folder: Path, test: str) -> bool:
    return os.path.isfile(folder / unit(test))  # noqa: PTH113 (a title may be too long for a path)


def _absolute(root: Path, test: str) -> str:
    """A test outside the workspace has an id that begins with `..`."""
    return os.path.normpath(root / unit(test)) + test.removeprefix(unit(test))


def _install(probes: Path, env: dict[str, str], only: list[str]) -> dict[str, str]:
    """They are copied, since Outrider's own files may be closed to a command."""
    for file in filter(Path.is_file, _PROBES.iterdir()):
        shutil.copyfile(file, probes / file.name)
    (probes / "shim.sh").chmod(0o755)
    (probes / "reports").mkdir()
    (probes / "bin").mkdir()
    for name in _SHIMMED:
        if shutil.which(name, path=env.get("PATH")):
            (probes / "bin" / name).symlink_to("../shim.sh")
    if only:
        (probes / "only.json").write_text(json.dumps(only))
        env["OUTRIDER_ONLY"] = str(probes / "only.json")
    first = {"PATH": f"{probes}/bin:", "PYTHONPATH": f"{probes}:"}
    first["NODE_OPTIONS"] = f'--require "{probes}/preload.cjs" '
    env |= {name: (ours + env.get(name, "")).rstrip(": ") for name, ours in first.items()}
    python = os.path.realpath(sys.executable)
    return env | {"OUTRIDER_REPORTS": str(probes / "reports"), "OUTRIDER_PYTHON": python}


def _collect(
    run: SuiteRun, folder: Path, output: Path, root: Path, cwd: Path, began: float
) -> None:
    files = [(file.suffix[1:], file) for file in sorted(folder.iterdir())]
    files += [("junit", file) for file in jvm.junit_files(cwd, began, output)]
    texts = [(format, _text(file)) for format, file in files if format in reports.FORMATS]
    if not texts and _TAP.search(printed := _text(output)):
        texts = [("tap", printed)]
    run.narrows |= (folder / "narrows").exists()
    for format, text in texts:
        cases, whole = reports.read(format, text)
        run.reported, run.whole = True, run.whole and whole
        python = re.match(r'\{"venv": (".*")\}', text)
        run.venv = json.loads(python[1]) if python else run.venv
        run.narrows |= format in ("lines", "jest", "mocha", "go", "cargo")
        for case in cases:
            place = case.unit
            in_file = format == "tap" and case.name and is_file(cwd, place)
            if format == "lines" or place.startswith("/") or in_file:
                place = os.path.relpath(os.path.realpath(cwd / place), root)
            test = "::".join(filter(None, [place, _portable(case.name, root)]))
            # Of two results for one test the worse stands.
            both = (run.tests.get(test, "passed"), case.outcome)
            run.tests[test] = max(both, key=get_args(Outcome).index)
            if case.detail:
                run.details.setdefault(test, case.detail.replace(f"{root}/", ""))


def _portable(name: str, root: Path) -> str:
    """A name that holds the workspace's path has to be the same in a copy."""
    if str(root) not in name:
        return name
    return re.sub(rf"{re.escape(str(root))}(?![\w-])", ".", name.replace(f"{root}/", ""))


def _text(file: Path) -> str:
    if not file.is_file():  # a test could have left a pipe here
        return ""
    with file.open("rb") as opened:
        return opened.read(_MAX_BYTES).decode(errors="replace")
