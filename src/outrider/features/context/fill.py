"""`/context`: how full the lead's context is, and of what."""

import contextlib
from collections import Counter
from collections.abc import Iterable

from outrider.base.rpc import RemoteError
from outrider.core.agent import Agent
from outrider.core.feature import Command, Feature, ModelRequest
from outrider.core.messages import Part, ResponseEvent
from outrider.core.models.prices import BYTES_PER_TOKEN
from outrider.core.models.providers import model_of
from outrider.features.context.feature import INSTRUCTIONS
from outrider.features.costs.ledger import Prefix

BAR = 16  # cells
_NAMES = {
    "system": "System prompt",
    "tools": "Tool descriptions",
    "user": "Your messages",
    "assistant": "Replies and calls",
    "tool": "Tool results",
    "outrider": "Outrider's notes",
}


class ContextFill(Feature):
    _compacted = False  # since the provider last counted

    def commands(self) -> Iterable[Command]:
        yield Command("context", "Show what fills the model's context", self._run)

    def after_request(self, agent: Agent, request: ModelRequest, response: ResponseEvent) -> None:
        if agent.is_lead and response.succeeded:
            self._compacted = request.event.purpose == "compaction"

    async def tokens(self) -> int:
        """As the provider counted the latest request, or else an estimate."""
        counted = 0 if self._compacted else self.session.lead.state(Prefix).tokens
        return counted or sum(part.size for part in await self._parts()) // BYTES_PER_TOKEN

    async def _parts(self) -> list[Part]:
        with contextlib.suppress(RemoteError):  # dsh has not opened it yet
            return await self.session.host.context(self.session.id)
        return []

    async def _run(self, agent: Agent, arguments: str) -> str:
        from outrider.features.setup.inventory import report

        sizes: Counter[str] = Counter()
        for part in await self._parts():
            sizes[_name(part)] += part.size
        model = (await self.session.routing.chain(agent)).routes[0].name
        used, window = await self.tokens(), model_of(self.session.config, model).window
        lines = [f"{used:,} of {window:,} tokens ({used / window:.0%}) on {model}"]
        for name, size in sizes.most_common():
            share = size / sizes.total()
            lines.append(f"{name:<18} {round(used * share):>9,}  {'▇' * round(share * BAR)}")
        lines += ["The parts are estimated from their length."] if sizes else []
        setup = report(self.session.workspace.project, self.session.config)
        return "\n".join([*lines, "", setup]).strip()


def _name(part: Part) -> str:
    if part.topic.startswith(INSTRUCTIONS):
        return "Instructions"
    return "Summary" if "compact" in part.kind else _NAMES.get(part.kind, "Other messages")
