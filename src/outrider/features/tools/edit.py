from typing import Annotated

import msgspec

from outrider.base.errors import ToolError
from outrider.core.arguments import HIDDEN
from outrider.core.edits import apply
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.workspace.editing.replace import Replacement, plan_replace


class Part(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    old_string: str
    new_string: str
    replace_all: Annotated[bool, HIDDEN] = False
    file_path: Annotated[str, HIDDEN] = ""


class Args(msgspec.Struct, rename="camel"):
    file_path: str
    old_string: str | None = None
    new_string: str | None = None
    replace_all: bool = False
    edits: Annotated[list[Part], msgspec.Meta(max_length=200)] = []


async def edit(call: Call, args: Args) -> ToolResult:
    parts = args.edits
    # A model that must fill in every field sends two empty texts beside its list.
    if args.old_string or args.new_string or not parts:
        if args.old_string is None or args.new_string is None:
            raise ToolError("Give both oldString and newString, or a list of such pairs as edits.")
        parts = [Part(args.old_string, args.new_string), *parts]
    replacements = [
        Replacement(
            call.path(part.file_path or args.file_path),
            part.old_string,
            part.new_string,
            part.replace_all or args.replace_all,
        )
        for part in parts
    ]
    return await apply(call, lambda: plan_replace(replacements, call.agent.seen))


EDIT = Tool("edit", description(__file__), Args, edit, listed=True, writes=True, groups=("edit",))
