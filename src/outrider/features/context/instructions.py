"""AGENTS.md and CLAUDE.md, from the user's home and from the project."""

from pathlib import Path

from outrider.base.errors import UsageError
from outrider.config.catalog.files import Source, folders_below, project_folders
from outrider.config.catalog.places import user_folders
from outrider.features.context.documents import Document, within_budget

NAMES = ("AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md")
MAX_FILE_CHARACTERS = 32_000
MAX_CHARACTERS = 64_000
_SPELLINGS = [
    spelling for name in NAMES for spelling in (name, name.lower(), name.capitalize(), name.upper())
]


def instruction_files(cwd: Path) -> list[Document]:
    """What holds for all work in `cwd`: the user's files, then the git root's down to its own."""
    return _documents([*user_folders(), *project_folders(cwd)])


def nested_instructions(cwd: Path, touched: Path) -> list[Document]:
    """What the folders between `cwd` and a file below it add, outermost first."""
    nested = _documents(folders_below(project_folders(cwd)[-1], touched))
    known = {document.text for document in instruction_files(cwd)} if nested else set()
    return [document for document in nested if document.text not in known]


def _documents(folders: list[Source]) -> list[Document]:
    sources = (folder / name for folder in folders for name in _SPELLINGS)
    documents = (source.load(_read) for source in sources if source.is_file())
    return within_budget(documents, MAX_FILE_CHARACTERS, MAX_CHARACTERS)


def _read(source: Source) -> Document:
    try:
        return Document(source.path, source.text().strip())
    except UsageError as error:
        return Document(source.path, f"[Not loaded; tell the user. {error}]")
