"""Drawing the foot of the terminal without flicker, and without leftovers after a resize."""

import contextlib
import os
import sys

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Size
from prompt_toolkit.output.vt100 import Vt100_Output

FRAME_BEGINS, FRAME_ENDS = "\x1b[?2026h", "\x1b[?2026l"  # synchronized output


def size() -> Size:
    try:
        columns, rows = os.get_terminal_size(sys.stdout.fileno())
    except OSError:
        columns = rows = 0
    return Size(rows or 24, columns or 80)


class Frames(Vt100_Output):
    """Rubbing out, printing and drawing again reach the terminal as one write, so none flickers.

    A long write is read in pieces, so its ends are marked, and terminals wait for all of it.
    """

    holding = False

    def flush(self) -> None:
        if self._buffer and not self.holding:
            self._buffer = [FRAME_BEGINS, *self._buffer, FRAME_ENDS]
            with contextlib.suppress(OSError):  # the terminal is gone, and its input will end too
                super().flush()


class Foot(Application[None]):
    def _on_resize(self) -> None:
        self.invalidate()  # a frame may come before the signal, so each one looks for itself

    @property
    def resized(self) -> bool:
        return self.renderer._last_size not in (None, size())

    def rub_out(self) -> None:
        self.output.cursor_up(self._rewrapped() if self.resized and _rewraps() else 0)
        self.renderer.erase()

    def _rewrapped(self) -> int:
        """The rows that the terminal has added above the cursor, by wrapping what was drawn."""
        drawn, cursor = self.renderer._last_screen, self.renderer._cursor_pos
        rows = (drawn.data_buffer[y] for y in range(cursor.y)) if drawn else ()
        ends = [max((x for x, cell in row.items() if cell.char != " "), default=0) for row in rows]
        return sum(end // size().columns for end in (*ends, cursor.x))


def _rewraps() -> bool:
    """xterm itself and the Linux console cut long lines instead."""
    own = os.environ.get("TERM", "").startswith(("tmux", "screen"))
    return own or not (os.environ.get("XTERM_VERSION") or os.environ.get("TERM") == "linux")
