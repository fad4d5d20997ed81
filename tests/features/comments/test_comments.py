"""The comment checker on every edit path."""

import re

import pytest
from world import call, patch

from outrider.testing import Calls, Edit, Read, Say, Write

FILLER = "# Simply add one"
KEPT = {
    "spec.java": "/** Requires n > 0. */\nclass Spec {}\n",
    "head.py": "# Copyright 2026 The Shop. MIT licence.\nimport os  # noqa\n",
    "text.py": f'HELP = """\n{FILLER}\n"""\n',
    "notes.md": "* Label axes clearly\n# Simply put\n",
}


def test_filler_is_named_on_every_edit_path_and_nothing_else_is(world):
    def by_tag(request):
        tag = re.search(r"1#\w\w", request.last)[0]
        edits = [{"op": "append", "pos": tag, "lines": ["y = 2  # obviously two"]}]
        return call("hashline_edit", filePath="tagged.py", edits=edits)

    old = f"{FILLER}\nn = 1\n# vendor counts from 1\nfirst = 1\n"
    world.write({"old.py": old, "tagged.py": "x = 1\n"})
    replacing = [
        Calls(*(Write(name, text) for name, text in KEPT.items())),
        Write("new.py", f"{FILLER}\nn = 1\n"),
        Edit("old.py", "n = 1", "n = 2  # basically two"),
        Edit("old.py", "# vendor counts from 1\n", ""),
    ]
    patching = patch("*** Add File: p.js\n+// This function returns one\n+const f = () => 1")
    world.serve([*replacing, Say("."), patching, Say("."), Read("tagged.py"), by_tag])
    world.run()
    _, clean, written, edited, removed = (request.last for request in world.requests)
    assert clean.count("Created") == 4 and "comments" not in clean
    assert f"new.py: {FILLER}" in written and FILLER in world.read("new.py")
    assert "old.py: # basically two" in edited and FILLER not in edited
    assert "removed comments" in removed and "# vendor counts from 1" in removed
    for style, named in {"patch": "p.js: // This function", "hashline": "py: # obviously"}.items():
        world.configure(f'edit_format = "{style}"')
        world.run()
        assert named in world.requests[-1].last


@pytest.mark.parametrize(("setting", "written"), [("reject", []), ("off", ["a.py", "b.py"])])
def test_reject_refuses_the_whole_edit_and_off_says_nothing(quick, setting, written):
    quick.configure(f'comments = "{setting}"\nedit_format = "patch"')
    quick.serve([patch(f"*** Add File: a.py\n+a = 1\n*** Add File: b.py\n+{FILLER}\n+b = 1")])
    assert quick.run().files_changed == written == sorted(p.name for p in quick.project.iterdir())
    said = [text in quick.requests[-1].last for text in ("Nothing was written", FILLER, "filler")]
    assert said == [setting == "reject"] * 3
