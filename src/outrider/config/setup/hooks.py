"""Hooks as they are written: in Claude Code's settings, or under [hooks] in config.toml."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from outrider.config.catalog.files import FileUse
from outrider.config.schema import HookEvent, HookSettings
from outrider.config.setup.files import Data, SettingsFile, listed, table

SECONDS = {"UserPromptSubmit": 30, "SessionEnd": 2}
USUAL_SECONDS, MAX_SECONDS = 600, 3600
_NAMES = re.compile(r"[\w ,|-]+")


@dataclass(frozen=True)
class Hook:
    event: str
    matcher: str
    command: str
    timeout: float
    path: Path  # of the file that sets it
    base: Path | None  # the project's folder that it belongs to; None for the user's own
    args: tuple[str, ...] | None = None  # with these, `command` is a program and no shell runs
    condition: str = ""  # a permission rule, such as `Bash(git *)`
    background: bool = False
    env: tuple[tuple[str, str], ...] = ()
    unconfined: bool = False  # the user's `unconfined_hooks` names it

    @property
    def line(self) -> str:
        return self.command if self.args is None else shlex.join([self.command, *self.args])

    @property
    def title(self) -> str:
        return f"{self.event} hook"

    @property
    def shown(self) -> str:
        when = "".join(f" for {text}" for text in (self.matcher, self.condition) if text)
        given = "".join(f"\n  with {name}={value}" for name, value in self.env)
        return f"{self.title}{when}{', outside the sandbox' * self.unconfined}: {self.line}{given}"

    def named_in(self, patterns: list[str]) -> bool:
        expressions = (".*".join(map(re.escape, each.strip().split("*"))) for each in patterns)
        return any(re.fullmatch(each, self.line.strip(), re.DOTALL) for each in expressions)

    def matches(self, names: list[str]) -> bool:
        if self.matcher in ("", "*") or not names:
            return True
        if _NAMES.fullmatch(self.matcher):
            return any(name.strip() in names for name in re.split(r"[|,]", self.matcher))
        return any(re.search(self.matcher, name) for name in names)


def from_config(
    tables: Mapping[str, HookSettings], path: Path, base: Path | None
) -> Iterator[Hook | FileUse]:
    for each in tables.values():
        handler = {"command": each.command, "timeout": each.timeout}
        yield _hook(each.event, each.matcher, handler, path, base, {})


def from_claude(file: SettingsFile, cwd: Path) -> Iterator[Hook | FileUse]:
    base = None if file.own else file.base if file.source.repository else cwd
    if not isinstance(file.data.get("hooks", {}), dict):
        yield FileUse(file.path, "unsupported", "`hooks` must be a table of events.", loud=True)
    for event, groups in file.table("hooks").items():
        for group in listed(groups):
            handlers = listed(table(group).get("hooks", [None]))
            for handler in map(table, handlers):
                matcher = str(table(group).get("matcher") or "")
                yield _hook(event, matcher, handler, file.path, base, file.table("env"))


def _hook(
    event: str, matcher: str, handler: Data, path: Path, base: Path | None, env: Data
) -> Hook | FileUse:
    if problem := _problem(event, matcher, handler):
        # A guard that does not run is worth a warning in every session.
        loud = event == "PreToolUse"
        return FileUse(path, "unsupported", f"A {event[:40]} hook does not run: {problem}.", loud)
    seconds = handler.get("timeout")
    if not isinstance(seconds, int | float) or not seconds > 0:
        seconds = SECONDS.get(event, USUAL_SECONDS)
    return Hook(
        event,
        matcher,
        handler["command"],
        min(seconds, MAX_SECONDS),
        path,
        base,
        tuple(map(str, listed(handler["args"]))) if "args" in handler else None,
        str(handler.get("if") or ""),
        bool(handler.get("async") or handler.get("asyncRewake")),
        tuple((name, str(value)) for name, value in env.items()),
    )


def _problem(event: str, matcher: str, handler: Data) -> str:
    if event not in get_args(HookEvent):
        return "Outrider has no such event"
    if (kind := handler.get("type", "command")) != "command":
        return f"its type is {str(kind)[:40]}, and only commands are supported"
    if not isinstance(handler.get("command"), str) or not handler["command"].strip():
        return 'it needs the shape {"hooks": [{"type": "command", "command": "…"}]}'
    if handler.get("shell") == "powershell":
        return "it needs PowerShell"
    try:
        re.compile("" if matcher == "*" else matcher)
    except (re.error, RecursionError, OverflowError) as error:
        return f"its matcher is no regular expression ({error})"
    return ""
