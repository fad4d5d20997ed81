"""AGENTS.md and CLAUDE.md, from the user's home and from the project, and what they pull in."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import groupby, islice
from pathlib import Path

from outrider.base.errors import UsageError
from outrider.config.catalog.files import DEPENDENCIES, Source, folders_below, project_folders
from outrider.config.catalog.places import user_folders
from outrider.config.setup.files import SettingsFile, listed, settings_files
from outrider.features.context.documents import Document, within_budget

OVERRIDE = "agents.override.md"  # Codex reads it in place of AGENTS.md
NAMES = (OVERRIDE, "agents.md", "claude.md", "agents.local.md", "claude.local.md")
MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
MAX_FILE_CHARACTERS = 32_000
MAX_CHARACTERS = 64_000
MAX_HOPS = 5
MAX_IMPORTS = 100

_COMMENT = re.compile(r"^[ \t]*<!--(?:(?!-->|<!--).)*-->[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)


def instruction_files(cwd: Path) -> list[Document]:
    """What holds for all work in `cwd`: the user's files, then the git root's down to its own."""
    project, files = project_folders(cwd), settings_files(cwd)
    # Above the project only the user's own folders count, not shared ones such as /tmp.
    user = Path.home().resolve()
    above = [Source(p, p) for p in reversed(project[0].path.parents) if p.is_relative_to(user)]
    folders = [*(Source(Path(name)) for name in MANAGED), *user_folders(), *above, *project]
    found = _named(folders, files)
    for file in files:
        found += _from_opencode(file) if file.dialect == "opencode" else ()
    return within_budget(with_imports(found), MAX_FILE_CHARACTERS, MAX_CHARACTERS)


def nested_instructions(cwd: Path, touched: Path) -> list[Document]:
    """What the folders between `cwd` and a file below it add, outermost first."""
    folders = folders_below(project_folders(cwd)[-1], touched)
    if not (nested := _named(folders, settings_files(cwd)) if folders else []):
        return []
    known = {document.text for document in instruction_files(cwd)}
    fresh = (d for d in with_imports(nested) if d.problem or d.text not in known)
    return within_budget(fresh, MAX_FILE_CHARACTERS, MAX_CHARACTERS)


def with_imports(documents: Iterable[Document]) -> list[Document]:
    """Each is followed by the files that it names with `@`, and those by theirs."""
    documents = list(documents)
    found: list[Document] = []
    seen, room = {Source(d.path, d.repository) for d in documents if d.text}, MAX_IMPORTS

    def add(document: Document, hops: int) -> None:
        nonlocal room
        if "@" not in document.text:
            found.append(document)
            return
        from outrider.features.context.references import references

        paths = list(references(document.text[:MAX_FILE_CHARACTERS], document.path.parent))
        words = document.text.removeprefix(f"# {document.path.name}").split()
        only = len(words) == len(paths) and all(word.startswith("@") for word in words)
        found.append(replace(document, only_imports=only))
        for path in paths:
            if (source := Source(path, document.repository)) in seen:
                continue
            seen.add(source)
            if hops >= MAX_HOPS or not room:
                limits = f"{MAX_HOPS} deep and {MAX_IMPORTS} files"
                found.append(Document(path, "", problem=f"Imports stop at {limits}."))
                return
            room -= 1
            pulled = _pulled(source, document.path)
            add(replace(pulled, scope=document.scope), hops + 1)

    for document in documents:
        add(document, 0)
    return found


def _named(folders: list[Source], files: list[SettingsFile]) -> list[Document]:
    excluded = [str(glob) for file in files for glob in listed(file.data.get("claudeMdExcludes"))]
    spare = [str(n) for f in files for n in listed(f.data.get("project_doc_fallback_filenames"))]
    found = []
    for source in (source for folder in folders for source in _in_folder(folder, spare)):
        if any(fnmatchcase(str(source.path), glob) for glob in excluded):
            found.append(Document(source.path, "", problem="`claudeMdExcludes` names it."))
        elif source.path.is_symlink() or source.path.name.lower() not in NAMES:
            found.append(_pulled(source, None))
        elif source.is_file():
            found.append(source.load(_read))
    return found


def _in_folder(folder: Source, spare: list[str]) -> list[Source]:
    try:
        listing = sorted(os.listdir(folder.path))  # noqa: PTH208
    except OSError:
        return []
    present = [name for name in listing if name.lower() in NAMES]
    names = [name for wanted in NAMES for name in present if name.lower() == wanted]
    lower = {name.lower() for name in names}
    if OVERRIDE in lower:
        names = [name for name in names if name.lower() != "agents.md"]
    elif "agents.md" not in lower:
        names += [name for name in spare if name in listing][:1]
    hidden = folder.repository and ".claude" in listing
    return [folder / name for name in names] + (
        _in_folder(folder / ".claude", []) if hidden else []
    )


def _from_opencode(file: SettingsFile) -> Iterator[Document]:
    for written in map(str, listed(file.data.get("instructions"))):
        if "://" in written:
            yield Document(file.path, "", problem=f"`instructions` at {written} are not fetched.")
            continue
        bases = dict.fromkeys([file.base, file.path.parent])
        paths = [path for base in bases for path in _expand(written, base, file.source.repository)]
        if not paths:
            yield Document(file.path, "", problem=f"`instructions`: no file matches {written}.")
        yield from (_pulled(Source(path, file.source.repository), file.path) for path in paths)


def _expand(pattern: str, base: Path, repository: Path | None) -> list[Path]:
    from outrider.features.context.references import locate

    if not (wild := re.search(r"[*?\[{]", pattern)) or os.path.lexists(locate(pattern, base)):
        return [*filter(os.path.lexists, [locate(pattern, base)])]
    from outrider.features.context import globs

    cut = pattern.rfind("/", 0, wild.start()) + 1
    top, rest = locate(pattern[:cut] or ".", base), pattern[cut:]
    if repository and not top.resolve().is_relative_to(repository):
        return [top]  # to be refused
    depth = MAX_HOPS * 2 if "**" in rest else rest.count("/")
    try:
        names = (name for name in _below(top, depth) if globs.matches((f"./{rest}",), {name}))
        return sorted(top / name for name in islice(names, MAX_IMPORTS))
    except ValueError:
        return []


def _below(top: Path, depth: int) -> Iterator[str]:
    for folder, folders, names in islice(os.walk(top), 5_000):
        inner = Path(folder).relative_to(top)
        folders[:] = sorted(set(folders) - DEPENDENCIES) if len(inner.parts) < depth else []
        yield from ((inner / name).as_posix() for name in names)


def _pulled(source: Source, by: Path | None) -> Document:
    from outrider.features.context.references import refusal

    if why := refusal(source):
        why += f" {by.name} names it." if by else ""
        return Document(source.path, "", problem=why, loud=source.path.exists())
    return replace(source.load(_read), imported=bool(by))


def _read(source: Source) -> Document:
    try:
        text = source.text()
    except UsageError as error:
        said = f"[Not loaded. {error}]"
        return Document(source.path, said, problem=source.reason(error), loud=True)
    if "<!--" in text and source.path.name.lower().startswith("claude"):
        text = _without_comments(text)
    return Document(source.path, text.strip(), repository=source.repository)


def _without_comments(text: str) -> str:
    """Their authors keep these notes for people, as Claude Code does not send them."""
    from outrider.features.context.references import prose_lines

    runs = groupby(prose_lines(text), key=lambda pair: pair[1])
    blocks = ((prose, "".join(f"{line}\n" for line, _ in run)) for prose, run in runs)
    return "".join(_COMMENT.sub("", block) if prose else block for prose, block in blocks)
