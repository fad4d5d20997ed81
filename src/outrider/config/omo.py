"""Finding a user's oh-my-openagent settings, and planning their import."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from outrider.base.errors import UsageError
from outrider.config import keys, layers
from outrider.config.keys import Data, Key
from outrider.config.omo_convert import Conversion

_NAMES = [
    f"{stem}.{suffix}"
    for stem in ("oh-my-openagent", "oh-my-opencode")
    for suffix in ("jsonc", "json")
]


@dataclass(frozen=True)
class Import:
    sources: list[Path]
    values: dict[Key, object]  # for `edit.update`
    skipped: list[str]  # what does not carry over, each with its reason


def plan_import(cwd: Path, file: Path | None = None) -> Import:
    """What importing `file`, or else the user's own omo file, would set. Writes nothing.

    A project's file is only pointed out unless it is named, because whatever lands in the
    user's config.toml is trusted everywhere.
    """
    folder = _user_folder()
    own = _file_in(folder)
    source = cwd / file.expanduser() if file else own
    unread = [
        f"{path}: a project's file is imported only by name. Read it, then run "
        "`outrider import omo FILE`."
        for path in ([] if file else _project_files(cwd))
        if path != own
    ]
    if source is None:
        if not unread:
            raise UsageError(
                f"There is no {_NAMES[0]} in {folder}. Name the file: `outrider import omo FILE`."
            )
        return Import([], {}, unread)
    conversion = Conversion(source, trusted=own is not None and source.resolve() == own.resolve())
    conversion.convert(_read(source))
    return Import([source], _keeping_restrictions(conversion.values), conversion.skipped + unread)


def _user_folder() -> Path:
    if chosen := os.environ.get("OPENCODE_CONFIG_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "opencode"


def _file_in(folder: Path) -> Path | None:
    return next((folder / name for name in _NAMES if (folder / name).is_file()), None)


def _project_files(cwd: Path) -> list[Path]:
    folders = [cwd, *(above for above in cwd.parents if above.is_relative_to(Path.home()))]
    return [path for folder in folders if (path := _file_in(folder / ".opencode"))]


def _read(path: Path) -> Data:
    import json5

    try:
        data = json5.loads(layers.read(path) or "{}")
        data = json.loads(json.dumps(data))  # json5 leaves an escaped emoji in two halves
    except ValueError as error:
        reason = re.sub(r"^<string>:(\d+)", r"line \1:", str(error))
        reason = "".join(filter(str.isprintable, reason))
        raise UsageError(f"{path} is not valid JSONC: {reason}.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be a settings file.") from None
    if not isinstance(data, dict):
        raise UsageError(f"{path} must hold one object, {{...}}.")
    return data


def saved_settings() -> Data:
    """The user's config.toml as it is written."""
    path = layers.user_file()
    return layers.parse(layers.read(path), path) if path.exists() else {}


def _keeping_restrictions(values: dict[Key, object]) -> dict[Key, object]:
    """An import adds to what the user has already switched off."""
    saved = saved_settings()
    for key, value in values.items():
        if key[-1] in layers.RESTRICTIONS and isinstance(value, list):
            before = keys.find(saved, key)
            values[key] = list(
                dict.fromkeys([*(before if isinstance(before, list) else []), *value])
            )
    return values
