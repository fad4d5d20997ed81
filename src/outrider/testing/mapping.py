"""Express an abstract action with the tools a request offers, so one script drives any harness."""

import shlex
from pathlib import Path

from outrider.testing.actions import Abstract, Bash, Call, Edit, Grep, Json, Read, Write
from outrider.testing.request import Request

_PARAMETERS = {
    "command": ("command", "cmd"),
    "path": ("filePath", "file_path", "path"),
    "content": ("content", "file_text"),
    "old": ("oldString", "old_string", "old_str", "old_text", "oldText", "old"),
    "new": ("newString", "new_string", "new_str", "new_text", "newText", "new"),
    "pattern": ("pattern", "query"),
}
_TOOLS: dict[type, tuple[str, ...]] = {
    Bash: ("bash", "shell", "exec_command"),
    Read: ("read", "read_file"),
    Write: ("write", "write_file"),
    Edit: ("edit", "edit_file"),
    Grep: ("grep",),
}
_EDITOR_COMMANDS: dict[type, str] = {Read: "view", Write: "create", Edit: "str_replace"}


def _bind(tool: Json, values: dict[str, str]) -> Call | None:
    """Name `values` as the tool's schema does; other required strings get a short filler."""
    properties = tool["parameters"].get("properties", {})
    arguments: Json = {}
    for meaning, value in values.items():
        name = next((n for n in _PARAMETERS[meaning] if n in properties), None)
        if name is None:
            return None
        arguments[name] = value
    for name in tool["parameters"].get("required", []):
        if name not in arguments:
            if properties[name].get("type") != "string":
                return None
            arguments[name] = "Working on the task"
    return Call(tool["name"], arguments)


def _patch(edit: Edit, cwd: Path) -> str:
    """Codex edits through a command of its shell, which takes whole lines."""
    text = (cwd / edit.path).read_bytes().decode("utf-8-sig", "replace").replace("\r\n", "\n")
    before, found, after = text.partition(edit.old)
    head = before.rpartition("\n")[2] if found else ""
    tail = "" if found.endswith("\n") else after.partition("\n")[0]
    lines = [f"-{line}" for line in (head + edit.old + tail).splitlines()]
    lines += [f"+{line}" for line in (head + edit.new + tail).splitlines()]
    patch = ["*** Begin Patch", f"*** Update File: {edit.path}", "@@", *lines, "*** End Patch"]
    return "\n".join(["apply_patch <<'PATCH'", *patch, "PATCH"])


def to_call(action: Abstract, request: Request, cwd: Path | None) -> Call:
    """Use the native tool, else `str_replace_editor`, else the shell. Raises `LookupError`."""
    # Oh My Pi puts an underscore before its tools' names on the Messages API.
    offered = {tool["name"].lower().lstrip("_"): tool for tool in request.tools}
    values = dict(vars(action))
    if cwd and "path" in values:
        values["path"] = str(cwd / values["path"])
    for name in _TOOLS[type(action)]:
        if name in offered and (call := _bind(offered[name], values)):
            return call
    if isinstance(action, Edit) and "@@:open" in offered.get("edit", {}).get("description", ""):
        # Oh My Pi 19 takes the whole edit as one text.
        lines = ("@@:open " + values["path"], "@@:find", action.old, "@@:rep", action.new)
        text = "\n".join(line.removesuffix("\n") for line in lines)
        required = offered["edit"]["parameters"]["required"]
        return Call(offered["edit"]["name"], dict.fromkeys(required, "Editing") | {"input": text})
    listed = offered.get("edit", {}).get("parameters", {}).get("properties", {}).get("edits", {})
    if isinstance(action, Edit) and "oldText" in listed.get("items", {}).get("properties", {}):
        edits = [{"oldText": action.old, "newText": action.new}]  # pi takes only a list
        return Call(offered["edit"]["name"], {"path": values["path"], "edits": edits})
    editor, command = offered.get("str_replace_editor"), _EDITOR_COMMANDS.get(type(action))
    if editor and command and (call := _bind(editor, {"command": command, **values})):
        return call
    match action:
        case Grep(pattern):
            shell = f"grep -rnIE --exclude-dir=.git -e {shlex.quote(pattern)} ."
        case Read(path):
            shell = f"cat {shlex.quote(path)}"
        case Write(path, content):
            shell = f"printf %s {shlex.quote(content)} > {shlex.quote(path)}"
        case Edit() if cwd and "exec_command" in offered:
            shell = _patch(action, cwd)
        case _:
            raise LookupError(f"{type(action).__name__} fits none of the tools {sorted(offered)}")
    return to_call(Bash(shell), request, cwd)
