"""Puts the prompt up first, and loads all else behind it."""

import asyncio
import contextlib
import importlib
import os
import re
import signal
import sys
from pathlib import Path

import xxhash

from outrider.base.errors import UsageError
from outrider.base.paths import home
from outrider.runtime.client.options import Options
from outrider.ui.chat.screen import Screen
from outrider.ui.cli.text import plain


def run_chat(
    task: str | None = None,
    directory: Path = Path(),
    options: Options | None = None,
    draft: str = "",
) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        raise UsageError('The chat needs a terminal. In a script, use: outrider run "Fix it"')
    return asyncio.run(_run(task, directory, options or Options(), draft))


def _banner(directory: Path) -> str:
    place = os.path.realpath(directory.expanduser())
    place = re.sub(rf"^{re.escape(str(Path.home()))}(?=/|$)", "~", place)
    return f"\x1b[1mOutrider\x1b[0m\x1b[2m · {plain(place)} · /help\x1b[0m"


async def _run(task: str | None, directory: Path, options: Options, draft: str) -> int:
    project = xxhash.xxh3_64_hexdigest(os.fsencode(os.path.realpath(directory.expanduser())))
    screen = Screen(home() / "private" / "prompts" / project)
    screen.print([_banner(directory)])
    if task:
        screen.entered.put_nowait(f" {task}")  # so that piped text is never a `!` line
    loop, drawn = asyncio.get_running_loop(), asyncio.Event()
    screen.app.after_render += lambda _: drawn.set()
    loop.add_signal_handler(signal.SIGINT, screen.signalled)
    for number in (signal.SIGHUP, signal.SIGTERM):
        loop.add_signal_handler(number, screen.leave)

    async def converse() -> None:
        await drawn.wait()
        screen.draft.buffer.insert_text(draft)
        sys.setswitchinterval(0.001)  # so that keys do not wait for the thread that imports
        try:
            await asyncio.to_thread(importlib.import_module, "outrider.runtime.client.pool")
            from outrider.ui.chat.launch import converse

            await converse(screen, directory, options)
        finally:
            screen.leave()

    talking = asyncio.create_task(converse())
    try:
        with contextlib.suppress(EOFError):  # the terminal is gone
            screen.catch_up()
            await screen.app.run_async(handle_sigint=False, set_exception_handler=False)
    finally:
        talking.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await talking
    return 0
