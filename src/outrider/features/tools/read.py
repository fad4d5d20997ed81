import asyncio
import contextlib
import re
from pathlib import Path
from typing import Annotated

import msgspec

from outrider.base.errors import ToolError
from outrider.base.images import media_type
from outrider.base.phrases import some
from outrider.core.arguments import HIDDEN
from outrider.core.models.route import edit_format
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.features.tools.read_image import READ_IMAGE
from outrider.workspace.editing.files import load
from outrider.workspace.editing.hashline import tag
from outrider.workspace.reading.pages import bare, listing, numbered, page
from outrider.workspace.reading.search import files_under

_LOOKING_SECONDS = 2  # for a file that is not where the model thought
_WITH_PART = re.compile(r"(.+\.\w+)(?:::?|#)([\w.:-]+)")  # a.py:10-20, a.py::total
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
    if (data := await asyncio.to_thread(load, path)) is None:
        advice = await _instead(args.file_path, path, call.session.workspace.root)
        raise ToolError(f"{args.file_path} does not exist. {advice}")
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


async def _instead(given: str, path: Path, root: Path) -> str:
    """Only names the likely file: the guards have judged the path that was given, not that one."""
    if joined := _WITH_PART.fullmatch(given):
        return f'Give "filePath": "{joined[1]}" and "parts": ["{joined[2]}"].'
    alike, names = [], files_under(root)
    with contextlib.suppress(TimeoutError, ToolError):
        async with asyncio.timeout(_LOOKING_SECONDS), contextlib.aclosing(names):
            async for name in names:
                if name.rpartition("/")[2].casefold() == path.name.casefold():
                    alike.append(name)
    alike.sort(key=lambda name: (not name.endswith(given), len(name), name))
    return f"Files of that name: {some(alike, 5)}." if alike else "Look for it with glob."


READ = Tool("read", description(__file__), Args, read, listed=True, parallel=True)
