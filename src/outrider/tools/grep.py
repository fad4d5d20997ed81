import msgspec

from outrider.core.tool import Call, Tool, description
from outrider.reading import search


class Args(msgspec.Struct):
    pattern: str
    path: str = "."
    include: str | None = None


async def grep(call: Call, args: Args) -> str:
    return await search.grep(args.pattern, call.path(args.path), call.session.cwd, args.include)


GREP = Tool("grep", description(__file__), Args, grep, listed=True, parallel=True)
