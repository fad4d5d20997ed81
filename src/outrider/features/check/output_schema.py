"""`--output-schema`: the final answer must be JSON that matches."""

import re

import msgspec

from outrider.core.agent import Agent
from outrider.core.feature import Feature, Halt, Step

_FENCE = re.compile(r"```(?:json)?[ \t\r]*$", re.MULTILINE | re.IGNORECASE)


class OutputSchema(Feature):
    follows = ("features.check.feature",)  # the form matters only once the work is accepted

    def _schema(self, agent: Agent) -> dict[str, object] | None:
        request = self.session.request
        return request.output_schema if request and agent.is_lead else None

    async def before_step(self, agent: Agent, step: Step) -> None:
        if (schema := self._schema(agent)) is not None:
            text = msgspec.json.encode(schema).decode()
            agent.tell(
                f"Your final message must be only JSON matching this schema:\n{text}", "schema"
            )
        elif agent.is_lead and "schema" in agent.history.topics:
            agent.tell("Your final message need no longer be JSON.", "schema")

    async def before_finish(self, agent: Agent) -> str | None:
        if (schema := self._schema(agent)) is None:
            return None
        from outrider.base.json_schema import first_problem  # jsonschema is slow to import

        turn = agent.turn
        parts = _FENCE.split(turn.answer)
        text = (parts[-2] if len(parts) > 2 else turn.answer).strip()  # the last fenced block
        try:
            value = msgspec.json.decode(text)
            problem = first_problem(value, schema)
        except (msgspec.DecodeError, RecursionError) as error:
            value, problem = None, str(error)
        if problem is None:
            turn.answer, turn.output = text, value
            return None
        return self.send_back(
            agent,
            f"That does not match the schema: {problem}\nReply with the corrected JSON alone.",
            Halt("error", f"The answer does not match the output schema: {problem}"),
        )
