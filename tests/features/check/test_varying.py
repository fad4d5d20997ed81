"""Tests whose names differ from run to run, or from one folder to another."""

import pytest
from checking import attempt, send_backs

from outrider.testing import Bash

PYTEST = "python -m pytest -q"
ADD = "echo 'def test_new(): pass' >> test_a.py"
MEND = "sed -i s/-1/1/ sizes.py"


def project(title, sizes="1, 2"):
    test = f"""import os, uuid
from sizes import SIZES
for size in SIZES:
    def case(size=size): assert size > 0
    globals()[f"test_{{size}} in {{{title}}}"] = case
def test_plain(): pass
"""
    return {"sizes.py": f"SIZES = [{sizes}]\n", "test_a.py": test}


@pytest.fixture(autouse=True)
def without_pytest_plugins(quick):
    quick.setenv(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


@pytest.mark.parametrize("title", ["os.getcwd()", "os.path.dirname(os.getcwd())", "uuid.uuid4()"])
def test_they_are_not_taken_for_removed(quick, title):
    check = attempt(quick, [Bash(f"{MEND}; {ADD}")], project(title, "-1, 2"), check=PYTEST).check
    assert (check.status, check.changed, send_backs(quick)) == ("verified", [], []), check


def test_an_old_failure_that_names_the_folder_is_not_called_new(quick):
    check = attempt(quick, [Bash(ADD)], project("os.getcwd()", "-1"), check=PYTEST).check
    assert (check.broken, check.already_failing) == ([], ["test_a.py::test_-1 in ."])


@pytest.mark.parametrize(
    "line",
    [
        "sed -i s/test_plain/test_other/ test_a.py",
        "sed -i s/SIZES:/SIZES[1:]:/ test_a.py",
        "sed -i 's/1, //' sizes.py",
    ],
)
def test_they_hide_no_test_that_is_gone(quick, line):
    script = [Bash(PYTEST), Bash(f"{line}; {ADD}")]
    check = attempt(quick, script, project("uuid.uuid4()"), check=PYTEST).check
    assert check.status == "needs-review" and check.changed, check
