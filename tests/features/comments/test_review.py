import subprocess
import sys
from pathlib import Path

import pytest

from outrider.features.comments.review import _MARKERS, Review, review
from outrider.workspace.editing.change import Change
from outrider.workspace.reading.definitions import GRAMMARS


def reviewed(name, before, after):
    return review(Change(Path(name), before.encode(), after.encode()))


@pytest.mark.parametrize("suffix", GRAMMARS)
def test_every_listed_language_parses(suffix):
    marker = _MARKERS.get(GRAMMARS[suffix])
    shape = {"#": "# {}", "--": "-- {}", "<!--|-->": "<!-- {} -->"}.get(marker, "/* {} */")
    comment, start = shape.format("Now we simply go"), "<?php\n" * (suffix == "php")
    assert reviewed(f"f.{suffix}", start, f"{start}{comment}\n").filler == [comment]


@pytest.mark.parametrize(
    "source",
    [
        "# This function calculates the total\ndef total(): ...",
        "x = 1  # Obviously one",
        "# Increment the retry count\nretry_count += 1",
        "# ... rest of the code",
        "# Changed from 10 to 100\nx = 100",
    ],
)
def test_filler_is_named_only_when_new(source):
    assert len(reviewed("f.py", "", source).filler) == 1
    assert reviewed("f.py", source, f"# cents\n\n{source}") == Review()


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("f.ts", "/** Requires n > 0. */\nfunction f(n) {}"),
        ("f.c", "// Copyright 2020. This file is simply provided as is.\n#include <a.h>"),
        ("f.py", "import os  # noqa"),
        ("f.py", 's = "# simply a string"'),
        ("f.py", "# Return early on holidays\nreturn 0"),
        ("f.py", "# Rates arrive late, and\n# then we use yesterday's\nx = 1"),
        ("f.md", "* Label axes clearly\n# Simply put"),
        ("f.toml", "# simply"),
    ],
)
def test_what_is_worth_keeping_is_left_alone(name, source):
    assert reviewed(name, "", source) == Review()


def test_removed_comments_are_reported_but_not_moved_or_reworded_ones():
    before = "# vendor counts from 1\nx = 1\n"
    assert reviewed("f.py", before, "x = 1\n").removed == ["# vendor counts from 1"]
    assert reviewed("f.py", before, "x = 1  # vendor counts from 1\n") == Review()
    assert reviewed("f.py", before, "# vendor counts from 0\nx = 0\n") == Review()


def test_a_moved_file_has_no_new_comments():
    assert review(Change(Path("f.py"), None, b"# simply\n", origin=b"# simply\n")) == Review()


def test_the_parser_is_not_loaded_without_a_comment_marker():
    code = (
        "import sys, pathlib, outrider.features.comments.review as c;"
        "c.review(c.Change(pathlib.Path('f.py'), b'# a\\nx = 1', b'# a\\nx = 2'));"
        "print('ast_grep_py' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"
