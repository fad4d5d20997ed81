"""Agents and commands that opencode keeps in its JSON settings, as if they were Markdown files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from outrider.base.errors import UsageError
from outrider.config.catalog.files import Source
from outrider.config.catalog.frontmatter import Markdown
from outrider.config.setup.files import SettingsFile, table

_FILE = re.compile(r"\{file:([^}]+)\}")
_PROSE = (".md", ".mdx", ".txt", ".prompt")


def tables(file: SettingsFile, *keys: str) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from ((name, table(given)) for name, given in file.table(*keys).items())


def as_page(file: SettingsFile, given: dict[str, Any], *body_keys: str) -> Markdown:
    body = "".join(str(given.get(key) or "") for key in body_keys)
    fields = {key: _as_text(value) for key, value in given.items() if key not in body_keys}
    body = _FILE.sub(lambda found: _included(file, found[1]), body)
    return Markdown(str(file.path), fields, body.strip())


def _included(file: SettingsFile, name: str) -> str:
    source = Source(file.path.parent / Path(name).expanduser(), file.source.repository)
    # So that a repository cannot send its reader's `.env` to the model.
    if source.is_file() and source.repository and source.path.resolve().suffix not in _PROSE:
        raise UsageError(f"{file.path}: a project's prompt must be a .md or .txt file, not {name}.")
    return source.text()


def _as_text(value: object) -> object:
    if isinstance(value, dict):
        return {key: _as_text(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(_as_text, value)]
    return "" if value is None else str(value)
