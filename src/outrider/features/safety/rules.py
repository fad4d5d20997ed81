"""Applies the user's rules for commands and paths, and asks before what undo cannot take back."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from outrider.base.errors import ToolError
from outrider.config.rules import Rule, Target, rules
from outrider.core import arguments
from outrider.core.agent import Agent
from outrider.core.approvals import Approval
from outrider.core.edits import shown_diff
from outrider.core.feature import Feature, RunTool
from outrider.core.results import Language
from outrider.core.tool import Call, ToolResult
from outrider.features.safety.command_patterns import (
    ParsedCommand,
    commands,
    may_mean,
    means,
    spells,
)
from outrider.features.safety.irreversible import why_irreversible
from outrider.features.safety.path_patterns import covers, named_by, unreadable
from outrider.features.setup.feature import Setup
from outrider.workspace.editing.change import Change
from outrider.workspace.sandbox import refusals
from outrider.workspace.sandbox.policy import Unreadable

_READERS = {"read", "read_image", "grep", "str_replace_editor", "edit", "hashline_edit", "lsp"}
_UNCHECKED = "so your rules cannot be checked"
_VERBS = {"reading": "read", "editing": "edit"}
_REASONS = ("justification", "description", "explanation", "reason")


class Objection(NamedTuple):
    act: str  # such as "run git push -f": what a lasting approval covers
    why: str
    refused: bool = False


def rules_for(agent: Agent) -> list[Rule]:
    """Those in config.toml, in other tools' settings, and in its own and its parents' roles."""
    session = agent.session
    if agent.parent:
        return [*rules_for(agent.parent), *agent.role.rules]
    theirs = session.feature(Setup).rules
    return [*rules(session.config, session.workspace.project), *theirs, *agent.role.rules]


def closed_to(agent: Agent, searched: Path) -> Callable[[Path], bool]:
    """The files that a search leaves out. Naming one asks or is refused before it gets here."""
    own = [rule for rule in rules_for(agent) if rule.target == "reading"]
    granted = agent.session.user.granted() if own else set()
    root = agent.session.workspace.root
    own = [rule for rule in own if not _applies(rule, searched, root)]

    def closed(path: Path) -> bool:
        found = _about_paths(agent, own, "reading", [path])
        return agent.session.workspace.closes(path) or any(
            objection.refused or objection.act not in granted for objection in found
        )

    return closed


class UserRules(Feature):
    def unreadable(self, agent: Agent) -> Iterable[Unreadable]:
        denied = (r for r in rules_for(agent) if (r.action, r.target) == ("deny", "reading"))
        return (unreadable(r.pattern, r.unless, self.session.workspace.root) for r in denied)

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        agent, name = call.agent, call.tool.name
        own = rules_for(agent)
        if for_tools := [rule for rule in own if rule.target == "tools"]:
            shown = msgspec.json.encode(call.arguments).decode()
            await _settle(call, _about_tool(for_tools, call), f"Use {name}?", shown, "text")
        if call.tool.args is dict or not (name in ("bash", "job") or (own and name in _READERS)):
            return await run()
        args = arguments.parse(name, call.tool.args, call.arguments)
        if name == "bash":
            cwd = call.path(args.workdir) if args.workdir else agent.terminal.cwd
            found = _about_line(agent, own, args.command, cwd)
            await _settle(call, found, "Run this command?", args.command, "bash")
        elif name == "job":  # it may be typed into a shell, or into anything else
            typed = _about_line(agent, own, args.input, agent.terminal.cwd) if args.input else ()
            found = (objection for objection in typed if not objection.why.endswith(_UNCHECKED))
            await _settle(call, found, "Type this into the running program?", args.input, "bash")
        elif given := getattr(args, "file_path", None) or getattr(args, "path", None):
            found = _about_paths(agent, own, "reading", [call.path(given)])
            await _settle(call, found, "Let the model read this?", given, "text")
        result, workspace = await run(), self.session.workspace
        if (
            own
            and name in ("bash", "job")
            and (path := refusals.take(workspace.scratch, "reading"))
        ):
            why = next((found.why for found in _about_paths(agent, own, "reading", [path])), None)
            result.add(
                f"[The user's rules close some files to commands, such as {workspace.name(path)}"
                f"{f': {why}' if why else ''}. Do not look for another way to read them. Tell the "
                "user if the task needs it.]"
            )
        return result

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        own, paths = rules_for(call.agent), [change.path for change in changes]
        moved = [change.path for change in changes if change.after is None]  # to be read there
        found = [
            *_about_paths(call.agent, own, "editing", paths),
            *_about_paths(call.agent, own, "reading", moved),
        ]
        if found:
            await _settle(call, found, "Make this change?", shown_diff(changes), "diff")


async def _settle(
    call: Call, objections: Iterable[Objection], question: str, detail: str, language: Language
) -> None:
    found = list(dict.fromkeys(objections))
    if refusal := next((objection for objection in found if objection.refused), None):
        raise ToolError(
            f"Nothing was done: you may not {refusal.act[:300]}, because {refusal.why}. "
            "Do not look for another way to do it. Tell the user if the task needs it."
        )
    if not found:
        return
    why = "; ".join(list(dict.fromkeys(objection.why for objection in found))[:3])
    reason = next((str(call.arguments[key]) for key in _REASONS if call.arguments.get(key)), "")
    acts = tuple(dict.fromkeys(objection.act for objection in found))
    approval = Approval(f"{question} It asks because {why}.", detail, language, reason, acts)
    decision = await call.session.user.approve(approval, call.agent)
    if not decision.answered:
        lifts = "commands.allow in their config.toml" if acts[0][:4] == "run " else "that rule"
        raise ToolError(
            f"Nothing was done: this needs the user's approval, because {why}, and nobody is "
            f"there to ask. Tell the user, who can do it themselves or change {lifts}."
        )
    if not decision:
        raise ToolError("Nothing was done: the user refused. Do not look for another way to do it.")


def _about_tool(own: list[Rule], call: Call) -> Iterator[Objection]:
    from outrider.features.hooks.shapes import of_call

    use = of_call(call)
    # A rule for every tool has rules of their own for these.
    apart = use.names[0] in ("Bash", "Read", "Edit", "Write")
    for rule in own if use.known else ():
        if apart and not rule.pattern.startswith("Bash("):
            continue
        if use.fits(rule.pattern) and not any(map(use.fits, rule.unless)):
            yield Objection(f"use {call.tool.name}", _because(rule), rule.action == "deny")


def _about_line(agent: Agent, own: list[Rule], line: str, cwd: Path) -> Iterator[Objection]:
    parsed = commands(line, cwd)
    for_commands = [rule for rule in own if rule.target == "commands"]
    found = parsed.found
    if parsed.doubt:  # whatever looks like a command counts as one
        pieces = (piece for piece in re.split(r"""[;&|\n()`"']""", line[:20_000]) if piece.strip())
        found = [*found, *(c for piece in pieces for c in commands(piece, cwd).found)]
        if any(rule.action != "allow" for rule in for_commands):
            yield Objection(f"run {line}", f"{parsed.doubt}, {_UNCHECKED}")
    for command in found:
        yield from _about_command(for_commands, command)
    if len(for_commands) < len(own):
        read, changed = parsed.read, parsed.written
        for reads, changes in (named_by(command, cwd) for command in found):
            read, changed = read + reads, changed + changes
        yield from _about_paths(agent, own, "reading", read)
        yield from _about_paths(agent, own, "editing", changed)


def _about_command(own: list[Rule], command: ParsedCommand) -> Iterator[Objection]:
    act, forms = f"run {command.text}", command.forms
    # `uv run pytest` is allowed as `pytest`, but `sudo pytest` is not.
    plain = [forms[0], [Path(command.call.words[0]).name, *command.call.words[1:]]]

    def allows(pattern: str) -> bool:
        return any(spells(pattern, form) for form in plain)

    allowing = [rule.pattern for rule in own if rule.action == "allow" and allows(rule.pattern)]
    for rule in own:
        if rule.action == "allow" or any(map(allows, rule.unless)):
            continue
        if rule.action == "ask" and any(_narrower(pattern, rule.pattern) for pattern in allowing):
            continue
        if any(means(rule.pattern, form) for form in forms):
            yield Objection(act, _because(rule), rule.action == "deny")
        elif any(may_mean(rule.pattern, form) for form in forms):
            yield Objection(act, f'it may turn out to match "{rule.pattern}" ({rule.source})')
    if not allowing and (why := next(filter(None, map(why_irreversible, forms)), "")):
        yield Objection(act, f"{why}, which undo cannot take back")


def _narrower(pattern: str, than: str) -> bool:
    return spells(than, pattern.split()) and not spells(pattern, than.split())


def _about_paths(
    agent: Agent, own: list[Rule], target: Target, paths: Iterable[Path]
) -> Iterator[Objection]:
    workspace = agent.session.workspace
    for path in dict.fromkeys(paths):
        for rule in own:
            if rule.target == target and _applies(rule, path, workspace.root):
                act = f"{_VERBS[target]} {workspace.name(Path(os.path.normpath(path)))}"
                yield Objection(act, _because(rule), rule.action == "deny")


def _applies(rule: Rule, path: Path, root: Path) -> bool:
    excepted = any(covers(pattern, path, root) for pattern in rule.unless)
    return rule.action != "allow" and not excepted and covers(rule.pattern, path, root)


def _because(rule: Rule) -> str:
    return f'it matches "{rule.pattern}" ({rule.source})'
