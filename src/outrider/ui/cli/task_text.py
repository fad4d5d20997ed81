"""Reading a task from the command line or from stdin."""

import contextlib
import fcntl
import os
import sys
import termios
from pathlib import Path

from outrider.ui.cli.launcher import terminal_encoding


def whole_task(task: str | None, *, stdin: bool = False) -> str | None:
    if task == "-" or (stdin and not task):
        return read_task("-")
    if stdin and task:
        return f"{read_task(task)}\n\n{read_task('-')}"
    # Reading it unasked would hang on a pipe that stays open, and eat the input of a shell loop.
    if _input_waits():
        print("What was piped in is not read. Add --stdin to send it.", file=sys.stderr)
    return task and read_task(task)


def _input_waits() -> bool:
    try:
        return not sys.stdin.isatty() and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    except OSError:  # /dev/null
        return False


def read_task(task: str) -> str:
    """The argument, or stdin for `-`: UTF-8, UTF-16 with its mark, or in the locale's encoding."""
    raw = _read_stdin() if task == "-" else os.fsencode(task)
    try:
        return raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeError:
        return raw.decode(terminal_encoding() or "utf-8-sig", errors="replace")


def _read_stdin() -> bytes:
    if sys.stdin.isatty():
        print("Type the task, then Ctrl-D on a line of its own.", file=sys.stderr)
    raw = sys.stdin.buffer.read()
    if sys.stderr.isatty():  # the pipe is spent, and approvals can still be asked at the terminal
        with contextlib.suppress(OSError), Path("/dev/tty").open("rb") as terminal:
            os.dup2(terminal.fileno(), sys.stdin.fileno())
    return raw
