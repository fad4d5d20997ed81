"""The manual's Python examples, run as they are written."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import outrider
from outrider.testing import Say, Write

DOCS = Path(__file__).parents[1] / "docs"


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


@pytest.mark.parametrize("number", range(len(examples("python.md"))))
def test_the_api_example(world, number):
    code = examples("python.md")[number]
    world.setenv(DEEPSEEK_API_KEY="")
    done = subprocess.run([sys.executable, "-c", code], cwd=world.project, capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "") and "\nassert " in code


def test_the_example_of_a_test(quick):
    names = {"Say": Say}
    exec(examples("architecture.md")[1], names)
    names["test_the_answer_is_the_last_reply"](quick)


def test_the_worked_example_of_a_feature(world):
    code, _ = examples("architecture.md")
    package = shutil.copytree(Path(outrider.__file__).parent, world.folder / "src" / "outrider")
    (package / "features" / "lock_files.py").write_text(code)
    listing = package / "config" / "catalog" / "features.toml"
    listing.write_text(listing.read_text().replace("# Tools.", '"features.lock_files" = "core"'))
    world.setenv(PYTHONPATH=str(package.parent))
    model = world.serve([Write("uv.lock", "x\n"), Write("notes.txt", "x\n")])
    assert world.json("run", "Write both.")["files_changed"] == ["notes.txt"]
    assert "Lock files are generated" in model.requests[1].last
    assert not (world.project / "uv.lock").exists()
