import os
from pathlib import Path

import pytest

from outrider.base.errors import ToolError
from outrider.workspace.editing import seen as seen_module
from outrider.workspace.editing.files import MAX_BYTES
from outrider.workspace.editing.replace import Replacement, plan_insert, plan_replace, plan_write
from outrider.workspace.editing.seen import Seen
from outrider.workspace.editing.text import decode, is_binary, split_lines


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"port=80\nowner=Z\xfcrich\n", "80", "81", b"port=81\nowner=Z\xfcrich\n"),
        (b"a=Z\xfcrich\n", "a=Z\ufffdrich", "b=Z\ufffdrich", b"b=Z\xfcrich\n"),
        (b"one\ntwo\r\nsix\n", "six", "ten", b"one\ntwo\r\nten\n"),
        (b"a\nb\r\nc\n", "a\nb\nc", "a\nx\ny\nc", b"a\nx\r\ny\r\nc\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\r\nb", "", b"a\r\n"),
        (b"\xef\xbb\xbfsku,qty\n", "sku,qty", "sku,count", b"\xef\xbb\xbfsku,count\n"),
        ("a=1\r\n".encode("utf-16"), "1", "é\nb", "a=é\r\nb\r\n".encode("utf-16")),
    ],
)
def test_only_the_named_bytes_change(file, seen, before, old, new, after):
    assert plan_replace([Replacement(file(before), old, new)], seen).changes[0].after == after


@pytest.mark.parametrize(
    ("before", "old", "new", "message"),
    [
        (b"pack:\n\tzip a.zip src\n", "    zip a.zip src", "    zip b", "1 tab, not 4 spaces"),
        (b"x\ntotal = price * 2\n", "total = prize * 2", "y", "2: total = price"),
        (b"a = 1 \nb = 2\n", "a = 1\nb = 2", "y", "trailing whitespace"),
        ("say “hi”\n".encode(), 'say "hi"', "y", "typographic"),
        (b"alpha\nbeta\n", "1: alpha\n2: beta", "y", "line numbers"),
        (b"alpha\n", "alpha\nbeta", "y", "goes on past"),
        (b"alpha\n", "zzzzzz", "y", "Nothing in the file is close"),
        (b"a\nb\na\n", "a", "c", "at line 1, 3"),
        (b"aaa", "aa", "c", "more than once"),
        (b"a", "a", "a", "the same"),
        (b"a", "", "b", "empty"),
        (b"a\0", "a", "b", "binary"),
        (b"a", "a", "\ud800", "surrogate"),
        (b"a\n\xfc\n", "a", "é", "mix two encodings"),
        (b"# coding: latin-1\ncaf\xe9\n", "caf\ufffd", "café", "mix two encodings"),
        (b"a\n\xfc\n", "a", "\ufffd", "would destroy"),
        (b"\xb0\xa1\xb0\xa2", "\ufffd" * 4, "\ufffd" * 3, "would destroy"),
    ],
)
def test_refusals_teach(file, seen, before, old, new, message):
    with pytest.raises(ToolError, match=message):
        plan_replace([Replacement(file(before), old, new)], seen)


def test_replace_all_follows_each_line_ending(file, seen):
    planned = plan_replace([Replacement(file(b"a\r\na\n"), "a", "b\nc", True)], seen)
    assert planned.changes[0].after == b"b\r\nc\r\nb\nc\n"
    assert planned.notes == ["Replaced 2 matches."]


def test_a_changed_file_is_refused_until_read_again(file, seen):
    path = file(b"a\n")
    path.write_bytes(b"a\nb\n")
    with pytest.raises(ToolError, match=r"changed since.*not the shell.*lines around it"):
        plan_replace([Replacement(path, "a", "c")], seen)
    seen.record(path, path.read_bytes(), range(1, 2))
    assert plan_replace([Replacement(path, "a", "c")], seen).changes[0].after == b"c\nb\n"


def test_an_unread_file_can_be_edited_but_not_overwritten(work, seen, land):
    path = work / "f"
    path.write_bytes(b"a\n")
    land(plan_replace([Replacement(path, "a", "b")], seen))
    with pytest.raises(ToolError, match="Read it before overwriting"):
        plan_write(path, "c\n", seen)


def test_the_agents_own_edits_keep_a_file_fresh(work, seen, land):
    path = work / "new" / "f"
    land(plan_write(path, "a\r\n", seen))
    land(plan_insert(path, 1, "b", seen))
    land(plan_write(path, "a\nb\nc\n", seen))
    assert path.read_bytes() == b"a\r\nb\r\nc\r\n"


def test_an_overwrite_may_replace_a_legacy_encoding_wholly(file, seen):
    assert plan_write(file(b"caf\xe9\r\n"), "café\n", seen).changes[0].after == "café\r\n".encode()


def test_inserting_past_the_end_is_refused(file, seen):
    with pytest.raises(ToolError, match=r"0 \(the top\) to 1"):
        plan_insert(file(b"a\n"), 2, "b", seen)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pipe", "pipe"),
        (".", "folder"),
        ("huge", "over 50 MB"),
        ("huge/x", "Not a directory"),
        ("loop", "symbolic links"),
        ("a\0b", "not a valid path"),
    ],
)
def test_what_is_not_an_ordinary_file_is_refused(work, seen, name, message):
    os.mkfifo(work / "pipe")
    (work / "loop").symlink_to("loop")
    with (work / "huge").open("wb") as huge:
        huge.truncate(MAX_BYTES + 1)
    with pytest.raises(ToolError, match=message):
        plan_write(work / name, "x", seen)


def test_the_view_of_bytes():
    assert split_lines(b"\xef\xbb\xbfa\x0cb\r\nc\rd\n\n\xff") == ["a\fb", "c\rd", "", "\ufffd"]
    assert decode(b"\xff\xfea\x00\x00\xd8") == "a\ufffd"
    assert not is_binary("text".encode("utf-16"))
    assert is_binary("text".encode("utf-32"))


def test_seen_forgets_the_oldest_lines_first():
    seen, lines = Seen(), ["x"] * (seen_module.MAX_LINES // 2 + 1)
    for name in "old", "new":
        seen.record(Path(name), "\n".join(lines).encode(), range(len(lines), len(lines) + 1))
    assert seen.unshown(Path("old"), lines, [len(lines)]) == [len(lines)]
    assert seen.unshown(Path("new"), lines, [len(lines)]) == []
    assert seen.is_stale(Path("old"), b"other")


def test_replacing_all_never_takes_half_of_a_legacy_character(file, seen):
    before = '表 = "a\\b\\c"\n'.encode("shift_jis")  # 表 ends in the byte of a backslash
    with pytest.raises(ToolError, match="half of a character"):
        plan_replace([Replacement(file(before), "\\", "/", True)], seen)
    (change,) = plan_replace([Replacement(file(before), '"', "'", True)], seen).changes
    assert change.after == before.replace(b'"', b"'")
