"""Changing a config.toml while keeping everything else in it as its author wrote it."""

import os
import re
import shlex
import stat
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeGuard

import msgspec

from outrider.base.atomic import replace_file
from outrider.base.errors import UsageError
from outrider.base.locks import locked
from outrider.config import keys, layers
from outrider.config.comments import comments, relisted, with_lost_comments, without_comments_of
from outrider.config.keys import Data, Key
from outrider.config.secrets import unmask

_BOM = "\ufeff"
_PART = r""""((?:[^"\\]|\\.)+)"|'([^']+)'|([^.\s"']+)"""


def update(path: Path, values: Mapping[Key, object | None], *, project: bool) -> None:
    """Set each key, or remove it where the value is None: all of them, or none.

    A table given as a value replaces the table that was there.
    """
    real = Path(os.path.realpath(path))
    if project and not real.is_relative_to(os.path.realpath(path.parent.parent)):
        raise UsageError(f"{path} is a link that leads out of the project. Remove the link.")
    try:
        real.parent.mkdir(mode=0o777 if project else 0o700, parents=True, exist_ok=True)
        with locked(real.parent):
            exists = real.exists()
            before = layers.read(path, "utf-8") if exists else ""
            after = _rewrite(before, values, path, project=project)
            if after != before:
                new_mode = 0o644 if project else 0o600  # the user's file may come to hold keys
                mode = stat.S_IMODE(real.stat().st_mode) if exists else new_mode
                replace_file(real, after.encode(), mode)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Nothing changed.") from None


def parse_key(text: str) -> Key:
    """`prices."a/b".input` as its parts. Only a part that holds a dot needs the quotes."""
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", text.strip()):
        raise UsageError(
            f'{text!r} is not a key. Write one like roles.oracle.model or prices."a/b".input.'
        )
    return tuple(
        re.sub(r"\\(.)", r"\1", double) or single or bare
        for double, single, bare in re.findall(_PART, text)
    )


def parse_value(text: str, key: Key) -> object:
    """What `text`, typed on a command line, means for this key.

    Text needs no quotes. A list may be written `a, b`, and a command as in a shell.
    """
    shape = keys.shape_of(keys.type_of(key))
    value: object = text
    if shape.get("type") == "array" and not text.lstrip().startswith("["):
        with suppress(ValueError):
            items = shlex.split(text) if key[-1] == "command" else text.split(",")
            value = [item.strip() for item in items if item.strip()]
    elif shape.get("type", "string") != "string":
        with suppress(ValueError, RecursionError):
            literal = text.lower() if shape["type"] == "boolean" else text
            value = tomllib.loads(f"value = {literal}")["value"]
    elif "enum" in shape:
        value = text.lower()
    if not isinstance(value, dict):  # a table is judged together with the rest of its file
        keys.check(key, value)
    return value


def _rewrite(text: str, values: Mapping[Key, object | None], path: Path, *, project: bool) -> str:
    bom = _BOM if text.startswith(_BOM) else ""
    crlf = text.count("\r\n") == text.count("\n") > 0
    body = text.removeprefix(bom).replace("\r\n", "\n") if crlf else text.removeprefix(bom)

    data = layers.parse(body, path)
    changes = {
        key: unmask(key, msgspec.to_builtins(value), keys.find(data, key))
        for key, value in values.items()
    }
    steps = [step for key, value in changes.items() for step in _steps(key, value, data)]
    for key, value in steps:
        _assign(data, key, value)
    layers.accept(data, path, project=project)

    for key, value in steps:
        if (edited := _edited(body, key, value)) is None:
            raise UsageError(f"Cannot change {keys.dotted(key)} in {path} safely. Edit it by hand.")
        body = edited
    after = bom + (body.replace("\r\n", "\n").replace("\n", "\r\n") if crlf else body)
    if len(after.encode()) > layers.MAX_BYTES:
        raise UsageError(f"That would make {path} too large to load. Use a shorter value.")
    return after


def _edited(text: str, key: Key, value: object) -> str | None:
    """tomlkit can misplace a new table among dotted keys, so its output is read back.

    An inline table is the second try, since it cannot take in the lines after it.
    """
    import tomlkit

    wanted = tomllib.loads(text)
    if value is None and isinstance(keys.find(wanted, key), dict):
        text = without_comments_of(text, key)
    _assign(wanted, key, value)
    for new_table in (dict, tomlkit.inline_table):
        with suppress(ValueError, tomlkit.exceptions.TOMLKitError):
            document = tomlkit.parse(text)
            saved, given = keys.find(document, key), value
            if (
                isinstance(saved, tomlkit.items.Array)
                and _texts(value)
                and comments(saved.as_string())
            ):
                given = tomlkit.value(relisted(saved.as_string(), value))
            _assign(document, key, given, new_table)
            edited = with_lost_comments(text, document.as_string())
            edited.encode()  # refuses half a Unicode character
            if _settings(tomllib.loads(edited)) == _settings(wanted):
                return edited
    return None


def _texts(value: object) -> TypeGuard[list[str]]:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _settings(data: Data) -> dict[Key, object]:
    return {key: value for key, value in keys.leaves(data) if value != {}}


def _steps(key: Key, value: object, data: Data) -> Iterator[tuple[Key, object]]:
    """A table is replaced entry by entry, so that the comments on its entries stay."""
    saved = keys.find(data, key)
    if isinstance(value, dict) and value:
        names = dict.fromkeys(saved if isinstance(saved, dict) else ())
        for name, entry in (names | value).items():
            yield from _steps((*key, name), entry, data)
    else:
        yield key, value


def _assign(table: Any, key: Key, value: object, new_table: Callable[[], Any] = dict) -> None:
    while len(key) > 1 and isinstance(table.get(key[0]), dict):
        table, key = table[key[0]], key[1:]
    name, *rest = key
    if value is not None:
        for inner in reversed(rest):
            outer = new_table()
            outer[inner] = value
            value = outer
        saved = table.get(name)
        if saved != value or isinstance(saved, bool) != isinstance(value, bool):
            table[name] = value
    elif not rest:
        table.pop(name, None)
