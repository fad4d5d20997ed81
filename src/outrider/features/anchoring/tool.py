"""The editor of dsh's minimal preset. Its description and schema come from the runtime."""

import asyncio

from outrider.base.errors import ToolError
from outrider.core.edits import apply
from outrider.core.messages import ToolSchema
from outrider.core.tool import Call, Tool, ToolResult
from outrider.features.anchoring import editor
from outrider.features.tools.edit import EDIT


async def _run(call: Call, args: editor.Args) -> ToolResult:
    path, agent = call.path(args.path), call.agent
    if args.command == "view":
        text = await asyncio.to_thread(editor.view, path, args, agent.seen)
        return ToolResult(text, paths=[] if path.is_dir() else [path])
    if not agent.may_use(EDIT):
        raise ToolError(f"{agent.role.name} may not edit files. Only view is open to you.")
    return await apply(call, lambda: editor.plan(path, args, agent.seen))


def str_replace_editor(schema: ToolSchema) -> Tool[editor.Args]:
    """Whoever may read may call it, since an anchored request lists it for every role."""
    return Tool(
        schema.name,
        schema.description,
        editor.Args,
        _run,
        writes=True,
        groups=("read",),
        parameters=schema.parameters,
    )
