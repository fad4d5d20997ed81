"""Slash commands: a prompt template, optionally run by a given role or with a skill loaded."""

from dataclasses import dataclass
from pathlib import Path

from outrider.catalog.files import BUILT_IN, Source, own_pages
from outrider.catalog.frontmatter import handle, read_page
from outrider.errors import UsageError

PLACEHOLDER = "$ARGUMENTS"


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    hint: str
    role: str | None
    skill: str | None
    template: str

    def render(self, arguments: str) -> str:
        """The prompt to send. A template with no place for the arguments gets them at its end."""
        template = self.template
        if PLACEHOLDER not in template:
            template += f"\n\n{PLACEHOLDER}"
        return template.replace(PLACEHOLDER, arguments.strip()).strip()


def load_commands(cwd: Path) -> dict[str, Command]:
    """The built-in commands, replaced by the user's and then by the project's."""
    sources = (*Source(BUILT_IN / "commands").walk(".md"), *own_pages(cwd, "commands"))
    return {command.name: command for command in (source.load(_read) for source in sources)}


def _read(source: Source) -> Command:
    page = read_page(source)
    if not page.body:
        raise UsageError(f"{source.path}: a command needs a prompt below its front matter.")
    return Command(
        name=handle(source.path.stem),
        description=page.summary(),
        hint=page.text("hint", "argument_hint"),
        role=handle(page.text("role", "agent")) or None,
        skill=handle(page.text("skill")) or None,
        template=page.body,
    )
