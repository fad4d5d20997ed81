"""Every set-up file that bears on a folder: used, waiting for trust, or unsupported and why."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from outrider.base.findings import Finding
from outrider.base.paths import relative
from outrider.config.catalog.commands import read_commands
from outrider.config.catalog.files import BUILT_IN, FileUse, Source, project_folders
from outrider.config.catalog.frontmatter import handle
from outrider.config.catalog.modes import load_modes
from outrider.config.catalog.places import claude_home, codex_home, opencode_home, places
from outrider.config.catalog.roles import read_roles
from outrider.config.catalog.skills import read_skills
from outrider.config.load import load
from outrider.config.schema import Config
from outrider.config.setup.programs import read_programs
from outrider.config.setup.trust import Trust
from outrider.features.commands.templates import ASIDE, OWN
from outrider.features.context.instructions import instruction_files
from outrider.features.context.rules import Rules
from outrider.features.setup.settings import settings_entries
from outrider.workspace.redact import redact

_PROGRAM = "A program written for that tool. It does not run here."
_NOT_READ = {
    "opencode": dict.fromkeys(("plugin", "plugins", "tool", "tools"), _PROGRAM),
    "claude": {"output-styles": "Outrider has no output styles. A role sets a prompt."},
    "codex": {
        "rules": "Codex's command rules are not read. Use [commands] in config.toml.",
        "agents": "Codex's agents are not read. Write them as roles.",
    },
}


def inventory(cwd: Path, config: Config | None = None) -> list[FileUse]:
    """By file. Nothing is run, and no server is started."""
    config = config or load(cwd)
    entries = [
        *_instructions(cwd),
        *read_roles(cwd)[1],
        *_commands(cwd),
        *_skills(cwd, config),
        *_programs(cwd, config),
        *settings_entries(cwd),
        *_not_read(cwd),
    ]
    return sorted(dict.fromkeys(entries), key=lambda entry: entry.path)


def report(cwd: Path, config: Config | None = None) -> str:
    """The inventory as lines of text, what needs attention first. Empty if there are no files."""
    lines, entries = [], inventory(cwd, config)
    for status in ("waiting for trust", "unsupported", "used"):
        if these := [entry for entry in entries if entry.status == status]:
            lines += [f"Set-up, {status}:", *(f"  {line}" for line in _by_file(these, cwd))]
    return "\n".join(lines)


def findings(cwd: Path) -> Iterator[Finding]:
    """For `outrider doctor`."""
    entries = inventory(cwd)
    for status in ("used", "waiting for trust", "unsupported"):
        for line in _by_file([entry for entry in entries if entry.status == status], cwd):
            yield Finding("ok" if status == "used" else "warn", f"{status.capitalize()}: {line}")


def _by_file(entries: list[FileUse], cwd: Path) -> Iterator[str]:
    for path, group in groupby(entries, key=lambda entry: entry.path):
        details = " ".join(" ".join(entry.detail.split()) for entry in group)
        step = " Run `outrider trust`." * (entries[0].status == "waiting for trust")
        yield redact(f"{relative(path, cwd)}: {details}{step}").encode(errors="replace").decode()


def _instructions(cwd: Path) -> Iterator[FileUse]:
    rules = Rules(cwd)
    for kind, documents in (("Instructions", instruction_files(cwd)), ("Rule", rules.all())):
        for each in documents:
            if each.problem:
                yield FileUse(each.path, "unsupported", each.problem)
            else:
                yield FileUse(each.path, "used", f"{kind}{each.scope and f' for {each.scope}'}.")


def _commands(cwd: Path) -> Iterator[FileUse]:
    written = read_commands(cwd)
    winners = {command.name: command for command in written}
    for each in (c for c in written if not c.source.path.is_relative_to(BUILT_IN)):
        path, name = each.source.path, f"/{each.name}"
        if (winner := winners[each.name]).source != each.source:
            yield FileUse(path, "unsupported", f"{name} is replaced by {winner.source.path}.")
        elif each.problem:
            yield FileUse(path, "unsupported", f"{name} cannot be used. {each.problem}")
        else:
            aside = f"/{ASIDE}{each.name}, as {name} is Outrider's own"
            yield FileUse(path, "used", f"Command {aside if each.name in OWN else name}.")
            if keys := ", ".join(f"`{key}`" for key in each.ignored):
                yield FileUse(path, "unsupported", f"{name} runs without its {keys}.")


def _skills(cwd: Path, config: Config) -> Iterator[FileUse]:
    written = list(read_skills(places(cwd, "skill")))
    winners = {skill.name: skill for skill in written}
    for each in (skill for skill in written if not skill.path.is_relative_to(BUILT_IN)):
        if each.problem:
            yield FileUse(each.path, "unsupported", each.problem)
        elif each.name in map(handle, config.disabled_skills):
            yield FileUse(each.path, "unsupported", "`disabled_skills` names it.")
        elif (winner := winners[each.name]).path.resolve() != each.path.resolve():
            yield FileUse(each.path, "unsupported", f"It is replaced by {winner.path}.")
        else:
            yield FileUse(each.path, "used", f"Skill {each.name}.")


def _programs(cwd: Path, config: Config) -> Iterator[FileUse]:
    programs = read_programs(cwd, config)
    waiting = Trust(cwd).waiting(programs.all())
    serves = "features.mcp.feature" in load_modes()[config.mode].features
    for each in programs.all():
        if not serves and each in programs.servers.values():
            yield FileUse(
                each.path, "unsupported", f"{each.title} is not used in {config.mode} mode."
            )
        else:
            yield FileUse(
                each.path, "waiting for trust" if each in waiting else "used", f"{each.title}."
            )
    yield from programs.left_out


def _not_read(cwd: Path) -> Iterator[FileUse]:
    homes = {"opencode": opencode_home(), "claude": claude_home(), "codex": codex_home()}
    for tool, folders in _NOT_READ.items():
        for base in (Source(homes[tool]), *(top / f".{tool}" for top in project_folders(cwd))):
            for name, why in folders.items():
                yield from (FileUse(f.path, "unsupported", why) for f in (base / name).children())
