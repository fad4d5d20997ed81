"""A program on a pseudo-terminal, and the screen that a person would see."""

import signal
import time

import pexpect
import pyte
from world import COMMAND

ENTER, ESC, UP, DOWN, TAB = "\r", "\x1b", "\x1b[A", "\x1b[B", "\t"
CTRL_C, CTRL_D, CTRL_G, CTRL_J, CTRL_O = "\x03", "\x04", "\x07", "\n", "\x0f"
CTRL_R, CTRL_Z = "\x12", "\x1a"
PATIENCE = 90  # seconds
BEGIN, END = b"\x1b[?2026h", b"\x1b[?2026l"  # of a frame, which is shown whole or not at all


class _Screen(pyte.Screen):
    """Keeps the rows that scroll away. pyte knows no faint text, so `blink` stands for it."""

    def __init__(self, *size):
        super().__init__(*size)
        self.scrolled = []

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrolled.append(self.buffer[0].copy())
        super().index()

    def rewrap(self, columns):
        """As most terminals do when they get narrower. The screen must have rows to spare."""
        rows, y = [], self.cursor.y
        for number in range(self.lines):
            row = {x: cell for x, cell in self.buffer[number].items() if cell.data != " "}
            y = len(rows) + self.cursor.x // columns if number == self.cursor.y else y
            for start in range(0, max(row, default=0) + 1, columns):
                rows.append({x - start: c for x, c in row.items() if 0 <= x - start < columns})
        if len(rows) > self.lines:
            for number in range(self.lines):
                self.buffer[number].clear()
                self.buffer[number].update(rows[number])
            self.cursor.y, self.cursor.x = y, self.cursor.x % columns

    def select_graphic_rendition(self, *codes):
        super().select_graphic_rendition(*(5 if code == 2 else code for code in codes))


class Terminal:
    def __init__(self, world, *arguments, columns=100, rows=30, command=COMMAND):
        world.setenv(TERM="xterm-256color")
        self.screen, self.raw, self._shown = _Screen(columns, rows), b"", 0
        self._stream = pyte.ByteStream(self.screen)
        self.process = pexpect.spawn(
            command[0], [*command[1:], *arguments], cwd=world.project, dimensions=(rows, columns)
        )
        self.process.delaybeforesend = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.isalive():  # `close` gives it only a tenth of a second to die
            self.process.kill(signal.SIGKILL)
            self.process.wait()
        self.process.close()

    @property
    def rows(self):
        """The scrollback and the screen, each row a mapping from column to cell."""
        screen = self.screen
        return [*screen.scrolled, *(screen.buffer[y] for y in range(screen.lines))]

    @property
    def text(self):
        columns = range(self.screen.columns)
        lines = ("".join(row[x].data if x in row else " " for x in columns) for row in self.rows)
        return "\n".join(line.rstrip() for line in lines).rstrip()

    @property
    def prompt(self):
        """What stands in it, which is from the last mark to the rule."""
        return self.text.rpartition("\n─────")[0].rpartition("›")[2].strip()

    @property
    def foot(self):
        """The status line, or a menu. There is none while another program has the terminal."""
        _, rule, foot = self.text.rpartition("─────")
        return foot.strip() if rule else ""

    def cell(self, text):
        """The first cell of the last place where `text` stands."""
        lines = self.text.split("\n")
        y = max(number for number, line in enumerate(lines) if text in line)
        return self.rows[y][lines[y].index(text)]

    def until(self, wanted):
        """Wait for a text to show, or for a condition to hold."""
        holds = wanted if callable(wanted) else lambda: wanted in self.text
        deadline = time.monotonic() + PATIENCE
        while not holds():
            assert time.monotonic() < deadline, f"{wanted!r} never came:\n{self.text}"
            assert self._read() or holds(), f"It ended before {wanted!r}:\n{self.text}"

    def _read(self):
        try:
            self.raw += self.process.read_nonblocking(2**16, 0.05)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        begun = self.raw.rfind(BEGIN)
        whole = begun if begun > self.raw.rfind(END) else len(self.raw)
        self._stream.feed(self.raw[self._shown : whole])
        self._shown = max(self._shown, whole)
        return True

    def ready(self):
        self.until(lambda: "context" in self.foot)

    def idle(self):
        self.until(lambda: self.prompt.startswith("Say what to") and "Esc stops" not in self.text)

    def press(self, *keys):
        self.process.send("".join(keys).encode())

    def paste(self, text):
        self.press("\x1b[200~", text, "\x1b[201~")

    def say(self, text, until):
        """Enter a line, and wait for one more `until` than there was."""
        self.until(lambda: self.foot)
        before = self.text.count(until)
        self.press(text, ENTER)
        self.until(lambda: self.text.count(until) > before)

    def resize(self, columns, rows):
        self.screen.rewrap(columns)
        self.screen.resize(rows, columns)
        self.process.setwinsize(rows, columns)

    def hang_up(self):
        """As when its window is closed. Gives the exit code."""
        self.process.ptyproc.fileobj.close()
        return self.process.wait()

    def end(self):
        """Its exit code."""
        while self._read():
            pass
        return self.process.wait()
