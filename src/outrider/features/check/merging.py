"""Carries an edit of the user's into "before", without the agent's changes to the same file."""

from difflib import SequenceMatcher

Hunk = tuple[int, int, list[bytes]]  # these lines become those


def with_users_edit(before: bytes | None, left: bytes | None, found: bytes | None) -> bytes | None:
    """The agent turned `before` into `left`, and the user turned that into `found`.

    Lines that the user rewrote are the user's. A touch within a longer passage of the agent's does
    not make the passage so, or one corrected word would vouch for all of it.
    """
    if found is None or left is None or before in (left, found):
        return found
    lines = left.splitlines(keepends=True)
    users, undoing = _hunks(lines, found), _hunks(lines, before or b"")
    undoing = [hunk for hunk in undoing if not _rewritten(hunk, users)]
    users = [user for user in users if not any(_overlap(user, hunk) for hunk in undoing)]
    if before is None and undoing:
        return None
    for start, end, text in sorted([*users, *undoing], key=lambda hunk: hunk[:2], reverse=True):
        lines[start:end] = text
    return b"".join(lines)


def _hunks(lines: list[bytes], other: bytes) -> list[Hunk]:
    wanted, hunks = other.splitlines(keepends=True), list[Hunk]()
    for kind, start, end, first, last in SequenceMatcher(None, lines, wanted).get_opcodes():
        if kind == "replace" and end - start == last - first:
            hunks += [(at, at + 1, [line]) for at, line in enumerate(wanted[first:last], start)]
        elif kind != "equal":
            hunks.append((start, end, wanted[first:last]))
    return hunks


def _rewritten(hunk: Hunk, users: list[Hunk]) -> bool:
    if hunk[0] == hunk[1]:  # the agent deleted lines here
        return any(_overlap(user, hunk) or user == hunk for user in users)
    return all(any(user[0] <= line < user[1] for user in users) for line in range(*hunk[:2]))


def _overlap(a: Hunk, b: Hunk) -> bool:
    return a[0] < b[1] and b[0] < a[1]
