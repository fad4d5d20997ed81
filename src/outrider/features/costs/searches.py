"""A web search is a model request that DeepSeek bills, so the budget and the ledger hold it."""

import time

from outrider.core import arguments
from outrider.core.feature import Feature, RunTool
from outrider.core.models.prices import cost
from outrider.core.models.route import DEEPSEEK
from outrider.core.store.ledger import Entry
from outrider.core.tool import Call, ToolResult
from outrider.features.costs.budget import Budget
from outrider.features.costs.ledger import price_now
from outrider.features.tools.web import WEB_SEARCH, SearchArgs, queries

MODEL = f"{DEEPSEEK}/deepseek-v4-flash"  # dsh's choice
# dsh drops the usage of a search, so each query is entered at this guess.
INPUT_TOKENS, OUTPUT_TOKENS = 10_000, 1_000


class Searches(Feature):
    requires = (Budget,)

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        if call.tool.name != WEB_SEARCH.name:
            return await run()
        count = len(queries(call, arguments.parse(call.tool.name, SearchArgs, call.arguments)))
        await self.use(Budget).admit()
        entry = Entry(
            session=self.session.id,
            agent=call.agent.id,
            role=call.agent.role.name,
            model=MODEL,
            purpose="search",
            started=time.time(),
            estimated=True,
        )
        self._write(entry, count)
        result = await run()
        entry.outcome = "SEARCH_FAILED" if result.failed else "ok"
        entry.seconds = time.time() - entry.started
        self._write(entry, 0 if result.failed else count)
        return result

    def _write(self, entry: Entry, count: int) -> None:
        entry.input_tokens, entry.output_tokens = count * INPUT_TOKENS, count * OUTPUT_TOKENS
        if rate := price_now(self.session.config, MODEL):
            entry.cost_usd = cost(rate, entry.input_tokens, 0, 0, entry.output_tokens)
        self.session.store.ledger.write(entry)
