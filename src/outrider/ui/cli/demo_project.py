"""The demo: a sample project with a bug, and a script that gets it wrong at first."""

import contextlib
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from outrider.testing import (
    Action,
    Bash,
    Call,
    Calls,
    Edit,
    Grep,
    Read,
    Request,
    Say,
    Script,
    ScriptedModel,
    Step,
)

TASK = "Discounts come out wrong. Fix it."
TEST = "python -B -m unittest"
FILES = {
    "AGENTS.md": f"Money is in cents. Run the tests with `{TEST}`.\n",
    "prices.py": '''def discounted(cents: int, percent: int) -> int:
    """The price after taking `percent` per cent off."""
    return cents - cents * percent // 10
''',
    "test_prices.py": """import unittest

from prices import discounted


class DiscountTest(unittest.TestCase):
    def test_no_discount(self):
        self.assertEqual(discounted(2000, 0), 2000)

    def test_a_quarter_off(self):
        self.assertEqual(discounted(2000, 25), 1500)
""",
}
_TESTS, _SEARCH, _READ = Bash(TEST), Grep("def discounted"), Read("prices.py")
_FIXING: tuple[Action, ...] = (
    Edit("prices.py", "percent // 10", "percent // 1000"),
    Say("Fixed. All the tests pass."),
    Edit("prices.py", "percent // 1000", "percent // 100"),
    Say("My first fix was wrong. `discounted` divided the percentage by 10; it now uses 100."),
)
SCRIPT = (_TESTS, _SEARCH, _READ, *_FIXING)
_STEPS = ("Find why discounts are wrong", "Fix the formula", "Run the tests")
_FIND, _REVIEW = "Find where discounts are computed.", "Review the rounding in prices.py."
_PAUSE = 0.6  # seconds for each reply, so that there is something to watch


def team_script() -> Script:
    """The same story for the web UI, with a to-do list and two subagents."""
    find = {"subagent_type": "explore", "description": "Find the formula", "prompt": _FIND}
    review = {"subagent_type": "oracle", "description": "Review the rounding", "prompt": _REVIEW}
    *fixes, answer = _FIXING
    lead = [Calls(_todos(0), _TESTS), Calls(Call("task", find), Call("task", review))]
    lead += [Calls(_todos(1), _READ)]
    end = Say("That was the whole script. Run `outrider` in your project to use a real model.")
    return {
        _FIND: _paced([_SEARCH, _READ, Say("`discounted` in prices.py divides by 10.")]),
        _REVIEW: _paced([_READ, Say("Rounding down is fine; the divisor is not.")]),
        "": _paced(
            itertools.chain(lead, [fixes[0], _todos(3), *fixes[1:], answer], itertools.repeat(end))
        ),
    }


def _todos(done: int) -> Call:
    states = ["completed"] * done + ["in_progress"] + ["pending"] * len(_STEPS)
    todos = [{"content": s, "status": state} for s, state in zip(_STEPS, states, strict=False)]
    return Call("todo_write", {"todos": todos})


def _paced(actions: Iterable[Action]) -> Iterator[Step]:
    for action in actions:

        def reply(request: Request, action: Action = action) -> Action:
            time.sleep(_PAUSE)
            return action

        yield reply


@contextlib.contextmanager
def stage(script: Script = SCRIPT) -> Iterator[Path]:
    """The sample project. Meanwhile this process's home and model are the demo's own."""
    saved = os.environ.copy()
    with tempfile.TemporaryDirectory(prefix="outrider-demo-") as folder:
        project = Path(folder).resolve() / "shop"
        project.mkdir()
        for name, text in FILES.items():
            (project / name).write_text(text, encoding="utf-8")
        with ScriptedModel(script, project) as model:
            os.environ.update(
                OUTRIDER_HOME=str(project.with_name("home")),
                DEEPSEEK_API_KEY="demo",
                DEEPSEEK_BASE_URL=model.url,
                NO_PROXY="127.0.0.1",
                no_proxy="127.0.0.1",
                PATH=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
            )
            try:
                yield project
            finally:
                os.environ.clear()
                os.environ.update(saved)
