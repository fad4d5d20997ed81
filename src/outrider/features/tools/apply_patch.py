import msgspec

from outrider.core.edits import apply
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.workspace.editing.patch import plan_patch


class Args(msgspec.Struct, rename="camel"):
    patch_text: str


async def apply_patch(call: Call, args: Args) -> ToolResult:
    return await apply(
        call,
        lambda: plan_patch(
            args.patch_text, call.session.workspace.root, call.agent.seen, call.path
        ),
    )


APPLY_PATCH = Tool(
    "apply_patch",
    description(__file__),
    Args,
    apply_patch,
    listed=True,
    writes=True,
    groups=("edit",),
)
