"""Byte preservation in every format, and fuzzing of what parses a model's input."""

from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from outrider.base.errors import ToolError
from outrider.workspace.editing.change import Change, counts, diff
from outrider.workspace.editing.hashline import LineEdit, plan_hashline, tag
from outrider.workspace.editing.linediff import differences
from outrider.workspace.editing.patch import plan_patch
from outrider.workspace.editing.replace import Replacement, plan_insert, plan_replace, plan_write
from outrider.workspace.editing.seen import Seen
from outrider.workspace.editing.text import decode, split_lines

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def joined(pieces, size):
    return st.lists(st.sampled_from(pieces), max_size=size).map(pieces[0][:0].join)


ODD = [b"\xfc", b"\xd6\xd0", "é\u2028".encode(), b"\x0c", b"\rx", b"\t", b" ", b"\x85", b"q"]
rows = st.lists(
    st.tuples(joined(ODD, 4), st.sampled_from([b"\n", b"\r\n"])), min_size=1, max_size=7
)


@seeded
@given(st.sampled_from([b"", b"\xef\xbb\xbf"]), rows, st.booleans(), st.integers(0, 6))
def test_every_format_changes_only_the_named_bytes(work, bom, rows, finished, pick):
    raw = [b"<%d>%b%b" % (i, body, ending) for i, (body, ending) in enumerate(rows)]
    if not finished:
        raw[-1] = raw[-1].removesuffix(rows[-1][1])
    before, index, path, seen = bom + b"".join(raw), pick % len(rows), work / "f", Seen()
    path.write_bytes(before)
    seen.record(path, before)
    old = split_lines(before)
    new = [line.replace(f"<{index}>", "new") for line in old]
    hunk = "".join(f" {a}\n" if a == b else f"-{a}\n+{b}\n" for a, b in zip(old, new, strict=True))
    whole = LineEdit("replace", tag(1, old[0]), tag(len(old), old[-1]), new)
    for planned in (
        plan_replace([Replacement(path, f"<{index}>", "new")], seen),
        plan_replace([Replacement(path, "\n".join(old), "\n".join(new))], seen),
        plan_write(path, "\n".join(new) + "\n" * finished, seen),
        plan_patch(f"*** Begin Patch\n*** Update File: f\n{hunk}*** End Patch", work, seen),
        plan_hashline(path, [whole], seen),
    ):
        assert planned.changes == [Change(path, before, before.replace(b"<%d>" % index, b"new"))]
    inserted = plan_insert(path, index, "new", seen).changes[0].after
    assert inserted.replace(b"new\r\n", b"").replace(b"new\n", b"") == before
    assert split_lines(inserted) == [*old[:index], "new", *old[index:]]


@seeded
@given(st.lists(st.sampled_from("abcdefg")), st.lists(st.sampled_from("abcdefg")))
def test_differences_turn_old_into_new(old, new):
    result = list(old)
    for start, stop, new_start, new_stop in reversed(differences(old, new)):
        result[start:stop] = new[new_start:new_stop]
    assert result == new


@seeded
@given(st.binary(), st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff"]))
def test_any_bytes_can_be_shown(work, data, bom):
    shown = decode(bom + data) + diff(Change(work, b"x", bom + data), "f")
    assert shown.encode().decode() == shown


PATCH = [
    *(f"*** {verb} File: {name}\n" for verb in ("Update", "Add", "Delete") for name in "fg"),
    *("*** Move to: g\n", "*** Move to: f/\0\n", "*** End of File\n", "@@\n", "@@ a\n", "@@ \f\n"),
    *(f"{mark}{text}\n" for mark in " -+" for text in ("a", "b", " a", "", "\ufffd", "\ud800")),
    *("\n", "\r", "***"),
]
CONTENT = joined([b"a\n", b"b\r\n", b"\n", b"\ta\n", b"\xff", b"\r"], 6)


@settings(seeded, max_examples=500)
@given(CONTENT, joined(PATCH, 6))
def test_any_patch_is_planned_or_refused(work, before, body):
    (work / "f").write_bytes(before)
    with suppress(ToolError):
        patch = f"*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch"
        assert plan_patch(patch, work, Seen()).changes
    assert (work / "f").read_bytes() == before


TAGS = [None, "", "0#ZZ", "9" * 5000 + "#ZZ", "٣#ZZ", *(tag(n, t) for n in (1, 2) for t in "ab")]
TEXT = joined(["a", "\n", "\r", "1#JN|", "\ufffd", "\ud800", "é"], 4)
EDIT = st.builds(
    LineEdit,
    st.sampled_from(["replace", "append", "prepend"]),
    st.sampled_from(TAGS),
    st.none() | st.sampled_from(TAGS),
    st.none() | TEXT | st.lists(TEXT, max_size=2),
)


@settings(seeded, max_examples=300)
@given(CONTENT, st.lists(EDIT, max_size=3), TEXT, TEXT)
def test_any_other_edit_is_planned_or_refused(work, before, edits, old, new):
    path, seen = work / "f", Seen()
    path.write_bytes(before)
    seen.record(path, before)
    with suppress(ToolError):
        assert plan_hashline(path, edits, seen).changes
    with suppress(ToolError):
        plan_replace([Replacement(path, old, new, True)], seen)
    assert path.read_bytes() == before


def test_diff_and_counts(work):
    change = Change(work, b"1\n2\n3\n4\n5\n6", b"1\n2\n3\n4\nx\ny\n6")
    assert diff(change, "f") == (
        "--- a/f\n+++ b/f\n@@ -2,5 +2,6 @@\n 2\n 3\n 4\n-5\n+x\n+y\n 6\n"
        "\\ No newline at end of file\n"
    )
    assert counts(change) == (2, 1)
    assert diff(Change(work, None, b"a\n"), "f") == "--- /dev/null\n+++ b/f\n@@ -0,0 +1,1 @@\n+a\n"


def test_far_apart_changes_in_a_repetitive_file_stay_small(work):
    middle = b"x\ny\n" * 50_000
    assert counts(Change(work, b"a\n" + middle + b"b\n", b"c\n" + middle + b"d\n")) == (2, 2)
