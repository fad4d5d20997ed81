"""Parameters that several commands share."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from outrider.ui.cli.launcher import terminal_encoding

Directory = Annotated[
    Path, Parameter(name=["-C", "--directory"], help="The project's folder.", show_default=False)
]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.", show_default=False)]
HERE = Path()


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
