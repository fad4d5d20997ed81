"""A running language server and its view of the files, kept in step with the disk."""

import asyncio
import contextlib
import itertools
import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from outrider.base.errors import ToolError
from outrider.features.lsp import protocol
from outrider.features.lsp.connection import Connection
from outrider.features.lsp.document import ServedFile
from outrider.features.lsp.known import language_of
from outrider.features.lsp.protocol import Diagnostic, Position, Range
from outrider.workspace.reading.search import files_under

MAX_OPEN = 50
QUIET_SECONDS = 0.3  # a server may publish in instalments: syntax first, then types
_PROJECT_FILES = (".toml", ".json", ".mod", ".ini", ".cfg", ".xml", ".gradle", ".csproj")
_TSSERVER = "typescript.tsserverRequest"
_T = TypeVar("_T")


class LanguageServer:
    def __init__(self, connection: Connection) -> None:
        self.connection, self.spec = connection, connection.spec
        self.lock = asyncio.Lock()  # one conversation at a time, as each sets the files' state
        self.slow = False  # edits stop waiting for it until it answers a question again
        self.open: dict[Path, ServedFile] = {}  # the most recently used last
        self._workspace = connection.workspace
        self._stamps: dict[str, tuple[int, int]] = {}
        self._counter = itertools.count(1)
        self._versions: dict[Path, int] = {}
        self._published: dict[Path, list[Diagnostic]] = {}
        self._fresh: set[Path] = set()  # published since the text last changed
        self._news = asyncio.Event()
        connection.on_diagnostics = self._receive

    async def start(self) -> None:
        self._stamps = await self._survey()
        await self.connection.initialize()

    async def ask(self, method: str, params: object, shape: type[_T]) -> _T | None:
        reply = await self.connection.ask(method, params)
        try:
            return None if reply is None else msgspec.convert(reply, shape)
        except msgspec.ValidationError as error:
            raise ToolError(f"{self.spec.name} gave an unusable answer: {error}.") from None

    def offer(self, capability: str) -> dict[str, Any] | None:
        """The capability's options, if the server has it."""
        offer = self.connection.capabilities.get(f"{capability}Provider")
        return offer if isinstance(offer, dict) else {} if offer else None

    def show(self, path: Path, document: ServedFile) -> None:
        """Make this the text that the server has for `path`."""
        known = self.open.pop(path, None)
        self.open[path] = document
        if known and known.data == document.data:
            return
        self._fresh.discard(path)
        self._versions[path] = next(self._counter)
        identity = {"uri": path.as_uri(), "version": self._versions[path]}
        if known:
            change = {"textDocument": identity, "contentChanges": [{"text": document.text}]}
            self.connection.notify("textDocument/didChange", change)
            sync = self.connection.capabilities.get("textDocumentSync")
            if isinstance(sync, dict) and (save := sync.get("save")) not in (None, False):
                whole = isinstance(save, dict) and save.get("includeText")
                saved = about(path) | ({"text": document.text} if whole else {})
                self.connection.notify("textDocument/didSave", saved)
        else:
            item = identity | {"languageId": language_of(path), "text": document.text}
            self.connection.notify("textDocument/didOpen", {"textDocument": item})

    async def catch_up(self) -> None:
        """Tell the server what edits and shell commands have changed since it last heard."""
        old, new = self._stamps, await self._survey()
        self._stamps = new
        events = dict.fromkeys(old.keys() - new.keys(), protocol.DELETED) | {
            name: protocol.CHANGED if name in old else protocol.CREATED
            for name, stamp in new.items()
            if old.get(name) != stamp
        }
        for path in list(self.open)[:-MAX_OPEN]:
            self._forget(path)
        # Changed files are opened too: a server that watches for itself may notice them late.
        changed = [self._workspace / name for name in events if self.spec.serves(name)]
        for path in dict.fromkeys([*self.open, *changed[:MAX_OPEN]]):
            try:
                self.show(path, ServedFile.read(path))
            except ToolError:
                self._forget(path)
        if events:
            changes = [
                {"uri": (self._workspace / name).as_uri(), "type": kind}
                for name, kind in events.items()
            ]
            self.connection.notify("workspace/didChangeWatchedFiles", {"changes": changes})

    @property
    def answers_diagnostics(self) -> bool:
        """Otherwise it publishes them when it likes."""
        return self._has_tsserver or self.offer("diagnostic") is not None

    @property
    def _has_tsserver(self) -> bool:
        return _TSSERVER in (self.offer("executeCommand") or {}).get("commands", ())

    async def diagnostics(self, path: Path, patience: float) -> list[Diagnostic] | None:
        """For an open file. None if the server has never said anything about it."""
        if self.offer("diagnostic") is not None:
            report = await self.ask(
                "textDocument/diagnostic", about(path), protocol.DiagnosticReport
            )
            return report.items if report else []
        if self._has_tsserver:
            return [
                *await self._tsserver("syntactic", path),
                *await self._tsserver("semantic", path),
            ]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while True:
                    self._news.clear()
                    quiet = QUIET_SECONDS if path in self._fresh else None
                    await asyncio.wait_for(self._news.wait(), quiet)
        return self._published.get(path)

    async def _tsserver(self, kind: str, path: Path) -> list[Diagnostic]:
        """typescript-language-server publishes no sign of having finished, so ask behind it."""
        arguments = [f"{kind}DiagnosticsSync", {"file": path.as_uri()}]
        command = {"command": _TSSERVER, "arguments": arguments}
        reply = await self.ask("workspace/executeCommand", command, dict[str, Any]) or {}
        return [
            Diagnostic(
                Range(at := Position(item["start"]["line"] - 1, item["start"]["offset"] - 1), at),
                item["text"],
                protocol.ERROR if item["category"] == "error" else protocol.WARNING,
            )
            for item in reply.get("body") or ()
        ]

    def _receive(self, params: Any) -> None:
        published = msgspec.convert(params, protocol.Published)
        path = protocol.path_of(published.uri)
        if path in self.open and published.version in (None, self._versions[path]):
            self._published[path] = published.diagnostics
            self._fresh.add(path)
            self._news.set()

    def _forget(self, path: Path) -> None:
        if self.open.pop(path, None):
            self._published.pop(path, None)
            self.connection.notify("textDocument/didClose", about(path))

    async def _survey(self) -> dict[str, tuple[int, int]]:
        endings = (*self.spec.extensions, *_PROJECT_FILES)
        names = [name async for name in files_under(self._workspace) if name.endswith(endings)]
        return await asyncio.to_thread(_stamps, self._workspace, names)


def about(path: Path) -> dict[str, object]:
    return {"textDocument": {"uri": path.as_uri()}}


def _stamps(folder: Path, names: list[str]) -> dict[str, tuple[int, int]]:
    stamps = {}
    for name in names:
        with contextlib.suppress(OSError):
            status = os.stat(f"{folder}/{name}")  # noqa: PTH116 - several times quicker than a Path
            stamps[name] = status.st_ctime_ns, status.st_size
    return stamps
