"""`/compact`, and saying when dsh makes room in the context by itself."""

from collections.abc import Iterable

from outrider.base.errors import UsageError
from outrider.base.phrases import counted
from outrider.core import events
from outrider.core.agent import Agent, State
from outrider.core.feature import Command, Feature, ModelRequest, Step


class Pruned(State):
    key = "pruned"
    inherited = True
    announced: int = 0


class Compact(Feature):
    def commands(self) -> Iterable[Command]:
        about = "Replace the older conversation with a summary"
        yield Command("compact", about, self._run, "[what to keep]")

    async def _run(self, agent: Agent, keep: str) -> str:
        if agent.running:
            raise UsageError("The agents are still working. Stop them first, then compact.")
        wish = keep and f"The user asks that the summary keep this in full: {keep}"
        compacted = await self.session.host.compact(agent.id, wish)
        return "Compacted." if compacted else "There is too little to compact."

    async def before_step(self, agent: Agent, step: Step) -> None:
        pruned = agent.history.pruned
        if pruned and (new := pruned - agent.state(Pruned).announced) > 0:
            agent.save(Pruned(pruned))
            text = f"The context is nearly full: shortened {counted(new, 'long tool result')}."
            agent.emit(events.Notice(text=text))

    async def before_request(self, agent: Agent, request: ModelRequest) -> None:
        if request.event.purpose == "compaction":
            agent.emit(events.Notice(text="Compacting: a summary replaces the older conversation."))
