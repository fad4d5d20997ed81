"""What the user is typing: its history, its folded pastes, and what could complete it."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.history import FileHistory

FOLDED_LINES, FOLDED_CHARS = 10, 2000  # a longer paste stands as one word
_PASTE = re.compile(r"\[paste \d+: [\d,]+ (?:lines|characters)\]")


@dataclass(frozen=True)
class Choice:
    """One row of a menu. Among suggestions, `value` replaces the word at the cursor."""

    value: str
    label: str = ""
    about: str = ""
    preview: str = ""


class _History(FileHistory):
    def load_history_strings(self) -> Iterable[str]:
        try:
            return list(super().load_history_strings())
        except OSError:
            return []

    def store_string(self, string: str) -> None:
        from outrider.workspace.redact import redact

        if _PASTE.search(string):  # which would mean nothing to the next process
            return
        with contextlib.suppress(OSError):  # a full disk must not cost the message
            Path(os.fsdecode(self.filename)).parent.mkdir(0o700, parents=True, exist_ok=True)
            os.close(os.open(self.filename, os.O_CREAT | os.O_WRONLY, 0o600))
            super().store_string(redact(string))


class MessageDraft:
    def __init__(self, history: Path) -> None:
        self.buffer = Buffer(history=_History(history), multiline=True, tempfile_suffix=".md")
        self.suggest: Callable[[str], list[Choice]] = lambda before: []
        self._pastes: dict[str, str] = {}

    def paste(self, text: str) -> None:
        self.buffer.insert_text(self.folded(text.replace("\r\n", "\n").replace("\r", "\n")))

    def folded(self, text: str) -> str:
        lines = len(text.splitlines())
        if lines > FOLDED_LINES or len(text) > FOLDED_CHARS:
            size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
            name = f"[paste {len(self._pastes) + 1}: {size}]"
            self._pastes[name], text = text, name
        return text

    def rub_out(self) -> None:
        """A folded paste goes whole."""
        before = self.buffer.document.text_before_cursor
        folded = next((name for name in self._pastes if before.endswith(name)), " ")
        self.buffer.delete_before_cursor(len(folded))

    def unfolded(self, text: str) -> str:
        return _PASTE.sub(lambda found: self._pastes.get(found[0], found[0]), text)

    def take(self, *, remember: bool = True) -> str:
        """Empty it, and give what it held, still folded."""
        text = self.buffer.text = self.buffer.text.encode(errors="replace").decode()
        self.buffer.reset(append_to_history=remember)
        self.buffer.on_text_changed.fire()  # which `reset` does not
        return text

    def put_back(self, texts: Iterable[str]) -> None:
        """Before whatever has been typed since."""
        self.set("\n".join(filter(None, [*texts, self.buffer.text])))

    def set(self, text: str) -> None:
        self.buffer.text = text
        self.buffer.cursor_position = len(text)

    def suggestions(self) -> list[Choice]:
        return self.suggest(self.buffer.document.text_before_cursor)

    def complete(self, choice: Choice) -> None:
        self.buffer.delete_before_cursor(len(last_word(self.buffer.document.text_before_cursor)))
        self.buffer.insert_text(choice.value)

    def edit_outside(self) -> None:
        self.set(self.unfolded(self.buffer.text))
        self.buffer.open_in_editor()


def last_word(text: str) -> str:
    return re.split(r"\s", text[-500:])[-1]
