import msgspec

from outrider.core.edits import apply
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.workspace.editing.hashline import LineEdit, plan_hashline


class Args(msgspec.Struct, rename="camel"):
    file_path: str
    edits: list[LineEdit] = []
    delete: bool = False
    rename: str | None = None


async def hashline_edit(call: Call, args: Args) -> ToolResult:
    path, seen = call.path(args.file_path), call.agent.seen
    rename = call.path(args.rename) if args.rename else None
    return await apply(
        call,
        lambda: plan_hashline(path, args.edits, seen, delete=args.delete, rename=rename),
        tagged=True,
    )


HASHLINE_EDIT = Tool(
    "hashline_edit",
    description(__file__),
    Args,
    hashline_edit,
    listed=True,
    writes=True,
    groups=("edit",),
)
