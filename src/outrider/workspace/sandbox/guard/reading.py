"""Refuses to open the files that the user's rules close to reading.

Mounts and Landlock would not do inside a project. They take no patterns, git would see what a mount
hides as deleted, and Landlock would close every new file beside a closed one.
"""

import errno
import os
import re
import stat

from .places import Places
from .seccomp import ALLOW, ASK, CWD, IF_ANY_BIT, X86, Rules, Waiting, argument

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

    def __init__(self, patterns: list[str], places: Places) -> None:
        self._closed = re.compile("|".join(f"(?:{pattern})" for pattern in patterns)).match
        self._places = places

    def answer(self, call: Waiting) -> int | None:
        """An error, or None if the file is not closed."""
        if call.number in _FLAGS and call.arguments[_FLAGS[call.number]] & _NOT_READING:
            return None
        try:
            given = call.text(call.arguments[call.number != _OPEN])
            if not given.startswith("/"):
                folder = CWD if call.number == _OPEN else call.integer(0)
                given = f"{os.readlink(call.folder(folder))}/{given}"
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
