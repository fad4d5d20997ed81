import pytest

from outrider.base.errors import ToolError
from outrider.workspace.editing.patch import plan_patch

TWINS = b"class A:\n  def f():\n    go()\nclass B:\n  def f():\n    go()\n"


def wrap(body):
    return f"*** Begin Patch\n{body}\n*** End Patch\n"


@pytest.mark.parametrize(
    ("before", "hunks", "after"),
    [
        (b"red\r\ngreen\r\nblue\r\n", "@@\n red\n-green\n+lime", b"red\r\nlime\r\nblue\r\n"),
        (b"a\nb\nc\n", "@@\n b\n+x\n c", b"a\nb\nx\nc\n"),
        (b"a\nb\n", "-b\n+c", b"a\nc\n"),
        (b"a\n\nb", "@@ -1,3 +1,3 @@\n a\n\n-b\n\\ No newline at end of file\n+c\n", b"a\n\nc"),
        (b"a\n  b\nc\n", "@@ b\n+x", b"a\n  b\nx\nc\n"),
        (b"a\n", "@@\n+x", b"a\nx\n"),
        (b"a\nb\na\n", "@@\n-a\n+x\n*** End of File", b"a\nb\nx\n"),
        (b"a\nb\nc\n", "@@\n-c\n+z\n@@\n-a\n+x", b"x\nb\nz\n"),
        (b"a\nb\nc\n", "@@\n-a\n+x\n b\n@@\n b\n-c\n+z", b"x\nb\nz\n"),
        (b"p:\n\tzip a\n", "@@\n p:\n-    zip a\n+    zip b", b"p:\n\tzip b\n"),
        ("“a”  \nb\n".encode(), '@@\n "a"\n-b\n+c', "“a”  \nc\n".encode()),
        (TWINS, "@@ class B\n@@   def f():\n-    go()\n+    no()", TWINS[:-5] + b"no()\n"),
        (TWINS, "@@ class A:\n-    go()\n+    no()", TWINS.replace(b"go", b"no", 1)),
    ],
)
def test_hunks_land_where_they_belong(file, work, seen, before, hunks, after):
    file(before)
    planned = plan_patch(wrap(f"*** Update File: f.txt\n{hunks}"), work, seen)
    assert planned.changes[0].after == after


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("*** Update File: f.txt\n-    go()\n+x", "at line 3, 6"),
        ("*** Update File: f.txt\n@@ def f():\n-    go()\n+x", "at line 3, 6"),
        ("*** Update File: f.txt\n@@ class C:\n+x", "no line matches the anchor"),
        ("*** Update File: f.txt\n@@ class B:\n-class A:", "does not come after"),
        ("*** Update File: f.txt\n-class Z:", "Nearest text"),
        ("*** Update File: f.txt\n class A:\n-\tdef f():\n+\t\tx", "2 spaces, not 1 tab"),
        ("*** Update File: f.txt\n-class A:\n@@\n-class A:\n+x", "overlap"),
        ("*** Update File: f.txt\n class A:", "no `-` or `.` line"),
        ("*** Update File: f.txt\nclass A:", "Line 3 of the patch"),
        ("*** Add File: f.txt\n+x", "already exists"),
        ("*** Add File: g\n+x\n*** Update File: f.txt\n*** Move to: g", "already exists"),
        ("*** Delete File: g", "does not exist"),
        ("", "names no file"),
    ],
)
def test_refusals_teach(file, work, seen, body, message):
    file(TWINS)
    with pytest.raises(ToolError, match=message):
        plan_patch(wrap(body), work, seen)


def test_a_cut_off_patch_is_refused(work, seen):
    with pytest.raises(ToolError, match="End Patch` line"):
        plan_patch("*** Begin Patch\n*** Add File: a\n+half", work, seen)


def test_a_failing_second_file_leaves_both_alone(file, work, seen, land):
    a, b = file(b"a\n", "a"), file(b"b\n", "b")
    with pytest.raises(ToolError):
        land(plan_patch(wrap("*** Update File: a\n-a\n+x\n*** Update File: b\n-zz"), work, seen))
    assert (a.read_bytes(), b.read_bytes()) == (b"a\n", b"b\n")


def test_sections_build_on_each_other_inside_a_heredoc(file, work, seen, land):
    file(b"a\r\n", "run").chmod(0o750)
    file(b"\xef\xbb\xbfold\r\n", "again")
    body = (
        "*** Update File: run\n*** Move to: bin/run\n-a\n+b\n*** Update File: bin/run\n b\n+c\n"
        "*** Delete File: again\n*** Add File: again\n+new\n*** Add File: empty"
    )
    land(plan_patch(f"apply_patch <<'EOF'\n{wrap(body)}EOF".replace("\n", "\r\n"), work, seen))
    assert sorted(path.name for path in work.iterdir()) == ["again", "bin", "empty"]
    assert (work / "bin/run").read_bytes() == b"b\r\nc\r\n"
    assert (work / "bin/run").stat().st_mode & 0o777 == 0o750
    assert (work / "again").read_bytes() == b"\xef\xbb\xbfnew\r\n"


def test_symlinks_are_edited_through_but_moved_and_deleted_themselves(file, work, seen, land):
    target = file(b"a\n")
    (work / "link").symlink_to("f.txt")
    land(plan_patch(wrap("*** Update File: link\n-a\n+b"), work, seen))
    land(plan_patch(wrap("*** Update File: link\n*** Move to: moved"), work, seen))
    assert (work / "moved").is_symlink()
    land(plan_patch(wrap("*** Delete File: moved"), work, seen))
    assert list(work.iterdir()) == [target]
    assert target.read_bytes() == b"b\n"


def test_a_long_near_miss_in_a_repetitive_file_ends(file, work, seen):
    file(b"x\n" * 100_000)
    with pytest.raises(ToolError, match="does not match"):
        plan_patch(wrap("*** Update File: f.txt\n" + " x\n" * 20_000 + "-y"), work, seen)
