"""The functions, classes, constants and tests of a source file, or the parts of another file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from outrider.workspace.reading.headings import is_document, sections
from outrider.workspace.reading.keys import is_data, keys
from outrider.workspace.reading.places import Definition

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_CHARS = 1_000_000  # larger sources are generated, and slow to parse
_DEEPEST = 40  # levels of syntax
# An allow-list, because ast-grep panics on a language that it does not know.
GRAMMARS = {
    suffix: language
    for language, suffixes in {
        "python": "py pyi",
        "bash": "sh bash",
        "ruby": "rb",
        "elixir": "ex exs",
        "yaml": "yml yaml",
        "javascript": "js jsx mjs cjs",
        "typescript": "ts mts cts",
        "cpp": "h cc cpp cxx hh hpp",
        "csharp": "cs",
        "rust": "rs",
        "kotlin": "kt kts",
        "html": "html htm",
        **{name: name for name in "tsx go c css php java swift scala lua".split()},  # noqa: SIM905
    }.items()
    for suffix in suffixes.split()
}
# The grammars name their nodes alike, so two patterns serve them all.
_BLOCK = re.compile(
    r"(?:\w+_)?(?:function|method|constructor|class|struct|enum|union|trait|interface|protocol"
    r"|impl|module|mod|namespace|object|record|type|macro)"
    r"(?:_\w*(?:definition|declaration|item|spec|specifier|signature))?"
)
_VALUE = re.compile(
    r"assignment(?:_expression)?|variable_declarator|(?:const|var|static)_(?:spec|item)"
    r"|(?:public_)?field_definition|pair"
)
_FUNCTION = re.compile(r"function|method|constructor|lambda")
_ABOVE = re.compile(r"\s*(?:[@#]|//|/?\*)")  # comments, decorators and attributes
_TEST = re.compile(r"(?:it|test|describe|suite)\b")  # JavaScript's, which have titles for names


def grammar_of(name: str) -> str | None:
    return GRAMMARS.get(PurePath(name).suffix[1:].lower())


def definitions(lines: Sequence[str], file: str) -> list[Definition]:
    """In the order of the file. There are none in a language that is not known."""
    if is_document(file):
        return sections(lines)
    if len(text := "\n".join(lines)) > MAX_CHARS:
        return []
    if is_data(file):
        return keys(lines, file)
    if not (language := grammar_of(file)):
        return []
    from ast_grep_py import SgRoot

    found = []
    for name, node in _walk(SgRoot(text, language).root(), "", local=False, depth=0):
        end, outlined = node.range().end, node.kind() != "call_expression"
        while (above := node.prev()) and above.kind() in ("decorator", "attribute_item"):
            node = above
        first = node.range().start.line
        while first and _ABOVE.match(lines[first - 1]):
            first -= 1
        span = range(first + 1, end.line + 1 + bool(end.column))
        found.append(Definition(name, span, outlined))
    return found


def _walk(parent: SgNode, scope: str, *, local: bool, depth: int) -> Iterator[tuple[str, SgNode]]:
    for node in parent.children() if depth < _DEEPEST else ():
        if not node.is_named():
            continue
        kind, place = node.kind(), node.range()
        long = place.end.line > place.start.line
        name = _name(node, local=local)
        if name:
            yield scope + name, node
        elif kind == "call_expression" and (title := _title(node)):
            yield title, node
        if long or not (name or local or node.is_named_leaf()):
            inner = f"{scope}{name}." if name else scope
            inside = local or bool(_FUNCTION.search(kind))
            yield from _walk(node, inner, local=inside, depth=depth + 1)


def _title(call: SgNode) -> str:
    function, arguments = call.field("function"), call.field("arguments")
    first = arguments.child(1) if arguments else None
    if function and first and first.kind().endswith("string") and _TEST.match(function.text()):
        return first.text()[1:-1]
    return ""


def _name(node: SgNode, *, local: bool) -> str:
    """Empty unless it defines something. Of local variables, only functions count."""
    kind = node.kind()
    if _VALUE.fullmatch(kind):
        value = node.field("value") or node.field("right")
        if (local or kind == "pair") and not (value and _FUNCTION.search(value.kind())):
            return ""
    elif not _BLOCK.fullmatch(kind) or (kind.endswith("specifier") and not node.field("body")):
        return ""
    named = next(filter(None, map(node.field, ("name", "declarator", "left", "key"))), None)
    while named and (inner := named.field("declarator")):  # C wraps a name in its type
        named = inner
    if kind == "impl_item":
        named = node.field("type")
    elif not named and kind.endswith("declaration"):  # Kotlin's grammar has no fields
        named = next((n for n in node.children() if n.kind().endswith("_identifier")), None)
    name = re.match(r"[\w$#.:?!]*", named.text() if named else "")
    receiver = node.field("receiver") if kind == "method_declaration" else None  # Go's
    owner = re.findall(r"(\w+)(?:\[.*\])?\)", receiver.text()) if receiver else []
    return ".".join([*owner, name[0].replace("::", ".")]) if name and name[0] else ""
