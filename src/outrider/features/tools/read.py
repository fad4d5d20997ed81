import asyncio
from pathlib import Path
from typing import Annotated

import msgspec

from outrider.base.errors import ToolError
from outrider.base.images import media_type
from outrider.core.arguments import HIDDEN
from outrider.core.models.route import edit_format
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.features.tools.read_image import READ_IMAGE
from outrider.workspace.editing.files import load
from outrider.workspace.reading.pages import listing, page


class Args(msgspec.Struct, rename="camel"):
    file_path: str
    offset: int | None = None
    limit: int | None = None
    end_line: Annotated[int, HIDDEN] = 0


async def read(call: Call, args: Args) -> ToolResult:
    path, agent = call.path(args.file_path), call.agent
    if path.is_dir():
        return ToolResult(await asyncio.to_thread(listing, path))
    data = await asyncio.to_thread(contents, path, args.file_path)
    if media_type(data) and READ_IMAGE.name in agent.tools:
        given = {"file_path": str(path)}
        return ToolResult(*await call.session.host.run_tool(agent.id, call.id, "read_image", given))
    tagged = edit_format(call.session.config.edit_format, agent.route.model) == "hashline"
    limit = args.end_line - (args.offset or 1) + 1 if args.end_line > 0 else args.limit
    shown = await asyncio.to_thread(
        page, data, args.file_path, args.offset, limit, hashline=tagged, room=agent.page_chars
    )
    agent.seen.record(path, data, shown.lines)
    return ToolResult(shown.text, paths=[path])


def contents(path: Path, name: str) -> bytes:
    data = load(path)
    if data is None:
        raise ToolError(f"{name} does not exist. Find it with glob: **/{path.name}")
    return data


READ = Tool("read", description(__file__), Args, read, listed=True, parallel=True)
