"""A language server's answers as the model reads them: lines counted from 1, no columns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.base.paths import relative
from outrider.base.phrases import capped
from outrider.features.lsp.document import ServedFile
from outrider.features.lsp.protocol import Diagnostic, Hover, Location, Symbol, path_of

MAX_LINES, MAX_SYMBOLS, MAX_HOVER = 80, 200, 2000
_KINDS = (
    *("file", "module", "namespace", "package", "class", "method", "property", "field"),
    *("constructor", "enum", "interface", "function", "variable", "constant", "string", "number"),
    *("boolean", "array", "object", "key", "null", "member", "struct", "event", "operator", "type"),
)
_WITH_LOCALS = {"method", "constructor", "function", "variable", "constant"}


def locations(found: Iterable[Location], workspace: Path) -> str:
    places = sorted({(path_of(each.uri), each.range.start.line) for each in found})
    lines = []
    for path, in_file in groupby(places[:MAX_LINES], key=lambda place: place[0]):
        try:
            document = ServedFile.read(path)
        except ToolError:  # such as a class inside an archive
            document = ServedFile(b"")
        lines.append(relative(path, workspace))
        lines += [f"{line + 1}|{document.line(line)[:200]}" for _, line in in_file]
    if len(places) > MAX_LINES:
        lines.append(f"[{len(places) - MAX_LINES} more]")
    return "\n".join(lines)


def hover(found: Hover) -> str:
    parts = found.contents if isinstance(found.contents, list) else [found.contents]
    text = "\n".join(part if isinstance(part, str) else part.value for part in parts).strip()
    return text if len(text) <= MAX_HOVER else f"{text[:MAX_HOVER]}\n[Cut; read its definition]"


def outline(symbols: Sequence[Symbol]) -> str:
    return capped(list(_nested(symbols, "")), MAX_SYMBOLS)


def matches(symbols: Sequence[Symbol], query: str, workspace: Path) -> str:
    """The exact name comes first. A server's looser matches are shown only for want of better."""
    symbols = [symbol for symbol in symbols if query.lower() in symbol.name.lower()] or symbols
    ranked = sorted(
        (
            symbol.name != query,
            relative(path_of(symbol.location.uri), workspace),
            symbol.location.range.start.line + 1,
            f"{_kind(symbol)} {symbol.name}",
        )
        for symbol in symbols
        if symbol.location
    )
    return capped([f"{name}:{line} {label}" for *_, name, line, label in ranked], MAX_LINES)


def problem(diagnostic: Diagnostic, path: Path, workspace: Path) -> str:
    place = f"{relative(path, workspace)}:{diagnostic.range.start.line + 1}"
    message = " ".join(diagnostic.message.split())[:300]
    return f"{place}: {'error' if diagnostic.is_error else 'warning'}: {message}"


def _nested(symbols: Sequence[Symbol], indent: str) -> Iterator[str]:
    spans = [(s.range or (s.location and s.location.range), s) for s in symbols]
    placed = [(span.start.line + 1, span.end.line + 1, s) for span, s in spans if span]
    for first, last, symbol in sorted(placed, key=lambda entry: entry[0]):
        lines = f"{first}-{last}" if last > first else first
        yield f"{indent}{lines} {_kind(symbol)} {symbol.name[:100]}"
        if _kind(symbol) not in _WITH_LOCALS:
            yield from _nested(symbol.children or (), indent + "  ")


def _kind(symbol: Symbol) -> str:
    return _KINDS[symbol.kind - 1] if 0 < symbol.kind <= len(_KINDS) else "symbol"
