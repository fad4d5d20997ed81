import msgspec

from outrider.core.edits import apply
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.workspace.editing.replace import plan_write


class Args(msgspec.Struct, rename="camel"):
    file_path: str
    content: str


async def write(call: Call, args: Args) -> ToolResult:
    path = call.path(args.file_path)
    return await apply(call, lambda: plan_write(path, args.content, call.agent.seen))


WRITE = Tool(
    "write", description(__file__), Args, write, listed=True, writes=True, groups=("edit",)
)
