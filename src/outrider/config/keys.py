"""Keys such as `roles.oracle.model`: spelling them, walking by them and judging their values."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, get_args, get_origin

import msgspec

from outrider.base.errors import UsageError
from outrider.config.schema import Config, Table

Key = tuple[str, ...]
Data = dict[str, Any]

_NOUNS = {
    "string": "text in quotes",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "object": "a table",
}


def dotted(key: Key) -> str:
    """The key as TOML spells it, with control characters escaped so that it is safe to print."""
    return ".".join(
        part
        if re.fullmatch(r"[A-Za-z0-9_-]+", part)
        else json.dumps(part, ensure_ascii=not part.isprintable())
        for part in key
    )


def leaves(data: Mapping[str, Any], above: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Every value that is not a table with something in it."""
    for name, value in data.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*above, name))
        else:
            yield (*above, name), value


def find(data: Any, key: Key) -> Any:
    """The value at `key`, or None."""
    for name in key:
        data = data.get(name) if isinstance(data, Mapping) else None
    return data


def type_of(key: Key) -> Any:
    """The type that the schema gives `key`. Raises UsageError if there is no such key."""
    kind: Any = Config
    for depth, name in enumerate(key):
        kind = _plain(kind)
        if get_origin(kind) is dict:
            names, kind = get_args(kind)
            if not _fits(name, names):
                raise UsageError(f"{dotted(key[: depth + 1])} must be named {_expected(names)}.")
        elif name in (fields := _fields(kind)):
            kind = fields[name]
        else:
            hint = _hint(key[:depth], name, fields)
            raise UsageError(f"unknown key {dotted(key[: depth + 1])}. {hint}")
    return kind


def shape_of(kind: Any) -> Data:
    """The JSON Schema of a type, leaving aside that it may be unset."""
    (shape,), tables = msgspec.json.schema_components([kind], ref_template="{name}")
    shape = next(each for each in shape.get("anyOf", [shape]) if each.get("type") != "null")
    return dict(tables[shape["$ref"]] if "$ref" in shape else shape)


def check(key: Key, value: object) -> None:
    """Raise UsageError for the first wrong key at or below `key`.

    The value is never quoted, since it may be a secret.
    """
    kind = type_of(key)
    if _fits(value, kind):
        return
    if isinstance(value, dict) and shape_of(kind).get("type") == "object":
        for name, inner in value.items():
            check((*key, name), inner)
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError as error:  # each entry is right, so one is missing
            reason = str(error).replace("Object missing required field", "Add")
            raise UsageError(f"{dotted(key)} is not complete. {reason}.") from None
    raise UsageError(f"{dotted(key)} must be {_expected(kind)}.")


def _plain(kind: Any) -> Any:
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def _fields(kind: Any) -> Data:
    is_table = isinstance(kind, type) and issubclass(kind, Table)
    return {field.name: field.type for field in msgspec.structs.fields(kind)} if is_table else {}


def _fits(value: object, kind: Any) -> bool:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True


def _hint(table: Key, name: str, known: Iterable[str]) -> str:
    import difflib

    if not (names := list(known)):
        return f"{dotted(table)} takes a value, not a table."
    if table and name in Config.__struct_fields__:
        return f"Did you mean {name}? It belongs above the first [table] of the file."
    if close := difflib.get_close_matches(name[:100].lower(), names, n=1):
        return f"Did you mean {dotted((*table, close[0]))}?"
    return f"The keys here are {', '.join(names)}."


def _expected(kind: Any) -> str:
    return _in_words(shape_of(kind))


def _in_words(shape: Data) -> str:
    if "enum" in shape:
        return "one of " + ", ".join(map(json.dumps, shape["enum"]))
    if "examples" in shape:
        return "like " + " or ".join(map(json.dumps, shape["examples"]))
    if shape["type"] == "array":
        size = "one or more items" if shape.get("minItems") else "items"
        return f"a list [...] of {size}, each {_in_words(shape['items'])}"
    noun = _NOUNS[shape["type"]]
    if "maximum" in shape:
        low = f"from {shape['minimum']}" if "minimum" in shape else "above 0 and up"
        return f"{noun} {low} to {shape['maximum']:,}"
    return f"{noun} that is not empty" if shape.get("minLength") else noun
