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


def without_comments_of(text: str, table: Sequence[str]) -> str:
    """Without those in that table, right above it and right below. The file's opening ones stay."""
    lines = re.split(r"(?<=\n)", text)
    notes = {text.count("\n", 0, m.start()): m[0] for m in _TOKEN.finditer(text) if m["comment"]}
    bare = {n for n, note in notes.items() if lines[n].strip() == note.strip()}
    gone: set[int] = set()
    start: int | None = None
    for n, line in enumerate(lines):
        if n in bare or not line.strip():
            continue
        if (names := _header(line)) is not None:
            start = n if names[: len(table)] == list(table) else None
            above = list(takewhile(bare.__contains__, range(n - 1, -1, -1)))
            if start is not None and 0 not in above and not lines[n - len(above) - 1].strip():
                gone.update(above)
        if start is not None:
            below = list(takewhile(bare.__contains__, range(n + 1, len(lines))))
            after = "".join(lines[n + 1 + len(below) :][:1])
            gone.update(range(start, n + 1), () if after.strip() else below)
    for n in gone & notes.keys():
        lines[n] = "" if n in bare else "".join(lines[n].rsplit(notes[n], 1))
    return "".join(lines)


def _header(line: str) -> list[str] | None:
    try:
        table = tomllib.loads(line) if line.lstrip().startswith("[") else None
    except tomllib.TOMLDecodeError:  # a list within a list
        return None
    names: list[str] = []
    while isinstance(table, dict) and table:
        ((name, table),) = table.items()
        names.append(name)
    return names or None


def with_lost_comments(before: str, after: str) -> str:
    """`after`, with any comment that it has lost on a line of its own where the two part."""
    lost = Counter(comments(before)) - Counter(comments(after))
    pairs = zip(before.split("\n"), after.split("\n")[:-1], strict=False)
    at = sum(len(line) + 1 for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return after[:at] + "".join(f"{comment}\n" for comment in lost.elements()) + after[at:]
