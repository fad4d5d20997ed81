import pytest

from outrider.base.errors import ToolError
from outrider.features.anchoring.editor import Args, plan, view
from outrider.workspace.editing.seen import Seen


@pytest.mark.parametrize(
    ("command", "given", "complaint"),
    [
        ("str_replace", {"new_str": "x"}, "needs old_str"),
        ("str_replace", {"old_str": "", "new_str": "x"}, "needs old_str"),
        ("str_replace", {"old_str": "o", "new_str": "x"}, "more than once"),
        ("insert", {"new_str": "x"}, "needs insert_line"),
        ("insert", {"insert_line": 3, "new_str": "x"}, "no line 3"),
        ("view", {"view_range": [2, 1]}, "view_range is"),
    ],
)
def test_a_wrong_call_is_explained(tmp_path, command, given, complaint):
    path = tmp_path / "a.txt"
    path.write_text("one\ntwo\n")
    with pytest.raises(ToolError, match=complaint):
        (view if command == "view" else plan)(path, Args(command, "a.txt", **given), Seen())


def test_leaving_out_new_str_deletes_the_match(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("one\ntwo\n")
    (change,) = plan(path, Args("str_replace", "a.txt", old_str="one\n"), Seen()).changes
    assert change.after == b"two\n"


def test_a_folder_shows_two_levels_without_hidden_names(tmp_path):
    for name in ("a/b/deep.txt", "a/.hidden", ".git/config", "top.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert view(tmp_path, Args("view", "."), Seen()).split() == ["a/", "a/b/", "top.txt"]


def test_a_partial_view_says_which_lines_it_holds(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("one\ntwo\n")
    shown = view(path, Args("view", "a.txt", view_range=[1, 1]), Seen())
    assert shown == "[Lines 1-1 of 2]\n1|one"
