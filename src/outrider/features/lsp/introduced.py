"""Find the errors that an edit caused, by having the server check the text before and after."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from outrider.features.lsp.document import MAX_BYTES, ServedFile
from outrider.features.lsp.protocol import Diagnostic
from outrider.features.lsp.server import LanguageServer
from outrider.workspace.editing.change import Change

MAX_CHECKED, MAX_NEIGHBOURS = 10, 5
_Errors = list[tuple[Diagnostic, str]]  # each with the line of source that it is on


async def introduced_errors(
    server: LanguageServer, changes: Sequence[Change], seconds: float
) -> list[tuple[Path, Diagnostic]]:
    served = {
        change.path.resolve(): change
        for change in changes
        if server.spec.serves(change.path.name)
        and not (change.link or change.was_link)
        and max(len(change.before or b""), len(change.after or b"")) <= MAX_BYTES
    }
    if not served:
        return []
    async with asyncio.timeout(seconds), server.lock:
        # Files lately asked about are likely to hold callers of what changed.
        others = [path for path in reversed(server.open) if path not in served]
        await server.catch_up()
        checked = [path for path, change in served.items() if change.after is not None]
        checked = checked[:MAX_CHECKED]
        if server.answers_diagnostics:
            checked += [path for path in others if path in server.open][:MAX_NEIGHBOURS]
        for path, change in served.items():
            server.show(path, ServedFile(change.before or b""))
        before = await asyncio.gather(*(_errors(server, path, seconds / 3) for path in checked))
        for path, change in served.items():
            server.show(path, ServedFile(change.after or b""))
        after = await asyncio.gather(*(_errors(server, path, seconds / 3) for path in checked))
    return [
        (path, error)
        for path, old, new in zip(checked, before, after, strict=True)
        if old is not None and new is not None
        for error in _added(old, new)
    ]


async def _errors(server: LanguageServer, path: Path, patience: float) -> _Errors | None:
    if (found := await server.diagnostics(path, patience)) is None:
        return None
    line = server.open[path].line
    return [(each, line(each.range.start.line).strip()) for each in found if each.is_error]


def _added(old: _Errors, new: _Errors) -> list[Diagnostic]:
    """Line numbers shift, so errors are paired by message, those on unchanged lines first."""
    unchanged = {(error.message, source) for error, source in old}
    spare = Counter(error.message for error, _ in old)
    added = []
    for error, _ in sorted(new, key=lambda each: (each[0].message, each[1]) not in unchanged):
        spare[error.message] -= 1
        if spare[error.message] < 0:
            added.append(error)
    return sorted(added, key=lambda error: error.range.start)
