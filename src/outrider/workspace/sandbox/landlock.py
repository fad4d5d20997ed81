"""Confinement by the kernel's Landlock, which needs no package and no privilege.

Landlock only adds rights to a folder and all beneath it, so it cannot close `.git/hooks` inside
an open workspace. It leaves modes, owners, timestamps and extended attributes to `guard`, and
governs truncate(2) only from Linux 6.2 and signals only from 6.12.
"""

import os
import stat
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from outrider.base.paths import home
from outrider.workspace.sandbox.policy import real

if TYPE_CHECKING:
    import ctypes

_CREATE_RULESET, _ADD_RULE = 444, 445
_WRITE, _READ, _TRUNCATE = 1 << 1, 1 << 2, 1 << 14
_CHANGE_ENTRIES = sum(1 << bit for bit in range(4, 14))  # create, remove, link and rename
_MAKE_DEVICES = 1 << 6 | 1 << 11
_SCOPE_SIGNALS = 1 << 1
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


def usable() -> bool:
    # Version 1 forbids every rename between folders, which breaks git and most build tools.
    return sys.platform == "linux" and _version() >= 2


def devices(closed: Sequence[Path]) -> list[Path]:
    """A workspace kept in /dev/shm is writable only as far as the policy says."""
    found = (real(Path("/dev", name)) for name in _DEVICES)
    return [device for device in found if not any(device in path.parents for path in closed)]


def ruleset(
    opened: Sequence[Path], closed: Sequence[Path], hidden: Sequence[Path], shown: Sequence[Path]
) -> int:
    """A descriptor of the rules, for the supervisor to enforce on its child."""
    version = _version()
    on_files = _WRITE | (_TRUNCATE if version >= 3 else 0) | _READ
    handled = on_files | _CHANGE_ENTRIES
    attributes = struct.pack("QQQ", handled, 0, _SCOPE_SIGNALS if version >= 6 else 0)
    rules = _syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    if rules < 0:
        raise OSError("The kernel refused to create a Landlock ruleset.")

    ours = [path for path in closed if path == real(home())]
    grants = [(root, hidden, _READ) for root in (Path("/"), *shown)]
    grants += [(root, [*ours, *hidden], handled & ~_MAKE_DEVICES) for root in opened]
    for root, holes, granted in grants:
        for path in _around(root, holes):
            try:
                target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            except OSError:
                continue  # gone or out of reach: it stays closed
            is_folder = stat.S_ISDIR(os.fstat(target).st_mode)
            rights = granted if is_folder else granted & on_files
            _syscall(_ADD_RULE, rules, 1, struct.pack("=Qi", rights, target), 0)
            os.close(target)
    return rules


def _around(root: Path, holes: Sequence[Path]) -> Iterator[str]:
    """`root` without `holes`. The price: no right to new entries of the folders leading to one."""
    # As text: a home folder or /tmp has hundreds of entries, and this runs for every process.
    closed = set(map(str, holes))
    leading = {str(folder) for hole in holes for folder in hole.parents}
    pending = [str(root)]
    while pending:
        if (path := pending.pop()) in closed:
            continue
        if path in leading:
            with suppress(OSError):  # a folder that we may enter but not list
                pending += [entry.path for entry in os.scandir(path)]
        else:
            yield path


def _version() -> int:
    return _syscall(_CREATE_RULESET, 0, 0, 1)


@cache
def _libc() -> "ctypes.CDLL":
    import ctypes

    return ctypes.CDLL(None)


def _syscall(*arguments: int | bytes) -> int:
    import ctypes

    words = (ctypes.c_long(word) if isinstance(word, int) else word for word in arguments)
    return int(_libc().syscall(*words))
