"""Keeping the comments that tomlkit drops with the list or the line that they stand in."""

import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

_STRING = (
    r'"""(?:\\[\s\S]|[^\\])*?"{3,5}'
    r"|'''[\s\S]*?'{3,5}"
    r'|"(?:\\.|[^"\\\n])*"'
    r"|'[^'\n]*'"
)
_TOKEN = re.compile(rf"(?P<string>{_STRING})|(?P<comment>#[^\r\n]*)|\n")


def comments(text: str) -> list[str]:
    return [found["comment"] for found in _TOKEN.finditer(text) if found["comment"]]


def relisted(old: str, items: Sequence[str]) -> str:
    """The list `old` with other items. Each keeps the comments above it and beside it."""
    import tomlkit

    lines: dict[str, list[str]] = {}
    above: list[str] = []
    head, last = "[", None
    for found in _TOKEN.finditer(old):
        if spelled := found["string"]:
            item = tomllib.loads(f"item = {spelled}")["item"]
            last = lines[item] = [*above, f"{spelled},"]
            above = []
        elif not (comment := found["comment"]):
            last = None
        elif last:
            last[-1] += f" {comment}"
        elif "\n" in old[: found.start()]:
            above.append(comment)
        else:
            head += f" {comment}"
    body = [
        line
        for item in items
        for line in lines.pop(item, None) or [f"{tomlkit.string(item).as_string()},"]
    ]
    body += comments("\n".join(line for gone in lines.values() for line in gone)) + above
    indent = spaces[1] if (spaces := re.search(r"\n([ \t]+)\S", old)) else "  "
    return "\n".join([head, *(indent + line for line in body), "]"])


def with_lost_comments(before: str, after: str) -> str:
    """`after`, with any comment that it has lost on a line of its own where the two part."""
    lost = Counter(comments(before)) - Counter(comments(after))
    pairs = zip(before.split("\n"), after.split("\n")[:-1], strict=False)
    at = sum(len(line) + 1 for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return after[:at] + "".join(f"{comment}\n" for comment in lost.elements()) + after[at:]
