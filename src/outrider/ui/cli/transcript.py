"""`outrider runs show ID --transcript`"""

import asyncio
import sys
from collections.abc import Iterator, Sequence

import msgspec

from outrider.base.errors import UsageError
from outrider.base.phrases import fenced
from outrider.core.results import Said
from outrider.core.store.history import DELEGATED, SessionRecord
from outrider.runtime.client.runtime import Runtime
from outrider.ui.cli.text import one_line, plain, print_json


def print_transcript(session: SessionRecord, *, json: bool) -> None:
    if session.mode == DELEGATED:
        raise UsageError("An outside agent keeps that conversation. Leave out --transcript.")
    pieces = asyncio.run(_read(session.id))
    if json:
        print_json(pieces)
        return
    heading = f"# {one_line(session.title, 100)}\n\nSession `{session.id}` in `{session.cwd}`"
    text = "\n\n".join([heading, *_markdown(pieces)])
    print(plain(text) if sys.stdout.isatty() else text)


async def _read(id: str) -> list[Said]:
    """Only dsh reads its log. This needs no key, and the session may be open elsewhere."""
    runtime = Runtime({})
    try:
        return msgspec.convert(await runtime.call("transcript", {"session_id": id}), list[Said])
    finally:
        await runtime.close()


def _markdown(pieces: Sequence[Said]) -> Iterator[str]:
    results = {said.id: said for said in pieces if said.kind == "tool-result"}
    speaker = ""
    for said in pieces:
        if said.kind in ("reasoning", "tool-result"):
            continue
        before, speaker = speaker, "You" if said.kind == "user" else "Outrider"
        if speaker != before:
            yield f"## {speaker}"
        if said.kind != "tool":
            yield said.text.strip()
            continue
        result = results.get(said.id)
        yield f"**{said.name}**{' (failed)' if result and result.failed else ''}"
        yield fenced(said.text, "json")
        if result:
            yield from (fenced(change["diff"], "diff") for change in result.diffs)
            yield fenced(result.text)
