"""Confinement by mounts: the machine read-only, with the open folders mounted over it."""

import os
import shutil
import stat
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from outrider.workspace.sandbox import landlock

_BASE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_ISOLATION = ("--unshare-pid", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
# Root in a container often works on files that belong to the host's user.
_ROOT_KEEPS = ("CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER")
_CLOSE_ON_EXEC = 1


@cache
def program(search_path: str | None) -> str | None:
    """The path of a bwrap that works. Containers and AppArmor often forbid its namespaces."""
    found = shutil.which("bwrap", path=search_path)
    if found is None:
        return None
    if Path(found).stat().st_mode & stat.S_ISUID and landlock.usable():
        return None  # under a seccomp filter it would lose the rights that it depends on
    try:
        trial = [found, *_common(), "/bin/sh", "-c", ":"]
        subprocess.run(trial, input=b"", capture_output=True, env={}, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return str(Path(found).absolute())


def options(
    opened: Sequence[Path],
    closed: Sequence[Path],
    hidden: Sequence[Path],
    shown: Sequence[Path],  # readable although they lie in a hidden folder
    cwd: Path,
    env: Mapping[str, str],
) -> int:
    """A descriptor to give to `bwrap --args`, which keeps `env` out of the process list."""
    mounts = dict.fromkeys(opened, "--bind")
    for path in (path for path in closed if any(map(path.is_relative_to, opened))):
        if path.name == "hooks" and path.with_name("config").exists():
            path.mkdir(exist_ok=True)  # only what exists can be mounted
        if path.exists():
            mounts[path] = "--ro-bind"
    for path in [path for path, how in mounts.items() if how == "--ro-bind"]:
        # A mount point cannot be renamed, so `.git` cannot be swapped for a doctored copy.
        for parent in path.parents:
            nearest = next((p for p in (parent, *parent.parents) if p in mounts), None)
            if nearest and mounts[nearest] == "--bind":
                mounts[parent] = "--bind"

    words = [*_common(), "--chdir", str(cwd)]
    steps = {path: ["--ro-bind-try", str(path)] for path in shown}
    steps |= {path: [how, str(path)] for path, how in mounts.items()}
    emptied = [path for path in hidden if path.is_dir()]
    steps |= {path: ["--ro-bind", os.devnull] for path in hidden if path.is_file()}
    steps |= {path: ["--tmpfs"] for path in emptied}
    for path in sorted(steps):  # outer folders first
        words += [*steps[path], str(path)]
    for path in emptied:
        words += ["--remount-ro", str(path)]
    for name, value in env.items():
        words += ["--setenv", name, value]
    descriptor = _file_in_memory()
    os.pwrite(descriptor, b"".join(os.fsencode(word) + b"\0" for word in words), 0)
    return descriptor


def _file_in_memory() -> int:
    """Pythons that are built for old systems, as conda's are, have no `os.memfd_create`."""
    import ctypes

    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"bwrap-options", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(descriptor)


def _common() -> list[str]:
    kept = _ROOT_KEEPS if os.geteuid() == 0 else ()
    return [*_BASE, *_ISOLATION, *(word for name in kept for word in ("--cap-add", name))]
