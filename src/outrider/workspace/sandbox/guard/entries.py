"""Carries out writes to the sandbox's own entries of shared folders, as `places` defines them.

Neither mounts nor Landlock can open the new names of a folder and keep the old ones closed. Every
other call goes on to the kernel, so a mistake or a race here can only get a write refused.
"""

import errno
import os
import stat

from .places import Places
from .seccomp import (
    ALLOW,
    ASK,
    CWD,
    IF_ANY_BIT,
    X86,
    Rules,
    Waiting,
    argument,
    check,
    libc,
)

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_REMOVE_FOLDER, _NO_FOLLOW, _AF_UNIX = 0x200, 0x100, b"\1\0"
# Each call as its most general form takes it. A name stands for a fixed value, a number for the
# argument of that index. Folder and path come first, so those of `symlink` are reordered.
_FIXED = {"cwd": CWD, "none": 0, "folder": _REMOVE_FOLDER, "new": os.O_WRONLY | 0o1100}
_GENERAL: list[tuple[str, int, int, tuple[str | int, ...]]] = [  # with its x86-64 and arm64 numbers
    ("open", 257, 56, (0, 1, 2, 3)),
    ("open", 2, -1, ("cwd", 0, 1, 2)),
    ("open", 85, -1, ("cwd", 0, "new", 1)),
    ("mkdir", 258, 34, (0, 1, 2)),
    ("mkdir", 83, -1, ("cwd", 0, 1)),
    ("unlink", 263, 35, (0, 1, 2)),
    ("unlink", 87, -1, ("cwd", 0, "none")),
    ("unlink", 84, -1, ("cwd", 0, "folder")),
    ("rename", 316, 276, (2, 3, 0, 1, 4)),
    ("rename", 264, 38, (2, 3, 0, 1, "none")),
    ("rename", 82, -1, ("cwd", 1, "cwd", 0, "none")),
    ("link", 265, 37, (2, 3, 0, 1)),
    ("link", 86, -1, ("cwd", 1, "cwd", 0)),
    ("symlink", 266, 36, (1, 2, 0)),
    ("symlink", 88, -1, ("cwd", 1, 0)),
    ("chmod", 268, 53, (0, 1, 2)),
    ("chmod", 90, -1, ("cwd", 0, 1)),
    ("utime", 280, 88, (0, 1, 2)),
    ("bind", 49, 200, ("cwd", 1, 0, 2)),
]
_CALLS = {n: (kind, shape) for kind, x86, arm, shape in _GENERAL if (n := x86 if X86 else arm) >= 0}
RULES: Rules = {
    number: [argument(flags), (IF_ANY_BIT, 0, 1, _WRITING), ASK, ALLOW]
    if kind == "open" and isinstance(flags := shape[2], int)
    else [ASK]
    for number, (kind, shape) in _CALLS.items()
}
# What git itself writes about a branch. None of it makes git run anything.


class _Entry:
    """A path of the caller's, held by its real folder so that no link can be swapped in."""

    def __init__(self, call: Waiting, folder: int, given: str) -> None:
        self.folder = -1
        parent, slash, self.name = given.rstrip("/").rpartition("/")
        start = f"/proc/{call.thread}/root" if given.startswith("/") else call.folder(folder)
        theirs = os.open(f"{start}/{parent}{slash}", os.O_PATH)
        try:
            real = os.readlink(f"/proc/self/fd/{theirs}")
            self.folder = os.open(real, os.O_PATH)  # theirs may be mounted read-only
            same = os.path.samestat(os.fstat(theirs), os.fstat(self.folder))
        finally:
            os.close(theirs)
        if not same or os.readlink(f"/proc/self/fd/{self.folder}") != real:
            raise FileNotFoundError(given)  # a folder of the caller's own mounts
        if self.name in ("", ".", ".."):
            raise IsADirectoryError(given)
        self.path = f"{real}/{self.name}"

    def kind(self) -> int:
        """The type bits of its mode, or 0 if nothing is there."""
        try:
            return stat.S_IFMT(os.lstat(self.name, dir_fd=self.folder).st_mode)
        except FileNotFoundError:
            return 0

    def __del__(self) -> None:
        if self.folder >= 0:
            os.close(self.folder)


def is_writing(call: Waiting) -> bool:
    """For a call that opens a file, whether `RULES` would have asked about it."""
    flags = _CALLS[call.number][1][2] if call.number in _CALLS else None
    return isinstance(flags, int) and bool(call.arguments[flags] & _WRITING)


def answer(call: Waiting, places: Places) -> int | None:
    """The call's result, or None if it is not about an entry of ours."""
    kind, shape = _CALLS[call.number]
    folder, address, *rest = [
        _FIXED[part] if isinstance(part, str) else call.arguments[part] for part in shape
    ]
    try:
        given = _socket_path(call, address, rest[1]) if kind == "bind" else call.text(address)
        entry = _locate(call, folder, given, places, config=kind == "rename")
        if not entry and kind == "rename" and _locate(call, rest[0], call.text(rest[1]), places):
            return -errno.EXDEV  # as if /tmp were a disk of its own, so `mv` copies
    except OSError:
        return None  # the kernel will say what is wrong with it
    if entry is None:
        return None
    if kind in ("rename", "link"):
        return _join(call, places, kind, entry, rest)
    if kind == "open":
        return _open(call, places, entry, rest[0] & 0xFFFFFFFF, rest[1])
    if kind in ("chmod", "utime"):
        return _set(call, entry, kind, rest[0])
    if kind == "mkdir":
        mode = _masked(call, rest[0])
        if not places.from_spare(entry.path, entry.folder, mode, is_folder=True):
            os.mkdir(entry.name, mode, dir_fd=entry.folder)
    elif kind == "unlink":
        (os.rmdir if rest[0] & _REMOVE_FOLDER else os.unlink)(entry.name, dir_fd=entry.folder)
    elif kind == "symlink":
        os.symlink(call.text(rest[0]), entry.name, dir_fd=entry.folder)
    else:
        _bind(call, entry, rest[0])
    places.note(entry.path)
    return 0


def _locate(
    call: Waiting, folder: int, given: str, places: Places, *, config: bool = False
) -> _Entry | None:
    """Most calls are for elsewhere, which the text of the path shows without a look at the disk."""
    folder = folder if folder < 2**31 else CWD  # as a register holds it
    path = given if given.startswith("/") else f"{os.readlink(call.folder(folder))}/{given}"
    path = os.path.normpath(path) if "/." in path or "//" in path else path
    config = config and path == f"{places.git}/config"
    if not config and (path.startswith(places.opened) or not path.startswith(places.shared)):
        return None
    entry = _Entry(call, folder, given)
    return entry if (entry.path == path and config) or places.ours(entry.path) else None


def _open(call: Waiting, places: Places, entry: _Entry, flags: int, mode: int) -> int | None:
    kind = entry.kind()
    if kind not in (0, stat.S_IFREG):
        return None
    if flags & os.O_CREAT and not kind:
        mode = _masked(call, mode)
        spare = mode & 0o600 == 0o600  # or it could not be opened again
        spare = spare and places.from_spare(entry.path, entry.folder, mode, is_folder=False)
        flags = flags & ~os.O_EXCL if spare else flags | os.O_EXCL
    ours = flags | os.O_NOFOLLOW | os.O_NONBLOCK  # never wait for a pipe that was swapped in
    file = os.open(entry.name, ours, mode & 0o777, dir_fd=entry.folder)
    try:
        os.set_blocking(file, not flags & os.O_NONBLOCK)
        if not kind:
            places.note(entry.path)
        return call.give(file, flags)
    finally:
        os.close(file)


def _join(call: Waiting, places: Places, kind: str, new: _Entry, rest: list[int]) -> int | None:
    given = call.text(rest[1])
    if new.path == f"{places.git}/config":
        return _save_settings(new.path, places) if given.endswith("config.lock") else None
    if (old := _locate(call, rest[0], given, places)) is None:
        return -errno.EXDEV
    if kind == "link":
        folders = {"src_dir_fd": old.folder, "dst_dir_fd": new.folder}
        os.link(old.name, new.name, **folders, follow_symlinks=False)
    else:
        first, second = os.fsencode(old.name), os.fsencode(new.name)
        check(libc.renameat2(old.folder, first, new.folder, second, rest[2] & 3))
    places.note(old.path)
    places.note(new.path)
    return 0


def _save_settings(config: str, places: Places) -> int | None:
    """Git rewrites its settings as a whole. Only changes that can run nothing are let through."""
    from .git_settings import refused, written

    lock = os.open(f"{config}.lock", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    with open(lock, "rb") as new, open(config, "r+b") as file:
        before, after = file.read(), new.read(2**24)
        keys = refused(written(os.fsdecode(before)), written(os.fsdecode(after)))
        if keys == ["core.hookspath"]:  # dropped, as failing would fail the `npm install` around it
            places.tell("hooks", config)
        elif keys:
            return None
        elif after != before:  # in place, since replacing the file would lift the mount over it
            file.seek(0)
            file.write(after)
            file.truncate()
    os.unlink(f"{config}.lock")
    return 0


def _set(call: Waiting, entry: _Entry, kind: str, value: int) -> int | None:
    file = os.open(entry.name, os.O_PATH | os.O_NOFOLLOW, dir_fd=entry.folder)
    try:
        if kind == "utime":
            times = call.read(value, 32) if value else None
            check(libc.utimensat(entry.folder, os.fsencode(entry.name), times, _NO_FOLLOW))
        elif stat.S_ISLNK(os.fstat(file).st_mode):
            return None
        else:
            os.chmod(f"/proc/self/fd/{file}", value & 0o1777)
    finally:
        os.close(file)
    return 0


def _socket_path(call: Waiting, address: int, size: int) -> str:
    raw = call.read(address, min(size, 110))
    if raw[:2] != _AF_UNIX or raw[2:3] in (b"", b"\0"):
        raise OSError(errno.EAFNOSUPPORT, "not a file")
    return os.fsdecode(raw[2:].partition(b"\0")[0])


def _bind(call: Waiting, entry: _Entry, descriptor: int) -> None:
    direct = entry.path.count("/") == 2  # nobody can swap /tmp itself for a link
    path = entry.path if direct else f"/proc/self/fd/{entry.folder}/{entry.name}"
    address, socket = _AF_UNIX + os.fsencode(path), call.borrow(descriptor)
    try:
        os.fchmod(socket, _masked(call, 0o777))
        check(libc.bind(socket, address, len(address)))
    finally:
        os.close(socket)


def _masked(call: Waiting, mode: int) -> int:
    return mode & 0o777 & ~int(call.status("Umask"), 8)
