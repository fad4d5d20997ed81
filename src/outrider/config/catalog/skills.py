"""Skills: instructions for a kind of work, loaded on demand."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec

from outrider.base.errors import ToolError, UsageError
from outrider.config.catalog.files import BUILT_IN, Source
from outrider.config.catalog.frontmatter import handle, read_page
from outrider.config.catalog.places import places, tool_folders
from outrider.config.catalog.ranking import rank

MAX_DESCRIPTION = 1024
MAX_BODY = 64_000
MAX_GROUPING = 2  # folders that only group skills, as in skills/team/backend/deploy/SKILL.md


class Skill(msgspec.Struct, frozen=True):
    name: str
    description: str
    path: Path
    manual: bool = False  # its author wants it used only when the user names it
    repository: Path | None = None
    typed: bool = True  # whether the user can start it as a command
    arguments: tuple[str, ...] = ()  # the names of its positional arguments
    problem: str = ""

    def body(self) -> str:
        """The instructions as they are now. Paths in them are relative to `path.parent`."""
        try:
            body = read_page(Source(self.path, self.repository)).body
        except UsageError as error:
            raise ToolError(f"The skill {self.name} cannot be loaded. {error}") from None
        if len(body) > MAX_BODY:
            return f"{body[:MAX_BODY]}\n[Cut for size; the rest is in {self.path}.]"
        return body

    def instructions(self, body: str | None = None) -> str:
        """What the model is given. `body` stands for its own, once that has been expanded."""
        body = self.body() if body is None else body
        own = self.path.is_relative_to(BUILT_IN)
        where = "" if own else f" (its files are in {self.path.parent})"
        return f"Skill {self.name}{where}:\n{body}".encode(errors="replace").decode()


def find_skills(cwd: Path) -> dict[str, Skill]:
    """Every skill by name. The project's replace the user's, which replace the built-in ones."""
    return {skill.name: skill for skill in read_skills(places(cwd, "skill"))}


def project_skills(cwd: Path) -> dict[str, Skill]:
    folders = (base / name for base in tool_folders(cwd) for name in ("skill", "skills"))
    return {skill.name: skill for skill in read_skills(folders)}


def read_skills(folders: Iterable[Source]) -> Iterator[Skill]:
    return (file.load(_read) for folder in folders for file in _skill_files(folder))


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
        typed = page.flag("user_invocable") is not False
    except UsageError as error:
        # One broken file, perhaps another program's, must not take the other skills with it.
        about, why = f"Cannot be loaded. {error}", source.reason(error)
        return Skill(name, about, path, repository=source.repository, problem=why)
    description = f"{page.summary()} {page.text('when_to_use')}".strip()[:MAX_DESCRIPTION]
    name, arguments = handle(page.text("name"))[:64] or name, page.words("arguments")
    return Skill(name, description, path, manual, source.repository, typed, arguments)
