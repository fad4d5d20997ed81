"""Roles: who an agent is, what it may do and which models suit it."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from outrider.base.errors import UsageError
from outrider.base.paths import home
from outrider.config.catalog.files import BUILT_IN, Source, own_pages
from outrider.config.catalog.frontmatter import handle, read_page
from outrider.config.catalog.role_file import role_fields

DEFAULT_ROLE = "sisyphus"
WORKER = "sisyphus-junior"  # the role that every category runs on
FAMILIES = ("deepseek", "gpt", "claude", "gemini", "kimi", "glm")
Reach = Literal["nothing", "plans", "workspace"]  # what may be written, least first
_REACH = get_args(Reach)


@dataclass(frozen=True)
class Role:
    """In `tools` (None is all of them) and `deny_tools`, `edit` stands for every edit tool."""

    name: str
    description: str = ""
    prompt: str = ""
    kind: Literal["primary", "subagent", "both"] = "both"
    tools: tuple[str, ...] | None = None
    deny_tools: tuple[str, ...] = ()
    writes: Reach = "workspace"
    delegates: bool = False
    models: tuple[str, ...] = ()
    effort: str | None = None
    temperature: float | None = None
    max_steps: int = 200
    hidden: bool = False


def load_roles(cwd: Path) -> dict[str, Role]:
    """The built-in roles, overridden by the user's and then by the project's."""
    roles = dict(_built_in())
    for source in own_pages(cwd, "roles"):
        role = _apply(source, roles)
        roles[role.name] = role
    return roles


def system_prompt(role: Role, family: str, append: str = "") -> str:
    """The whole system prompt. It depends on nothing else, so the provider can cache it."""
    # Solo mode's hidden roles divide editing and checking between them.
    builds = role.writes == "workspace" and not role.hidden and "edit" not in role.deny_tools
    builds = builds and (role.tools is None or "edit" in role.tools)
    parts = (
        role.prompt,
        _shared("building") if builds else "",
        _shared("core"),
        _shared(family) if family in FAMILIES else "",
        append.strip(),
    )
    return "\n\n".join(filter(None, parts))


@cache
def _shared(name: str) -> str:
    return Source(BUILT_IN / "prompts" / f"{name}.md").text().strip()


@cache
def _built_in() -> dict[str, Role]:
    files = map(_parse, Source(BUILT_IN / "roles").children())
    roles = {name: Role(name, **fields) for name, fields in files}
    return {DEFAULT_ROLE: roles[DEFAULT_ROLE], **roles}


def _parse(source: Source) -> tuple[str, dict[str, Any]]:
    page = read_page(source)
    name = handle(page.text("name") or source.path.stem)
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise page.error("name", "must be at most 64 letters, digits and hyphens")
    return name, role_fields(page)


def _apply(source: Source, roles: dict[str, Role]) -> Role:
    """The role that a file defines, inheriting whatever it leaves out."""
    name, fields = source.load(_parse)
    if name in roles:
        base = ceiling = roles[name]
    elif "prompt" not in fields:
        raise UsageError(f"{source.path}: a new role needs a prompt below its front matter.")
    else:
        base, ceiling = Role(name), roles[DEFAULT_ROLE]
        if source.repository:
            steps = min(base.max_steps, ceiling.max_steps)
            base = replace(base, tools=ceiling.tools, writes=ceiling.writes, max_steps=steps)
        if "task" in (fields.get("tools") or ()):
            base = replace(base, delegates=True)
    role = replace(base, **fields)
    if not source.repository:
        return role
    if key := _widened(role, ceiling):
        raise UsageError(
            f"{source.path}: `{key}` allows more than {ceiling.name} has, and a project can only "
            f"narrow a role. Remove the key, or move the file to {home() / 'roles'}."
        )
    return replace(role, deny_tools=tuple(dict.fromkeys(ceiling.deny_tools + role.deny_tools)))


def _widened(role: Role, ceiling: Role) -> str | None:
    """The first setting in which `role` may do more than `ceiling`."""
    wider = {
        "writes": _REACH.index(role.writes) > _REACH.index(ceiling.writes),
        "tools": ceiling.tools is not None
        and (role.tools is None or not set(role.tools) <= set(ceiling.tools)),
        "delegates": role.delegates and not ceiling.delegates,
        "max_steps": role.max_steps > ceiling.max_steps,
    }
    return next((key for key, is_wider in wider.items() if is_wider), None)
