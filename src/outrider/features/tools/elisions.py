"""Refuses an edit that puts `# ... rest unchanged` where code was, as if that would keep it."""

import asyncio
import re
from collections.abc import Sequence

from outrider.base.errors import ToolError
from outrider.core.feature import Feature
from outrider.core.tool import Call
from outrider.workspace.editing.change import Change

_LONGEST = 120  # characters of such a comment
_COMMENT = re.compile(r"(?:#|//|\{?/\*|<!--|--)[\s\[(]*(.*)")
_STANDS_IN = re.compile(
    r"(?:\.\.\.|…).*\b(?:rest|existing|remaining|unchanged|same as before|omitted)\b"
    r"|(?:(?:the|keep) )?(?:rest|existing|remaining|other|previous)\b.*"
    r"(?:\.\.\.|…|\b(?:unchanged|(?:remains?|stays?) the same|as before|omitted))\W*$"
    r"|(?:the )?rest of (?:the )?(?:code|file|class|function)(?: here)?\W*$",
    re.IGNORECASE,
)


class Elisions(Feature):
    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        for change in changes:
            if comment := await asyncio.to_thread(elision, change):
                name = self.session.workspace.name(change.path)
                raise ToolError(
                    f"Nothing was written: `{comment}` would replace code in {name}, not keep it. "
                    "Edit just the lines that change. To delete the code, leave that comment out."
                )


def elision(change: Change) -> str:
    """The new comment that stands in for lines which the change removes, if there is one."""
    if not (change.before and change.after):
        return ""
    old, new, blocks = change.compared
    for start, stop, new_start, new_stop in blocks:
        removed = stop - start
        if removed < 2 or (removed <= new_stop - new_start and len(old) <= len(new)):
            continue
        for line in map(str.strip, new[new_start:new_stop]):
            comment = _COMMENT.match(line) if len(line) <= _LONGEST else None
            if comment and _STANDS_IN.match(comment[1]) and line not in map(str.strip, old):
                return line
    return ""
