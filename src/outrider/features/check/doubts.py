"""Why a run with no new failure may still prove nothing."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from outrider.base.phrases import some
from outrider.features.check.commands import builds
from outrider.features.check.comparison import SuiteFindings
from outrider.features.check.discovery import text_of
from outrider.features.check.reach import follow
from outrider.features.check.runs import SuiteRun, unit
from outrider.features.check.witness import Witness


def doubts_about(found: SuiteFindings, witness: Witness, files: str) -> Iterator[str]:
    now, suite, test = found.now, found.suite, witness.test(found.suite)
    if not (found.broken or found.already_failing):
        if not now.whole:
            yield f"`{suite.label}` ended before the runner had reported every test."
        elif now.empty or (now.reported and not now.count):
            yield _nothing_ran(now)
    if flaky := now.having("flaky"):
        yield f"Passing only on a second try: {some(flaky, 3)}."
    if found.excused and follow(test.cwd, {}, suite.command).goes_on:
        yield "Known failures may have kept the rest of the check's command from running."
    if suite.source == "agent" and not (builds(test) or witness.passed(suite, files)):
        yield f"`{suite.label}` does not build, so it may have tested older code."


def _nothing_ran(run: SuiteRun) -> str:
    if run.having("skipped"):
        return "Every test was skipped."
    last = run.output.removesuffix(f"[exit code {run.exit_code}]").strip().splitlines()[-1:]
    said = f" It said: {last[0][:200]}" if last and not run.reported else ""
    return f"No test ran in `{run.label}`.{said}"


def note_on_secrets(
    found: SuiteFindings, root: Path, environment: Mapping[str, str]
) -> Iterator[str]:
    """Tests that skip or fail may need a variable that was withheld from them."""
    now, withheld = found.now, sorted(set(os.environ) - set(environment))
    tests = [*now.having("skipped"), *found.already_failing]
    if not (withheld and tests):
        return
    files = {*map(unit, tests), "conftest.py", "tests/conftest.py"}
    texts = [*(now.details.get(test, "") for test in tests), *(text_of(root / f) for f in files)]
    words = set(re.findall(r"\w+", " ".join(texts)))
    names = [name for name in withheld if name in words]
    if not (names or now.count or found.already_failing):
        names = [name for name in withheld if not re.match("DSH_|.*_API_KEY", name)]
    if names:
        yield (
            f"Tests may need {some(names, 3)}, which Outrider keeps from commands. "
            "The pass_env setting lets a variable through."
        )
