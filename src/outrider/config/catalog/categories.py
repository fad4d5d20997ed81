"""Kinds of delegated work. A category picks the worker's models and adds a note to its task."""

import msgspec

from outrider.config.catalog.files import BUILT_IN, Source
from outrider.config.catalog.frontmatter import read_page


class Category(msgspec.Struct, frozen=True):
    name: str
    description: str
    prompt: str
    models: tuple[str, ...]
    effort: str | None


def _read(source: Source) -> Category:
    page = read_page(source)
    models, effort = tuple(page.items("models")), page.text("effort") or None
    return Category(source.path.stem, page.summary(), page.body, models, effort)


CATEGORIES = {file.path.stem: _read(file) for file in Source(BUILT_IN / "categories").walk(".md")}
