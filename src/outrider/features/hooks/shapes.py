"""Outrider's tool calls under the names and shapes that Claude Code's hooks and rules expect."""

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

import msgspec

from outrider.base.errors import ToolError
from outrider.core import arguments
from outrider.core.tool import Call, ToolResult
from outrider.workspace.editing.change import Change

# Claude Code's name first, then others by which matchers and rules know the tool.
_NAMES = {
    "bash": ("Bash",),
    "read": ("Read",),
    "read_image": ("Read",),
    "edit": ("Edit", "MultiEdit"),
    "write": ("Write",),
    "glob": ("Glob", "list"),
    "grep": ("Grep",),
    "web_fetch": ("WebFetch",),
    "web_search": ("WebSearch",),
    "task": ("Agent", "Task", "subagent"),
    "skill": ("Skill",),
    "lsp": ("LSP",),
    "todo_write": ("TodoWrite",),
    "ask_user_question": ("AskUserQuestion", "question"),
    "exit_plan_mode": ("ExitPlanMode",),
}
_KEYS = {
    "filePath": "file_path",
    "oldString": "old_string",
    "newString": "new_string",
    "replaceAll": "replace_all",
    "include": "glob",
}
_SUBJECTS = ("url", "subagent_type", "skill", "pattern", "query")


@dataclass
class Use:
    """One use of a tool. A patch of three files is three."""

    names: list[str]
    given: dict[str, Any]
    known: bool = True  # the other tools have it too, with these arguments

    def fits(self, rule: str) -> bool:
        """For a rule such as `WebFetch(domain:example.com)`, `Agent(explore)` or `mcp__db(*)`."""
        tool, _, what = rule.removesuffix(")").partition("(")
        tool, names = tool.lower(), [name.lower() for name in self.names]
        if not any(fnmatchcase(name, tool) or name.startswith(f"{tool}__") for name in names):
            return False
        subject = next((str(self.given[key]) for key in _SUBJECTS if key in self.given), "")
        key, colon, value = (part.strip() for part in what.partition(":"))
        if colon and key == "domain":
            return fnmatchcase(_host(subject), value.lower().rstrip("."))
        if colon and key in self.given:
            subject, what = str(self.given[key]), value
        return fnmatchcase(subject.lower(), what.lower().removesuffix(" *"))


def _host(url: str) -> str:
    try:
        return (urlsplit(url if "//" in url else f"//{url}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def of_call(call: Call) -> Use:
    name, given = call.tool.name, _proper(call)
    if name.startswith("mcp__"):
        return Use([name, name.removeprefix("mcp__").replace("__", "_", 1)], given)
    like = name
    if "task" in call.tool.groups and name != "task":
        like, given = "task", {"subagent_type": name} | given
    elif name == "str_replace_editor" and given.get("command") == "view":
        like, given = "read", {"filePath": given.get("path")}
    elif name == "skill":
        given = {"skill": given.get("name", "")} | given
    given = {_KEYS.get(key, key): value for key, value in given.items()}
    if isinstance(path := given.get("file_path"), str) and "\0" not in path:
        given["file_path"] = os.path.normpath(call.path(path))
    return Use([*_NAMES.get(like, ()), name], given, like in _NAMES and "edits" not in given)


def _proper(call: Call) -> dict[str, Any]:
    """As the tool will read them, so that no other spelling gets past a hook."""
    try:
        parsed = arguments.parse(call.tool.name, call.tool.args, call.arguments)
    except ToolError:
        return dict(call.arguments)
    found: dict[str, Any] = msgspec.to_builtins(parsed)
    if not isinstance(parsed, msgspec.Struct):
        return found
    remark = {key: call.arguments[key] for key in ("description",) if key in call.arguments}
    needed = ("oldString", "newString", "content")
    return remark | {k: v for k, v in found.items() if v or (k in needed and v is not None)}


def of_change(call: Call, change: Change) -> Use:
    """A patch's change to one file, as the `Write` or `Edit` that would make it."""
    path = os.path.normpath(change.path)
    old, new, blocks = change.compared
    if change.before is None:
        return Use(["Write", call.tool.name], {"file_path": path, "content": "".join(new)})
    before = "".join(old[blocks[0].start : blocks[-1].stop]) if blocks else ""
    after = "".join(new[blocks[0].new_start : blocks[-1].new_stop]) if blocks else ""
    given = {"file_path": path, "old_string": before, "new_string": after}
    return Use([*_NAMES["edit"], call.tool.name], given)


def to_arguments(call: Call, given: dict[str, Any]) -> dict[str, Any]:
    """A hook's `updatedInput`. The tools read Claude Code's spellings as they are."""
    return {"name": given["skill"]} if call.tool.name == "skill" and "skill" in given else given


def response(use: Use, result: ToolResult) -> dict[str, Any]:
    if use.names[0] == "Bash":
        code = result.ran.exit_code if result.ran else None
        return {"stdout": result.text, "stderr": "", "interrupted": False, "exit_code": code}
    path = {"filePath": use.given["file_path"]} if "file_path" in use.given else {}
    return path | {"success": not result.failed, "content": result.text}
