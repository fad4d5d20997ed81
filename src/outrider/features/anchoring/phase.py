"""Whether a request is anchored, and what that makes of its prompt."""

from collections.abc import Iterable
from enum import StrEnum
from fnmatch import fnmatchcase

BASH, EDITOR = "bash", "str_replace_editor"
INSTRUCTIONS_FIRST = (
    "Nothing was written, because you had not yet seen this project's instructions. They follow. "
    "Repeat the edit if it agrees with them."
)


class Phase(StrEnum):
    OFF = "off"
    OPENING = "opening"  # the persona, the tool pair and the user's words
    PROMOTED = "promoted"  # everything, with the persona in front


def phase_of(model: str, patterns: Iterable[str], *, replied: bool) -> Phase:
    """`replied` is whether the history holds a completed reply since it was last compacted."""
    if not any(fnmatchcase(model.lower(), pattern.lower()) for pattern in patterns):
        return Phase.OFF
    return Phase.PROMOTED if replied else Phase.OPENING


def prompt_for(phase: Phase, persona: str, own: list[str]) -> list[str]:
    """The parts of the system prompt, given those that the host would send by itself."""
    if phase is Phase.OFF:
        return own
    if phase is Phase.OPENING:
        return [persona]
    return [f"{persona}\n\n{''.join(own[:1])}".rstrip(), *own[1:]]
