import msgspec

from outrider.core.tool import Call, Tool, description
from outrider.workspace.reading import search


class Args(msgspec.Struct):
    pattern: str
    path: str = "."


async def glob(call: Call, args: Args) -> str:
    return await search.glob(args.pattern, call.path(args.path), call.session.workspace.root)


GLOB = Tool("glob", description(__file__), Args, glob, hint="pattern", parallel=True)
