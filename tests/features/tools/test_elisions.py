"""A comment that stands in for code must not take its place."""

from pathlib import Path

import pytest

from outrider.features.tools.elisions import elision
from outrider.testing import Read, Write
from outrider.workspace.editing.change import Change

CODE = "a = 1\nb = 2\nc = 3\nd = 4\n"


def found(before, after):
    return elision(Change(Path("f"), before.encode(), after.encode()))


@pytest.mark.parametrize(
    "comment",
    [
        "# ... rest of the code unchanged ...",
        "// ... existing code ...",
        "/* Rest of the file remains the same */",
        "{/* … remaining fields */}",
        "# (other methods unchanged)",
        "<!-- rest of the file -->",
    ],
)
def test_it_counts_only_where_it_is_new_and_lines_go(comment):
    assert found(CODE, f"a = 0\n  {comment}\n") == comment
    assert not found(CODE, f"{CODE}{comment}\n")
    assert not found(f"{comment}\n{CODE}", f"  {comment}\n")


@pytest.mark.parametrize(
    "line", ["# Existing rows are left unchanged by this.", "# The rest is padding.", "f(...rest)"]
)
def test_ordinary_lines_pass(line):
    assert not found(CODE, f"{line}\n")


def test_the_file_is_kept_and_the_model_is_told(world):
    world.write({"a.py": CODE})
    world.configure('comments = "off"')
    world.serve([Read("a.py"), Write("a.py", "a = 0\n# ... rest unchanged\n")])
    assert world.run().files_changed == []
    assert "would replace code in a.py" in world.requests[2].last
