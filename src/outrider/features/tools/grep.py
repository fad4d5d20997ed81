from typing import Annotated, Literal

import msgspec

from outrider.core.arguments import HIDDEN
from outrider.core.tool import Call, Tool, description
from outrider.features.safety.rules import closed_to
from outrider.workspace.reading import search
from outrider.workspace.redact import redact

_Lines = Annotated[int, msgspec.Meta(ge=0), HIDDEN]


class Args(msgspec.Struct):
    pattern: str
    path: str = "."
    include: str | list[str] = ""
    ignore_case: Annotated[bool, HIDDEN] = False
    literal: Annotated[bool, HIDDEN] = False
    multiline: Annotated[bool, HIDDEN] = False
    type: Annotated[str, HIDDEN] = ""
    before: _Lines = 0
    after: _Lines = 0
    context: _Lines = 0
    output_mode: Annotated[Literal["content", "files_with_matches", "count"], HIDDEN] = "content"


def _any_of(globs: list[str]) -> str:
    return f"{{{','.join(globs)}}}" if globs[1:] else "".join(globs)


async def grep(call: Call, args: Args) -> str:
    switches = {
        "--ignore-case": args.ignore_case,
        "--fixed-strings": args.literal,
        "--multiline": args.multiline,
        "--multiline-dotall": args.multiline,
        f"--type={args.type}": args.type,
    }
    return await search.grep(
        args.pattern,
        call.path(args.path),
        call.session.workspace.root,
        args.include if isinstance(args.include, str) else _any_of(args.include),
        flags=[flag for flag, wanted in switches.items() if wanted],
        around=(args.before or args.context, args.after or args.context),
        names_only=args.output_mode != "content",
        closed=closed_to(call.agent, call.path(args.path)),
        hide=redact,
    )


GREP = Tool("grep", description(__file__), Args, grep, listed=True, parallel=True)
