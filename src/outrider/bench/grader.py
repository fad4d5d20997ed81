"""Grades a test run with SWE-bench's own code. Usage: grader RUN.json OBJECTIONS.json

It is a program of its own, because importing `swebench` takes seconds and loads a `.env` file into
the environment.
"""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec
from swebench.harness import constants
from swebench.harness.grading import get_eval_report
from swebench.harness.log_parsers import PARSER_REGISTRY, python
from swebench.types import TestSpec

from outrider.bench.swebench import Instance, InstanceRun

_Parser = Callable[[str, TestSpec], dict[str, str]]
_CHECKOUT = "/testbed"  # in the official images, and so in some of the published ids
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FILE_RESULT = re.compile(r" +\[(OK|FAIL)\]$", re.MULTILINE)  # SymPy's hides its last test's own
_UNITTEST_NAME = re.compile(r"(\w+) \(([\w.]+?)(?:\.\1)?\)")
_ANY_RUNNER = ("parse_log_sympy", "parse_log_django", "parse_log_pytest_v2", "parse_log_pytest")


def objections(ran: InstanceRun, scratch: Path) -> list[str]:
    """Why the instance is not resolved. Empty if it is."""
    instance, log = ran.instance, scratch / "graded.log"
    output = _FILE_RESULT.sub("", _COLOUR.sub("", ran.output)).replace(ran.folder, _CHECKOUT)
    log.write_text(
        f"{constants.START_TEST_OUTPUT}\n{output}\n{constants.END_TEST_OUTPUT}\n"
        f"{constants.TEST_EXIT_CODE}: {ran.exit_code}\n"
    )
    PARSER_REGISTRY[__name__] = _statuses(_parsers(instance))
    lists = instance.fail_to_pass, instance.pass_to_pass
    spec = TestSpec("", "", [], instance.repo, "", *lists, __name__, "pass_and_fail")
    report = get_eval_report(spec, {"instance_id": "", "model_patch": ""}, str(log), True)[""]
    if report["resolved"]:
        return []
    outcomes = report.get("tests_status", {}).values()
    failed = [f"Did not pass: {name}" for outcome in outcomes for name in outcome["failure"]]
    return failed or [f"The tests ended with exit code {ran.exit_code} and no results that fit it."]


def _parsers(instance: Instance) -> list[_Parser]:
    """The one that wrote the row's lists. Several rewrite ids, each in its own way."""
    own = PARSER_REGISTRY.get(instance.log_parser) or python.MAP_REPO_TO_PARSER_PY.get(
        instance.repo
    )
    return [own] if own else [PARSER_REGISTRY[name] for name in _ANY_RUNNER]


def _statuses(parsers: list[_Parser]) -> _Parser:
    def parse(log: str, spec: TestSpec) -> dict[str, str]:
        found = {name: status for one in parsers for name, status in one(log, spec).items()}
        # From Python 3.11 unittest repeats the method's name, and the lists may be of either age.
        for name, status in list(found.items()):
            if test := _UNITTEST_NAME.fullmatch(name):
                found.setdefault(f"{test[1]} ({test[2]})", status)
                found.setdefault(f"{test[1]} ({test[2]}.{test[1]})", status)
        return found

    return parse


if __name__ == "__main__":
    question, answer = map(Path, sys.argv[1:])
    said = objections(msgspec.json.decode(question.read_bytes(), type=InstanceRun), answer.parent)
    answer.write_bytes(msgspec.json.encode(said))
