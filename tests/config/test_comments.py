"""A change to config.toml loses no comment, but for those of a table that is removed."""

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


@pytest.mark.parametrize("eol", ["\n", "\r\n"])
def test_a_removed_table_takes_its_own_comments_and_no_others(user, eol):
    lines = [
        "# kept: my settings",
        "budget_usd = 1 # kept",
        "",
        "# about a",
        "[agents.a] # beside",
        "# within",
        'command = ["a", # an item',
        '  "#b"]',
        "",
        "[agents.a.env]",
        'KEY = "1" # a variable',
        '# OLD = "2"',
        "",
        "# kept: about b",
        "[agents.b]",
        'command = ["b"] # kept too',
        "",
    ]
    user.write_bytes(eol.join(lines).encode())
    update(user, {("agents", "a"): None}, project=False)
    after = user.read_bytes().decode().split(eol)
    assert list(filter(None, after)) == [*lines[:2], *lines[-4:-1]]
