"""Directions that arrive as a message when a mode begins, leaving the system prompt alone."""

from functools import cache
from typing import Literal

from outrider.config.catalog.files import BUILT_IN, Source


@cache
def notice(name: Literal["ultrawork", "plan-mode"]) -> str:
    return Source(BUILT_IN / "notices" / f"{name}.md").text().strip()
