"""The ways in which a shell can make a test command mean something else."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

_STEERING = r"BASH_ENV|BASH_FUNC_\S+|PYTEST_ADDOPTS|PYTEST_PLUGINS|GOFLAGS|MAKEFLAGS|SPEC_OPTS"
_LOCATORS = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "NODE_PATH")


def steers(command: str) -> bool:
    """Whether the command sets variables that choose the runner or its tests."""
    names = _STEERING if "VIRTUAL_ENV=" in command else f"{_STEERING}|PATH"
    return bool(re.search(rf"\b(?:{names})=", command))


def for_check(
    exported: Mapping[str, str], users: Mapping[str, str], writable: Sequence[Path]
) -> dict[str, str]:
    """What the agent exported, less whatever could stand in for the runner or deselect tests.

    The workspace comes first in `writable`.
    """
    env = {name: value for name, value in exported.items() if not re.fullmatch(_STEERING, name)}
    env |= {name: value for name, value in users.items() if re.fullmatch(_STEERING, name)}
    own = users.get("PATH", "").split(os.pathsep)
    folders = env.get("PATH", "").split(os.pathsep)
    kept = (folder for folder in folders if folder in own or _installed(Path(folder), writable))
    env["PATH"] = os.pathsep.join(kept)
    for name in {"PYTHONPATH", "NODE_PATH"} & env.keys():
        own, folders = users.get(name, "").split(os.pathsep), env[name].split(os.pathsep)
        kept = (f for f in folders if f in own or _holds_real_modules(writable[0] / f, writable[0]))
        env[name] = os.pathsep.join(kept)
    return env


def toolchain(env: Mapping[str, str], users: Mapping[str, str]) -> dict[str, str]:
    """The variables by which `env` finds other programs or modules than the user's does."""
    return {
        name: env[name] for name in _LOCATORS if env.get(name) not in (None, "", users.get(name))
    }


def _holds_real_modules(folder: Path, root: Path) -> bool:
    """The project's own, which a diff shows, or an installer's."""
    inside = Path(os.path.realpath(folder)).is_relative_to(root)
    return inside or folder.name == "node_modules" or any(folder.glob("*.dist-info"))


def _installed(folder: Path, writable: Sequence[Path]) -> bool:
    """Whether its programs come from a package manager, or at least not from the agent."""
    marks = ("pyvenv.cfg", "conda-meta")
    if folder.parent.name == "node_modules" or any((folder.parent / m).exists() for m in marks):
        return True
    return folder.is_absolute() and not any(map(folder.resolve().is_relative_to, writable))
