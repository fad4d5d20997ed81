"""A pseudo-terminal for a job that a person would type into, and what its screen shows."""

import asyncio
import contextlib
import fcntl
import os
import re
import struct
import sys
import termios
from collections.abc import Iterable

import pyte

from outrider.base.errors import ToolError
from outrider.workspace.shell.capture import Capture

COLUMNS, ROWS = 120, 40
_REPLAYED = 2**17  # bytes; emulation is slow, and older output has long left the screen
# A program draws on the whole screen once it places the cursor or switches screens.
_DRAWS = re.compile(rb"\x1b\[(?:[\d;]*[Hf]|\d*A|\?1049h)")
# pyte fails on, or prints, the sequences by which programs probe a modern terminal.
_UNKNOWN = re.compile(
    rb"\x1b\[(?:[>=<][\d;]*|\?[\d;]*(?![\d;hl])|[\d;]*[ $%])[ -/]*[@-~]|\x1bP.*?\x1b\\"
)
_BACK_TO_LINES = b"\x1b[?1049l"
# Run inside the sandbox, which begins a session of its own. Without it Ctrl-C and /dev/tty fail.
_TAKE_CONTROL = """import fcntl, os, signal, sys, termios
if os.getsid(0) != os.getpid(): os.setsid()
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
for number in signal.SIGPIPE, signal.SIGXFSZ: signal.signal(number, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])"""
_KEYS = {"enter": "\r", "tab": "\t", "escape": "\x1b", "esc": "\x1b", "backspace": "\x7f"}
_KEYS |= {"space": " ", "delete": "\x1b[3~", "pageup": "\x1b[5~", "pagedown": "\x1b[6~"}
_CURSOR_KEYS = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_APPLICATION_KEYS = 1 << 5  # DECCKM, as pyte stores it


class _Screen(pyte.Screen):
    replies = ""

    def write_process_input(self, data: str) -> None:
        self.replies += data


class Tty:
    def __init__(self) -> None:
        # Their end stays open here too: were the last one to close, ours would fail to read.
        self.ours, self.theirs = os.openpty()
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        self._screen = _Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)
        self._fed = 0
        self._drawn = False

    @staticmethod
    def command(argv: list[str]) -> list[str]:
        return [sys.executable, "-I", "-S", "-c", _TAKE_CONTROL, *argv]

    def follow(self, output: Capture, *, answer: bool) -> None:
        """Catch up with `output`. Some programs wait to be told where the cursor is."""
        start, self._fed = max(self._fed, output.size - _REPLAYED), output.size
        data = output.read(start)
        _, left, after = data.rpartition(_BACK_TO_LINES)
        self._drawn = bool(_DRAWS.search(after)) or (self._drawn and not left)
        for piece in re.split(rb"(?=\x1b)", _UNKNOWN.sub(b"", data)):
            with contextlib.suppress(Exception):  # a sequence with the wrong arguments
                self._stream.feed(piece)
        replies, self._screen.replies = self._screen.replies, ""
        if replies and answer:
            with contextlib.suppress(BlockingIOError):
                os.write(self.ours, replies.encode())

    def screen(self) -> str | None:
        """None while the program only prints lines, which are better read as they came."""
        if not self._drawn:
            return None
        cursor, text = self._screen.cursor, "\n".join(r.rstrip() for r in self._screen.display)
        where = f"[The screen; the cursor is in row {cursor.y + 1}, column {cursor.x + 1}]"
        return f"{text.rstrip()}\n{where}"

    async def type(self, text: str, keys: Iterable[str]) -> None:
        pressed = "".join(map(self._key, keys))
        data = (text.replace("\r\n", "\n").replace("\n", "\r") + pressed).encode(errors="replace")
        for _ in range(100):
            with contextlib.suppress(BlockingIOError):
                while data:
                    data = data[os.write(self.ours, data) :]
                return
            await asyncio.sleep(0.05)
        raise ToolError(f"The program is not reading: the last {len(data)} bytes were not typed.")

    def _key(self, name: str) -> str:
        key = name.lower()
        if control := re.fullmatch(r"(?:c-|ctrl[-+]|\^)([a-z\[\]\\])", key):
            return chr(ord(control[1].upper()) - 64)
        if key in _CURSOR_KEYS:
            return (
                f"\x1b{'O' if _APPLICATION_KEYS in self._screen.mode else '['}{_CURSOR_KEYS[key]}"
            )
        if key not in _KEYS and len(name) != 1:
            known = ", ".join([*_KEYS, *_CURSOR_KEYS])
            raise ToolError(
                f"There is no key {name!r}. Use a character, C-c and so on, or: {known}."
            )
        return _KEYS.get(key, name)
