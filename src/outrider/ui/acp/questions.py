"""Putting approvals and questions to the person at the editor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from acp import Client, RequestError, schema

from outrider.core.results import ALLOW, REFUSE, Question
from outrider.ui.acp.updates import new_id, shown

_SKIP = "Skip"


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
        names = question.options if approval else [*question.options, _SKIP]
        refusal = names.index(REFUSE) if approval else len(names) - 1
        options = [
            schema.PermissionOption(
                option_id=str(n), name=name, kind="reject_once" if n == refusal else "allow_once"
            )
            for n, name in enumerate(names)
        ]
        language = "diff" if question.detail.startswith("--- ") else ""
        call: dict[str, Any] = {
            "tool_call_id": new_id(),
            "title": question.text,
            "content": [shown(question.detail, language)] if question.detail else [],
        }
        start = schema.ToolCallStart(session_update="tool_call", status="pending", **call)
        await self.editor.session_update(self.session, start)
        chosen = None
        try:
            reply = await self.editor.request_permission(
                self.session, schema.ToolCallUpdate(**call), options
            )
            if isinstance(reply.outcome, schema.AllowedOutcome):
                offered = {o.option_id: o.name for o in options if o.kind == "allow_once"}
                chosen = offered.get(reply.outcome.option_id)
        finally:
            end = schema.ToolCallProgress(
                session_update="tool_call_update",
                tool_call_id=call["tool_call_id"],
                status="failed" if chosen is None else "completed",
            )
            await self.editor.session_update(self.session, end)
        return (ALLOW if chosen == ALLOW else REFUSE) if approval else chosen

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
