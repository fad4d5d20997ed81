"""The functions, classes and constants of a source file, or the sections of a document."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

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
    r"(?:_\w*(?:definition|declaration|item|spec|specifier))?"
)
_VALUE = re.compile(
    r"assignment(?:_expression)?|variable_declarator|(?:const|var|static)_(?:spec|item)"
    r"|(?:public_)?field_definition|pair"
)
_FUNCTION = re.compile(r"function|method|constructor|lambda")
_ABOVE = re.compile(r"\s*(?:[@#]|//|/?\*)")  # comments, decorators and attributes
_HEADING = re.compile(r"(#{1,6}) +(.{1,70})")


class Definition(NamedTuple):
    name: str  # with those around it, as in Cart.total
    lines: range  # counted from 1


def grammar_of(name: str) -> str | None:
    return GRAMMARS.get(PurePath(name).suffix[1:].lower())


def is_document(name: str) -> bool:
    return name.lower().endswith((".md", ".mdx", ".markdown"))


def definitions(lines: Sequence[str], file: str) -> list[Definition]:
    """In the order of the file. There are none in a language that is not known."""
    if is_document(file):
        return _sections(lines)
    if not (language := grammar_of(file)) or len(text := "\n".join(lines)) > MAX_CHARS:
        return []
    from ast_grep_py import SgRoot

    found = []
    for name, node in _walk(SgRoot(text, language).root(), "", local=False, depth=0):
        end = node.range().end
        while (above := node.prev()) and above.kind() in ("decorator", "attribute_item"):
            node = above
        first = node.range().start.line
        while first and _ABOVE.match(lines[first - 1]):
            first -= 1
        found.append(Definition(name, range(first + 1, end.line + 1 + bool(end.column))))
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
        if long or not (name or local or node.is_named_leaf()):
            inner = f"{scope}{name}." if name else scope
            inside = local or bool(_FUNCTION.search(kind))
            yield from _walk(node, inner, local=inside, depth=depth + 1)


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


def _sections(lines: Sequence[str]) -> list[Definition]:
    found: list[Definition] = []
    opened: list[tuple[int, int]] = []  # the level and the place in `found`
    fenced = False
    for number, line in enumerate(lines, 1):
        fenced ^= line.startswith(("```", "~~~"))
        if not fenced and (heading := _HEADING.match(line)):
            while opened and opened[-1][0] >= len(heading[1]):
                name, span = found[at := opened.pop()[1]]
                found[at] = Definition(name, range(span.start, number))
            opened.append((len(heading[1]), len(found)))
            found.append(Definition(heading[2].strip(), range(number, len(lines) + 1)))
    return found
