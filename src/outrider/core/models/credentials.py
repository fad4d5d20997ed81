"""Providers' keys: from the environment, or saved in the file that dsh's web UI keeps them in."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from outrider.base.atomic import replace_file
from outrider.base.errors import UsageError
from outrider.base.locks import locked
from outrider.base.paths import home


def key_file() -> Path:
    return home() / "dsh" / ".credentials.yaml"


def key_in(variable: str) -> str:
    """The environment wins, so that one command can use another key. Empty if there is none."""
    return os.environ.get(variable, "").strip() or saved_keys().get(variable, "")


def saved_keys() -> dict[str, str]:
    """By the name of the variable that each stands in for."""
    try:
        status = key_file().stat()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return _saved(key_file(), (status.st_ino, status.st_ctime_ns, status.st_size))


def save_key(variable: str, key: str | None) -> None:
    """None removes it. All else in the file is kept."""
    import yaml

    path = key_file()
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with locked(path.parent):
        document = _document(path) if path.exists() else {}
        keys = {**(document.get("refs") or {}), variable: key}
        document |= {"version": 1, "refs": {name: value for name, value in keys.items() if value}}
        replace_file(path, yaml.safe_dump(document, sort_keys=False).encode(), 0o600)


@lru_cache(maxsize=1)
def _saved(path: Path, stamp: object) -> dict[str, str]:
    return {str(name): str(key) for name, key in (_document(path).get("refs") or {}).items() if key}


def _document(path: Path) -> dict[str, Any]:
    import yaml

    try:
        document = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError:  # its message would quote the key
        document = None
    if not isinstance(document, dict) or not isinstance(document.get("refs") or {}, dict):
        raise UsageError(f"{path} is damaged. Mend it, or remove it and run `outrider login`.")
    return document
