"""The Stop hooks. They come before the check, which so judges the files as they leave them."""

from outrider.core.agent import Agent
from outrider.core.feature import Feature
from outrider.features.hooks.feature import Hooks


class StopHooks(Feature):
    requires = (Hooks,)
    precedes = ("features.check.feature",)

    async def before_finish(self, agent: Agent) -> str | None:
        hooks = self.use(Hooks)
        event, names = ("Stop", []) if agent.is_lead else ("SubagentStop", [agent.role.name])
        if not hooks.active or not hooks.runner.chosen(event, names):
            return None
        before, again = hooks.on_tools.files(agent), agent.turn.sent_back[self] > 0
        said = await hooks.fire(
            agent, event, names, stop_hook_active=again, last_assistant_message=agent.turn.answer
        )
        for note in hooks.on_tools.rewritten(agent, before):
            agent.tell(note)
        if not (reasons := "\n".join([*said.blocks, *said.context])):
            return None
        if text := self.send_back(agent, f"A {event} hook asks you to go on:\n{reasons}"):
            return text
        agent.warn(f"A {event} hook still objects after sending the agent back twice. {reasons}")
        return None
