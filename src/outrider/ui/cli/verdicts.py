"""How a terminal words and colours outcomes, in `run` and in the chat."""

import re

from outrider.core.results import Verdict

EXIT_CODE = re.compile(r"^\[(exit code [1-9]\d*|Stopped after \d+ ms)", re.MULTILINE)
STATUS_STYLES = {"verified": "bold green", "done": "bold", "needs-review": "bold yellow"}
_HEADLINES = {
    "verified": "The check passed.",
    "needs-review": "This needs your review.",
    "check-failed": "The check failed.",
}


def headline(verdict: Verdict) -> str:
    own = _HEADLINES["verified" if verdict.passed else "check-failed"]
    first = _HEADLINES.get(verdict.status, own)
    return f"{first} {verdict.summary.removeprefix(first).lstrip()}".strip()


def failure_tail(verdict: Verdict) -> list[str]:
    """The last of what a failing check printed."""
    lines = [] if verdict.passed else verdict.output.splitlines()
    return [line[:200] for line in lines if line.strip()][-8:]
