"""The general workers that `task`, `team`, `ralph` and `workflow` start."""

from outrider.base.errors import ToolError
from outrider.base.phrases import short
from outrider.config.catalog.categories import CATEGORIES
from outrider.config.catalog.frontmatter import handle
from outrider.config.catalog.roles import WORKER
from outrider.core.agent import Identity
from outrider.core.session import Session
from outrider.core.tool import Call


def enabled_categories(session: Session) -> list[str]:
    configured = session.config.categories
    names = dict.fromkeys([*CATEGORIES, *configured])
    return [name for name in names if not (name in configured and configured[name].disabled)]


def worker(session: Session, label: str, category: str = "") -> Identity:
    """Who does a task of this category, or of none."""
    names = {handle(name): name for name in enabled_categories(session)}
    if category and handle(category) not in names:
        raise ToolError(f"Unknown category {category!r}. Use one of: {', '.join(names.values())}.")
    return Identity(WORKER, short(label), names.get(handle(category)))


def require_builder(call: Call) -> None:
    """For tools whose children exist only to change the workspace."""
    if call.agent.writes != "workspace" or call.session.permission == "read-only":
        raise ToolError(f"{call.tool.name} changes files, which you may not do in this mode.")
