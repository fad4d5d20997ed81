"""Repeating the same calls with the same results gets one warning, then ends the turn."""

from collections import defaultdict

from outrider.core.agent import Agent
from outrider.core.feature import Feature, Halt, RunTool
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.features.limits.repeats import Cycles


class CycleBreaker(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._watchers: defaultdict[str, Cycles] = defaultdict(Cycles)
        self._warned_at: dict[str, int] = {}  # the step

    async def user_spoke(self, agent: Agent, words: str) -> None:
        self._watchers.pop(agent.id, None)

    async def turn_ended(self, agent: Agent) -> None:
        self._watchers.pop(agent.id, None)
        self._warned_at.pop(agent.id, None)

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        result, agent = await run(), call.agent
        verdict = self._watchers[agent.id].observe(call.tool.name, call.arguments, result.text)
        # The rest of the same reply was written before the warning could be read.
        if verdict == "warn":
            self._warned_at[agent.id] = agent.turn.steps
            agent.tell(
                "You are repeating the same calls and getting the same results. Try something "
                "different or report what blocks you; if this goes on, your turn is ended."
            )
        elif verdict == "stalled" and self._warned_at.get(agent.id) != agent.turn.steps:
            why = (
                f"{agent.role.name} kept repeating the same calls ({call.tool.name}) to no effect."
            )
            agent.turn.halt = Halt("stalled", why)
        return result
