"""The foot of the terminal: a live area, the prompt, and a menu or the status line.

What is finished is printed above it once, and is the terminal's own from then on.
"""

import asyncio
import contextlib
import os
import select
import signal
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path

from prompt_toolkit.application import in_terminal
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples, to_formatted_text
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.containers import ConditionalContainer
from prompt_toolkit.layout.dimension import Dimension
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor, PasswordProcessor
from prompt_toolkit.output import ColorDepth

from outrider.ui.chat.draft import Choice, MessageDraft
from outrider.ui.chat.frames import Foot, Frames, size
from outrider.ui.chat.menu import Menu, fit
from outrider.ui.cli.text import one_line

Lines = list[str]  # each ready for the terminal, colours included
UNFOLD = "/tools"
_FRAME = 0.02  # seconds between two frames while a reply streams in
_SHIFT_ENTER = ("\x1b[13;2u", "\x1b[27;2;13~")


class Screen:
    """It takes keys from the start. The conversation, loaded later, fills in the callables."""

    def __init__(self, history: Path) -> None:
        self.draft = MessageDraft(history)
        self.entered: asyncio.Queue[str] = asyncio.Queue()
        self.live: Callable[[int], Lines] = lambda width: [""]
        self.status: Callable[[int], Lines] = lambda width: ["\x1b[2mStarting\x1b[0m"]
        self.interrupt: Callable[[], bool] = lambda: False  # whether there was anything to stop
        self.working: Callable[[], bool] = lambda: False
        self.placeholder = "Say what to do. / for commands, @ for files, ! for your shell"
        self._unprinted: Lines = []
        self._live: Lines = []  # as in the latest frame
        self._menu: Menu | None = None
        self._answer: asyncio.Future[str | None] | None = None
        self._asking = asyncio.Lock()
        self._lent = False
        self._kept = ""  # the draft, while a picker has the prompt
        self._begun = False  # the draft is older than the approval that is being asked
        self._leaving = False  # Ctrl-C has been pressed once on an empty prompt
        self._output = Frames(sys.stdout, size, os.environ.get("TERM"), enable_cpr=False)
        self.app = Foot(
            Layout(self._layout()),
            key_bindings=self._keys(),
            output=self._output,
            color_depth=ColorDepth.DEPTH_1_BIT
            if os.environ.get("NO_COLOR")
            else ColorDepth.DEPTH_4_BIT,
            erase_when_done=True,
            max_render_postpone_time=0.05,  # a message is sent before it is drawn
            before_render=self._begin_frame,
            after_render=self._end_frame,
        )
        self.app.ttimeoutlen = self.app.timeoutlen = 0.05  # so that Esc acts at once
        self.draft.buffer.on_text_changed += lambda _: self._typed()
        ANSI_SEQUENCES.update(dict.fromkeys(_SHIFT_ENTER, Keys.ControlJ))

    @property
    def width(self) -> int:
        return size().columns

    @property
    def asking(self) -> bool:
        return self._answer is not None

    def print(self, lines: Iterable[str]) -> None:
        self._unprinted += lines
        self.app.invalidate()

    def leave(self) -> None:
        if self.app.is_running and not self.app.is_done:
            self.app.exit()

    async def ask(self, menu: Menu) -> str | None:
        """A choice's value or the user's own words. None if they pressed Esc."""
        async with self._asking:
            # Half a message stays where it is for a question, of which it may be the answer.
            # It never answers an approval, which its writer had not seen.
            self._begun = menu.approval and bool(self.draft.buffer.text)
            self._kept = "" if menu.kind == "question" else self.draft.take(remember=False)
            self._menu, self._answer = menu, asyncio.get_running_loop().create_future()
            self.app.invalidate()
            try:
                return await self._answer
            finally:
                self._settle(None)

    @contextlib.asynccontextmanager
    async def aside(self) -> AsyncIterator[None]:
        """Lend the terminal to another program."""
        async with in_terminal():
            self._write_unprinted()
            self._output.flush()
            self._lent = True
            try:
                yield
            finally:
                self._lent = False
                self.catch_up()

    def catch_up(self) -> None:
        """Take lines that were entered before we listened. Later, their Enter reads as Ctrl-J."""
        ahead = b""
        with contextlib.suppress(OSError):
            while select.select([sys.stdin], [], [], 0)[0] and (line := os.read(0, 4096)):
                ahead += line
        if text := ahead.decode(sys.stdin.encoding, "replace").strip():
            self.entered.put_nowait(text)

    def refresh_suggestions(self) -> None:
        if not self.asking:
            browsing = self.draft.buffer.working_index < len(self.draft.buffer._working_lines) - 1
            choices = [] if browsing else self.draft.suggestions()
            self._menu = Menu("suggestions", choices, hint="Tab completes") if choices else None
            self.app.invalidate()

    def _typed(self) -> None:
        self._leaving = False
        self._begun &= bool(self.draft.buffer.text)
        if self._menu and self.asking and not self._begun:
            self._menu.typed(self.draft.buffer.text)
        self.refresh_suggestions()

    def _begin_frame(self, _: object) -> None:
        self._output.holding = True
        before, self._live = self._live, self._live_lines()
        # tmux wraps a row as far as it was ever written, so none is left with a blanked end.
        shrunk = len(before) != len(self._live) or any(
            len(now) < len(then) for now, then in zip(self._live, before, strict=True)
        )
        if self._unprinted or shrunk or self.app.resized:
            self.app.rub_out()
            self._write_unprinted()

    def _end_frame(self, _: object) -> None:
        self._output.holding = False
        self._output.flush()
        self.app.min_redraw_interval = _FRAME if self.working() else None  # a key shows at once

    def _write_unprinted(self) -> None:
        lines, self._unprinted = self._unprinted, []
        self._output.write_raw("".join(f"{line}\r\n" for line in lines))

    def _layout(self) -> HSplit:
        buffer = self.draft.buffer
        secret = Condition(lambda: self._menu is not None and self._menu.kind == "secret")
        empty = Condition(lambda: not buffer.text and not self.asking)
        placeholder = AfterInput(lambda: fit(self.placeholder, self.width - 4), "dim")
        processors = [
            ConditionalProcessor(PasswordProcessor(), secret),
            ConditionalProcessor(placeholder, empty),
        ]
        prompt = Window(
            BufferControl(buffer, input_processors=[*processors]),
            height=lambda: Dimension(min=1, max=max(1, size().rows // 3)),
            get_line_prefix=lambda line, wraps: [
                ("bold fg:ansicyan", "  " if line or wraps else "› ")
            ],
            wrap_lines=True,
            dont_extend_height=True,
        )
        # Under the cursor: a full line above it would wrap on a resize, and stay behind.
        rule = Window(char="─", height=1, style="dim")
        title = ConditionalContainer(
            Window(FormattedTextControl(self._title), wrap_lines=True, dont_extend_height=True),
            Condition(lambda: self._menu is not None and bool(self._menu.title)),
        )
        above, below = (
            Window(FormattedTextControl(part), dont_extend_height=True)
            for part in (self._above, self._below)
        )
        return HSplit([above, title, prompt, rule, below])

    def _title(self) -> StyleAndTextTuples:
        return [("bold", one_line(self._menu.title, 200))] if self._menu else []

    def _live_lines(self) -> Lines:
        rows, columns = size()
        room = max(1, rows - (16 if self._menu else 6) - self.draft.buffer.document.line_count)
        return self.live(columns)[-room:]

    def _above(self) -> StyleAndTextTuples:
        return to_formatted_text(ANSI("\n".join(self._live)))

    def _below(self) -> StyleAndTextTuples:
        rows, columns = size()
        if self._leaving:
            return [("fg:ansiyellow", "Press Ctrl-C again to leave.")]
        if self._menu is None:
            return to_formatted_text(ANSI("\n".join(self.status(columns))))
        lines = self._menu.lines(columns, rows - 8)
        return [piece for line in lines for piece in (("", "\n"), *line)][1:]

    def _keys(self) -> KeyBindings:
        keys, draft = KeyBindings(), self.draft
        choosing = Condition(lambda: self._menu is not None and bool(self._menu.shown))
        empty = Condition(lambda: not draft.buffer.text)

        def bind(action: Callable[[], object], *names: str, when: Condition | bool = True) -> None:
            def handle(_: KeyPressEvent) -> None:
                action()

            for name in names:
                keys.add(*name.split(), filter=when)(handle)

        bind(self._enter, "enter")
        bind(lambda: draft.buffer.insert_text("\n"), "c-j", "escape enter")
        bind(self._escape, "escape")
        bind(self._cancel, "c-c")
        bind(self.leave, "c-d", when=empty)
        bind(draft.rub_out, "backspace")
        bind(draft.edit_outside, "c-g")
        bind(self._unfold, "c-o")
        bind(self._tab, "tab")
        bind(lambda: self.app.create_background_task(self._suspend()), "c-z")
        bind(lambda: self.app.create_background_task(self._recall()), "c-r")
        bind(lambda: self._move(-1), "up", "c-p", "s-tab", when=choosing)
        bind(lambda: self._move(1), "down", "c-n", when=choosing)
        keys.add(Keys.BracketedPaste)(lambda event: draft.paste(event.data))
        return keys

    def _enter(self) -> None:
        menu, buffer = self._menu, self.draft.buffer
        chosen = menu.current if menu else None
        if buffer.document.text_before_cursor.endswith("\\") and not chosen:
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif menu and self.asking:
            self._answer_with(menu, chosen)
        elif chosen:
            self.draft.complete(chosen)
        elif buffer.text.strip():
            self.entered.put_nowait(self.draft.take())

    def _answer_with(self, menu: Menu, chosen: Choice | None) -> None:
        text = self.draft.buffer.text.strip()
        begun = self._begun and bool(text)
        if chosen:
            numbered = menu.selected is not None and text == str(menu.selected + 1)
            if not begun and (numbered or menu.approval):
                text = self.draft.unfolded(self.draft.take(remember=False)).strip()
            words = text if menu.approval and not (numbered or begun) else ""
            self._settle(f"{chosen.value}\n{words}" if words else chosen.value)
        elif begun:
            self.entered.put_nowait(self.draft.take())
        elif text and menu.kind != "picker":
            self._settle(self.draft.unfolded(self.draft.take(remember=False)).strip())

    def _settle(self, answer: str | None) -> None:
        """At once, as the keys that follow may have arrived together with this one."""
        menu, waiting = self._menu, self._answer
        if menu is None or waiting is None:
            return
        self._menu = self._answer = None
        if menu.kind != "question":
            self.draft.take(remember=False)
            self.draft.set(self._kept)
        if not waiting.done():
            waiting.set_result(answer)
        self.app.invalidate()

    def _move(self, by: int) -> None:
        if self._menu:
            self._menu.move(by)

    def _tab(self) -> None:
        if self._menu and self._menu.kind == "suggestions":
            self.draft.complete(self._menu.current or self._menu.shown[0])
        else:
            self._move(1)

    async def _recall(self) -> None:
        if self.asking:
            self._move(1)
            self.app.invalidate()
            return
        sent = dict.fromkeys(reversed(self.draft.buffer.history.get_strings()))
        hint = "Type to search · Enter takes it · Esc closes" if sent else "None yet · Esc closes"
        menu = Menu("picker", [Choice(text) for text in sent], "Earlier messages", hint, 0)
        if picked := await self.ask(menu):
            self.draft.put_back([picked])

    async def _suspend(self) -> None:
        if self.working():
            self.print(["", "The agents go on working. `fg` comes back, and Esc then stops them."])
        async with self.aside():
            os.killpg(0, signal.SIGTSTP)

    def _unfold(self) -> None:
        if not self.asking:
            self.entered.put_nowait(UNFOLD)

    def _escape(self) -> bool:
        """Whether there was anything to close or to stop."""
        menu = self._menu
        if menu is None or menu.kind == "question":
            return self.interrupt()
        if menu.kind == "suggestions":
            self._menu = None
        self._settle(None)
        return True

    def signalled(self) -> None:
        """While another program has the terminal, Ctrl-C is for that program."""
        if not self._lent:
            self._cancel()

    def _cancel(self) -> None:
        """Ctrl-C closes a menu, or stops the turn, or clears the prompt, or else leaves."""
        if self._escape():
            return
        if self.draft.buffer.text:
            self.draft.take()
        elif self._leaving:
            self.leave()
        else:
            self._leaving = True
