"""`structured_output`: what a subagent's caller decides by comes as data, never as prose."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from outrider.base.errors import ToolError
from outrider.core.agent import Agent
from outrider.core.feature import Feature
from outrider.core.tool import Call, Tool

ASK = "Give your result by calling structured_output."
Fields = dict[str, Any]


@dataclass
class Form:
    """The object that a caller wants of a subagent."""

    schema: dict[str, Any]
    vet: Callable[[Fields], str | None] = lambda fields: None  # a fault that no schema can show
    from_answer: Callable[[str], Fields | None] = lambda answer: None  # if the tool is not called
    filled: Fields | None = None

    @classmethod
    def choice(cls, name: str, options: Iterable[str]) -> "Form":
        field = {"type": "string", "enum": list(options)}
        return cls({"type": "object", "properties": {name: field}, "required": [name]})

    def get(self, name: str) -> Any:
        return self.filled and self.filled.get(name)

    def fill(self, fields: Fields) -> str | None:
        """What is wrong with the fields, if they are not taken."""
        from outrider.base.json_schema import first_problem  # jsonschema is slow to import

        if problem := first_problem(fields, self.schema):
            return f"That does not match the schema: {problem}"
        if problem := self.vet(fields):
            return problem
        self.filled = fields
        return None


class Forms(Feature):
    only_reminds = True

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        if form := agent.form:
            fill = functools.partial(_fill, form)
            yield Tool(
                "structured_output",
                "Give your result.",
                dict,
                fill,
                listed=True,
                unrestricted=True,
                parameters=form.schema,
            )

    async def before_finish(self, agent: Agent) -> str | None:
        form = agent.form
        if form is None or form.filled is not None:
            return None
        fields = form.from_answer(agent.turn.answer)
        problem = "Nothing was recorded." if fields is None else form.fill(fields)
        return problem and self.send_back(agent, f"{problem} {ASK}")


async def _fill(form: Form, call: Call, fields: Fields) -> str:
    if problem := form.fill(fields):
        raise ToolError(problem)
    return "Recorded. End your turn."
