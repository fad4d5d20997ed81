import msgspec

from outrider.core.edits import apply
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.workspace.editing.replace import plan_replace


class Args(msgspec.Struct, rename="camel"):
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool = False


async def edit(call: Call, args: Args) -> ToolResult:
    path, seen = call.path(args.file_path), call.agent.seen
    return await apply(
        call, lambda: plan_replace(path, args.old_string, args.new_string, args.replace_all, seen)
    )


EDIT = Tool("edit", description(__file__), Args, edit, listed=True, writes=True, groups=("edit",))
