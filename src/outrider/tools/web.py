"""dsh fetches and searches; its plugins for that are loaded on first use."""

from typing import Annotated

import msgspec

from outrider.core.arguments import HIDDEN
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.errors import ToolError
from outrider.host.rows import WEB


class FetchArgs(msgspec.Struct):
    url: str


class SearchArgs(msgspec.Struct):
    query: str = ""
    queries: Annotated[list[str], HIDDEN] = []


async def fetch(call: Call, args: FetchArgs) -> ToolResult:
    return await call.in_host(WEB, {"url": args.url})


async def search(call: Call, args: SearchArgs) -> ToolResult:
    if not (args.query or args.queries):
        raise ToolError("web_search needs a query.")
    return await call.in_host(WEB, {"queries": args.queries or [args.query]})


WEB_FETCH = Tool("web_fetch", description(__file__, "web_fetch"), FetchArgs, fetch, in_host=True)
WEB_SEARCH = Tool(
    "web_search", description(__file__, "web_search"), SearchArgs, search, in_host=True
)
