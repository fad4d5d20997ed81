"""Reading several parts of a file, and making several edits, in one call each."""

import json

import pytest
from world import call

from outrider.testing import Say

CART = "import math\r\n\r\n\r\n\r\nclass Cart:\r\n    def total(self):\r\n        return 1\r\n"


def play(world, *script, **options):
    world.write({"cart.py": CART})
    world.serve([*script, Say("Done.")])
    world.run(**options)
    return [request.last for request in world.requests[1:]]


def pair(old, new):
    return {"oldString": old, "newString": new}


def test_parts_are_read_and_then_edited_together(world):
    edits = [pair("math", "cmath"), pair("return 1", "x = 2\n        return 1"), pair("= 2", "= 3")]
    read, edited = play(
        world,
        call("read", filePath="cart.py", parts=["Cart.total", "1"]),
        call("edit", filePath="cart.py", edits=edits),
    )
    assert read.split("\n") == [
        *("[Lines 1-1 of 7]", "import math"),
        *("[Lines 6-7 of 7]", "    def total(self):", "        return 1"),
    ]
    assert edited == "Edited cart.py (+2 -1)"
    changed = CART.replace("math", "cmath").replace("return", "x = 3\r\n        return")
    assert (world.project / "cart.py").read_bytes() == changed.encode()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"edits": [pair("math", "os"), pair("return 2", "pass")]}, "because edit 2 failed"),
        ({"edits": [pair("math", "os") | {"dryRun": True}]}, "unknown field `dryRun`"),
        ({"edits": [{"oldString": "math"}]}, "missing required field `newString`"),
        ({"oldString": "math"}, "Give both oldString and newString"),
    ],
)
def test_one_bad_edit_leaves_the_file_as_it_was(quick, arguments, complaint):
    assert complaint in play(quick, call("edit", filePath="cart.py", **arguments))[0]
    assert (quick.project / "cart.py").read_bytes() == CART.encode()


def test_other_harnesses_spellings_work(quick):
    said = play(
        quick,
        call("edit", path="cart.py", edits=[{"oldText": "math", "newText": "os"}]),
        call(
            "edit", file_path="cart.py", edits=json.dumps([{"old_string": "1", "new_string": "2"}])
        ),
        call("edit", filePath="cart.py", **pair("", ""), edits=pair("total", "sum")),
        call("read", filePath="cart.py", parts="sum, 1"),
    )
    assert "import os" in said[3] and said[3].endswith("    def sum(self):\n        return 2")


def test_a_hook_sees_the_text_of_every_edit(quick):
    guard = "if grep -q 'new_string.*eval'; then exit 2; fi"
    quick.configure(f'[hooks.guard]\nevent = "PreToolUse"\nmatcher = "Edit"\ncommand = "{guard}"')
    edits = [pair("math", "os"), pair("return 1", "return eval(x)")]
    assert "A hook refused" in play(quick, call("edit", filePath="cart.py", edits=edits))[0]
    assert (quick.project / "cart.py").read_bytes() == CART.encode()


def test_an_agent_that_only_reports_gets_line_numbers(quick):
    (read,) = play(quick, call("read", filePath="cart.py", parts=["total"]), role="explore")
    assert read.endswith("6|    def total(self):\n7|        return 1")


def test_parts_may_come_as_json_text(quick):
    (read,) = play(quick, call("read", filePath="cart.py", parts='["Cart.total", "1-1"]'))
    assert "return 1" in read and "import math" in read and "not defined" not in read


def test_a_wrong_path_is_answered_with_the_right_one(quick):
    quick.write({"src/shop/prices.py": "", "old/Prices.py": ""})
    paths = "shop/prices.py", "cart.py:5-7", "nowhere.py"
    moved, joined, missing = play(quick, *(call("read", filePath=path) for path in paths))
    assert moved.endswith("Files of that name: src/shop/prices.py, old/Prices.py.")
    assert '"filePath": "cart.py" and "parts": ["5-7"]' in joined and "with glob" in missing


def test_grep_takes_a_query_and_a_list_of_globs(quick):
    quick.write({"a.md": "math", "b.txt": "math"})
    (found,) = play(quick, call("grep", query="math", include=["*.md", "cart.{py,js}"]))
    assert found == "a.md\n1|math\ncart.py\n1|import math"
