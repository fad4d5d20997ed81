"""Holds changes of mode, owner, times and extended attributes to the open folders.

Landlock does not govern those calls, so a seccomp filter hands each one to the supervisor, which
looks at where it leads. That stops every ordinary program, but not one that hides its memory or
swaps the path between the look and the call. The supervisor imports this, so it imports little.
"""
# ruff: noqa: PTH115

import ctypes
import errno
import os
import struct

_CWD, _NO_FOLLOW = -100, 0x100
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _ASK = 0x7FFF0000, 0x7FC00000
_FILTER_FLAGS = 1 << 2 | 1 << 3 | 1 << 5  # no slower branches; a listener; waits outlast signals
_CONTINUE = 1

# How a call names its file: by path, by a path whose last link is not followed, by descriptor, or
# by folder and path. For the last kind the number is the argument that holds its flags, if any.
_PATH, _LINK, _OPEN, _AT = "path", "link", "open", 0
_CALLS: dict[int, str | int]
if os.uname().machine == "x86_64":
    _SECCOMP, _ARCHITECTURE = 317, 0xC000003E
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
    _SECCOMP, _ARCHITECTURE = 277, 0xC00000B7
    _CALLS = {5: _PATH, 14: _PATH, 6: _LINK, 15: _LINK, 53: _AT, 54: 4, 88: 3}
    _CALLS |= dict.fromkeys((7, 16, 52, 55), _OPEN)
_CALLS |= {452: 3, 463: 2, 466: 2}
_libc = ctypes.CDLL(None)


def listen() -> int | None:
    """Filter this process and its future children. None where the kernel will not have it."""
    if os.uname().machine not in ("x86_64", "aarch64"):
        return None
    count = len(_CALLS)
    steps = [
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, count + 1, _ARCHITECTURE),
        (_LOAD, 0, 0, 0),
        *((_IF_EQUAL, count - index, 0, number) for index, number in enumerate(_CALLS)),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _ASK),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    listener: int = _libc.syscall(_SECCOMP, 1, _FILTER_FLAGS, program)
    return listener if listener >= 0 else None


def answer(listener: int, opened: list[str]) -> None:
    """Allow or refuse the call that is waiting."""
    question = ctypes.create_string_buffer(80)
    if _libc.ioctl(listener, ctypes.c_ulong(_RECEIVE), question) != 0:
        return  # the caller has died
    id, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", question.raw)
    try:
        target = _target(pid, _CALLS[number], arguments)
        on_disk = target.startswith("/") and not target.startswith("/memfd:")
        inside = any(f"{target}/".startswith(f"{folder.rstrip('/')}/") for folder in opened)
        refusal = errno.EPERM if on_disk and not inside else 0
    except PermissionError:
        refusal = 0  # where the system forbids a look at the caller, every build would else fail
    except OSError as error:
        refusal = error.errno or errno.EPERM
    except OverflowError:
        refusal = errno.EFAULT
    reply = struct.pack("QqiI", id, 0, -refusal, 0 if refusal else _CONTINUE)
    _libc.ioctl(listener, ctypes.c_ulong(_SEND), reply)


def _target(pid: int, kind: str | int, arguments: list[int]) -> str:
    folder, address, follow = _CWD, arguments[0], kind != _LINK
    if kind == _OPEN:
        folder, address = ctypes.c_int(arguments[0]).value, 0
    elif isinstance(kind, int):
        folder, address = ctypes.c_int(arguments[0]).value, arguments[1]
        follow = not (kind and arguments[kind] & _NO_FOLLOW)
    process = f"/proc/{pid}/"
    start = process + ("cwd" if folder == _CWD else f"fd/{folder}")
    path = _text(process, address) if address else ""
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


def _text(process: str, address: int) -> str:
    memory = os.open(f"{process}mem", os.O_RDONLY)
    try:
        return os.fsdecode(os.pread(memory, 4096, address).partition(b"\0")[0])
    finally:
        os.close(memory)
