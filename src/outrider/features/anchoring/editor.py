"""The editor of dsh's minimal preset. Its description and schema come from the runtime."""

import asyncio
import contextlib
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from outrider.base.errors import ToolError
from outrider.core.edits import apply
from outrider.core.messages import ToolSchema
from outrider.core.tool import Call, Tool, ToolResult
from outrider.features.tools.edit import EDIT
from outrider.workspace.editing.change import Planned
from outrider.workspace.editing.files import load
from outrider.workspace.editing.replace import Replacement, plan_insert, plan_replace, plan_write
from outrider.workspace.editing.seen import Seen
from outrider.workspace.reading.pages import FOLDER_ENTRIES, LARGEST_PAGE, listing, numbered, page

T = TypeVar("T")


class Args(msgspec.Struct):
    command: Literal["view", "create", "str_replace", "insert"]
    path: str
    file_text: str | None = None
    old_str: str | None = None
    new_str: str | None = None
    insert_line: int | None = None
    view_range: Annotated[list[int], msgspec.Meta(min_length=2, max_length=2)] | None = None


def str_replace_editor(schema: ToolSchema) -> Tool[Args]:
    """Whoever may read may call it, since an anchored request lists it for every role."""
    return Tool(
        schema.name,
        schema.description,
        Args,
        _run,
        writes=True,
        groups=("read",),
        parameters=schema.parameters,
    )


async def _run(call: Call, args: Args) -> ToolResult:
    path, agent = call.path(args.path), call.agent
    if args.command == "view":
        text = await asyncio.to_thread(view, path, args, agent.seen)
        return ToolResult(text, paths=[] if path.is_dir() else [path])
    if not agent.may_use(EDIT):
        raise ToolError(f"{agent.role.name} may not edit files. Only view is open to you.")
    return await apply(call, lambda: plan(path, args, agent.seen))


def view(path: Path, args: Args, seen: Seen) -> str:
    if path.is_dir():
        return _two_levels(path)
    data = load(path)
    if data is None:
        raise ToolError(f"{args.path} does not exist. View its folder to find it.")
    parts = []
    if args.view_range:
        first, last = args.view_range
        if first < 1 or (last < first and last != -1):
            raise ToolError("view_range is [first, last], counted from 1. A last of -1 is the end.")
        parts.append(f"{first}-{first + LARGEST_PAGE[0] if last == -1 else last}")
    shown = page(data, args.path, parts, label=numbered)
    seen.record(path, data, shown.lines)
    return shown.text


def plan(path: Path, args: Args, seen: Seen) -> Planned:
    if args.command == "create":
        if load(path) is not None:
            raise ToolError(f"{args.path} exists, and create never overwrites. Use str_replace.")
        return plan_write(path, _given(args.file_text, "create needs file_text."), seen)
    if args.command == "insert":
        line = _given(args.insert_line, "insert needs insert_line; 0 is the top.")
        return plan_insert(path, line, _given(args.new_str, "insert needs new_str."), seen)
    old = _given(args.old_str or None, "str_replace needs old_str, the exact text to replace.")
    return plan_replace([Replacement(path, old, args.new_str or "")], seen)


def _given(value: T | None, complaint: str) -> T:
    if value is None:
        raise ToolError(complaint)
    return value


def _two_levels(folder: Path) -> str:
    lines = []
    for name in _visible(folder):
        lines.append(name)
        if name.endswith("/") and len(lines) < FOLDER_ENTRIES:
            with contextlib.suppress(ToolError):  # one closed folder must not hide the others
                lines += [name + inner for inner in _visible(folder / name)]
    return "\n".join(lines) or "[Only hidden files]"


def _visible(folder: Path) -> list[str]:
    return [name for name in listing(folder).splitlines() if not name.startswith(".")]
