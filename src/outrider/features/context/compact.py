"""`/compact`. dsh also compacts by itself when the context fills."""

from collections.abc import Iterable

from outrider.base.errors import UsageError
from outrider.core.agent import Agent
from outrider.core.feature import Command, Feature


class Compact(Feature):
    def commands(self) -> Iterable[Command]:
        yield Command("compact", "Replace the older conversation with a summary", self._run)

    async def _run(self, agent: Agent, arguments: str) -> str:
        if arguments:
            raise UsageError("/compact takes no arguments. Send it by itself.")
        if agent.running:
            raise UsageError("The agents are still working. Stop them first, then compact.")
        compacted = await self.session.host.compact(agent.id)
        return "Compacted." if compacted else "There is too little to compact."
