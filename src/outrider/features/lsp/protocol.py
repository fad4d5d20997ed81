"""The parts of the Language Server Protocol that we read, and what we say we can do."""

import os
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from msgspec import Struct

ERROR, WARNING = 1, 2
CREATED, CHANGED, DELETED = 1, 2, 3
ASK_AGAIN = (-32801, -32802)  # the content was modified; the server cancelled

# No position encoding is offered, so the protocol's default, UTF-16, holds.
CAPABILITIES = {
    "textDocument": {
        "synchronization": {"didSave": True},
        "definition": {},
        "references": {},
        "hover": {"contentFormat": ["plaintext", "markdown"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "rename": {"prepareSupport": True},
        "diagnostic": {},
        "publishDiagnostics": {"versionSupport": True},
    },
    "workspace": {
        "configuration": True,
        "workspaceFolders": True,
        "symbol": {},
        "didChangeWatchedFiles": {"dynamicRegistration": True},
    },
    "window": {"workDoneProgress": True},
}


class Position(Struct, frozen=True, order=True):
    line: int
    character: int


class Range(Struct, frozen=True):
    start: Position
    end: Position


class Location(Struct):
    uri: str
    range: Range


class TextEdit(Struct, rename="camel", frozen=True):
    range: Range
    new_text: str


class _Document(Struct):
    uri: str


class _DocumentChange(Struct, rename="camel"):
    text_document: _Document | None = None  # none when a file is created, moved or deleted
    edits: list[TextEdit] = []


class WorkspaceEdit(Struct, rename="camel"):
    changes: dict[str, list[TextEdit]] | None = None
    document_changes: list[_DocumentChange] | None = None


class Diagnostic(Struct):
    range: Range
    message: str
    severity: int | None = None

    @property
    def is_error(self) -> bool:
        return self.severity in (None, ERROR)


class DiagnosticReport(Struct):
    items: list[Diagnostic] = []


class Published(Struct):
    uri: str
    diagnostics: list[Diagnostic]
    version: int | None = None


class Symbol(Struct, rename="camel"):
    """Either shape: nested with a range, or flat with a location."""

    name: str
    kind: int
    range: Range | None = None
    location: Location | None = None
    children: "list[Symbol] | None" = None


class Markup(Struct):
    value: str


class Hover(Struct):
    contents: str | Markup | list[str | Markup]


def path_of(uri: str) -> Path:
    """Servers differ in what they escape, so URIs are only ever compared as paths."""
    parts = urlsplit(uri)
    return Path(os.fsdecode(unquote_to_bytes(parts.path)) if parts.scheme == "file" else uri)
