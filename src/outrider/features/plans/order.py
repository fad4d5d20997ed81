"""What follows `/start-work`: a plan and options on the first line, then further instructions."""

import re
from dataclasses import dataclass

from outrider.base.errors import UsageError

MAKE_PR, SHIP = "--make-pr", "--ship"
USAGE = f"[plan] [--worktree [NAME]] [{MAKE_PR} | {SHIP}]"
_WORKTREE = re.compile(
    r"""(?<!\S)--worktree(?:(?:=|\s+)(?:"([^"]+)"|'([^']+)'|(?!--)(\S+))|(?!\S))"""
)


@dataclass(frozen=True)
class Order:
    plan: str
    worktree: str | None  # empty if a name is to be made up
    delivery: str  # MAKE_PR, SHIP or nothing
    instructions: str


def read_order(arguments: str) -> Order:
    line, _, instructions = arguments.partition("\n")
    place = _WORKTREE.search(line)
    words = _WORKTREE.sub(" ", line, count=1).split()
    flags = [word for word in words if word.startswith("--")]
    if unknown := [flag for flag in flags if flag not in (MAKE_PR, SHIP)]:
        raise UsageError(
            f"/start-work cannot use {unknown[0]} like that. It takes {USAGE}, and any further "
            "instructions on the following lines."
        )
    return Order(
        plan=" ".join(word for word in words if word not in flags),
        worktree="".join(place.groups("")) if place else None,
        delivery=SHIP if SHIP in flags else MAKE_PR if flags else "",
        instructions=instructions,
    )
