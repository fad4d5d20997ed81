"""Reading and changing the files of a user's dsh profile, with the rest left as they wrote it."""

import re
import stat
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

import yaml

from outrider.base.atomic import replace_file
from outrider.base.errors import UsageError

_STANDARD = "standard"  # dsh's own default mode
_Entries = dict[str, tuple[yaml.Node, yaml.Node]]


def read(path: Path) -> str:
    """Exactly, with any BOM and its line endings."""
    try:
        return path.read_bytes().decode()
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8. Save it as UTF-8, then retry.") from None


def write(path: Path, text: str) -> None:
    """All at once. A link is followed, and the file keeps its permissions."""
    real = path.resolve()
    if real.exists() and real.read_bytes() == text.encode():
        return
    replace_file(real, text.encode(), stat.S_IMODE(real.stat().st_mode) if real.exists() else None)


def disabled_rows(patches: Iterable[Path]) -> set[str]:
    """The rows that these patch files switch off, by their flag or by their setting."""
    off = set()
    for row in (row for patch in patches for row in _rows(patch)):
        config = _entries(row["config"][1]) if "config" in row else {}
        if _value(row, "disabled") == "true" or _value(config, "enabled") == "false":
            off.add(_value(row, "id"))
    return off


def has_default(patch: Path, modes: Container[str]) -> bool:
    return any(_defaults(patch, modes))


def clear_default(patch: Path, modes: Container[str]) -> bool:
    """dsh can open no new chat while its default mode is one that it does not have."""
    found = sorted(_defaults(patch, modes), key=lambda pair: -pair[0].start_mark.index)
    if not found:
        return False
    text = read(patch)
    for key, value in found:
        after = text[value.end_mark.index :]
        if key.value == "default":
            text = text[: value.start_mark.index] + _STANDARD + after
            continue
        before = text[: key.start_mark.index]
        if before.rstrip(" ").endswith("\n") and (rest := re.match(r"[ \t]*,?\r?\n", after)):
            text = before.rstrip(" ") + after[rest.end() :]
        else:
            text = before + re.sub(r"^\s*,", "", after)
    write(patch, text)
    return True


def _defaults(patch: Path, modes: Container[str]) -> Iterator[tuple[yaml.Node, yaml.Node]]:
    for row in _rows(patch):
        if _value(row, "id") == "agent-preset-registry" and "config" in row:
            config = _entries(row["config"][1])
            yield from (
                config[k] for k in ("default", "selectedDefault") if _value(config, k) in modes
            )


def _rows(patch: Path) -> list[_Entries]:
    """As nodes, which know their place in the text and leave `!!js` expressions alone."""
    try:
        root = yaml.compose(read(patch), yaml.SafeLoader) if patch.exists() else None
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{patch} is not valid YAML. Repair it, then retry.\n{error}") from None
    return [_entries(row) for row in root.value] if isinstance(root, yaml.SequenceNode) else []


def _entries(node: yaml.Node) -> _Entries:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return {str(key.value): (key, value) for key, value in pairs}


def _value(entries: _Entries, key: str) -> str:
    return str(entries[key][1].value) if key in entries else ""
