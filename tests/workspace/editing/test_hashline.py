import pytest

from outrider.base.errors import ToolError
from outrider.workspace.editing.hashline import LineEdit, fresh_tags, plan_hashline, tag
from outrider.workspace.editing.replace import plan_write


def at(number, text):
    return tag(number, text).partition("|")[0]


def test_tags_match_the_known_vectors():
    lines = ["alpha", "beta", "", "}", "    return total", "naïve = 1"]
    tags = [at(number, line) for number, line in enumerate(lines, 1)]
    assert tags == ["1#JN", "2#NK", "3#HW", "4#NN", "5#XN", "6#YM"]


def test_several_edits_count_lines_of_the_original(file, seen):
    edits = [
        LineEdit("append", lines="last"),
        LineEdit("replace", at(2, "b"), tag(3, "c"), ["x"]),
        LineEdit("append", at(1, "a"), lines=["1", "2"]),
        LineEdit("append", at(1, "a"), lines="1\n2\n"),
        LineEdit("replace", at(4, "d"), lines=None),
        LineEdit("prepend", lines=""),
    ]
    planned = plan_hashline(file(b"a\nb\nc\nd\n"), edits, seen)
    assert planned.changes[0].after == b"\na\n1\n2\nx\nlast\n"
    assert planned.notes == ["An edit that was sent twice was applied once."]


@pytest.mark.parametrize(
    ("before", "lines", "after", "note"),
    [
        ("tick()\nwait()\ntick()\n", ["tick()"], "tick()\ntick()\ntick()\n", "appears twice"),
        ("f([\n  1,\n])\n", ["  2,", "])"], "f([\n  2,\n])\n])\n", "'])' repeats"),
        ("x\nalpha\n", ["2#JN|gamma"], "x\ngamma\n", "Removed the tags"),
        ("x\n  y\n", ["z"], "x\nz\n", "was indented"),
    ],
)
def test_slips_are_reported(file, seen, before, lines, after, note):
    edit = LineEdit("replace", at(2, before.split("\n")[1]), lines=lines)
    planned = plan_hashline(file(before.encode()), [edit], seen)
    assert planned.changes[0].after == after.encode()
    assert note in planned.notes[0]


def test_a_changed_line_with_the_same_tag_is_caught(file, seen):
    twin = next(t for t in map(str, range(10_000)) if at(1, t) == "1#JN")
    path = file(b"alpha\n")
    path.write_text(f"{twin}\n")
    edits = [LineEdit("replace", "1#JN", lines="x")]
    with pytest.raises(ToolError, match=f">>> 1#JN.{twin}"):
        plan_hashline(path, edits, seen)
    assert plan_hashline(path, edits, seen).changes[0].after == b"x\n"
    with pytest.raises(ToolError, match="Read it before overwriting"):
        plan_write(path, "x", seen)


def test_the_inside_of_a_range_must_have_been_shown(work, seen):
    path = work / "f"
    path.write_bytes(b"a\nb\nc\n")
    seen.record(path, b"a\nb\nc\n", range(1, 2))
    seen.record(path, b"a\nb\nc\n", range(3, 4))
    with pytest.raises(ToolError, match=f">>> {at(2, 'b')}"):
        plan_hashline(path, [LineEdit("replace", at(1, "a"), at(3, "c"), [])], seen)


def test_fresh_tags_work_and_shifted_ones_do_not(file, seen, land):
    path = file(b"a\nb\nc\nd\n}\n{\n")
    planned = land(plan_hashline(path, [LineEdit("append", at(1, "a"), lines="x")], seen))
    assert fresh_tags(planned.changes[0], seen).split() == [tag(1, "a"), tag(2, "x"), tag(3, "b")]
    land(plan_hashline(path, [LineEdit("replace", at(2, "x"), at(3, "b"), ["y", "z"])], seen))
    with pytest.raises(ToolError, match="have moved"):
        plan_hashline(path, [LineEdit("replace", at(6, "}"), lines=[])], seen)


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ([LineEdit("replace", "1", lines="x")], "not a line tag"),
        ([LineEdit("replace", "9#JN", lines="x")], "No line 9"),
        ([LineEdit("replace", "2#NK", "1#JN", "x")], "Swap"),
        ([LineEdit("replace", "1#JN")], "needs `lines`"),
        ([LineEdit("replace", lines="x")], "needs `pos`"),
        ([LineEdit("replace", "1#JN", "2#NK", "x"), LineEdit("append", "1#JN", None, "y")], "lap"),
        ([], "as it is"),
    ],
)
def test_refusals_teach(file, seen, edits, message):
    with pytest.raises(ToolError, match=message):
        plan_hashline(file(b"alpha\nbeta\n"), edits, seen)


def test_create_rename_and_delete(work, seen, land):
    land(plan_hashline(work / "a", [LineEdit("append", lines="alpha")], seen))
    land(
        plan_hashline(work / "a", [LineEdit("append", "1#JN", None, "b")], seen, rename=work / "b")
    )
    assert (work / "b").read_bytes() == b"alpha\nb\n"
    land(plan_hashline(work / "b", [], seen, delete=True))
    assert not list(work.iterdir())
