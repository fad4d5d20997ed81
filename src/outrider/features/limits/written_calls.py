"""A tool call that arrives as text ran nothing, though the model believes that it did."""

import re

from outrider.core.agent import Agent
from outrider.core.feature import Feature, Halt

# Markup that a server failed to parse: JSON in a tag, or an XML-like call. Both start a line.
_CALL = re.compile(
    r'^<[^<>\n]{0,30}(?:tool|function)[^<>\n]{0,30}>[\s\[]{0,9}\{\s{0,9}"name": ?"(\w+)"'
    r'|^<(?:function=|[^<>\s]{0,20}invoke name=")(\w+)',
    re.MULTILINE,
)


class WrittenCalls(Feature):
    async def before_finish(self, agent: Agent) -> str | None:
        answer = agent.turn.answer
        found = _CALL.search(answer)
        if not found or "```" in answer[: found.start()]:  # quoted, in an explanation
            return None
        if (name := found[1] or found[2]) not in agent.tools:
            return None
        return self.send_back(
            agent,
            f"That was text, so nothing ran. Call {name} in the format given with the tools.",
            Halt(
                "error",
                f"{agent.route.name} writes its tool calls as text, so they do not run. Switch on "
                "tool calling in its server (--jinja for llama.cpp), or choose another model.",
            ),
        )
