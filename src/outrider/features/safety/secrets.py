"""Learns the project's secrets before a result can show them, and keeps them whole in edits."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from outrider.base.errors import ToolError
from outrider.core.agent import Agent
from outrider.core.feature import Feature, RunTool
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.workspace.editing.change import Change
from outrider.workspace.editing.files import load
from outrider.workspace.editing.text import lossless
from outrider.workspace.redact import vault
from outrider.workspace.secrets.files import MAX_FOLDERS, SecretFiles, held_by, named_in
from outrider.workspace.secrets.values import Secret
from outrider.workspace.secrets.vault import PLACEHOLDER

_EDITOR = "str_replace_editor"
_MAX_NAMED = 200
_PATCHED = re.compile(r"(?m)^\*\*\* Update File: *(.+?) *$")
_DIFF = re.compile(r"(?ms)^(?:\d+\|)?diff --git \S+ (\S+)$(.*?)(?=^(?:\d+\|)?(?:diff|commit) |\Z)")
_CHANGED = re.compile(r"(?m)^(?:\d+\|)?(?!--- |\+\+\+ )[-+ ](.*)")
_AT_COMMIT = re.compile(r"\bgit\b[^;&|]* (?:show|cat-file)\b[^;&|]*:(\S+)")
_ASSIGNED = re.compile(r"(?m)(?:^|[\s:])([A-Z][A-Z\d_]*=[^\s$(\[][^\n(\[]*)$")
_DUMPS = re.compile(r"(?:^|[\s|;&(])(xxd|od|hexdump|rev|base32)(?:\s|$)")


class Secrets(Feature):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._files = SecretFiles(session.workspace.root, vault())
        self._searching: asyncio.Future[None] | None = None
        self._restored: dict[int, dict[str, str]] = {}  # placeholders and values, by call

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            await self._searched()
            self._files.look(1)
            # The rest is searched while the model thinks.
            self._searching = asyncio.ensure_future(
                asyncio.to_thread(self._files.look, MAX_FOLDERS)
            )

    async def _searched(self) -> None:
        if self._searching:
            await asyncio.shield(self._searching)

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        given = "\n".join(_texts(call.arguments))
        named = named_in(given)
        await self._searched()
        places = list(self._places(call, named))
        self._files.look(also=places)  # the call may move or delete one
        dump = call.tool.name == "bash" and _DUMPS.search(given)
        if dump and any(map(Path.is_file, places)):
            raise ToolError(
                f"Not run: {dump[1]} would show the secrets in {min(named)}. Read the file, which "
                "shows its names. `file` tells its encoding and line endings."
            )
        if "[redacted:" in given and ("edit" in call.tool.groups or call.tool.name == _EDITOR):
            self._restore(call, given)
        try:
            result = await run()
        finally:
            self._restored.pop(call.id, None)
        named |= named_in(result.text)
        self._files.look(also=self._places(call, named))
        if named:
            vault().add(_committed(given, result.text))
        if call.tool.name == "bash":
            result.text = vault().hide_named(result.text, given)
        return result

    def _places(self, call: Call, named: set[str]) -> Iterator[Path]:
        for word in sorted(named)[:_MAX_NAMED]:
            with suppress(RuntimeError):  # `~nobody`
                yield from {call.path(word), call.agent.terminal.cwd / word}

    def _restore(self, call: Call, given: str) -> None:
        """Put back the values that the edited files hold, so that an edit may quote their lines."""
        names = [*_PATCHED.findall(given), *(t for t in _texts(call.arguments) if "\n" not in t)]
        held = ""
        for name in names:
            with suppress(ToolError, RuntimeError):
                held += lossless(load(call.path(name)) or b"")
        values = self._restored[call.id] = {}
        for placeholder in set(PLACEHOLDER.findall(given)):
            if meant := vault().meaning(placeholder, held):
                values[placeholder] = meant
        call.arguments = _replaced(call.arguments, values)

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        for placeholder, value in self._restored.get(call.id, {}).items():
            for change in changes:
                before = lossless(change.before or change.origin or b"")
                if value in lossless(change.after or b"") and value not in before:
                    raise ToolError(
                        f"Nothing was written: {placeholder} is a secret, and may not be copied "
                        f"into {call.session.workspace.name(change.path)}. Read it at run time."
                    )

    async def close(self) -> None:
        await self._searched()


def _committed(command: str, output: str) -> Iterator[Secret]:
    """Values that a secret file held in an old commit, which git has just shown."""
    for name, body in _DIFF.findall(output):
        if named_in(name):
            yield from held_by(Path(name), "\n".join(_CHANGED.findall(body)))
    for name in named_in(" ".join(_AT_COMMIT.findall(command))):
        yield from held_by(Path(name), output)
    if re.search(r"\bgit\b", command):  # such as grep and blame
        from outrider.workspace.secrets.assignments import found_in

        found = found_in("\n".join(_ASSIGNED.findall(output)), all_values=False)
        yield from (secret for secret in found if not secret.after)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


def _replaced(value: Any, values: dict[str, str]) -> Any:
    if isinstance(value, str):
        return PLACEHOLDER.sub(lambda found: values.get(found[0], found[0]), value)
    if isinstance(value, dict):
        return {name: _replaced(inner, values) for name, inner in value.items()}
    return [_replaced(inner, values) for inner in value] if isinstance(value, list) else value
