"""Filling in a command's or skill's text: its arguments, `` !`command` `` and `@file`."""

import itertools
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import msgspec

from outrider.config.catalog.files import Source
from outrider.core.agent import Agent
from outrider.core.loop.calls import run_call
from outrider.core.messages import ToolEvent
from outrider.features.context.references import references, refusal

MAX_COMMANDS = MAX_FILES = 20
MILLISECONDS = 120_000

_SHELL = re.compile(r"^[ \t]*```!\n(?s:(.*?))\n[ \t]*```[ \t]*$|(?<!\S)!`([^`\n]+)`", re.MULTILINE)
_WORD = re.compile(r""""((?:\\.|[^"\\])*)"|'([^']*)'|(\S+)""")
_FROM_ZERO = re.compile(r"\$0(?![\d.,]\d|\d)|\$ARGUMENTS\[")
_call_ids = itertools.count(-1, -1)  # the host's are positive


class Arguments:
    """What the user typed after the command."""

    def __init__(self, typed: str, template: str, names: Sequence[str] = ()) -> None:
        self.typed, self._names = typed.strip(), list(names)
        found = _WORD.findall(self.typed)
        self.words: list[str] = [a.replace('\\"', '"') + b + c for a, b, c in found]
        # Claude Code now counts from $0, but it used to count from $1, as opencode does.
        self._first = 0 if _FROM_ZERO.search(template) else 1
        named = "".join(rf"|{re.escape(name)}\b" for name in names)
        self._placeholder = re.compile(
            rf"(\\?)\$(ARGUMENTS\[\d{{1,3}}\]|ARGUMENTS\b|\d(?![\d.,]\d|\d){named})"
        )
        self.used = any(not found[1] for found in self._placeholder.finditer(template))

    def _place(self, name: str) -> int:
        if name in self._names:
            return self._names.index(name)
        return int(name) - self._first if name.isdigit() else int(name[len("ARGUMENTS[") : -1])

    def _value(self, name: str) -> str | None:
        if name == "ARGUMENTS":
            return self.typed
        if (place := self._place(name)) < len(self.words):
            return self.words[place]
        return "" if name in self._names else None

    def in_text(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            given = None if found[1] else self._value(found[2])
            return f"${found[2]}" if given is None else given

        return self._placeholder.sub(value, text)

    def in_shell(self, command: str) -> str:
        """Each value goes in quoted, so that nothing the user typed is run as a command."""

        def value(found: re.Match[str]) -> str:
            quote, given = _open_quote(command[: found.start()]), self._value(found[2])
            if found[1] or (quote == "'" and found[2].isdigit()):  # as in awk '{print $1}'
                return found[0]
            if quote:
                return f"{quote}{shlex.quote(given or '')}{quote}"
            return shlex.join(self.words if found[2] == "ARGUMENTS" else [given] if given else [])

        return self._placeholder.sub(value, command)


def _open_quote(start: str) -> str:
    quote = ""
    for token in re.findall(r"""\\.|["']""", start):
        if token in ("'", '"') and quote in ("", token):
            quote = "" if quote else token
    return quote


async def expand(
    agent: Agent, template: str, source: Source, typed: str | None, names: Sequence[str] = ()
) -> str:
    """A template with no place for the arguments gets them at its end. `typed` may be None.

    Commands and files go through the agent's own tools, under its sandbox, rules and hooks.
    """
    root, arguments = agent.session.workspace.root, Arguments(typed or "", template, names)
    places = {"SKILL_DIR": source.path.parent, "PROJECT_DIR": root, "SESSION_ID": agent.session.id}
    for name, place in places.items():
        template = template.replace(f"${{CLAUDE_{name}}}", str(place))
    pieces, prose = _SHELL.split(template), []
    parts = []
    for count, at in enumerate(range(0, len(pieces), 3)):
        prose.append(pieces[at] if typed is None else arguments.in_text(pieces[at]))
        parts.append(prose[-1])
        if command := "".join(filter(None, pieces[at + 1 : at + 3])):
            if count < MAX_COMMANDS:
                line = f"(\n{arguments.in_shell(command)}\n)"  # so that `cd` and `exit` end here
                parts.append(await _call(agent, "bash", command=line, timeout=MILLISECONDS))
            else:
                parts.append(f"[Not run, as it comes after {MAX_COMMANDS} others: {command}]")
    if arguments.typed and not arguments.used:
        parts.append(f"\n\n{arguments.typed}")
    for path in itertools.islice(references("".join(prose), root, folders=True), MAX_FILES):
        parts.append(await _attached(agent, path, source))
    return "".join(parts).strip()


async def _attached(agent: Agent, path: Path, source: Source) -> str:
    workspace = agent.session.workspace
    name, top = workspace.name(path), source.repository
    if top and workspace.root != workspace.project:
        top = workspace.root
    if why := refusal(Source(path, top), folders=True):
        agent.warn(f"{source.path.name} names {name}, which is left out. {why}")
        return ""
    return f"\n\n{name}:\n{await _call(agent, 'read', filePath=str(path))}"


async def _call(agent: Agent, tool: str, **arguments: object) -> str:
    given = msgspec.json.encode(arguments).decode()
    event = ToolEvent(agent=agent.id, id=next(_call_ids), name=tool, arguments=given)
    return (await run_call(agent, event)).text
