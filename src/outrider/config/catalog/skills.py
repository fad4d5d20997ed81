"""Skills: instructions that are searched for and loaded on demand, never listed in a prompt."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from outrider.base.errors import ToolError, UsageError
from outrider.config.catalog.files import BUILT_IN, Source
from outrider.config.catalog.frontmatter import handle, read_page
from outrider.config.catalog.places import places
from outrider.config.catalog.ranking import rank

MAX_DESCRIPTION = 1024
MAX_BODY = 64_000
MAX_GROUPING = 2  # folders that only group skills, as in skills/team/backend/deploy/SKILL.md


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path
    manual: bool = False  # its author wants it used only when the user names it
    repository: Path | None = None

    def body(self) -> str:
        """The instructions as they are now. Paths in them are relative to `path.parent`."""
        try:
            body = read_page(Source(self.path, self.repository)).body
        except UsageError as error:
            raise ToolError(f"The skill {self.name} cannot be loaded. {error}") from None
        if len(body) > MAX_BODY:
            return f"{body[:MAX_BODY]}\n[Cut for size; the rest is in {self.path}.]"
        return body

    def instructions(self, arguments: str | None = None) -> str:
        """What the model is given. `arguments` are the user's, when they start it as a command."""
        body = self.body() if arguments is None else self.body().replace("$ARGUMENTS", arguments)
        own = self.path.is_relative_to(BUILT_IN)
        where = "" if own else f" (its files are in {self.path.parent})"
        return f"Skill {self.name}{where}:\n{body}".encode(errors="replace").decode()


def find_skills(cwd: Path) -> dict[str, Skill]:
    """Every skill by name. The project's replace the user's, which replace the built-in ones."""
    files = (file for folder in places(cwd, "skill") for file in _skill_files(folder))
    return {skill.name: skill for skill in (file.load(_read) for file in files)}


def search(skills: Mapping[str, Skill], query: str) -> list[Skill]:
    """All the skills that bear on a request, best first."""
    offered = {name: skill.description for name, skill in skills.items() if not skill.manual}
    return [skills[name] for name in rank(query, offered)]


def _skill_files(folder: Source, depth: int = 0) -> Iterator[Source]:
    """`name/SKILL.md`, or a flat `name.md`. A skill's other files are not skills."""
    for child in folder.children():
        if child.is_file():
            name = child.path.name.lower()
            if depth == 0 and name.endswith(".md") and name != "readme.md":
                yield child
        elif main := [f for f in child.children() if f.path.name.lower() == "skill.md"]:
            yield from filter(Source.is_file, main[:1])
        elif depth < MAX_GROUPING:
            yield from _skill_files(child, depth + 1)


def _read(source: Source) -> Skill:
    path = source.path
    name = handle(path.parent.name if path.stem.lower() == "skill" else path.stem)
    try:
        page = read_page(source)
        manual = bool(page.flag("disable_model_invocation"))
    except UsageError as error:
        # One broken file, perhaps another program's, must not take the other skills with it.
        return Skill(name, f"Cannot be loaded. {error}", path, repository=source.repository)
    description = f"{page.summary()} {page.text('when_to_use')}".strip()[:MAX_DESCRIPTION]
    return Skill(
        handle(page.text("name"))[:64] or name, description, path, manual, source.repository
    )
