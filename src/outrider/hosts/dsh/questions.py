"""Questions and answers in the shapes of dsh's page."""

from typing import Any

from outrider.core.results import Question


def item(number: int, question: Question) -> dict[str, object]:
    detail = question.detail
    if question.language != "markdown":  # in Markdown, a command could hide a part of itself
        detail = "\n".join(f"    {line}" for line in detail.splitlines())
    options = [{"label": choice} for choice in question.choices]
    parts = {"id": str(number), "question": question.text, "options": options, "detail": detail}
    return {name: part for name, part in parts.items() if part}


def answer(question: Question, given: dict[str, Any]) -> str:
    chosen, words = ", ".join(given.get("selected", ())), given.get("custom") or ""
    return f"{chosen}\n{words}".strip() if question.kind == "approval" else words or chosen
