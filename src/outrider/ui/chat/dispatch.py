"""Decides what each entered line is: a message, a command, or a line for the user's shell."""

import contextlib
import difflib
import os
import sys

from outrider.base.errors import OutriderError, UsageError, describe
from outrider.core.results import CommandInfo, RunRequest
from outrider.core.store.store import Store
from outrider.runtime.client.pool import Pool
from outrider.ui.chat import attempts, models, sessions, shell
from outrider.ui.chat.chat import ChatCommand, TerminalChat
from outrider.ui.chat.draft import Choice
from outrider.ui.chat.paint import hanging, joined, row
from outrider.ui.chat.screen import UNFOLD, Screen
from outrider.ui.chat.suggestions import Suggestions
from outrider.ui.cli.text import one_line

KEYS = {
    "Enter": "Send. During a turn, steer it at its next step",
    "Ctrl-J": "A new line; also Alt-Enter, or \\ then Enter",
    "Esc": "Stop the turn, and keep what is typed",
    "Tab": "Complete a /command or an @file",
    "↑ ↓ Ctrl-R": "Recall and search earlier messages",
    "Ctrl-O": "Unfold a tool call",
    "Ctrl-G": "Write the message in $EDITOR",
    "!line": "Run it in your shell, and show the model with your next message",
    "!!line": "Run it in your shell, privately",
    "Ctrl-Z": "Back to your shell until `fg`",
    "Ctrl-D": "Leave",
}


async def serve(screen: Screen, pool: Pool, request: RunRequest) -> None:
    chat = TerminalChat(screen, pool, request)
    cwd = chat.talk.link.cwd
    screen.draft.suggest = Suggestions(cwd, lambda: _listed(chat), screen.refresh_suggestions)
    try:
        await models.require_key(chat)
        await chat.talk.show()
        while True:
            line = await screen.entered.get()
            try:
                await _handle(chat, line)
            except (OutriderError, OSError) as error:
                chat.out.error(describe(error))
                if not line.startswith(("/", "!")):
                    screen.draft.put_back([line])
    finally:
        chat.talk.detach()
        _farewell(chat.talk.link.id)


def _farewell(session: str) -> None:
    with Store() as store, contextlib.suppress(OSError):
        if store.history.get(session):
            print(f"To go on: outrider chat --resume {session}", file=sys.stderr)


async def _handle(chat: TerminalChat, line: str) -> None:
    first, *rest = line.split(maxsplit=1)
    if line.startswith("!") and not line.startswith("!["):  # which is a picture in Markdown
        await shell.run(chat, chat.screen.draft.unfolded(line).strip())
        return
    # "/tmp is full" and "/src/app.py fails" are messages.
    name = first[1:].lower()
    if first.startswith("/") and "/" not in name:
        theirs = any(command.name == name for command in chat.talk.commands)
        if own := OWN.get(name if theirs else _ALSO.get(name, name)):
            await own.run(chat, "".join(rest).strip())
            return
        if not name or not os.path.exists(first):  # noqa: PTH110  it may be too long for a name
            await _require_command(chat, name)
    if await models.require_key(chat):
        chat.talk.say(line)
    else:
        chat.screen.draft.put_back([line])


async def _require_command(chat: TerminalChat, name: str) -> None:
    if name not in (command.name for command in chat.talk.commands):
        await chat.talk.list_commands()  # its file may be new
    known = [command.name for command in _listed(chat)]
    if name not in known:
        near = [other for other in known if name and other.startswith(name)]
        near = list(dict.fromkeys(near + difflib.get_close_matches(name, known)))[:3]
        meant = f"Did you mean {' or '.join(f'/{other}' for other in near)}? " if near else ""
        raise UsageError(f"There is no command /{name[:60]}. {meant}/help lists them.")


def _listed(chat: TerminalChat) -> list[CommandInfo]:
    own = [CommandInfo(c.name, c.description, c.hint) for c in OWN.values()]
    return own + [command for command in chat.talk.commands if command.name not in OWN]


async def _help(chat: TerminalChat, _: str) -> None:
    await chat.talk.list_commands()
    width, commands = chat.screen.width, sorted(_listed(chat), key=lambda command: command.name)
    column = min(20, max(len(command.name) for command in commands) + 2)
    lines = []
    for command in commands:
        about = one_line(command.description, 200)
        lines += row(width, (f"  {'/' + command.name:<{column}} ", "cyan"), about)
    lines.append("")
    for key, meaning in KEYS.items():
        lines += hanging(width, joined((f"  {key:<{column}} ", "bold")), meaning)
    chat.out.block(lines)


async def _tools(chat: TerminalChat, _: str) -> None:
    calls = list(reversed(chat.out.calls))
    if not calls:
        raise UsageError("No tool has been called yet.")
    choices = [
        Choice(str(number), f"{call.name} {call.subject}", call.role, call.output)
        for number, call in enumerate(calls)
    ]
    if (picked := await chat.pick("Unfold a tool call", choices)) is not None:
        chat.out.unfold(calls[int(picked)])


async def _exit(chat: TerminalChat, _: str) -> None:
    chat.screen.leave()


OWN = {
    command.name: command
    for command in (
        ChatCommand("help", "List the commands and keys", _help),
        *models.COMMANDS,
        *sessions.COMMANDS,
        attempts.COMMAND,
        ChatCommand(UNFOLD[1:], "Unfold a tool call (Ctrl-O)", _tools),
        ChatCommand("exit", "Leave (Ctrl-D)", _exit),
    )
}
_ALSO = {"quit": "exit", "new": "clear", "?": "help"}
