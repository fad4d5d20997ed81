import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from outrider.base.errors import ToolError
from outrider.features.lsp.document import MAX_PLACES, ServedFile
from outrider.features.lsp.protocol import Position, Range, TextEdit

PIECES = [b"\n", b"\r\n", b"\r", b"\x0c", b"\xfc", b"\xe4\xbb", "😀价\u2028".encode(), b" old "]


def edit(line, start, end, text):
    return TextEdit(Range(Position(line, start), Position(line, end)), text)


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from([b"", b"\xef\xbb\xbf"]), st.lists(st.sampled_from(PIECES)))
def test_renaming_changes_only_the_name(mark, pieces):
    document = ServedFile(data := mark + b"".join(pieces))
    lines = [n + 1 for n in range(len(pieces) + 1) if "old" in document.line(n)]
    assume(all(document.line(line - 1).count("old") <= MAX_PLACES for line in lines))
    places = [place for line in lines for place in document.find(line, "old")]
    edits = [edit(at.line, at.character, at.character + 3, "newer") for at in reversed(places)]
    assert document.edited(edits) == data.replace(b"old", b"newer")
    retyped = mark.decode() + re.sub(r"\r\n?", "\n", document.text).replace("old", "newer")
    whole = TextEdit(Range(Position(0, 0), Position(len(pieces) + 1, 0)), retyped)
    assert document.edited([whole]) == data.replace(b"old", b"newer")


def test_a_symbol_is_a_whole_word_and_may_be_qualified():
    document = ServedFile("😀 subtotal total = cart.total\n".encode())
    assert [at.character for at in document.find(1, "total")] == [12, 25]
    assert document.find(1, "cart.total()") == [Position(0, 25)]
    assert document.find(1, "Cart.total")[0] == Position(0, 12)


@pytest.mark.parametrize("line", [-1, 0, 1, 99])
def test_a_wrong_line_names_the_right_one(line):
    with pytest.raises(ToolError, match="It is on line 2"):
        ServedFile(b"a\ntotal\n").find(line, "total")


def test_edits_follow_the_protocols_rules():
    edits = [edit(0, 0, 0, "1"), edit(0, 0, 0, "2\n"), edit(0, 1, 99, "x"), edit(9, 0, 0, "end")]
    assert ServedFile(b"abc\r\n").edited(edits) == b"12\r\nax\r\nend"
    with pytest.raises(ToolError, match="overlap"):
        ServedFile(b"abc").edited([edit(0, 0, 2, ""), edit(0, 1, 3, "")])
    with pytest.raises(ToolError, match="not UTF-8"):
        ServedFile(b"old # \xe4\xbb").edited([edit(0, 0, 9, "new # \ufffd")])
