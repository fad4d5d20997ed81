"""Explains a failed match: the nearest text in the file, and how it differs."""

import re
from collections import Counter

from outrider.workspace.editing.linediff import shared_start

MAX_QUOTED = 8
WIDTH = 200
_NUMBERED = re.compile(r"\s*\d+(#[A-Z]{2}\||[:|\t] ?)")
_PLAIN = str.maketrans("‘’‚‛“”„‟‐‑‒–—―−\u00a0\u2009\u202f\u3000", "''''\"\"\"\"-------    ")


def plain(line: str) -> str:
    """Without surrounding space, and with typographic punctuation as ASCII."""
    return (line if line.isascii() else line.translate(_PLAIN)).strip()


def indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def clip(line: str, start: int = 0) -> str:
    return "…" * (start > 0) + line[start : start + WIDTH] + "…" * (len(line) > start + WIDTH)


def explain_miss(lines: list[str], wanted: list[str]) -> str:
    if all(_NUMBERED.match(line) for line in wanted[:50]) and wanted:
        bare = [_NUMBERED.sub("", line, count=1) for line in wanted]
        if "\n".join(bare) in "\n".join(lines):
            return "Leave out the line numbers: they are not part of the file."
    start = _nearest(lines, wanted)
    if start is None:
        return "Nothing in the file is close. Read it again and copy the text exactly."
    found = lines[start : start + len(wanted)]
    index = next((i for i, line in enumerate(found) if not _fits(line, wanted, i)), None)
    if index is None:
        index, reason = len(found) - 1, "Your text goes on past this."
    else:
        reason = f"Line {start + index + 1} {_difference(found[index], wanted[index])}."
    first = max(0, min(index - 2, len(found) - MAX_QUOTED))
    quoted = enumerate(found[first : first + MAX_QUOTED], start + first + 1)
    return "\n".join(["Nearest text:", *(f"{n}: {clip(line)}" for n, line in quoted), reason])


def _fits(line: str, wanted: list[str], index: int) -> bool:
    """Exact text may start and end in the middle of a line."""
    if len(wanted) == 1:
        return line == wanted[0]
    if index == 0:
        return line.endswith(wanted[0])
    return line.startswith(wanted[index]) if index == len(wanted) - 1 else line == wanted[index]


def _nearest(lines: list[str], wanted: list[str]) -> int | None:
    """The start that lines up most equal lines, else the best fit for the longest line."""
    offsets = {plain(line): i for i, line in reversed(list(enumerate(wanted))) if plain(line)}
    if not offsets:
        return None
    keys = [plain(line) for line in lines]
    votes: Counter[int] = Counter()
    for i, key in enumerate(keys):
        if key in offsets:
            votes[max(0, i - offsets[key])] += len(key)
    longest = max(offsets, key=len)
    if votes and 2 * max(votes.values()) >= len(longest):
        return votes.most_common(1)[0][0]

    from rapidfuzz import fuzz, process

    query = longest[:WIDTH]
    best = process.extractOne(query, [k[:WIDTH] for k in keys], scorer=fuzz.ratio, score_cutoff=60)
    if best is None and len(keys) <= 20_000:  # it may be a small part of a long line
        longer = [key[: 2 * WIDTH] if len(key) > len(query) else "" for key in keys]
        best = process.extractOne(query[:64], longer, scorer=fuzz.partial_ratio, score_cutoff=75)
    return None if best is None else max(0, int(best[2]) - offsets[longest])


def _difference(actual: str, wanted: str) -> str:
    if actual.strip() == wanted.strip():
        if actual.strip() and indent(actual) != indent(wanted):
            return f"is indented with {_spelled(indent(actual))}, not {_spelled(indent(wanted))}"
        return "differs in trailing whitespace"
    if actual.split() == wanted.split():
        kind = "differs in whitespace (tabs or spaces)"
    elif plain(actual) == plain(wanted):
        kind = "differs in typographic quotes, dashes or spaces"
    elif actual.casefold() == wanted.casefold():
        kind = "differs in letter case"
    else:
        kind = "differs"
    start = max(0, shared_start(actual, wanted, min(len(actual), len(wanted))) - 40)
    return f"{kind}: the file has {clip(actual, start)!r}, you sent {clip(wanted, start)!r}"


def _spelled(space: str) -> str:
    tabs = space.count("\t")
    amounts = (tabs, "tab"), (len(space) - tabs, "space")
    return " and ".join(f"{n} {name}{'s' * (n > 1)}" for n, name in amounts if n) or "nothing"
