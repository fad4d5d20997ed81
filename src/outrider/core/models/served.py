"""The windows that the user's own servers last reported. Every process reads them from here."""

from functools import lru_cache
from pathlib import Path

import msgspec

from outrider.base.atomic import replace_file
from outrider.base.paths import home


def served_window(base_url: str | None, id: str) -> int | None:
    return _all().get(f"{base_url} {id}")


def keep_window(base_url: str, id: str, window: int) -> None:
    if window != served_window(base_url, id):
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(_file(), msgspec.json.encode(_all() | {f"{base_url} {id}": window}), 0o600)


def _file() -> Path:
    return home() / "windows.json"


def _all() -> dict[str, int]:
    try:
        status = _file().stat()
        return _read(_file(), (status.st_ino, status.st_ctime_ns))
    except (OSError, msgspec.DecodeError):  # the server is asked again at the next start
        return {}


@lru_cache(maxsize=1)
def _read(path: Path, stamp: object) -> dict[str, int]:
    return msgspec.json.decode(path.read_bytes(), type=dict[str, int])
