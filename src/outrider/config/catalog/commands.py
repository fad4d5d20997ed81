"""Slash commands: a prompt template, optionally run by a given role or with a skill loaded."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

from outrider.base.errors import UsageError
from outrider.config.catalog.files import Source
from outrider.config.catalog.frontmatter import handle, read_page
from outrider.config.catalog.places import places
from outrider.config.catalog.roles import Reach

_PLACEHOLDER = re.compile(r"\$(ARGUMENTS\b|[1-9](?![\d.,]\d|\d))")
_WORD = re.compile(r""""([^"]*)"|'([^']*)'|(\S+)""")


@dataclass(frozen=True)
class Template:
    name: str
    description: str
    hint: str = ""
    role: str | None = None
    skill: str | None = None
    needs: str | None = None  # a tool without which it makes no sense
    writes: Reach = "workspace"  # the most, in its turn
    template: str = ""
    problem: str = ""  # why its file cannot be used

    def render(self, arguments: str) -> str:
        """The prompt to send. A template with no place for the arguments gets them at its end."""
        if self.problem:
            raise UsageError(self.problem)
        arguments = arguments.strip()
        words = ("".join(groups) for groups in _WORD.findall(arguments))
        values = {str(number): word for number, word in enumerate(words, 1)}
        values["ARGUMENTS"] = arguments
        text, used = _PLACEHOLDER.subn(lambda m: values.get(m[1], m[0]), self.template)
        return (text if used else f"{text}\n\n{arguments}").strip()


def load_commands(cwd: Path) -> dict[str, Template]:
    """The built-in commands, replaced by the user's and then by the project's."""
    files = (file for folder in places(cwd, "command") for file in folder.walk(".md"))
    commands = (file.load(_read) for file in files if file.path.stem.lower() != "readme")
    return {command.name: command for command in commands}


def _read(source: Source) -> Template:
    name = handle(source.path.stem)
    try:
        page = read_page(source)
        if not page.body:
            raise UsageError(f"{source.path}: a command needs a prompt below its front matter.")
        writes = page.text("writes").lower() or "workspace"
        if writes not in get_args(Reach):
            raise page.error("writes", "must be workspace, plans or nothing")
    except UsageError as error:  # one broken file must not take the other commands with it
        return Template(name, "Cannot be loaded", problem=str(error))
    return Template(
        name=name,
        description=page.summary(),
        hint=page.text("hint", "argument_hint"),
        role=handle(page.text("role", "agent")) or None,
        skill=handle(page.text("skill")) or None,
        needs=page.text("needs") or None,
        writes=cast(Reach, writes),
        template=page.body,
    )
