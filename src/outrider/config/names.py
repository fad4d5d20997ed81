"""Catching a misspelt role or category in the settings, which would otherwise change nothing."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from outrider.base.errors import UsageError
from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.frontmatter import handle
from outrider.config.catalog.roles import load_roles
from outrider.config.keys import dotted
from outrider.config.load import origins
from outrider.config.schema import Config


def check_names(config: Config, cwd: Path) -> None:
    """Raises UsageError naming the file, the key and the likely name."""
    if config.roles:
        roles = load_roles(cwd)
        for name in config.roles.keys() - roles.keys():
            listed = ", ".join(role.name for role in roles.values() if not role.hidden)
            meant = likely(name, roles)
            hint = f"Did you mean {meant}?" if meant else f"The roles are: {listed}."
            raise _error(cwd, ("roles", name), f"is not a role in this folder. {hint}")
    for name in config.categories.keys() - CATEGORIES.keys():
        if not config.categories[name].description and (meant := likely(name, CATEGORIES)):
            hint = f"Did you mean {meant}? To add a category, give it a `description`."
            raise _error(cwd, ("categories", name), f"is not a category. {hint}")


def likely(name: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(handle(name), list(known), 1, 0.7)), None)


def _error(cwd: Path, key: tuple[str, str], problem: str) -> UsageError:
    table = dotted(key)
    files = (o.source for at, o in origins(cwd).items() if at.startswith(f"{table}."))
    file = next((source for source in files if source != "default"), "config.toml")
    return UsageError(f"{file}: {table} {problem}")
