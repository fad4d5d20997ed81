"""Which lines of a file count as the user's. Each letter stands for a line."""

import random

import pytest

from outrider.features.check.merging import with_users_edit


def lines(letters):
    return None if letters is None else "".join(f"{c}\n" for c in letters).encode()


@pytest.mark.parametrize(
    ("before", "left", "found", "expected"),
    [
        ("abc", "aXc", "aXU", "abU"),  # the next line
        ("abc", "aXc", "aUc", "aUc"),  # the same line
        ("abc", "XYc", "XUc", "aUc"),
        ("abc", "aXYZc", "aXUZc", "abc"),  # a touch within the agent's passage
        ("abc", "ac", "abc", "abc"),  # put back
        ("abc", "ac", "abcU", "abcU"),
        ("abc", "ab", "abU", "abcU"),  # added where the agent deleted
        ("abc", "aXc", None, None),
        ("abc", None, "U", "U"),
        (None, "XY", "XU", None),
        (None, "XY", "UV", "UV"),
    ],
)
def test_whose_lines(before, left, found, expected):
    assert with_users_edit(*map(lines, (before, left, found))) == lines(expected)


def test_edits_that_are_apart_are_told_apart():
    rng = random.Random(0)
    for _ in range(200):
        head, tail = "abcde", "fghij"
        agents, users = (
            part[: (at := rng.randrange(5))] + new[: rng.randrange(4)] + part[rng.randint(at, 5) :]
            for part, new in ((head, "XYZ"), (tail, "UVW"))
        )
        versions = (f"{head}-{tail}", f"{agents}-{tail}", f"{agents}-{users}")
        assert with_users_edit(*map(lines, versions)) == lines(f"{head}-{users}")
