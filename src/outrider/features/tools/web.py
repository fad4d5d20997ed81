"""dsh fetches and searches; its plugins for that are loaded on first use."""

from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated

import msgspec

from outrider.base.errors import ToolError
from outrider.core.arguments import HIDDEN
from outrider.core.models.credentials import key_in
from outrider.core.models.providers import DEEPSEEK_KEY
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.features.tools.bash import shown

MAX_QUERIES = 4  # dsh's limit


class FetchArgs(msgspec.Struct):
    url: str


class SearchArgs(msgspec.Struct):
    query: str = ""
    queries: Annotated[list[str], HIDDEN] = []


async def fetch(call: Call, args: FetchArgs) -> ToolResult:
    result = await call.in_host({"url": args.url})
    if not result.failed:
        with NamedTemporaryFile(
            prefix="page-", dir=call.session.workspace.scratch, delete=False
        ) as file:
            file.write(result.text.encode())
        # Paged like a file.
        result.text = await shown(Path(file.name), "cat", call.agent.page_chars, failed=False)
    return result


async def search(call: Call, args: SearchArgs) -> ToolResult:
    return await call.in_host({"queries": queries(call, args)})


def queries(call: Call, args: SearchArgs) -> list[str]:
    """Those that the call would send. Each is a request of its own to DeepSeek."""
    asked = [query for query in dict.fromkeys(args.queries or [args.query]) if query.strip()]
    if not 1 <= len(asked) <= MAX_QUERIES:
        raise ToolError(f"web_search needs a query, or up to {MAX_QUERIES} queries.")
    if not (call.session.services.in_web or key_in(DEEPSEEK_KEY)):  # it has its own store
        raise ToolError(f"Searching needs {DEEPSEEK_KEY}, which is not set. Use web_fetch.")
    return asked


WEB_FETCH = Tool(
    "web_fetch", description(__file__, "web_fetch"), FetchArgs, fetch, hint="url", in_host=True
)
WEB_SEARCH = Tool(
    "web_search",
    description(__file__, "web_search"),
    SearchArgs,
    search,
    hint="query",
    in_host=True,
)
