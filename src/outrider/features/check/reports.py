"""Reads what test runners report. Each format is one function that yields its tests."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["passed", "flaky", "skipped", "failed"]


@dataclass(frozen=True)
class Case:
    unit: str  # a file, a package or a class
    name: str  # empty if the whole unit did not load, or was skipped
    outcome: Outcome
    detail: str = ""


class CutShort(Exception):
    """The runner ended without finishing its report."""


def lines(text: str) -> Iterator[Case]:
    """Outrider's own format, from its probes for pytest, unittest, doctest and node:test."""
    records = [json.loads(line) for line in text.splitlines()]
    yield from (
        Case(r["file"], r["name"], r["outcome"], r["detail"]) for r in records if "file" in r
    )
    if not records or "end" not in records[-1]:
        raise CutShort


def jest(text: str) -> Iterator[Case]:
    """vitest writes it too."""
    for file in json.loads(text)["testResults"]:
        tests = file["assertionResults"]
        for test in tests:
            said = "\n".join(test.get("failureMessages") or ())
            outcome: Outcome = "failed" if test["status"] == "failed" else "skipped"
            if test["status"] == "passed":
                outcome = "flaky" if said or (test.get("invocations") or 1) > 1 else "passed"
            name = "::".join(filter(None, [*test["ancestorTitles"], test["title"]]))
            yield Case(file["name"], name, outcome, said)
        if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield Case(file["name"], "", "failed", file.get("message", ""))


def mocha(text: str) -> Iterator[Case]:
    report = json.loads(text)
    kinds: dict[str, Outcome] = {"passes": "passed", "pending": "skipped", "failures": "failed"}
    for key, outcome in kinds.items():
        for test in report[key]:
            retried = outcome == "passed" and test.get("currentRetry")
            said = str(test["err"].get("stack") or test["err"].get("message") or "")
            if test["err"].get("showDiff") and "expected" in test["err"]:
                values = (
                    re.sub(r"\s+", " ", str(test["err"].get(k))) for k in ("expected", "actual")
                )
                said += "\nexpected: {}\nactual: {}".format(*values)
            unit = test.get("file") or "mocha"
            yield Case(unit, test["fullTitle"], "flaky" if retried else outcome, said)


def go(text: str) -> Iterator[Case]:
    kinds: dict[str, Outcome] = {"pass": "passed", "skip": "skipped", "fail": "failed"}
    said: defaultdict[tuple[str, str], str] = defaultdict(str)
    ended: defaultdict[str, set[str]] = defaultdict(set)
    running, complete = set(), set()
    for line in text.splitlines():
        if unbuilt := re.match(r"FAIL\s+(\S+) \[\w+ failed\]", line):  # before Go 1.24
            yield Case(unbuilt[1], "", "failed")
        if not line.startswith("{"):
            continue
        event = json.loads(line)
        package = event.get("Package") or event.get("ImportPath", "")
        key, action, output = (package, event.get("Test", "")), event["Action"], event.get("Output")
        if output and not output.startswith(("=== ", "--- ")):
            said[key] += output
            complete |= {package} if output.rstrip().endswith("PASS") else set()
        elif action == "run":
            running.add(key)
        elif action in kinds and key[1]:
            running.discard(key)
            ended[package].add(action)
            yield Case(*key, kinds[action], said[key])
        elif action == "fail":
            for test in [test for test in running if test[0] == package]:  # it crashed or hung
                ended[package].add(action)
                yield Case(*test, "failed", said[test])
            if action not in ended[package]:
                yield Case(*key, "failed", said[event.get("FailedBuild"), ""] + said[key])
        elif action == "pass" and package not in complete:
            yield Case(*key, "skipped", "Its test program ended early.")


def cargo(text: str) -> Iterator[Case]:
    kinds: dict[str, Outcome] = {"ok": "passed", "ignored": "skipped", "FAILED": "failed"}
    text = re.sub(r"\x1b\[[\d;]*m", "", text)
    _, *parts = re.split(r"(?m)^ +(?:Running .*[/\\]([^/\\\s]+)-\w+\)?|Doc-tests (\S+))$", text)
    for program, documented, output in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        said = dict(re.findall(r"(?ms)^---- (.+?) stdout ----\n(.*?)(?=^---- |^failures:)", output))
        for name, how in re.findall(r"(?m)^test (.+?) \.\.\. (ok|ignored|FAILED)\b", output):
            stable = re.sub(r" \(line \d+\)| - (?:should panic|compile(?: fail)?)$", "", name)
            yield Case(program or documented, stable, kinds[how], said.get(name, ""))
        if re.search(r"(?m)^running \d+ test", output) and "test result: " not in output:
            if "error: test failed" not in output:
                raise CutShort
            yield Case(program or documented, "", "failed", output[-1000:])


def junit(text: str) -> Iterator[Case]:
    """From Maven and Gradle."""
    from xml.etree import ElementTree

    kinds: dict[str, Outcome] = {"failure": "failed", "error": "failed", "skipped": "skipped"}
    kinds |= {"flakyFailure": "flaky", "flakyError": "flaky"}
    for test in ElementTree.fromstring(text).iter("testcase"):
        mark = next((child for child in test if child.tag in kinds), None)
        outcome = "passed" if mark is None else kinds[mark.tag]
        said = "" if mark is None else mark.text or mark.get("message", "")
        yield Case(test.get("classname", ""), test.get("name", ""), outcome, said)


def tap(text: str) -> Iterator[Case]:
    """From a command's output. A point that closes indented ones is only their heading."""
    pattern = r"(?m)^( *)(not )?ok\b(?: \d+)?(?: -)? ?(.*)\n((?:\1 +---\n(?s:.*?)\1 +\.\.\.\n)?)"
    waiting: list[tuple[int, Case]] = []
    # tape names each test in a comment, and each of its points only by the kind of assertion.
    titled, heading, file = re.search(r"(?m)^TAP version 13\n# (?!Subtest)", text), "", ""
    for found in re.finditer(f"{pattern}|^# (.+)", text := text + "\n"):
        indent, failed, title, said, comment = found.groups("")
        if comment.startswith("in file /"):  # see probes/tape.cjs
            file = comment.removeprefix("in file ")
            continue
        if comment:
            heading = comment if titled else ""
            continue
        if failed and not said and not titled:
            said = _diagnostics(text[found.end() : found.end() + 4000], indent)
        name, _, directive = f" {title}".partition(" # ")
        skipped = directive.upper().startswith(("SKIP", "TODO"))
        outcome: Outcome = "skipped" if skipped else "failed" if failed else "passed"
        name, inner = name.strip(), [case for depth, case in waiting if depth > len(indent)]
        del waiting[len(waiting) - len(inner) :]
        cases = [Case(name, f"{c.unit}::{c.name}".rstrip(":"), c.outcome, c.detail) for c in inner]
        if not inner or (outcome == "failed" and all(c.outcome != "failed" for c in inner)):
            place = (heading, name) if heading else (name or "unnamed", "")
            place = (file, f"{heading}::{name}") if file else place
            cases.append(Case(*place, outcome, said))
        waiting += [(len(indent), case) for case in cases]
    yield from (case for _, case in waiting)
    if not re.search(r"(?m)^1\.\.\d+", text):
        raise CutShort


def _diagnostics(following: str, indent: str) -> str:
    """Without YAML, a failure is explained in comments, as by bats, or in indented lines."""
    ends = r"# (?:Subtest|(?:tests|pass|fail) +\d)|(?:not )?ok\b|1\.\.\d"
    said = re.match(rf"(?:(?! *(?:{ends}))(?:{indent}[# ].*)?\n)*", following)
    return said[0].rstrip() if said else ""


FORMATS: dict[str, Callable[[str], Iterator[Case]]] = {
    read.__name__: read for read in (lines, jest, mocha, go, cargo, junit, tap)
}


def read(format: str, text: str) -> tuple[list[Case], bool]:
    """The tests, and whether the report is whole. Tests of one name are numbered."""
    cases: list[Case] = []
    seen: Counter[tuple[str, str]] = Counter()
    try:
        for case in FORMATS[format](text):
            seen[case.unit, case.name] += 1
            # In our own format a test has a line for each of its phases.
            if (count := seen[case.unit, case.name]) > 1 and format not in ("lines", "go"):
                case = Case(case.unit, f"{case.name} [{count}]".strip(), case.outcome, case.detail)
            cases.append(case)
    except (CutShort, ValueError, LookupError, TypeError, SyntaxError):
        return cases, False
    return cases, True
