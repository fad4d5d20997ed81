"""Refuses to open the files that the user's rules close to reading.

Mounts and Landlock would not do inside a project. They take no patterns, git would see what a mount
hides as deleted, and Landlock would close every new file beside a closed one.
"""

import errno
import os
import re
import stat

from .places import Places
from .seccomp import ALLOW, ASK, CWD, IF_ANY_BIT, X86, Rules, Waiting, argument, check, libc

_NOT_READING = os.O_WRONLY | os.O_DIRECTORY | os.O_PATH
_OPEN, _OPEN_AT, _OPEN_HOW = (2, 257, 437) if X86 else (-1, 56, 437)
_FLAGS = {_OPEN_AT: 2} | ({_OPEN: 1} if X86 else {})


def added_to(rules: Rules) -> Rules:
    """Each rule ends in a verdict, so ours only comes before it."""
    return (
        rules
        | {_OPEN_HOW: [ASK]}
        | {
            number: [
                argument(at),
                (IF_ANY_BIT, 1, 0, _NOT_READING),
                ASK,
                *rules.get(number, [ALLOW]),
            ]
            for number, at in _FLAGS.items()
        }
    )


class Reading:
    CALLS = (_OPEN, _OPEN_AT, _OPEN_HOW)

    def __init__(self, patterns: list[str], git_attributes: str, places: Places) -> None:
        self._closed = re.compile("|".join(f"(?:{pattern})" for pattern in patterns)).match
        self._git_attributes, self._places = os.fsencode(git_attributes), places

    def answer(self, call: Waiting) -> int | None:
        """An error or a descriptor, or None if the file may be opened as it is."""
        if call.number in _FLAGS and call.arguments[_FLAGS[call.number]] & _NOT_READING:
            return None
        try:
            given = named = call.text(call.arguments[call.number != _OPEN])
            if not given.startswith("/"):
                folder = CWD if call.number == _OPEN else call.integer(0)
                given = f"{os.readlink(call.folder(folder))}/{given}"
            if named.endswith("info/attributes") and _is_gits_own(call, named, given):
                return self._with_our_lines(call, given)
            file = os.open(given, os.O_PATH)
        except OSError:
            return None  # the kernel will say what is wrong with it
        try:
            real = os.readlink(f"/proc/self/fd/{file}")
            closed = self._closed(real) or (given != real and self._closed(os.path.normpath(given)))
            if not closed or not stat.S_ISREG(os.fstat(file).st_mode):
                return None
        finally:
            os.close(file)
        self._places.tell("reading", real)
        return -errno.EACCES

    def _with_our_lines(self, call: Waiting, path: str) -> int:
        """A copy in memory of the file that outranks every `.gitattributes`. See ../history.py."""
        with open(check(libc.memfd_create(b"attributes", 0)), "w+b") as copy:
            if os.path.isfile(path):
                # We are not confined, so a link could lead us to a closed file.
                with open(os.open(path, os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as theirs:
                    copy.write(theirs.read())
            copy.write(b"\n" + self._git_attributes)
            copy.seek(0)
            return call.give(copy.fileno(), os.O_CLOEXEC)


def _is_gits_own(call: Waiting, named: str, path: str) -> bool:
    """Git names a file that it tracks by a relative path, which never goes through a `.git`."""
    return (
        (named.startswith("/") or "/.git/" in path)
        and os.path.exists(path.removesuffix("info/attributes") + "HEAD")
        and not os.path.islink(path)
        and call.status("Name").startswith("git")
    )
