"""A change to config.toml loses no comment."""

import tomllib

import pytest

from outrider.config.edit import update

KEY = ("roles", "oracle", "fallbacks")
BEFORE = """\
[roles.oracle]
max_steps = 9 # enough
fallbacks = [ # by price
    # the cheap one
    "a/one", # slow
    'a/#two', # fast
    # more to come
] # end
"""


@pytest.mark.parametrize("eol", ["\n", "\r\n"])
def test_an_item_takes_its_comments_along(user, eol):
    user.write_bytes(BEFORE.replace("\n", eol).encode())
    update(user, {KEY: ["a/#two", "a/new", "a/one"]}, project=False)
    assert user.read_bytes().decode().split(eol)[2:] == [
        "fallbacks = [ # by price",
        "    'a/#two', # fast",
        '    "a/new",',
        "    # the cheap one",
        '    "a/one", # slow',
        "    # more to come",
        "] # end",
        "",
    ]


@pytest.mark.parametrize("value", [None, [], ["a/one"]])
def test_what_is_removed_leaves_its_comments(user, value):
    user.write_text(BEFORE)
    update(user, {KEY: value, ("roles", "oracle", "max_steps"): None}, project=False)
    after = user.read_text()
    for words in ("enough", "by price", "the cheap one", "slow", "fast", "more to come", "end"):
        assert after.count(f"# {words}") == 1
    assert tomllib.loads(after)["roles"]["oracle"] == ({} if value is None else {KEY[2]: value})
