"""Roles: who an agent is, what it may do and which models suit it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, get_args

from outrider.base.errors import UsageError
from outrider.base.paths import home
from outrider.config.catalog.files import BUILT_IN, FileUse, Source, own_pages
from outrider.config.catalog.frontmatter import Markdown, handle, read_page
from outrider.config.catalog.places import agent_folders
from outrider.config.catalog.role_file import role_fields
from outrider.config.rules import Rule
from outrider.config.setup.files import SettingsFile, settings_files

DEFAULT_ROLE = "sisyphus"
WORKER = "sisyphus-junior"  # the role that every category runs on
FAMILIES = ("deepseek", "gpt", "claude", "gemini", "kimi", "glm")
Reach = Literal["nothing", "plans", "workspace"]  # what may be written, least first
_REACH = get_args(Reach)
# opencode's own agents. A table for one of them changes that program, and defines nothing.
_THEIRS = ("build", "plan", "general", "title", "summary", "compaction")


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
    rules: tuple[Rule, ...] = ()  # for parts of its tools, such as `Bash(git diff:*)`
    problem: str = ""  # why its file cannot be used. No agent can take such a role.


@dataclass(frozen=True)
class Definition:
    """What one file says about one role."""

    name: str
    source: Source
    fields: dict[str, Any] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)  # keys
    problem: str = ""


def load_roles(cwd: Path, theirs: Iterable[Definition] | None = None) -> dict[str, Role]:
    """The built-in roles, overridden by the user's and then by the project's.

    `theirs` is what `foreign_roles` gave, if the caller has kept it.
    """
    return read_roles(cwd, theirs)[0]


def read_roles(
    cwd: Path, theirs: Iterable[Definition] | None = None
) -> tuple[dict[str, Role], list[FileUse]]:
    """The roles, and what became of each file. One that cannot be used costs its role alone."""
    roles, entries = dict(_built_in()), []
    found = [(each, True) for each in (foreign_roles(cwd) if theirs is None else theirs)]
    found += [(source.load(_parse), False) for source in own_pages(cwd, "roles")]
    for each, foreign in sorted(found, key=lambda pair: pair[0].source.repository is not None):
        entries += _apply(each, roles, foreign=foreign)
    return roles, entries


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
    roles = {each.name: Role(each.name, **each.fields) for each in files}
    return {DEFAULT_ROLE: roles[DEFAULT_ROLE], **roles}


def foreign_roles(cwd: Path) -> Iterator[Definition]:
    """Claude Code's and opencode's agents."""
    for folder in agent_folders(cwd):
        files = (file for file in folder.walk(".md") if file.path.stem.lower() != "readme")
        yield from (file.load(_parse) for file in files)
    for file in settings_files(cwd, "opencode"):
        yield from _in_settings(file)


def _in_settings(file: SettingsFile) -> Iterator[Definition]:
    from outrider.config.catalog.foreign import as_page, tables

    for name, given in tables(file, "mode", "agent", "agents"):
        given = {key: value for key, value in given.items() if key != "name"}
        yield _define(name, file.source, partial(as_page, file, given, "prompt", "system"))


def _parse(source: Source) -> Definition:
    return _define(source.path.stem, source, partial(read_page, source))


def _define(name: str, source: Source, read: Callable[[], Markdown]) -> Definition:
    name = handle(name).replace("/", "-")
    try:
        page = read()
        written = handle(page.text("name")) or name
        if not re.fullmatch(r"\w[\w.-]{0,63}", written):
            raise page.error("name", "must be at most 64 letters, digits and hyphens")
        name = written
        return Definition(name, source, *role_fields(page))
    except UsageError as error:
        return Definition(name, source, problem=source.reason(error))


def _apply(each: Definition, roles: dict[str, Role], *, foreign: bool) -> list[FileUse]:
    """Add the role that a file defines, which inherits whatever the file leaves out."""
    name, source, fields, problem = each.name, each.source, dict(each.fields), each.problem

    def left_out(why: str, *, loud: bool) -> FileUse:
        return FileUse(source.path, "unsupported", f"Role {name}: {why}", loud)

    if fields.pop("disabled", False):
        if name not in _built_in() and name in roles:
            roles[name] = _unusable(name, f"{source.path} switches it off.")
        return [left_out("it is switched off there.", loud=False)]
    if name not in roles and not problem:
        if foreign and name in _THEIRS and "prompt" not in fields:
            kept = " Its permissions hold for every role." * (name == "build")
            return [left_out(f"it changes an agent of opencode's own.{kept}", loud=False)]
        if foreign and not fields.keys() - {"prompt"}:
            return [left_out("it has no front matter, so it is taken for a note.", loud=False)]
        if "prompt" not in fields and not (foreign and "description" in fields):
            problem = "A new role needs a prompt below its front matter."
    if problem:
        # Not the role as it was before, since the file may have meant to restrict it.
        roles[name] = _unusable(name, f"{source.path}: {problem}")
        return [FileUse(source.path, "unsupported", f"Role {name} is left out. {problem}", True)]
    if foreign and fields.pop("hidden", False):  # there it is hidden from people, not from agents
        fields["kind"] = "subagent"
    roles[name], wider = _merged(name, fields, roles, narrow=bool(source.repository))
    entries = [FileUse(source.path, "used", f"Role {name}.")]
    if wider:
        why = (
            f"{', '.join(f'`{key}`' for key in wider)} would allow more than it has, and a project "
            f"can only narrow a role. Remove that, or move the file to {home() / 'roles'}."
        )
        entries.append(left_out(why, loud=not foreign))
    if each.unknown:
        keys = ", ".join(f"`{key}`" for key in each.unknown)
        entries.append(left_out(f"nothing is done with {keys}.", loud=not foreign))
    return entries


def _unusable(name: str, problem: str) -> Role:
    return Role(name, tools=(), writes="nothing", hidden=True, problem=problem)


def _merged(
    name: str, fields: dict[str, Any], roles: dict[str, Role], *, narrow: bool
) -> tuple[Role, list[str]]:
    """The role, and the settings in which it was held to what it may have."""
    if name in roles and (narrow or not roles[name].problem):
        base = ceiling = roles[name]
    else:
        base, ceiling = _built_in().get(name, Role(name)), roles[DEFAULT_ROLE]
        base = replace(base, prompt=base.prompt or fields.get("description", ""))
        if narrow:
            steps = min(base.max_steps, ceiling.max_steps)
            base = replace(base, tools=ceiling.tools, writes=ceiling.writes, max_steps=steps)
        if "task" in (fields.get("tools") or ()):
            base = replace(base, delegates=True)
    role = replace(base, **fields)
    if not narrow:
        return role, []
    tools = role.tools
    if ceiling.tools is not None:
        tools = tuple(t for t in (ceiling.tools if tools is None else tools) if t in ceiling.tools)
    held: dict[str, Any] = {
        "writes": min(role.writes, ceiling.writes, key=_REACH.index),
        "tools": tools,
        "delegates": role.delegates and ceiling.delegates,
        "max_steps": min(role.max_steps, ceiling.max_steps),
    }
    wider = [key for key, value in held.items() if value != getattr(role, key)]
    held["deny_tools"] = tuple(dict.fromkeys(ceiling.deny_tools + role.deny_tools))
    held["rules"] = tuple(dict.fromkeys(ceiling.rules + role.rules))
    return replace(role, **held), wider
