"""A pytest plugin."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from outrider_report import Report, begin  # type: ignore[import-not-found]

_LISTING = "OUTRIDER_LIST" in os.environ
_PLACE = re.compile(r"(?!.*-packages/)\S+:\d+:(?: |$)")


class Reporter:
    def __init__(self, report: Report) -> None:
        self._report, self._root = report, Path()
        self._files = report.only and {test.partition("::")[0] for test in report.only}

    def pytest_configure(self, config: Any) -> None:
        self._root = Path(str(config.rootdir))
        # Otherwise one old failure would hide every test after it.
        config.option.continue_on_collection_errors, config.option.maxfail = True, 0
        config.option.collectonly = config.option.collectonly or _LISTING

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items if _LISTING else ():
            self._report.add(*self._place(item.nodeid), "skipped")

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self._report.wants(*self._place(item.nodeid))]

    def ignores(self, path: object) -> bool | None:
        file = Path(os.path.realpath(str(path)))
        unwanted = self._files and file.is_file() and str(file) not in self._files
        return True if unwanted and file.name != "__init__.py" else None

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._add(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            self._add(report)

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if exitstatus != 2:  # interrupted, as by pytest.exit()
            self._report.end()

    def _add(self, report: Any) -> None:
        outcome = "flaky" if report.outcome == "rerun" else report.outcome
        self._report.add(*self._place(report.nodeid), outcome, _detail(report))

    def _place(self, nodeid: str) -> tuple[Path, str]:
        file, _, name = nodeid.partition("::")
        return self._root / file, name


def _detail(report: Any) -> str:
    if report.passed:
        return ""
    lines = str(report.longrepr).splitlines()
    said = [line for line in lines if line.startswith(("E ", ">"))]
    places = [line for line in lines[:-1] if _PLACE.match(line)]
    return "\n".join([*said[:12], *places[:1], *places[1:][-2:], lines[-1]] if said else lines)


_report = begin()  # now, since a conftest.py is loaded before any hook is called
_reporter = _report and Reporter(_report)


def pytest_addoption(pluginmanager: Any) -> None:
    import pytest

    class Narrowing:
        def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
            return _reporter.ignores(collection_path) if _reporter else None

    if _reporter:
        pluginmanager.register(_reporter)
        if int(pytest.__version__.partition(".")[0]) >= 7:
            pluginmanager.register(Narrowing())
