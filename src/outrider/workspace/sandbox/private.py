"""What no agent may read: the keys of Outrider and dsh, and other tools' credentials."""

import os
import re
import stat
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from outrider.base.errors import ToolError
from outrider.base.paths import folder_in, home
from outrider.workspace.sandbox.credentials import credential_places

# A process's variables, arguments, memory and open files. File tools run outside the sandbox.
_PROCESS = re.compile(r"/proc/\d+/")
_ASSIGNMENT = re.compile(r"""([\w.-]+)["']?[ \t]*[:=][ \t]*["']?([^\s"',{}]+)""")
_MAX_BYTES = 2**20
# In Outrider's home: saved keys and tokens, and copies of every project's ignored files.
OWN_FOLDERS = ("private", "snapshots", "displaced")


class Stored(NamedTuple):
    values: tuple[tuple[str, str], ...] = ()  # names, and values that may be keys
    variables: tuple[str, ...] = ()  # the environment variables that hold providers' keys
    readable: tuple[str, ...] = ()  # the credentials that the user has opened to agents


def stored() -> dict[Path, Stored]:
    """What each of the files that exist holds now, by its real path."""
    found = {}
    for file in _key_files(home(), folder_in("DSH_HOME", "~/.dsh")):
        try:
            status = file.stat()
            if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_BYTES:
                found[file.resolve()] = _read(file, (status.st_ctime_ns, status.st_size))
        except OSError:
            continue
    return found


@lru_cache(maxsize=4)
def _key_files(ours: Path, theirs: Path) -> tuple[Path, ...]:
    """They are looked at whenever a text is redacted, and making paths is most of that."""
    saved = (d / name for d in (ours / "dsh", theirs) for name in (".credentials.yaml", ".env"))
    return ours / "config.toml", *saved


def private_files() -> list[Path]:
    """Files and folders, by their real paths."""
    named = (path for held in stored().values() for path in held.readable)
    opened = [os.path.realpath(Path(path).expanduser()) for path in named]
    theirs = [path for path in credential_places() if not any(map(path.is_relative_to, opened))]
    return [*own_files(), *theirs]


def own_files() -> list[Path]:
    folders = (Path(os.path.realpath(home() / name)) for name in OWN_FOLDERS)
    return [*(path for path, held in stored().items() if held.values), *folders]


def is_private(path: Path, files: list[Path]) -> bool:
    real = os.path.realpath(path)
    inside = f"{real}/".casefold()  # on macOS, ~/.SSH is ~/.ssh
    return bool(_PROCESS.match(real)) or inside.startswith(tuple(f"{f}/".casefold() for f in files))


def require_public(*paths: Path) -> None:
    files = private_files()
    if path := next((path for path in paths if is_private(path, files)), None):
        raise ToolError(f"{path} may hold keys, so it is closed to agents. Ask the user about it.")


@lru_cache(maxsize=32)
def _read(file: Path, stamp: object) -> Stored:
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if file.suffix == ".toml":
        try:
            return _from_settings(tomllib.loads(text))
        except (ValueError, RecursionError, AttributeError, TypeError):
            pass  # loading the settings reports that; meanwhile any value may be a key
    return Stored(tuple(_ASSIGNMENT.findall(text)))


def _from_settings(settings: dict[str, Any]) -> Stored:
    values = (
        (name, str(value))
        for kind in ("agents", "mcp", "lsp")
        for table in settings.get(kind, {}).values()
        for part in ("env", "headers")
        for name, value in table.get(part, {}).items()
    )
    named = (provider.get("api_key_env") for provider in settings.get("providers", {}).values())
    readable = (path for path in settings.get("readable", ()) if path.startswith(("/", "~/")))
    return Stored(tuple(values), tuple(str(name) for name in named if name), tuple(readable))
