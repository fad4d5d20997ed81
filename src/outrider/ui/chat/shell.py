"""`!line`: the user's own command, in their own shell, outside the sandbox."""

import asyncio
import os
import sys

from outrider.base.errors import UsageError
from outrider.base.phrases import fenced
from outrider.runtime.client.attachments import without_secrets
from outrider.ui.chat.chat import TerminalChat
from outrider.workspace.reading.lines import as_displayed

KEPT = 16_000  # bytes of its output, from the end, for the model


async def run(chat: TerminalChat, line: str) -> None:
    private, link = line.startswith("!!"), chat.talk.link
    if not (command := line[1 + private :].strip()):
        raise UsageError("Give a command after the mark, as in: !git status")
    chat.out.user(line)
    output = bytearray()
    async with chat.screen.aside():
        code = await _execute(command, str(link.cwd), None if private else output)
    facts = [
        f"exit code {code}" * bool(code),
        "the model sees this with your next message" * (not private),
    ]
    if said := " · ".join(filter(None, facts)):
        chat.out.note(said, "dim")
    if not private:
        # Hidden first and cut afterwards, so that no half of a key is left.
        text = without_secrets(
            f"$ {command}\n{as_displayed(output.decode(errors='replace'))}", link.cwd
        )
        text = f"$ {text[2:300]}\n[…]\n{text[-KEPT:]}" if text[KEPT:] else text
        link.request.attached = [
            *link.request.attached,
            f"I ran this, with exit code {code}:\n{fenced(text)}",
        ]
    chat.talk.refresh()


async def _execute(command: str, cwd: str, kept: bytearray | None) -> int:
    """Without `kept` it has the terminal to itself, as an editor or a pager needs."""
    argv = (os.environ.get("SHELL") or "/bin/sh", "-c", command)
    ours, theirs = (None, None) if kept is None else os.pipe()
    loop = asyncio.get_running_loop()

    def relay() -> None:
        assert ours is not None and kept is not None
        try:
            chunk = os.read(ours, 2**20)
        except BlockingIOError:
            return
        kept[:] = (kept + chunk)[-4 * KEPT :]
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()

    if ours is not None:
        os.set_blocking(ours, False)
        loop.add_reader(ours, relay)
    try:
        process = await asyncio.create_subprocess_exec(*argv, cwd=cwd, stdout=theirs, stderr=theirs)
        try:
            return await process.wait()  # not for its output's end, which `server &` never gives
        except asyncio.CancelledError:
            process.terminate()
            raise
    finally:
        if ours is not None and theirs is not None:
            loop.remove_reader(ours)
            relay()
            os.close(ours)
            os.close(theirs)
            if kept and not kept.endswith(b"\n"):
                print(flush=True)
