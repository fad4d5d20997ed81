"""Reports for unittest, whichever runner drives it, and for doctest."""

from __future__ import annotations

import atexit
import functools
import re
import sys
from pathlib import Path
from typing import Any

from outrider_report import Report, begin  # type: ignore[import-not-found]

_begun = functools.lru_cache(maxsize=None)(begin)
_running: list[Any] = []  # suites, the outermost first


def expect() -> None:
    """From here on, to end without a report is to end early."""
    _begun()


def watch_unittest(unittest: Any) -> None:
    run, start, main = unittest.TestSuite.run, unittest.TestResult.startTest, unittest.main.__init__
    names = unittest.TestLoader.getTestCaseNames
    started: list[Any] = []

    def run_suite(suite: Any, result: Any, *rest: Any, **options: Any) -> Any:
        report = None if _running else _begun()
        _running.append(result)
        if report:
            result.failfast = False
        try:
            returned = run(suite, result, *rest, **options)
        finally:
            _running.pop()
        if report:
            _record(report, started, result)
            started.clear()
        return returned

    def start_test(result: Any, test: Any) -> None:
        if _running and result is _running[0]:
            started.append(test)
        start(result, test)

    def program(*arguments: Any, **options: Any) -> None:
        expect()
        main(*arguments, **options)

    def wanted_names(loader: Any, case: Any) -> list[str]:
        report, file = None if _running else _begun(), _file_of(case.__module__)
        found = names(loader, case)
        return [n for n in found if not report or report.wants(file, f"{case.__qualname__}::{n}")]

    unittest.TestSuite.run, unittest.TestResult.startTest = run_suite, start_test
    unittest.main.__init__, unittest.TestLoader.getTestCaseNames = program, wanted_names


def _record(report: Report, started: list[Any], result: Any) -> None:
    failed = [*result.failures, *result.errors, *((t, "") for t in result.unexpectedSuccesses)]
    skipped = [*result.skipped, *result.expectedFailures]
    outcomes = {_place(test): ("passed", "") for test in started}
    for outcome, tests in (("skipped", skipped), ("failed", failed)):
        outcomes.update({_place(test): (outcome, str(detail)) for test, detail in tests})
    for (file, name), (outcome, detail) in outcomes.items():
        report.add(file, name, outcome, detail)
    report.end()


def _place(test: Any) -> tuple[str, str]:
    test = test.test_case if type(test).__name__ == "_SubTest" else test
    kind = type(test)
    if hasattr(test, "_dt_test"):
        return str(test._dt_test.filename), test._dt_test.name
    if kind.__module__ == "unittest.loader":  # it stands for a module that did not load
        return _file_of(test._testMethodName), ""
    if fixture := re.fullmatch(r"\w+(Class|Module) \((.+)\)", test.id()):
        module, _, name = fixture[2].rpartition(".")
        return (_file_of(module), name) if fixture[1] == "Class" else (_file_of(fixture[2]), "")
    return _file_of(kind.__module__), f"{kind.__qualname__}::{test._testMethodName}"


def _file_of(module: str) -> str:
    name = module.replace(".", "/") + ".py"
    files = (str(Path(folder, name)) for folder in sys.path if Path(folder, name).exists())
    return getattr(sys.modules.get(module), "__file__", None) or next(files, name)


def watch_doctest(doctest: Any) -> None:
    run = doctest.DocTestRunner.run

    def run_examples(runner: Any, test: Any, *rest: Any, **options: Any) -> Any:
        result = run(runner, test, *rest, **options)
        if test.examples and not _running and (report := _begun()):
            tried = result.attempted - getattr(result, "skipped", 0)
            outcome = "failed" if result.failed else "passed" if tried else "skipped"
            report.add(test.filename, test.name, outcome)
            atexit.unregister(report.end)
            atexit.register(report.end)
        return result

    doctest.DocTestRunner.run = run_examples
