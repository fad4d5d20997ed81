"""Slash commands: a prompt template, optionally run by a given role or with a skill loaded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast, get_args

from outrider.base.errors import UsageError
from outrider.config.catalog.files import Source
from outrider.config.catalog.frontmatter import Markdown, handle, read_page
from outrider.config.catalog.places import codex_home, opencode_home, places
from outrider.config.catalog.roles import Reach
from outrider.config.setup.files import SettingsFile, settings_files

# Keys that ask for something which Outrider does not do.
_UNSUPPORTED = ("model", "effort", "variant", "hooks", "disallowed_tools")


@dataclass(frozen=True)
class Template:
    name: str  # with its folders, as in `git:commit`
    source: Source
    description: str
    hint: str = ""
    role: str | None = None
    skill: str | None = None
    needs: str | None = None  # a tool without which it makes no sense
    writes: Reach = "workspace"  # the most, in its turn
    template: str = ""
    arguments: tuple[str, ...] = ()  # the names of its positional arguments
    apart: bool = False  # a subagent is to carry it out
    ignored: tuple[str, ...] = ()  # keys
    problem: str = ""  # why its file cannot be used

    @property
    def for_opencode(self) -> bool:
        """There, naming a subagent hands the command to it."""
        path = self.source.path
        folders = any(p.name == ".opencode" or p == opencode_home() for p in path.parents)
        return folders or path.suffix != ".md"


def load_commands(cwd: Path) -> dict[str, Template]:
    """The built-in commands, replaced by the user's and then by the project's."""
    return {command.name: command for command in read_commands(cwd)}


def read_commands(cwd: Path) -> list[Template]:
    """All that are written, the winner of each name last."""
    found = [*_in_folder(Source(codex_home() / "prompts"))]
    found += (command for folder in places(cwd, "command") for command in _in_folder(folder))
    found += (command for file in settings_files(cwd, "opencode") for command in _in_settings(file))
    return sorted(found, key=lambda command: command.source.repository is not None)


def _in_folder(folder: Source) -> Iterator[Template]:
    for file in folder.walk(".md"):
        if file.path.stem.lower() != "readme":
            parts = file.path.relative_to(folder.path).with_suffix("").parts
            yield replace(file.load(_read), name=":".join(map(handle, parts)))


def _in_settings(file: SettingsFile) -> Iterator[Template]:
    from outrider.config.catalog.foreign import as_page, tables

    for name, given in tables(file, "command", "commands"):
        command = _template(file.source, partial(as_page, file, given, "template"))
        yield replace(command, name=handle(name).replace("/", ":"))


def _read(source: Source) -> Template:
    return _template(source, partial(read_page, source))


def _template(source: Source, read: Callable[[], Markdown]) -> Template:
    try:
        page = read()
        if not page.body:
            raise UsageError(f"{source.path}: a command needs a prompt below its front matter.")
        writes = page.text("writes").lower() or "workspace"
        if writes not in get_args(Reach):
            raise page.error("writes", "must be workspace, plans or nothing")
        apart = page.flag("subtask", "subagent") or page.text("context") == "fork"
    except UsageError as error:  # one broken file must not take the other commands with it
        return Template("", source, "Cannot be loaded", problem=source.reason(error))
    return Template(
        name="",
        source=source,
        description=page.summary(),
        hint=page.text("hint", "argument_hint"),
        role=handle(page.text("role", "agent")) or None,
        skill=handle(page.text("skill")) or None,
        needs=page.text("needs") or None,
        writes=cast(Reach, writes),
        template=page.body,
        arguments=page.words("arguments"),
        apart=apart,
        ignored=tuple(filter(None, map(page.key, _UNSUPPORTED))),
    )
