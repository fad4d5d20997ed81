"""What a check of `outrider doctor` reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """One line of the report. The text of a warning or failure says what to do about it."""

    level: Literal["ok", "warn", "fail"]
    text: str
