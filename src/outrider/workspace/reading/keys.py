"""The keys of a JSON, YAML, TOML or INI file, each named by its path, as in `scripts.test`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from outrider.workspace.reading.places import Definition

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_DEEPEST = 60  # levels of syntax, of which YAML takes three for each key
_FORMATS = {".json": "json", ".jsonc": "json", ".yml": "yaml", ".yaml": "yaml"}
_FORMATS |= dict.fromkeys((".toml", ".ini", ".cfg"), "tables")
_TABLE = re.compile(r"\[\[?([^][]+)\]\]?\s*(?:[#;].*)?")
_SETTING = re.compile(r"""([\w."'-]+)\s*=""")


def is_data(name: str) -> bool:
    return PurePath(name).suffix.lower() in _FORMATS


def keys(lines: Sequence[str], file: str) -> list[Definition]:
    """In the order of the file. The items of a list have no names, so their keys share one."""
    if (kind := _FORMATS[PurePath(file).suffix.lower()]) == "tables":
        found = _tables(lines)
    else:
        from ast_grep_py import SgRoot

        found = _pairs(SgRoot("\n".join(lines), kind).root(), "", 0)
    return [Definition(name, _trimmed(span, lines), outlined=False) for name, span in found]


def _pairs(parent: SgNode, scope: str, depth: int) -> Iterator[tuple[str, range]]:
    for node in parent.children() if depth < _DEEPEST else ():
        inner = scope
        if node.kind().endswith("pair") and (key := node.field("key")):
            name, place = scope + key.text().strip("\"'"), node.range()
            yield name, range(place.start.line + 1, place.end.line + 1 + bool(place.end.column))
            inner = f"{name}."
        if not node.is_leaf():
            yield from _pairs(node, inner, depth + 1)


def _tables(lines: Sequence[str]) -> Iterator[tuple[str, range]]:
    starts: list[tuple[int, str, bool]] = []  # the line, the name, and whether it is a table's
    scope = ""
    for number, line in enumerate(lines, 1):
        if table := _TABLE.fullmatch(line):
            starts.append((number, table[1].strip(), True))
            scope = f"{table[1].strip()}."
        elif setting := _SETTING.match(line):
            starts.append((number, scope + setting[1], False))
    found = []
    next_start = next_table = len(lines) + 1
    for number, name, is_table in reversed(starts):
        span = range(number, next_table if is_table else next_start)
        found.append((re.sub("[\"']", "", name), span))
        next_start, next_table = number, number if is_table else next_table
    return reversed(found)


def _trimmed(span: range, lines: Sequence[str]) -> range:
    while len(span) > 1 and not lines[span[-1] - 1].strip():
        span = span[:-1]
    return span
