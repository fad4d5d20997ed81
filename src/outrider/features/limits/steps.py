"""A role's step limit. The last step is for summing up, and runs no tool."""

from outrider.core.agent import Agent
from outrider.core.feature import Feature, Halt, RunTool, Step
from outrider.core.tool import Call, ToolResult


class Steps(Feature):
    def _limit(self, agent: Agent) -> int:
        request = self.session.request
        flag = request.max_steps if request and agent.is_lead else None
        return flag or agent.settings.max_steps or agent.role.max_steps

    def _enforce(self, agent: Agent, step: int) -> None:
        if step >= (limit := self._limit(agent)):
            raise Halt("limit", f"{agent.role.name} reached its limit of {limit} steps.")

    async def before_step(self, agent: Agent, step: Step) -> None:
        self._enforce(agent, agent.turn.steps - 1)
        if agent.turn.steps == self._limit(agent):
            # The tools stay listed: removing them would cost a cache miss on the longest prompt.
            agent.tell(
                "You have reached the step limit, and no more tools will run. Sum up what is "
                "done, what remains and what to do next."
            )

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        self._enforce(call.agent, call.agent.turn.steps)
        return await run()

    async def before_finish(self, agent: Agent) -> None:
        self._enforce(agent, agent.turn.steps)
