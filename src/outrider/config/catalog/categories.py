"""Kinds of delegated work. A category picks the worker's models and adds a note to its task."""

from dataclasses import dataclass

from outrider.config.catalog.files import BUILT_IN, Source
from outrider.config.catalog.frontmatter import read_page


@dataclass(frozen=True)
class Category:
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
