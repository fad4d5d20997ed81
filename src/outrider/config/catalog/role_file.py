"""The front matter of a role file, in our spelling or in Claude Code's and opencode's."""

import math
import re
from typing import Any

from outrider.config.catalog.frontmatter import Markdown, fold
from outrider.config.rules import Rule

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
    "permission": ("permissions",),
    "permission_mode": (),
    "disabled": ("disable",),
    "skills": (),
    "hooks": (),
    "isolation": (),
}
_COSMETIC = ("color", "display_name")
_RIGHTS = ("tools", "deny_tools", "writes", "delegates", "max_steps", "permission")
_KNOWN = {fold(key) for key in (*_KEYS, *_COSMETIC, *(k for ks in _KEYS.values() for k in ks))}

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
    "shell": "bash",
    "agent": "task",
    "subagent": "task",
    "question": "ask_user_question",
}
_TOOL = re.compile(r"([\w.*-]+)(?:\((.*?)\))?(?:\s+|$)")


def role_fields(page: Markdown) -> tuple[dict[str, Any], list[str]]:
    """The `Role` fields that this file sets, and its keys that mean nothing here."""
    unknown = [key for key in page.fields if fold(key) not in _KNOWN]
    for key in unknown:
        _refuse_misspelt(page, key)
    fields: dict[str, Any] = {"prompt": page.body} if page.body else {}
    keys = {name: own for name, others in _KEYS.items() if (own := page.key(name, *others))}
    for name, key in keys.items():
        text = page.text(key)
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
            case "delegates" | "hidden" | "disabled":
                fields[name] = page.flag(key)
            case "models":
                named = (model.partition("#")[0] for model in page.items(key))  # #variant
                fields[name] = tuple(model for model in named if model.lower() != "inherit")
            case "temperature":
                if not 0 <= _number(text) <= 2:
                    raise page.error(key, "must be a number from 0 to 2, such as 0.1")
                fields[name] = _number(text)
            case "max_steps":
                if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
                    raise page.error(key, "must be a positive whole number, such as 200")
                fields[name] = int(text)
            case "permission_mode" if text.lower() == "plan":
                fields["writes"] = "nothing"
            case "skills" if page.body and (skills := ", ".join(page.items(key))):
                fields["prompt"] += f"\n\nBefore you begin, load these with `skill`: {skills}."
            case "hooks" if "PreToolUse" in text:
                raise page.error(key, "guards this agent, and a role's own hooks do not run here")
            case "isolation":
                raise page.error(key, "asks for a copy of the project, which a role cannot have")
            case "hooks":
                unknown.append(key)
    return fields | _rights(page, keys), unknown


def _refuse_misspelt(page: Markdown, key: str) -> None:
    """To pass over `write: nothing` would give the role more than its author meant."""
    import difflib

    rights = {fold(each): each for name in _RIGHTS for each in (name, *_KEYS[name])}
    if close := difflib.get_close_matches(fold(key), rights, n=1, cutoff=0.8):
        raise page.error(key, f"is not a role setting. Did you mean `{rights[close[0]]}`")
    if fold(key) in (*_TOOLS, "readonly"):
        raise page.error(key, "is not a role setting. Use `tools`, `deny_tools` or `writes`")


def _rights(page: Markdown, keys: dict[str, str]) -> dict[str, Any]:
    """Whole tools are given or taken away. What is said of a part of one becomes a rule."""
    fields: dict[str, Any] = {}
    denied: list[str] = []
    rules: list[Rule] = []
    tables: dict[str, Any] = {}
    if key := keys.get("tools"):
        if isinstance(page.fields[key], dict):
            tables["tools"] = page.fields[key]
        elif page.text(key).lower() in ("*", "[*]", "all"):
            fields["tools"] = None
        else:
            given = _written(page, key)
            fields["tools"] = tuple(dict.fromkeys(_ours(tool) for tool, _ in given))
            rules += _only(given, page.origin)
    if key := keys.get("deny_tools"):
        given, fields["deny_tools"] = _written(page, key), ()
        denied += [_ours(tool) for tool, what in given if what == "*"]
        for tool, what in given:
            rules += _denying(tool, what, page.origin) if what != "*" or "*" in _ours(tool) else []
    if key := keys.get("permission"):
        value = page.fields[key]
        listed = isinstance(value, list) and all(isinstance(rule, dict) for rule in value)
        if not (listed or isinstance(value, dict) or value in ("allow", "ask", "deny")):
            raise page.error(key, "must give each tool `allow`, `ask` or `deny`")
        tables["permissions" if listed else "permission"] = value
    if tables:
        closed, only, said = _from_opencode(tables, page.origin)
        denied, rules = denied + closed, rules + said
        if only is not None:
            fields["tools"] = tuple(tool for tool in fields.get("tools") or only if tool in only)
    if "skills" in keys and fields.get("tools") and not tables:
        fields["tools"] = tuple(dict.fromkeys((*fields["tools"], "skill")))
    fields |= {"deny_tools": tuple(dict.fromkeys(denied))} if denied else {}
    return fields | ({"rules": tuple(rules)} if rules else {})


def _from_opencode(
    tables: dict[str, Any], origin: str
) -> tuple[list[str], list[str] | None, list[Rule]]:
    """The tools that are closed, the only ones that are open if `*` is closed, and the rules."""
    from outrider.config.setup.permissions import clauses, opencode_rules

    given = list(clauses(tables))
    closed: dict[str, bool] = {}  # by the name as written: any of the edit tools closes them all
    for tool, pattern, action in given:
        if (tool, pattern) == ("*", "*"):
            closed.clear()
        if pattern == "*" or action != "deny":
            closed[tool] = action == "deny"
    off = [_ours(tool) for tool, shut in closed.items() if shut and "*" not in tool]
    only = [_ours(tool) for tool, shut in closed.items() if not shut] if closed.get("*") else None
    return off, only, opencode_rules(given, origin)


def _only(given: list[tuple[str, str]], origin: str) -> list[Rule]:
    """`Bash(git diff:*)` gives the shell, and refuses every other command."""
    parts = [(tool, what) for tool, what in given if (_ours(tool), "*") not in _folded(given)]
    refusals: dict[Rule, list[str]] = {}
    for tool, what in parts:
        each = what.split(",") if _ours(tool) == "task" else [what]
        allowed = [_denying(tool, one.strip(), origin)[0].pattern for one in each]
        refusals.setdefault(_denying(tool, "*", origin)[0], []).extend(allowed)
    return [rule._replace(unless=tuple(allowed)) for rule, allowed in refusals.items()]


def _folded(given: list[tuple[str, str]]) -> set[tuple[str, str]]:
    return {(_ours(tool), what) for tool, what in given}


def _denying(tool: str, what: str, origin: str) -> list[Rule]:
    from outrider.config.setup.permissions import claude_rules

    return claude_rules(f"{tool}({what})", "deny", origin)


def tool_name(written: str) -> str:
    """Our spelling of one tool, such as `web_fetch` for `WebFetch`."""
    return written.lower() if fold(written) in _EDIT_FAMILY else _TOOLS.get(fold(written), written)


def _ours(tool: str) -> str:
    """Unknown names are kept: they may belong to an MCP server."""
    return _TOOLS.get(fold(tool), tool.removesuffix("__*"))


def _written(page: Markdown, key: str) -> list[tuple[str, str]]:
    """Each tool, and the part of it that is meant."""
    found = []
    for item in page.items(key):
        if odd := _TOOL.sub("", item).strip():
            raise page.error(key, f"takes tools separated by commas, not `{odd[:40]}`")
        found += [(tool, what.strip() or "*") for tool, what in _TOOL.findall(item)]
    return found


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
