"""The demo: a sample project with a bug, and a script that gets it wrong at first."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from outrider.testing import Bash, Edit, Grep, Read, Say, ScriptedModel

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
SCRIPT = (
    Bash(TEST),
    Grep("def discounted"),
    Read("prices.py"),
    Edit("prices.py", "percent // 10", "percent // 1000"),
    Say("Fixed. All the tests pass."),
    Edit("prices.py", "percent // 1000", "percent // 100"),
    Say("My first fix was wrong. `discounted` divided the percentage by 10; it now uses 100."),
)


@contextlib.contextmanager
def stage() -> Iterator[Path]:
    """The sample project. Meanwhile this process's home and model are the demo's own."""
    saved = os.environ.copy()
    with tempfile.TemporaryDirectory(prefix="outrider-demo-") as folder:
        project = Path(folder).resolve() / "shop"
        project.mkdir()
        for name, text in FILES.items():
            (project / name).write_text(text, encoding="utf-8")
        with ScriptedModel(SCRIPT, project) as model:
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
