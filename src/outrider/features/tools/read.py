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
from outrider.workspace.editing.hashline import tag
from outrider.workspace.reading.pages import bare, listing, numbered, page

_Line = Annotated[int, msgspec.Meta(ge=0), HIDDEN]


class Args(msgspec.Struct, rename="camel"):
    file_path: str
    parts: list[str | int] | str = []
    offset: _Line = 0
    limit: _Line = 0
    end_line: Annotated[int, HIDDEN] = 0

    def wanted(self) -> list[str]:
        given = self.parts
        if isinstance(given, str):  # `a, b`, or the list as JSON text
            given = [part.strip("[]\"' ") for part in given.split(",")]
        parts = [str(part) for part in given if part]
        first = self.offset or 1
        last = max(0, self.end_line) or (self.limit and first + self.limit - 1)
        return [*parts, f"{first}-{last or ''}"] if first > 1 or last else parts


async def read(call: Call, args: Args) -> ToolResult:
    path, agent = call.path(args.file_path), call.agent
    if path.is_dir():
        return ToolResult(await asyncio.to_thread(listing, path))
    data = await asyncio.to_thread(contents, path, args.file_path)
    if media_type(data) and READ_IMAGE.name in agent.tools:
        given = {"file_path": str(path)}
        return ToolResult(*await call.session.host.run_tool(agent.id, call.id, "read_image", given))
    tagged = edit_format(call.session.config.edit_format, agent.route.model) == "hashline"
    # Numbers are a fifth of a page's tokens, so only those who report and cannot edit get them.
    label = tag if tagged else numbered if agent.writes in ("nothing", "plans") else bare
    shown = await asyncio.to_thread(
        page, data, args.file_path, args.wanted(), label=label, room=agent.page_chars
    )
    agent.seen.record(path, data, shown.lines)
    return ToolResult(shown.text, paths=[path])


def contents(path: Path, name: str) -> bytes:
    data = load(path)
    if data is None:
        raise ToolError(f"{name} does not exist. Find it with glob: **/{path.name}")
    return data


READ = Tool("read", description(__file__), Args, read, listed=True, parallel=True)
