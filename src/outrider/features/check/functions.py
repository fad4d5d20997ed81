"""Which tests an edit touched, where a runner reports them by package or class and not by file."""

import re
from collections.abc import Collection

from outrider.features.check.sides import Files

_HEADS = {
    ".go": re.compile(r"(?m)^func (\w+)\("),
    ".rs": re.compile(r"\bfn (\w+)\("),
    ".java": re.compile(r"\bvoid (\w+)\("),
    ".kt": re.compile(r"\bfun (\w+)\("),
}


def edited_functions(names: Collection[str], old: Files, new: Files) -> set[str]:
    """The functions of these files that are in both versions, and differ."""
    edited: set[str] = set()
    for name in names:
        if head := _HEADS.get(name[name.rfind(".") :]):
            before, after = _bodies(head, old[name]), _bodies(head, new[name])
            edited |= {f for f in before.keys() & after.keys() if before[f] != after[f]}
    return edited


def function_of(test: str) -> str:
    """Without a subtest's name or a case's arguments."""
    return re.split(r"[/(\[]", test.rpartition("::")[2])[0]


def _bodies(head: re.Pattern[str], content: bytes | None) -> dict[str, list[str]]:
    """The words of each, as far as the last brace before the next one."""
    _, *parts = head.split((content or b"").decode("utf-8-sig", errors="replace"))
    bodies: dict[str, list[str]] = {}
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        bodies.setdefault(name, []).extend(text.rpartition("}")[0].split())
    return bodies
