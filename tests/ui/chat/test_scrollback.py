from pathlib import Path

from rich.text import Text

from outrider.core import events
from outrider.core.edits import abridged
from outrider.core.results import Said
from outrider.ui.chat.scrollback import Scrollback


def created(lines):
    body = "".join(f"+This is line number {n} of a long file.\n" for n in range(lines))
    return abridged(f"--- /dev/null\n+++ b/a.txt\n@@ -0,0 +1,{lines} @@\n{body}")


def headings(lines):
    return [Text.from_ansi(line).plain.strip() for line in lines if "●" in line]


def test_a_cut_diff_is_counted_whole():
    lines = []
    scrollback = Scrollback(Path("/project"), lines.extend, lambda: 80)
    scrollback.follow(events.Diff("1", "a.txt", 3000, 0, text=created(3000)))
    assert headings(lines) == ["● edit a.txt +3000 −0"]


def test_a_replayed_diff_is_counted_only_if_it_is_whole():
    lines = []
    scrollback = Scrollback(Path("/project"), lines.extend, lambda: 80)
    for size in (3, 3000):
        diffs = [{"path": "a.txt", "diff": created(size)}]
        scrollback.replay(
            [Said("tool", "{}", id="1", name="write"), Said("tool-result", "", id="1", diffs=diffs)]
        )
    assert headings(lines) == ["● write a.txt +3 −0", "● write a.txt"]
