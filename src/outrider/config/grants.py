"""What the user always allows in a project. It is kept in the home, where no agent may write."""

from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from outrider.base.atomic import replace_file
from outrider.base.errors import UsageError
from outrider.base.locks import locked
from outrider.base.paths import git_root, home


def granted(project: Path) -> list[str]:
    return _load().get(_key(project), [])


def grant(project: Path, covers: Iterable[str]) -> None:
    _change(project, lambda before: list(dict.fromkeys([*before, *covers])))


def revoke(project: Path, covers: Iterable[str]) -> None:
    gone = set(covers)
    _change(project, lambda before: [line for line in before if line not in gone])


def _file() -> Path:
    return home() / "approvals.json"


def _key(project: Path) -> str:
    folder = project.resolve()
    return bytes(git_root(folder) or folder).decode(errors="backslashreplace")


def _load() -> dict[str, list[str]]:
    if not _file().exists():
        return {}
    try:
        return msgspec.json.decode(_file().read_bytes(), type=dict[str, list[str]])
    except msgspec.DecodeError as error:
        raise UsageError(f"{_file()} is damaged: {error}. Delete it to be asked again.") from None


def _change(project: Path, change: Callable[[list[str]], list[str]]) -> None:
    with locked(home()):
        projects, key = _load(), _key(project)
        projects[key] = change(projects.get(key, []))
        kept = {folder: lines for folder, lines in projects.items() if lines}
        replace_file(_file(), msgspec.json.format(msgspec.json.encode(kept)) + b"\n", 0o600)
