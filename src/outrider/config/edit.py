"""Changing a config.toml while keeping everything else in it as its author wrote it."""

import fcntl
import os
import re
import shlex
import stat
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from outrider.config import keys, layers
from outrider.config.keys import Data, Key
from outrider.config.secrets import unmask
from outrider.errors import UsageError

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
        with _locked(real.parent):
            exists = real.exists()
            before = layers.read(path, "utf-8") if exists else ""
            after = _rewrite(before, values, path, project=project)
            if after != before:
                new_mode = 0o644 if project else 0o600  # the user's file may come to hold keys
                _save(real, after, stat.S_IMODE(real.stat().st_mode) if exists else new_mode)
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
    import tomlkit

    bom = _BOM if text.startswith(_BOM) else ""
    crlf = text.count("\r\n") == text.count("\n") > 0
    body = text.removeprefix(bom).replace("\r\n", "\n") if crlf else text.removeprefix(bom)

    data = layers.parse(body, path)
    changes = {
        key: unmask(key, msgspec.to_builtins(value), keys.find(data, key))
        for key, value in values.items()
    }
    for key, value in changes.items():
        _assign(data, key, value, lambda _: {})
    layers.accept(data, path, project=project)

    def table(parent: object) -> object:
        inline = isinstance(parent, tomlkit.items.InlineTable)
        return tomlkit.inline_table() if inline else {}

    # tomlkit can misplace a key among dotted or scattered tables, so its output is read back.
    with suppress(ValueError, tomlkit.exceptions.TOMLKitError):
        for key, value in changes.items():
            document = tomlkit.parse(body)
            _assign(document, key, value, table)
            body = document.as_string()
        if _settings(tomllib.loads(body)) == _settings(data):
            after = bom + (body.replace("\r\n", "\n").replace("\n", "\r\n") if crlf else body)
            if len(after.encode()) <= layers.MAX_BYTES:
                return after
    raise UsageError(f"Cannot make this change to {path} safely. Edit the file by hand.")


def _settings(data: Data) -> dict[Key, object]:
    return {key: value for key, value in keys.leaves(data) if value != {}}


def _assign(table: Any, key: Key, value: object, new_table: Callable[[object], object]) -> None:
    name, rest = key[0], key[1:]
    if rest and value is None:
        if isinstance(table.get(name), dict):
            _assign(table[name], rest, None, new_table)
    elif value is None:
        table.pop(name, None)
    elif rest or isinstance(value, dict):
        if not isinstance(table.get(name), dict):
            table[name] = new_table(table)
        if rest:
            _assign(table[name], rest, value, new_table)
        elif isinstance(value, dict):  # entry by entry, so that their comments stay
            for inner, entry in {**dict.fromkeys(table[name]), **value}.items():
                _assign(table[name], (inner,), entry, new_table)
    elif table.get(name) != value or isinstance(value, bool) != isinstance(table[name], bool):
        table[name] = value


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The folder is what is locked: the file is replaced, and a lock file would be litter."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _save(path: Path, text: str, mode: int) -> None:
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
