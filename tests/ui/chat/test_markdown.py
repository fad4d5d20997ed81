import random
import re

import pytest

from outrider.ui.chat.markdown import Stream, render

PIECES = [
    "# A heading",
    "Plain **bold** words and `code`, long enough to be wrapped over several lines of the screen.",
    "价格以分为单位，折扣向下取整。" * 4,
    "- one\n- two\n  - nested\n- three",
    "\n".join(f"- item {n}\n  goes on" for n in range(20)),
    "1. first\n\n   ```sh\n   make\n   ```\n2. second",
    "```python\n" + "\n".join(f"def f{n}():\n    return {n}\n" for n in range(25)) + "```",
    "```\n" + "\n".join(f"line {n}" for n in range(120)) + "\n```",
    "~~~\n```\ninside\n~~~",
    "| a | b |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |",
    "> quoted\n> twice",
    "Title\n=====",
]


def bare(lines):
    return [re.sub(r"\x1b\[[\d;]*m", "", line) for line in lines]


@pytest.mark.parametrize("seed", range(25))
def test_however_it_is_cut_it_prints_what_the_whole_would(seed):
    chance = random.Random(seed)
    source = "\n\nThen:\n\n".join(chance.sample(PIECES, 4))
    stream, printed, at = Stream(), [], 0
    while at < len(source):
        step = chance.choice([1, 3, 17, 200])
        printed += stream.add(source[at : at + step], 60)
        at += step
    assert len(stream.pending(60)) < 70, "a long block must not wait for its end"
    assert bare(printed + stream.end(60)) == bare(render(source, 60))


def test_nothing_is_lost_and_nothing_steers_the_terminal():
    long = "x = '" + "y" * 100 + "'"
    source = f"List<int> <b>a</b> [b](http://c.test) \x1b[2J &#x202e; [red]d\n\n```py\n{long}\n```"
    text = "\n".join(bare(render(source, 200)))
    assert "List<int> <b>a</b> b (http://c.test) \\x1b[2J \\u202e [red]d" in text
    assert long in bare(render(source, 40)), "code is left for the terminal to wrap"
    table = "".join(bare(render(f"| a | b |\n|-|-|\n| {'q' * 90} | z |", 40)))
    assert table.count("q") == 90
