"""Questions and answers in the shapes of dsh's page."""

from typing import Any

from outrider.base.phrases import visible
from outrider.core.results import ALLOW, ALWAYS, FOR_SESSION, REFUSE, Question

_NAMES = {ALLOW: "allow", FOR_SESSION: "session", ALWAYS: "always", REFUSE: "refuse"}


def item(number: int, question: Question) -> dict[str, object]:
    """dsh passes `outriderApproval` on to page/approval.js. The rest is for its own form."""
    detail = visible(question.detail)
    approval = question.kind == "approval" and {
        "text": visible(question.text),
        "detail": detail,
        "language": question.language,
        "reason": visible(question.reason),
        "covers": list(map(visible, question.covers)),
        "choices": [{"name": _NAMES[choice], "answer": choice} for choice in question.choices],
    }
    if question.language != "markdown":  # in Markdown, a command could hide a part of itself
        detail = "\n".join(f"    {line}" for line in detail.splitlines())
    options = [{"label": choice} for choice in question.choices]
    parts = {"options": options, "detail": detail, "outriderApproval": approval}
    given = {name: part for name, part in parts.items() if part}
    return {"id": str(number), "question": question.text, **given}


def answer(question: Question, given: dict[str, Any]) -> str:
    chosen, words = ", ".join(given.get("selected", ())), given.get("custom") or ""
    return f"{chosen}\n{words}".strip() if question.kind == "approval" else words or chosen
