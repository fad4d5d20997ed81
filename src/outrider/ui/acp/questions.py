"""Putting approvals and questions to the person at the editor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from acp import Client, RequestError, schema

from outrider.base.phrases import fenced, visible
from outrider.core.results import ALWAYS, FOR_SESSION, REFUSE, Question
from outrider.ui.acp.updates import new_id, text_block

_SKIP = "Skip"
_LASTING = (FOR_SESSION, ALWAYS)


@dataclass
class Asker:
    editor: Client
    session: str
    forms: bool  # whether the editor can show one; otherwise only a choice can be put

    async def ask(self, questions: Sequence[Question]) -> list[str] | None:
        try:
            if self.forms and not any(q.kind == "approval" or q.detail for q in questions):
                return await self._form(questions)
            if not all(question.options for question in questions):
                return None
            answers = []
            for question in questions:
                if (answer := await self._choose(question)) is None:
                    return None
                answers.append(answer)
        except (RequestError, ConnectionError, ValueError):  # an editor that fails allows nothing
            return None
        return answers

    async def _choose(self, question: Question) -> str | None:
        approval = question.kind == "approval"
        names = question.choices if approval else [*question.options, _SKIP]
        refusal = names.index(REFUSE) if approval else len(names) - 1
        kinds: list[Any] = ["allow_always" if n in _LASTING else "allow_once" for n in names]
        kinds[refusal] = "reject_once"
        options = [
            schema.PermissionOption(option_id=str(n), name=name, kind=kinds[n])
            for n, name in enumerate(names)
        ]
        call: dict[str, Any] = {
            "tool_call_id": new_id(),
            "title": visible(question.text),
            "content": _content(question),
        }
        start = schema.ToolCallStart(session_update="tool_call", status="pending", **call)
        await self.editor.session_update(self.session, start)
        chosen = None
        try:
            reply = await self.editor.request_permission(
                self.session, schema.ToolCallUpdate(**call), options
            )
            if isinstance(reply.outcome, schema.AllowedOutcome):
                offered = {o.option_id: o.name for o in options if o.kind != "reject_once"}
                chosen = offered.get(reply.outcome.option_id)
        finally:
            end = schema.ToolCallProgress(
                session_update="tool_call_update",
                tool_call_id=call["tool_call_id"],
                status="failed" if chosen is None else "completed",
            )
            await self.editor.session_update(self.session, end)
        return (chosen or REFUSE) if approval else chosen

    async def _form(self, questions: Sequence[Question]) -> list[str] | None:
        fields: dict[str, Any] = {
            f"q{n}": schema.ElicitationStringPropertySchema(
                type="string", title=question.text, enum=question.options or None
            )
            for n, question in enumerate(questions)
        }
        form = schema.ElicitationSchema(type="object", properties=fields)
        mode = schema.ElicitationFormSessionMode(session_id=self.session, requested_schema=form)
        message = questions[0].text if len(questions) == 1 else "Outrider has some questions."
        reply = await self.editor.create_elicitation(message, mode)
        if not isinstance(reply, schema.AcceptElicitationResponse):
            return None
        return [str((reply.content or {}).get(name, "")) for name in fields]


def _content(question: Question) -> list[schema.ContentToolCallContent]:
    """Editors render Markdown, in which a command or a reason could hide a part of itself."""
    detail, language, texts = visible(question.detail), question.language, []
    if detail:
        texts.append(detail if language == "markdown" else fenced(detail, language))
    if question.reason:
        texts.append(f"The model says:\n{fenced(visible(question.reason))}")
    if question.covers:
        covered = visible("\n".join(question.covers))
        texts.append(f"A lasting approval covers:\n{fenced(covered)}")
    return [schema.ContentToolCallContent(type="content", content=text_block(t)) for t in texts]
