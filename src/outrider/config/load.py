"""The settings in force in a folder: flags over the project's file, the user's and the defaults."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from outrider.base.errors import UsageError
from outrider.base.paths import git_root
from outrider.config import keys, layers
from outrider.config.keys import Data
from outrider.config.layers import user_file
from outrider.config.schema import Config
from outrider.config.secrets import mask

__all__ = ["Origin", "load", "masked", "origins", "project_file", "user_file"]

_IN_PROJECT = Path(".outrider/config.toml")
_FLAGS = "Command line"
_WORKER = "sisyphus-junior"  # the role that every category runs on
_REMEMBERED = 256
_loaded: dict[object, Config] = {}


class Origin(NamedTuple):
    value: object
    source: str  # a file's path, or "default"


def load(cwd: Path, overrides: Mapping[str, object] = {}) -> Config:
    """The same object until a file changes, so it is cheap to call before every step.

    `overrides` is shaped like the file. A None in it is a flag that was not given.
    """
    files = _files(cwd)
    state = (*files, *map(_stamp, files), repr(overrides))
    if (config := _loaded.get(state)) is None:
        flags = msgspec.to_builtins({k: v for k, v in overrides.items() if v is not None})
        config = _combine(_layers(*files), flags)
        if len(_loaded) >= _REMEMBERED:
            _loaded.clear()
        _loaded[state] = config
    return config


def origins(cwd: Path) -> dict[str, Origin]:
    """Every setting by its dotted key, secrets masked, with the file that decided it."""
    stack = _layers(*_files(cwd))
    shown = {}
    for key, value in keys.leaves(masked(_combine(stack, {}))):
        setters = [str(path) for path, layer in stack if keys.find(layer, key) is not None]
        shown[keys.dotted(key)] = Origin(value, setters[-1] if setters else "default")
    return shown


def masked(config: Config) -> Data:
    """The settings as plain data that is safe to print or send to a page."""
    shown: Data = mask((), msgspec.to_builtins(config))
    return shown


def project_file(cwd: Path) -> Path | None:
    """The project's file: the nearest up to the git root, else where a new one belongs.

    None in the home folder, where that file is the user's own.
    """
    cwd = Path(os.path.abspath(cwd))  # noqa: PTH100 - folds `..` without a system call
    root = git_root(cwd) or cwd
    folders = (cwd, *cwd.parents)[: len(cwd.parts) - len(root.parts) + 1]
    paths = [folder / _IN_PROJECT for folder in folders]
    nearest = next((path for path in paths if _stamp(path)), paths[-1])
    for own in (user_file(), Path.home() / _IN_PROJECT):
        if nearest == own or ((stamp := _stamp(own)) and stamp == _stamp(nearest)):
            return None
    return nearest


def _files(cwd: Path) -> tuple[Path, Path | None]:
    return user_file(), project_file(cwd)


def _stamp(path: Path | None) -> tuple[int, ...] | None:
    """Changes whenever the file does. None if there is no file."""
    try:
        status = path.stat() if path else None
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if status is None:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _layers(user: Path, project: Path | None) -> list[tuple[Path, Data]]:
    """Lowest first."""
    stack = [(user, _read(user, project=False))]
    if project:
        trusted = msgspec.to_builtins(_combine(stack, {}))
        layer = _read(project, project=True)
        if any(key[-1] == "max_steps" for key, _ in keys.leaves(layer)):
            trusted = layers.merge(trusted, _step_limits(project.parent.parent, layer, trusted))
        trusted = layers.merge(trusted, _reply_limits(layer, trusted))
        stack.append((project, layers.tighten(layer, trusted)))
    return stack


def _step_limits(root: Path, project: Data, trusted: Data) -> Data:
    """Where the user set no `max_steps`, the limit that a project may lower is the role's own."""
    from outrider.config.catalog.roles import Role, load_roles

    roles = load_roles(root)

    def of_role(name: str) -> int:
        own = roles.get(name, Role(name)).max_steps
        return int(keys.find(trusted, ("roles", name, "max_steps")) or own)

    def of_category(name: str) -> int:
        return int(keys.find(trusted, ("categories", name, "max_steps")) or of_role(_WORKER))

    return {
        table: {name: {"max_steps": limit(name)} for name in project.get(table, ())}
        for table, limit in (("roles", of_role), ("categories", of_category))
    }


def _reply_limits(project: Data, trusted: Data) -> Data:
    """Where the user set no `max_tokens`, a project must stay under what would apply instead."""
    served = [provider["max_tokens"] for provider in trusted["providers"].values()]
    worker = keys.find(trusted, ("roles", _WORKER, "max_tokens"))
    limits: Data = {}
    for table, others in (("roles", served), ("categories", [*served, worker])):
        least = min(filter(None, others), default=None)
        limits[table] = {
            name: {"max_tokens": keys.find(trusted, (table, name, "max_tokens")) or least}
            for name in project.get(table, ())
        }
    return limits


def _read(path: Path, *, project: bool) -> Data:
    if not _stamp(path):
        return {}
    return layers.accept(layers.parse(layers.read(path), path), path, project=project)


def _combine(stack: list[tuple[Path, Data]], flags: Data) -> Config:
    data = layers.BUILT_IN
    for _, layer in stack:
        data = layers.merge(data, layer)
    if "allowed_hosts" in flags:  # --allow-host adds to the user's list
        flags = flags | {"allowed_hosts": [*data.get("allowed_hosts", ()), *flags["allowed_hosts"]]}
    return layers.build(layers.merge(data, flags), _FLAGS)  # the files are known to be right
