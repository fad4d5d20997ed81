"""The comment checker on every edit path."""

import re

import pytest
from world import call, patch

from outrider.testing import Calls, Edit, Read, Write

FILLER = "# Simply add one"
KEPT = {
    "spec.java": "/** Requires n > 0. */\nclass Spec {}\n",
    "head.py": "# Copyright 2026 The Shop. MIT licence.\nimport os  # noqa\n",
    "text.py": f'HELP = """\n{FILLER}\n"""\n',
    "notes.md": "* Label axes clearly\n# Simply put\n",
}


def test_filler_is_named_on_writes_and_edits_and_nothing_else_is(world):
    old = f"{FILLER}\nn = 1\n# vendor counts from 1\nfirst = 1\n"
    world.write({"old.py": old})
    replacing = [
        Calls(*(Write(name, text) for name, text in KEPT.items())),
        Write("new.py", f"{FILLER}\nn = 1\n"),
        Edit("old.py", "n = 1", "n = 2  # basically two"),
        Edit("old.py", "# vendor counts from 1\n", ""),
    ]
    world.serve(replacing)
    world.run()
    _, clean, written, edited, removed = (request.last for request in world.requests)
    assert clean.count("Created") == 4 and "comments" not in clean
    assert f"new.py: {FILLER}" in written and FILLER in world.read("new.py")
    assert "old.py: # basically two" in edited and FILLER not in edited
    assert "removed comments" in removed and "# vendor counts from 1" in removed


def by_tag(request):
    tag = re.search(r"1#\w\w", request.last)[0]
    edits = [{"op": "append", "pos": tag, "lines": ["y = 2  # obviously two"]}]
    return call("hashline_edit", filePath="tagged.py", edits=edits)


@pytest.mark.parametrize(
    ("style", "script", "named"),
    [
        ("patch", [patch("*** Add File: p.js", "+// This function returns one")], "p.js: // This"),
        ("hashline", [Read("tagged.py"), by_tag], "py: # obviously"),
    ],
)
def test_filler_is_named_in_the_other_edit_formats(quick, style, script, named):
    quick.write({"tagged.py": "x = 1\n"})
    quick.configure(f'edit_format = "{style}"')
    quick.serve(script)
    quick.run()
    assert named in quick.requests[-1].last


@pytest.mark.parametrize(("setting", "written"), [("reject", []), ("off", ["a.py", "b.py"])])
def test_reject_refuses_the_whole_edit_and_off_says_nothing(quick, setting, written):
    quick.configure(f'comments = "{setting}"\nedit_format = "patch"')
    quick.serve([patch(f"*** Add File: a.py\n+a = 1\n*** Add File: b.py\n+{FILLER}\n+b = 1")])
    assert quick.run().files_changed == written == sorted(p.name for p in quick.project.iterdir())
    said = [text in quick.requests[-1].last for text in ("Nothing was written", FILLER, "filler")]
    assert said == [setting == "reject"] * 3
