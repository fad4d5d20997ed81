"""Other tools' deny and ask rules, as rules of ours. What they allow opens nothing here."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from outrider.config.rules import Action, Rule, Target
from outrider.config.setup.files import Data, SettingsFile, listed, table

_WRITTEN = re.compile(r"([\w*.-]+)(?:\((.*)\))?", re.DOTALL)
_EDITS = ("edit", "write", "multiedit", "notebookedit", "patch", "apply_patch")
_TARGETS: dict[str, Target] = {
    "bash": "commands",
    "shell": "commands",
    "read": "reading",
    **dict.fromkeys(_EDITS, "editing"),
}
_EVERYTHING: dict[Target, str] = {"commands": "*", "reading": "//**", "editing": "//**"}
_ACTIONS: dict[str, Action] = {
    "allow": "allow",
    "true": "allow",
    "ask": "ask",
    "deny": "deny",
    "false": "deny",
}
_LOOSEST_FIRST = ("allow", "ask", "deny")
_OUTSIDE = "external_directory"


class Clause(NamedTuple):
    """One of opencode's rules. Of those that match, the last decides."""

    tool: str
    pattern: str
    action: Action


def file_rules(file: SettingsFile, cwd: Path) -> tuple[list[Rule], list[str]]:
    """The rules, and whatever was written as one and cannot be understood."""
    source = str(file.path)
    if file.dialect == "opencode":
        # `build` is the agent that people talk to there.
        lead = table(file.table("agent", "agents").get("build"))
        return opencode_rules([*clauses(file.data), *clauses(lead)], source), []
    rules: list[Rule] = []
    unread = []
    actions: tuple[Action, ...] = ("deny", "ask") if file.dialect == "claude" else ()
    for action in actions:
        for written in map(str, listed(file.table("permissions").get(action))):
            found = claude_rules(written, action, source, None if file.base == cwd else file.base)
            rules += found
            unread += [] if found else [written]
    return rules, unread


def claude_rules(written: str, action: Action, source: str, base: Path | None = None) -> list[Rule]:
    """For `Tool` or `Tool(what)`. `base` is where `/path` starts, if not at the project."""
    if not (parts := _WRITTEN.fullmatch(written.strip())):
        return []
    tool, what = parts[1], (parts[2] or "*").strip()
    if not (target := _TARGETS.get(tool.lower())):
        return [Rule(action, "tools", f"{tool}({what})", source)]
    if what == "*":
        return [Rule(action, target, _EVERYTHING[target], source)]
    if target == "commands":
        if re.match(r"(run_in_background|timeout|description) *:", what):
            return [Rule(action, "tools", f"Bash({what})", source)]
        return [Rule(action, target, re.sub(r":\*$", " *", what), source)]
    targets: list[Target] = [target]
    if (target, action) == ("reading", "deny"):
        targets.append("editing")
    return [Rule(action, each, _claude_path(what, base), source) for each in targets]


def _claude_path(pattern: str, base: Path | None) -> str:
    if pattern.startswith(("//", "~/")):
        return pattern
    if pattern.startswith("/"):
        return f"/{base}{pattern}" if base else pattern
    pattern = pattern.removeprefix("./")
    return f"**/{pattern}" if re.fullmatch(r"[^/*]+/\*\*", pattern) else pattern


def clauses(settings: Data) -> Iterator[Clause]:
    """From `tools`, `permission` and the list of `permissions` that replaced them."""

    def clause(tool: object, pattern: object, action: object) -> Clause:
        return Clause(str(tool), str(pattern), _ACTIONS.get(str(action).lower(), "deny"))

    for key in ("tools", "permission"):
        given = settings.get(key)
        whole = key == "permission" and isinstance(given, str) and given
        for tool, rule in ({"*": given} if whole else table(given)).items():
            for pattern, action in (rule if isinstance(rule, dict) else {"*": rule}).items():
                yield clause(tool, pattern, action)
    for rule in map(table, listed(settings.get("permissions"))):
        if "action" in rule:
            yield clause(rule["action"], rule.get("resource", "*"), rule.get("effect"))


def opencode_rules(given: Iterable[Clause], source: str) -> list[Rule]:
    """A later, looser clause becomes an exception to the earlier ones of the same file."""
    spelled = [(clause.action, *each) for clause in given for each in _spell_out(clause)]
    rules = []
    for place, (action, target, pattern, unless) in enumerate(spelled):
        looser = _LOOSEST_FIRST[: _LOOSEST_FIRST.index(action)]
        later = [p for a, t, p, _ in spelled[place + 1 :] if t == target and a in looser]
        if looser and not {pattern, _EVERYTHING.get(target, "*(*)")} & set(later):
            rules.append(Rule(action, target, pattern, source, (*unless, *later)))
    return list(dict.fromkeys(rules))


def _spell_out(clause: Clause) -> Iterator[tuple[Target, str, tuple[str, ...]]]:
    tool, pattern = clause.tool.lower(), clause.pattern
    if tool == _OUTSIDE:
        inside = ("/**", f"/{Path(tempfile.gettempdir()).resolve()}/outrider-*/**")
        if (pattern, clause.action) != ("*", "allow"):  # which says nothing about the inside
            yield "reading", _opencode_path(pattern), inside
            yield "editing", _opencode_path(pattern), inside
        return
    for target in dict.fromkeys(t for name, t in _TARGETS.items() if fnmatchcase(name, tool)):
        yield target, pattern if target == "commands" else _opencode_path(pattern), ()
    if tool not in _TARGETS and tool != "doom_loop":
        yield "tools", f"{clause.tool}({pattern})", ()


def _opencode_path(pattern: str) -> str:
    """There `*` crosses folders."""
    if not pattern.strip("*"):
        return "//**"
    pattern = re.sub(r"^\$HOME", "~", pattern.removeprefix("./"))
    *folders, name = ("**" if part == "*" else part for part in pattern.split("/"))
    deeper = ["**"] * (name.startswith("*") and name != "**" and folders[-1:] not in ([], ["**"]))
    return "/" * pattern.startswith("/") + "/".join([*folders, *deeper, name])
