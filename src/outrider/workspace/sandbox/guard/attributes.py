"""Holds changes of mode, owner, times and extended attributes to the open folders.

Landlock does not govern those calls, so the supervisor looks at where each one leads. That stops
every ordinary program, but not one that hides its memory or swaps the path after the look.
"""

import errno
import os

from .seccomp import ASK, CWD, X86, Rules, Waiting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_NO_FOLLOW = 0x100

# How a call names its file: by path, by a path whose last link is not followed, by descriptor, or
# by folder and path. For the last kind the number is the argument that holds its flags, if any.
_PATH, _LINK, _OPEN, _AT = "path", "link", "open", 0
_CALLS: dict[int, str | int]
if X86:
    _CALLS = {
        **dict.fromkeys((90, 92, 132, 188, 197, 235), _PATH),
        **dict.fromkeys((94, 189, 198), _LINK),
        **dict.fromkeys((91, 93, 190, 199), _OPEN),
        260: 4,
        261: _AT,
        268: _AT,
        280: 3,
    }
else:
    _CALLS = {5: _PATH, 14: _PATH, 6: _LINK, 15: _LINK, 53: _AT, 54: 4, 88: 3}
    _CALLS |= dict.fromkeys((7, 16, 52, 55), _OPEN)
_CALLS |= {452: 3, 463: 2, 466: 2}
RULES: Rules = {number: [ASK] for number in _CALLS}


def answer(call: Waiting, writable: "Callable[[str], bool]") -> int | None:
    try:
        target = _target(call, _CALLS[call.number])
    except PermissionError:
        return None  # where the system forbids a look at the caller, every build would else fail
    on_disk = target.startswith("/") and not target.startswith("/memfd:")
    return -errno.EPERM if on_disk and not writable(target) else None


def _target(call: Waiting, kind: str | int) -> str:
    folder, address, follow = CWD, call.arguments[0], kind != _LINK
    if kind == _OPEN:
        folder, address = call.integer(0), 0
    elif isinstance(kind, int):
        folder, address = call.integer(0), call.arguments[1]
        follow = not (kind and call.arguments[kind] & _NO_FOLLOW)
    process, start = f"/proc/{call.thread}/", call.folder(folder)
    path = call.text(address) if address else ""
    if not path:
        return os.readlink(start)
    for own, theirs in (("/proc/self/", process), ("/dev/fd/", f"{process}fd/")):
        if path.startswith(own):
            path = theirs + path.removeprefix(own)
    whole = path if path.startswith("/") else f"{start}/{path}"
    found = os.open(whole, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
    try:
        return os.readlink(f"/proc/self/fd/{found}")
    finally:
        os.close(found)
