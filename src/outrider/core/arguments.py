"""Tool arguments: a compact JSON Schema going out, and lenient parsing coming in."""

from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from outrider.base.errors import ToolError

A = TypeVar("A")
_SIMPLE = {
    inspect.StrType: "string",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
}


@cache
def schema(struct: type) -> dict[str, Any]:
    """msgspec's own has references, titles, defaults and null branches, which all cost tokens."""
    return _schema(inspect.type_info(struct))


def _schema(kind: inspect.Type) -> dict[str, Any]:
    match kind:
        case inspect.Metadata():
            return _schema(kind.type) | (kind.extra_json_schema or {})
        case inspect.UnionType():  # the first is advertised, and the others are tolerated
            return _schema(next(t for t in kind.types if not isinstance(t, inspect.NoneType)))
        case inspect.LiteralType():
            return {"type": "string", "enum": list(kind.values)}
        case inspect.DictType():  # left unsaid, constrained decoding can produce only {}
            return {"type": "object", "additionalProperties": True}
        case inspect.ListType():
            return {"type": "array", "items": _schema(kind.item_type)}
        case inspect.StructType():
            shown = [f for f in kind.fields if not _hidden(f.type)]
            properties = {f.encode_name: _schema(f.type) for f in shown}
            required = [f.encode_name for f in shown if f.required]
            optional = {"required": required} if required else {}
            return {"type": "object", "properties": properties} | optional
    return {"type": _SIMPLE[type(kind)]}


HIDDEN = msgspec.Meta(extra={"hidden": True})  # accepted, but taught only by an error message


def _hidden(kind: inspect.Type) -> bool:
    return isinstance(kind, inspect.Metadata) and bool(kind.extra)


def fold(name: str) -> str:
    """`filePath`, `file_path` and `FilePath` are one name."""
    return name.replace("_", "").replace("-", "").lower()


def decode(tool: str, text: str) -> object:
    try:
        return msgspec.json.decode(text or "{}")
    except (msgspec.DecodeError, RecursionError) as error:
        raise ToolError(
            f"The arguments of {tool} are not valid JSON ({error}). Send one JSON object."
        ) from None


def as_object(tool: str, given: object) -> dict[str, Any]:
    if isinstance(given, str):  # small models often send the object as JSON text
        given = decode(tool, given)
    if not isinstance(given, dict):
        raise ToolError(f'The arguments of {tool} must be a JSON object: {{"name": value}}.')
    return given


# Other harnesses' spellings, which models have learnt. They apply where the tool has the target.
_SYNONYMS = {
    "path": "filepath",
    "file": "filepath",
    "filename": "filepath",
    "targetfile": "filepath",
    "contents": "content",
    "filetext": "content",
    "query": "pattern",
    "regex": "pattern",
    "cmd": "command",
    "oldstr": "oldstring",
    "newstr": "newstring",
    "oldtext": "oldstring",
    "newtext": "newstring",
    "old": "oldstring",
    "new": "newstring",
    "patch": "patchtext",
    "input": "patchtext",
    "glob": "include",
    "cwd": "workdir",
    "directory": "workdir",
    "workingdirectory": "workdir",
    "background": "runinbackground",
    "isbackground": "runinbackground",
    "startline": "offset",
    "i": "ignorecase",
    "caseinsensitive": "ignorecase",
    "a": "after",
    "b": "before",
    "c": "context",
    "fixedstrings": "literal",
    "jobid": "id",
}
# Remarks for a reader, and grep's -n: leaving them out changes nothing.
_IDLE = {"description", "explanation", "justification", "reason", "instruction", "n"}
# A model that must fill in every field says "unset" so.
_NEVER_ZERO = ("timeout", "timeout_ms", "offset", "limit")


def ignored(struct: type, given: dict[str, Any]) -> list[str]:
    """The arguments that `parse` drops, although the model expects something of them."""
    if not issubclass(struct, msgspec.Struct):
        return []
    unknown = _sort(struct, given)[1]
    return [key for key in unknown if fold(key) not in _IDLE]


def _sort(struct: type[msgspec.Struct], given: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The known arguments by their proper names, and the names of the rest."""
    fields = {fold(name): name for name in struct.__struct_encode_fields__}
    named, unknown = {}, []
    for key, value in given.items():
        name = fields.get(fold(key)) or fields.get(_SYNONYMS.get(fold(key), ""))
        if value is None or (value == 0 and name in _NEVER_ZERO):
            continue
        if name:
            named[name] = value
        else:
            unknown.append(key)
    return named, unknown


@cache
def _lists(struct: type[msgspec.Struct]) -> dict[str, type[msgspec.Struct]]:
    """The fields that hold a list of structs."""
    kinds = {
        f.encode_name: f.type for f in cast(inspect.StructType, inspect.type_info(struct)).fields
    }
    return {
        name: kind.item_type.cls
        for name, kind in kinds.items()
        if isinstance(kind, inspect.ListType) and isinstance(kind.item_type, inspect.StructType)
    }


def _items(tool: str, struct: type[msgspec.Struct], given: object) -> object:
    """A list's objects are read as leniently as the call's own arguments."""
    given = decode(tool, given) if isinstance(given, str) else given
    items = []
    for item in given if isinstance(given, list) else [given]:
        if isinstance(item, dict):
            named, _ = _sort(struct, item)
            item = named | {key: item[key] for key in ignored(struct, item)}
        items.append(item)
    return items


def parse(tool: str, struct: type[A], given: dict[str, Any]) -> A:
    if not issubclass(struct, msgspec.Struct):
        return msgspec.convert(given, struct)
    named, unknown = _sort(struct, given)
    try:
        # A guess, by a model that has not seen the schema.
        if struct.__struct_fields__ and unknown and not named:
            raise msgspec.ValidationError(f"There is no `{unknown[0]}`")
        for name, item in _lists(struct).items():
            if name in named:
                named[name] = _items(tool, item, named[name])
        return msgspec.convert(named, struct, strict=False)
    except msgspec.ValidationError as error:
        wanted = msgspec.json.encode(schema(struct)).decode()
        raise ToolError(f"Bad arguments for {tool}: {error}. It takes {wanted}") from None
