"""A team of coding agents for DeepSeek Harness."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from outrider.base.errors import OutriderError, UsageError
    from outrider.core.results import Question, Result
    from outrider.runtime.api import Event, Interrupted, Outrider

__all__ = ["Event", "Interrupted", "Outrider", "OutriderError", "Question", "Result", "UsageError"]


def __getattr__(name: str) -> Any:
    """Imported on first use: the command line and the sidecar start without the API."""
    if name not in __all__:
        raise AttributeError(f"module 'outrider' has no attribute {name!r}")
    return getattr(import_module("outrider.runtime.api"), name)
