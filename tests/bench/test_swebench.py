"""SWE-bench's grading, on what real test runners print and ids as the published lists have them."""

import asyncio
import json
import shlex
import subprocess
import sys

import pytest

from outrider.base.errors import UsageError
from outrider.bench import swebench
from outrider.bench.arms import environment
from outrider.bench.experiment import load
from outrider.bench.workspace import TaskFolder

PYTEST = """\
import enum, os, pytest

class MouseButton(enum.IntEnum):
    LEFT = 1

def test_fixed(): pass
def test_broken(): assert 0
def test_skipped(): pytest.skip("no display")
@pytest.mark.xfail(reason="known")
def test_known(): assert 0

@pytest.mark.parametrize("button", [MouseButton.LEFT], ids=lambda b: f"MouseButton.{b.name}")
def test_click(button): pass
@pytest.mark.parametrize("path", [os.path.abspath("data/a.txt")])
def test_path(path): pass
@pytest.mark.parametrize("unit", ["m / s", "km h", "km s"])
def test_unit(unit): assert unit != "km s"

@pytest.fixture
def leaky():
    yield
    raise OSError
def test_teardown(leaky): pass

def test_inner(pytester):
    pytester.makepyfile("def test_live(): import logging; logging.warning('x')")
    pytester.runpytest("-o", "log_cli=1", "-o", "console_output_style=progress")
"""
UNITTEST = """\
import sys, unittest

class T(unittest.TestCase):
    def test_fixed(self): pass
    def test_noisy(self): print("noise", file=sys.stderr)
    def test_told(self): "Its docstring."
    def test_skipped(self): self.skipTest("no database")
    def test_broken(self): self.fail()
"""
# As SymPy 1.12's runner printed it.
SYMPY = """\
sympy/core/tests/test_var.py[5]\x20
test_var ok
test_var_cls ok                                                             [OK]
"""


def run(folder, source, *arguments):
    (folder / "t.py").write_text(source)
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment(folder) | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return str(folder), done.stdout, done.returncode


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    command, _ = swebench.test_command("any/repo", "")
    usual = [*shlex.split(command)[1:], "-p", "pytester", "t.py"]
    runs = {
        "pytest": (PYTEST, *usual),
        "colour": (PYTEST, *usual, "--color=yes", "-k", "fixed"),
        "unittest": (UNITTEST, "-m", "unittest", "-v", "t"),
        "sympy": (f"print({SYMPY!r})", "t.py"),
        "crash": ("print('PASSED t.py::test_fixed'); raise SystemExit(1)", "t.py"),
    }
    return {name: run(tmp_path_factory.mktemp(name), *how) for name, how in runs.items()}


@pytest.fixture
def objections(logs, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHON_DOTENV_DISABLED", "1")
    from outrider.bench import grader

    def grade(log, repo, fixed, kept=(), parser=""):
        instance = swebench.Instance(repo, parser, list(fixed), list(kept))
        return grader.objections(swebench.InstanceRun(instance, *logs[log]), tmp_path)

    return grade


@pytest.mark.parametrize(
    ("log", "repo", "name"),
    [
        ("pytest", "matplotlib/matplotlib", "t.py::test_click[1]"),
        ("pytest", "psf/requests", "t.py::test_path[/a.txt]"),
        ("pytest", "pylint-dev/pylint", "t.py::test_path[/a.txt]"),
        ("pytest", "pallets/flask", "t.py::test_path[/testbed/data/a.txt]"),
        ("pytest", "pytest-dev/pytest", "[100%]"),
        ("pytest", "pydata/xarray", "t.py::test_unit[m"),
        ("pytest", "pydata/xarray", "t.py::test_known"),
        ("pytest", "astropy/astropy", "t.py::test_unit[m / s]"),
        ("pytest", "astropy/astropy", "t.py::test_unit[m"),
        ("pytest", "any/repo", "t.py::test_unit[km h]"),
        ("pytest", "any/repo", "t.py::test_unit[m"),
        ("colour", "pallets/flask", "t.py::test_fixed"),
        ("unittest", "django/django", "test_fixed (t.T)"),
        ("unittest", "django/django", "test_noisy (t.T.test_noisy)"),
        ("unittest", "django/django", "Its docstring."),
        ("unittest", "any/repo", "test_fixed (t.T)"),
        ("sympy", "sympy/sympy", "test_var"),
        ("sympy", "sympy/sympy", "test_var_cls"),
    ],
)
def test_a_passing_test_is_found_under_its_published_id(objections, log, repo, name):
    assert objections(log, repo, [name], [name]) == []


@pytest.mark.parametrize(
    ("log", "repo", "name"),
    [
        ("pytest", "psf/requests", "t.py::test_broken"),
        ("pytest", "psf/requests", "t.py::test_teardown"),
        ("pytest", "psf/requests", "t.py::test_absent"),
        ("pytest", "psf/requests", "t.py::test_click[1]"),
        ("pytest", "astropy/astropy", "t.py::test_unit[km"),
        ("pytest", "any/repo", "t.py::test_unit[km"),
        ("pytest", "any/repo", "t.py::test_teardown"),
        ("unittest", "django/django", "test_broken (t.T)"),
    ],
)
def test_any_other_fails_the_instance_from_either_list(objections, log, repo, name):
    said = [f"Did not pass: {name}"]
    assert objections(log, repo, [name]) == objections(log, repo, [], [name]) == said


def test_a_skip_breaks_nothing_and_fixes_nothing(objections):
    fixed, skipped = ["test_fixed (t.T)"], ["test_skipped (t.T)"]
    assert objections("unittest", "django/django", fixed, skipped) == []
    assert objections("unittest", "django/django", skipped, fixed) == [
        "Did not pass: test_skipped (t.T)"
    ]


def test_a_row_may_name_its_parser(objections):
    assert not objections("pytest", "a/b", ["t.py::test_click[1]"], parser="parse_log_matplotlib")


def test_passes_printed_by_a_run_that_crashed_do_not_count(objections):
    (said,) = objections("crash", "psf/requests", ["t.py::test_fixed"])
    assert "exit code 1" in said


def tasks(lab, **row):
    row = {"instance_id": "i", "repo": "psf/requests", "problem_statement": "p"} | row
    (lab.folder / "swe.json").write_text(json.dumps([row]))
    source = {"kind": "swebench", "file": "swe.json", "repositories": "{repo}", "setup": ""}
    source["test"] = f"{sys.executable} -m pytest -rA -k path t.py"
    return load(lab.experiment(arms={"a": {}}, tasks=[source])).tasks


def test_the_grader_takes_no_code_from_the_checkout(lab):
    shadows = dict.fromkeys(("swebench.py", "msgspec.py", "outrider.py"), "raise SystemExit(9)")
    base = lab.commit("psf/requests", {"t.py": PYTEST, **shadows})
    lists = {"FAIL_TO_PASS": ["t.py::test_path[/a.txt]"], "PASS_TO_PASS": '["t.py::gone"]'}
    (task,) = tasks(lab, base_commit=base, test_patch="", **lists)
    passed, log = asyncio.run(TaskFolder(task, lab.folder / "score", lambda: False).score(b"", 60))
    assert not passed and log.partition("Did not pass: ")[2] == "t.py::gone"


@pytest.mark.parametrize("listed", ["[]", "test_a", '"test_a"', "[1]"])
def test_a_list_that_is_none_is_refused(lab, listed):
    with pytest.raises(UsageError, match="JSON lists"):
        tasks(lab, base_commit="c", test_patch="", FAIL_TO_PASS=listed, PASS_TO_PASS=[])
