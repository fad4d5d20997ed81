"""Counts, lists and labels as messages word them."""

import re
from collections.abc import Iterable, Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Iterable[str], most: int) -> str:
    """`a, b and 3 more`"""
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if every[most:] else "")


def capped(lines: Sequence[str], most: int) -> str:
    """The first lines, and how many more there are."""
    return "\n".join([*lines[:most], f"[{len(lines) - most} more]"] if lines[most:] else lines)


def short(text: str) -> str:
    """The start of a text, on one line, as a label."""
    return " ".join(text[:500].split())[:60]


def clipped(text: str, most: int) -> str:
    return text[:most] + "…" * (len(text) > most)


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def visible(text: str) -> str:
    """With the characters that could move or hide other text shown as escapes."""
    hiding = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
    return re.sub(hiding, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
