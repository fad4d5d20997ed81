"""Turns findings into the verdict, and into what the model is told."""

from collections.abc import Collection, Sequence

from outrider.base.phrases import counted, some
from outrider.core.results import Verdict
from outrider.features.check.comparison import SuiteFindings
from outrider.features.check.excerpts import brief, without_passes
from outrider.features.check.records import matches
from outrider.workspace.redact import redact

SHOWN = 5  # failures
_ACCEPT = "`outrider accept` or /accept"


def rule(
    findings: Sequence[SuiteFindings],
    doubts: Sequence[str],
    outside: Collection[str],
    snapshot: str,
) -> Verdict:
    def every(name: str) -> list[str]:
        return list(dict.fromkeys(item for found in findings for item in getattr(found, name)))

    runs = [found.now for found in findings]
    broken, old, fixed, changed = map(every, ("broken", "already_failing", "fixed", "changed"))
    verdict = Verdict(
        command=" && ".join(f"({run.label})" if runs[1:] else run.label for run in runs),
        passed=not (broken or old),
        exit_code=next((run.exit_code for run in runs if run.exit_code != 0), 0),
        output=_failures(findings, broken or old),
        snapshot=snapshot,
        basis="tests" if all(run.reported for run in runs) else "exit-code",
        passed_tests=sum(run.count for run in runs),
        fixed=[test for test in fixed if test not in changed],
        broken=broken,
        already_failing=old,
        changed=changed,
        prove_nothing=every("prove_nothing"),
        doubts=[*every("doubts"), *doubts],
    )
    # The user asked for their check to pass, so only they can excuse its old failures.
    users = any(found.suite.source == "user" for found in findings)
    declared = all(matches(outside, test) for test in old)
    if broken or (old and (users or not (fixed or declared or verdict.doubts))):
        verdict.status = "check-failed"
    else:
        verdict.status = "needs-review" if old or changed or verdict.doubts else "verified"
    verdict.summary = " ".join(_summary(verdict, len(every("excused"))))
    return verdict


def _summary(verdict: Verdict, excused: int) -> list[str]:
    def named(tests: list[str]) -> str:
        return some((f"`{t}`" if " " in t else t for t in tests), 3)

    said = []
    if verdict.exit_code == 127:
        said.append("The check runs a program that is not on PATH.")
    if verdict.broken:
        said.append(f"Newly failing: {named(verdict.broken)}.")
    elif verdict.passed_tests:
        known = f", {counted(excused, 'known failure')} aside" if excused else ""
        said.append(f"{counted(verdict.passed_tests, 'test')} passed{known}.")
    elif verdict.status == "verified":
        said.append("The check passed.")
    if verdict.fixed and verdict.passed_tests and not verdict.broken:
        said.append(f"Fixed: {named(verdict.fixed)}.")
    if verdict.prove_nothing:
        said.append(f"Passing on the old code too, so no proof: {named(verdict.prove_nothing)}.")
    if verdict.already_failing:
        said.append(f"Failing before too: {named(verdict.already_failing)}.")
    if verdict.changed:
        said.append(f"Passing only as edited, removed or newly skipped: {named(verdict.changed)}.")
    said += verdict.doubts
    if verdict.basis == "exit-code" and verdict.command:
        said.append("Judged by exit code, as there is no report of each test.")
    reviewable = verdict.status == "needs-review" or (verdict.fixed and not verdict.broken)
    if reviewable and (verdict.changed or verdict.already_failing):
        said.append(f"If that is as it should be, {_ACCEPT} settles it.")
    return said


def _failures(findings: Sequence[SuiteFindings], tests: list[str]) -> str:
    parts = []
    for test in tests[:SHOWN]:
        run = next(found.now for found in findings if test in found.now.tests)
        detail, output = brief(run.details.get(test, "")), without_passes(run.output)
        parts += [test] * (bool(detail) or test != run.label)
        parts += [detail or ("" if output in parts else output)]
    parts += [f"Also failing: {some(tests[SHOWN:], 10)}"] if tests[SHOWN:] else []
    return redact("\n".join(filter(None, parts)))


def objection(verdict: Verdict, findings: Sequence[SuiteFindings]) -> str | None:
    """What the model can still put right, if anything."""
    again = "Then give your whole answer again, saying plainly if anything still fails."
    if verdict.status == "check-failed":
        head = f"Not done: Outrider ran the check `{verdict.command}` and it failed"
        if verdict.broken:
            return f"{head}.\n{verdict.output}\nFix the cause without weakening the tests. {again}"
        if any(found.suite.source == "user" for found in findings):
            return (
                f"{head}, as it did before.\n{verdict.output}\nThe user asked for it to pass. "
                f"Fix the cause if you can, without weakening the tests. {again}"
            )
        return (
            f"{head} as before, and no test went from failing to passing.\n{verdict.output}\n"
            "Fix these if they are part of the task. If they are not, call outside_task "
            f"(it takes no arguments). {again}"
        )
    if dodged := sorted(test for found in findings for test in found.dodged):
        return (
            "Not done: tests that failed before are now edited, removed or skipped.\n"
            f"{some(dodged, 10)}\nUnless the task was to change them, put them back and fix "
            "the code. Then give your whole answer again, saying which you did."
        )
    return None
