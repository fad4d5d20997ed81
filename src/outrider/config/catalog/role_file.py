"""The front matter of a role file, in our spelling or in Claude Code's and opencode's."""

import math
import re
from typing import Any

from outrider.config.catalog.frontmatter import Markdown, boolean, fold

_KEYS = {
    "description": (),
    "kind": ("mode",),
    "tools": ("allowed_tools",),
    "deny_tools": ("disallowed_tools",),
    "writes": (),
    "delegates": (),
    "models": ("model",),
    "effort": ("reasoning_effort", "variant"),
    "temperature": (),
    "max_steps": ("steps", "max_turns"),
    "hidden": (),
    "name": (),
    "permission": (),
    "permission_mode": (),
}
# Other products' keys that grant and restrict nothing here.
_IGNORED = ("color", "display_name", "top_p", "text_verbosity", "skills", "memory", "background")
_KNOWN = {fold(key) for key in (*_KEYS, *_IGNORED, *(k for ks in _KEYS.values() for k in ks))}

_KINDS = {"primary": "primary", "subagent": "subagent", "both": "both", "all": "both"}
_WRITES = {"workspace": "workspace", "plans": "plans", "nothing": "nothing", "none": "nothing"}
_EDIT_FAMILY = ("edit", "write", "multiedit", "notebookedit", "patch", "applypatch", "hashlineedit")
_SNAKE_CASE = ("todo_write", "web_fetch", "web_search", "read_image", "ask_user_question")
_TOOLS = {
    **dict.fromkeys(_EDIT_FAMILY, "edit"),
    **{fold(name): name for name in (*_SNAKE_CASE, "exit_plan_mode")},
    **{name: name for name in ("bash", "read", "glob", "grep", "task", "skill", "lsp")},
    "ls": "glob",
    "list": "glob",
    "agent": "task",
    "question": "ask_user_question",
}


def role_fields(page: Markdown) -> dict[str, Any]:
    """The `Role` fields that this file sets."""
    for unknown in (key for key in page.fields if fold(key) not in _KNOWN):
        raise page.error(unknown, f"is not a role setting. Use: {', '.join(_KEYS)}")
    fields: dict[str, Any] = {"prompt": page.body} if page.body else {}
    keys = {name: key for name, others in _KEYS.items() if (key := page.key(name, *others))}
    denied: list[str] = []
    for name, key in keys.items():
        value, text = page.fields[key], page.text(key)
        match name:
            case "description":
                fields[name] = text
            case "effort":
                fields[name] = text.lower()
            case "kind" | "writes":
                choices = _KINDS if name == "kind" else _WRITES
                if text.lower() not in choices:
                    raise page.error(key, f"must be one of: {', '.join(list(choices)[:3])}")
                fields[name] = choices[text.lower()]
            case "delegates" | "hidden":
                fields[name] = page.flag(key)
            case "models":
                fields[name] = tuple(m for m in page.items(key) if m.lower() != "inherit")
            case "temperature":
                if not 0 <= _number(text) <= 2:
                    raise page.error(key, "must be a number from 0 to 2, such as 0.1")
                fields[name] = _number(text)
            case "max_steps":
                if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
                    raise page.error(key, "must be a positive whole number, such as 200")
                fields[name] = int(text)
            case "tools" | "permission" if isinstance(value, dict):
                # A role cannot ask first or filter commands, so anything short of a yes denies.
                on = [
                    t for t, rule in value.items() if boolean(rule) or str(rule).lower() == "allow"
                ]
                off = [tool for tool in value if tool not in on]
                if "*" in off:
                    fields["tools"] = _tools(page, key, on)
                denied += _tools(page, key, [tool for tool in off if tool != "*"])
            case "tools":
                everything = text.lower() in ("*", "[*]", "all")
                fields[name] = None if everything else _tools(page, key, page.items(key))
            case "deny_tools":
                denied += _tools(page, key, page.items(key))
                fields[name] = ()
            case "permission":
                raise page.error(key, "must give each tool `allow` or `deny`")
            case "permission_mode" if text.lower() == "plan":
                fields["writes"] = "nothing"
    if denied:
        fields["deny_tools"] = tuple(dict.fromkeys(denied))
    return fields


def tool_name(written: str) -> str:
    """Our spelling of one tool, such as `web_fetch` for `WebFetch`."""
    return written.lower() if fold(written) in _EDIT_FAMILY else _TOOLS.get(fold(written), written)


def _tools(page: Markdown, key: str, names: list[str]) -> tuple[str, ...]:
    """Our names for these tools. Unknown ones are kept: they may belong to an MCP server."""
    words = [word for name in names for word in name.split()]
    for odd in (word for word in words if not re.fullmatch(r"[\w.-]+", word)):
        raise page.error(key, f"takes whole tool names separated by commas, not `{odd[:40]}`")
    return tuple(dict.fromkeys(_TOOLS.get(fold(word), word) for word in words))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
