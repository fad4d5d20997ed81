"""Completing `/commands` and `@files`, and finding the files that a message mentions."""

import asyncio
import contextlib
import heapq
import os
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from outrider.base.errors import OutriderError
from outrider.core.results import CommandInfo
from outrider.ui.chat.draft import Choice, last_word

MAX_FILES, SHOWN, FRESH = 100_000, 50, 10  # the last in seconds
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_MENTION = re.compile(r'(?<![\w@`])@(?:"([^"\n]+)"|([^\s，。；：！？、]+))')


class Suggestions:
    def __init__(
        self, cwd: Path, commands: Callable[[], Sequence[CommandInfo]], changed: Callable[[], None]
    ) -> None:
        self._cwd, self._commands, self._changed = cwd, commands, changed
        self._files: list[str] = []
        self._listing: asyncio.Task[None] | None = None
        self._listed = -float(FRESH)

    def __call__(self, before: str) -> list[Choice]:
        word = last_word(before)
        if word == before and word.startswith("/"):
            return self._for_command(word[1:].lower())
        return self._for_file(word[1:].lower()) if word.startswith("@") else []

    def _for_command(self, part: str) -> list[Choice]:
        found = [command for command in self._commands() if part in command.name]
        found.sort(key=lambda command: (command.name != part, not command.name.startswith(part)))
        return [Choice(f"/{c.name} ", f"/{c.name} {c.hint}", c.description) for c in found]

    def _for_file(self, part: str) -> list[Choice]:
        if time.monotonic() > self._listed + FRESH and not (
            self._listing and not self._listing.done()
        ):
            self._listing = asyncio.create_task(self._list())
        found = [name for name in self._files if part in name.lower()]
        if not found:  # its letters in order, as in `srprc` for src/prices.py
            letters = re.compile("".join(f"[^{c}]*+{c}" for c in map(re.escape, part)))
            found = [name for name in self._files if letters.match(name.lower())]

        def rank(name: str) -> tuple[bool, bool, int, str]:
            own = name.lower().rpartition("/")[2]
            return not own.startswith(part), part not in own, len(name), name

        best = heapq.nsmallest(SHOWN, found, key=rank)
        return [Choice(f'@"{name}" ' if " " in name else f"@{name} ", name) for name in best]

    async def _list(self) -> None:
        from outrider.workspace.reading.search import files_under

        files: list[str] = []
        with contextlib.suppress(OutriderError, OSError):
            async with contextlib.aclosing(files_under(self._cwd)) as names:
                async for name in names:
                    files.append(name.removeprefix("./"))
                    if len(files) == MAX_FILES:
                        break
        self._files, self._listed = files, time.monotonic()
        self._changed()


def mentioned(text: str, cwd: Path) -> list[Path]:
    """`@name` is a mention only where there is such a file, so `@decorator` stays a word."""
    found = []
    for quoted, bare in _MENTION.findall(text):
        names = [quoted] if quoted else [bare, bare.rstrip(".,;:!?)'\"")]
        paths = (cwd / os.path.expanduser(name) for name in names if "\0" not in name)  # noqa: PTH111
        found += list(filter(os.path.isfile, paths))[:1]
    # A pasted text must not be able to attach the user's other files. Screenshots lie anywhere.
    wanted = (p for p in found if p.resolve().is_relative_to(cwd) or p.suffix.lower() in _PICTURES)
    return list(dict.fromkeys(wanted))
