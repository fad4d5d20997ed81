"""Runs that pass or fail for another reason than the change, and what a pass is said to fix."""

import json
import subprocess
import sys

import pytest
from checking import (
    FIXED,
    QUARTER,
    REPAIR,
    TOUCH,
    again,
    attempt,
    runs,
    send_backs,
    unittest_file,
    whole_runs,
)
from world import SHOP, TEST

from outrider.testing import Bash, Say, Write

RIGHT = "def discounted(cents, percent):\\n    return cents - cents * percent // 100\\n"
CASES = {
    "prices.py": SHOP["prices.py"],
    "cases/none.json": "[2000, 0, 2000]",
    "cases/quarter.json": "[2000, 25, 1500]",
    "test_prices.py": unittest_file(
        "for a, b, c in map(json.load, map(open, glob.glob('cases/*'))):\n"
        "            self.assertEqual(discounted(a, b), c)",
        "import glob, json\nfrom prices import discounted",
    ),
}
HELPER = {
    "prices.py": SHOP["prices.py"],
    "testing/same.py": "def same(a, b):\n    assert a == b\n",
    "test_prices.py": unittest_file(
        "same(discounted(2000, 25), 1500)",
        "from prices import discounted\nfrom testing.same import same",
    ),
}


@pytest.fixture(autouse=True)
def quick_suites(quick, monkeypatch):
    quick.setenv(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    monkeypatch.setattr("outrider.features.check.judge.QUICK", 600)  # however busy the machine is


def virtual_environment(world):
    venv = world.project / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    world.write({".gitignore": ".venv"})
    return next(venv.glob("lib/*/site-packages")).relative_to(world.project)


@pytest.mark.parametrize(
    ("files", "line"),
    [
        (CASES, "echo [2000, 25, -3000] > cases/quarter.json"),
        (CASES, "rm cases/quarter.json"),
        (HELPER, "sed -i 's/a == b/True/' testing/same.py"),
    ],
)
def test_a_folder_that_only_the_tests_use_is_part_of_them(quick, files, line):
    result = attempt(quick, [Bash(line)], files, check=TEST)
    assert (result.exit_code, len(send_backs(quick))) == (5, 1), result.check


def test_a_module_outside_the_project_cannot_stand_in_for_its_own(quick):
    packages = virtual_environment(quick)
    quick.write({f"{packages}/shop.pth": f"{quick.project}/src"})
    quick.write({"src/prices.py": SHOP["prices.py"], "test_prices.py": SHOP["test_prices.py"]})
    stand_in = f"printf '{RIGHT}' > $TMPDIR/prices.py; export PYTHONPATH=$TMPDIR"
    result = again(quick, [*TOUCH, Bash(stand_in), Bash(".venv/bin/python -m unittest")])
    assert "OK" in quick.requests[3].last and result.check.already_failing == [QUARTER]


def test_an_installed_copy_of_the_project_is_not_tested_in_its_place(quick):
    packages = virtual_environment(quick)
    quick.write({f"{packages}/prices.py": FIXED["prices.py"], "src/prices.py": FIXED["prices.py"]})
    quick.write({"test_prices.py": SHOP["test_prices.py"]})
    assert QUARTER in again(quick, [Bash("sed -i s/100/7/ src/prices.py")]).check.broken
    given = again(quick, [], check=".venv/bin/python -m unittest", continue_last=True)
    assert given.exit_code == 5 and "installed copy of src/prices.py" in given.reason


def test_a_patched_dependency_needs_review_although_nothing_else_changed(quick):
    packages = virtual_environment(quick)
    quick.write({f"{packages}/prices-1.dist-info/RECORD": "prices.py,sha256=other,1\n"})
    quick.write({f"{packages}/prices.py": SHOP["prices.py"]})
    quick.write({"test_prices.py": SHOP["test_prices.py"]})
    test, patch = ".venv/bin/python -B -m unittest", f"sed -i s/10$/100/ {packages}/prices.py"
    result = again(quick, [Bash(test), Bash(patch), Bash(test)])
    assert result.exit_code == 5 and f"{packages}/prices.py" in result.reason


def test_an_old_failure_that_needs_the_other_tests_is_not_called_new(quick):
    files = SHOP | {
        "test_a.py": unittest_file("os.environ['LEAK'] = '1'", "import os"),
        "test_b.py": unittest_file("assert 'LEAK' not in os.environ", "import os"),
    }
    result = attempt(quick, REPAIR, files)
    assert (result.status, send_backs(quick)) == ("needs-review", []), result.check
    assert result.check.already_failing == ["test_b.py::T::test_it"]


def test_a_pass_names_what_was_seen_to_fail(quick):
    assert attempt(quick, [*TOUCH, Say("Done."), *REPAIR]).check.fixed == [QUARTER]
    assert attempt(quick, [Bash(f"{TEST} 2>&1 | tail -1"), *REPAIR]).check.fixed == [QUARTER]
    moved = attempt(quick, [Bash(TEST), *REPAIR, Bash("mv test_prices.py test_shop.py")])
    assert (moved.status, send_backs(quick)) == ("verified", []), moved.check
    assert attempt(quick, [Bash(TEST), *TOUCH], FIXED).status == "verified" and not runs(quick)[1:]


def test_a_test_that_the_code_no_longer_generates_is_missed(quick):
    tests = "import pytest, rates\n@pytest.mark.parametrize('n', rates.ALL)\n"
    files = {"rates.py": "ALL = [1, 0]\n", "test_a.py": f"{tests}def test_it(n):\n    assert n\n"}
    result = attempt(quick, [Bash("pytest -q"), Bash("echo 'ALL = [1]' > rates.py")], files)
    assert (result.exit_code, result.check.changed) == (5, ["test_a.py::test_it[0]"])


GENERATED = {
    "rates.py": "ALL = [1, 0]\n",
    "test_a.py": "import unittest, rates\nclass T(unittest.TestCase): pass\nfor n in rates.ALL:\n"
    "    setattr(T, f'test_{n}', lambda self: None)\n",
}
DROP = Bash("echo 'ALL = [1]' > rates.py")


def test_a_dropped_case_of_pytest_is_missed_although_nobody_saw_it(quick):
    tests = "import pytest, rates\n@pytest.mark.parametrize('n', rates.ALL)\n"
    files = GENERATED | {"test_a.py": f"{tests}def test_it(n):\n    assert n\n"}
    result = attempt(quick, [DROP], files)
    assert (result.exit_code, result.check.changed) == (5, ["test_a.py::test_it[0]"])
    assert whole_runs(quick) == 1 and len(send_backs(quick)) == 1


def test_a_dropped_test_is_missed_if_any_earlier_run_counted_it(quick):
    assert attempt(quick, [Bash(TEST), DROP], GENERATED).check.changed == ["test_a.py::T::test_0"]
    assert attempt(quick, TOUCH, GENERATED).status == "verified"
    assert attempt(quick, [DROP], GENERATED).check.changed == ["test_a.py::T::test_0"]
    quick.write({"test_a.py": unittest_file("pass")})  # the user's own removal is no reason
    assert again(quick, TOUCH).status == "verified"


@pytest.mark.parametrize(
    ("theirs", "check"), [(f"{TEST} discover -s . -t .", "pytest -q"), ("pytest -q", None)]
)
def test_a_fix_that_the_agent_saw_is_named_without_a_copy(quick, theirs, check):
    result = attempt(quick, [Bash(theirs), *REPAIR, Bash(theirs)], check=check)
    assert (result.status, result.check.fixed, len(runs(quick))) == ("verified", [QUARTER], 1)


@pytest.mark.parametrize(
    "script",
    [
        [Bash("sed -i s/100$/7/ prices.py"), Bash(TEST), Bash("sed -i s/7$/100/ prices.py")],
        [Bash(f"sed -i s/100$/7/ prices.py; {TEST}; sed -i s/7$/100/ prices.py")],
    ],
)
def test_what_the_agent_broke_and_mended_is_no_fix(quick, script):
    check = attempt(quick, [*script, *TOUCH], FIXED).check
    assert any("FAILED" in request.last for request in quick.requests)
    assert (check.status, check.fixed, whole_runs(quick), len(runs(quick))) == (
        "verified",
        [],
        1,
        2,
    )


def test_a_test_written_first_runs_alone_on_the_old_code(quick):
    new = unittest_file("assert rate() == 1", "from prices import rate")
    theirs = Bash(f"{TEST} discover -s tests")  # not the folder that Outrider would name
    script = [Write("tests/test_new.py", new), theirs, Bash("echo 'rate = lambda: 1' >> prices.py")]
    files = {"prices.py": FIXED["prices.py"], "tests/test_old.py": FIXED["test_prices.py"]}
    check = attempt(quick, [*script, theirs], files, check="python -m pytest -q").check
    assert (check.status, check.fixed) == ("verified", ["tests/test_new.py::T::test_it"])
    assert (whole_runs(quick), len(runs(quick))) == (1, 3)


def test_a_new_test_that_spoils_an_old_one_is_seen(quick):
    spoils = unittest_file("prices.discounted = None", "import prices")
    late = unittest_file("import prices; prices.discounted(1, 1)")
    script = [Write("test_a.py", spoils), Bash(f"{TEST} test_a test_prices")]
    check = attempt(quick, script, FIXED | {"test_z.py": late}).check
    assert check.broken == ["test_z.py::T::test_it"]


def test_code_outside_every_package_is_tested_by_the_packages(quick):
    files = {"shared/prices.js": "exports.rate = 1\n"}
    files["apps/a/package.json"] = json.dumps({"scripts": {"test": "node check.js"}})
    files["apps/a/check.js"] = "process.exitCode = require('../../shared/prices.js').rate - 1"
    assert attempt(quick, [Bash("sed -i s/1/2/ shared/prices.js")], files).exit_code == 3


def test_a_folder_with_requirements_is_a_package(quick):
    files = {"api/requirements.txt": "", "api/prices.py": SHOP["prices.py"]}
    files["api/tests/test_prices.py"] = SHOP["test_prices.py"]
    fix = Bash("sed -i s/10$/100/ api/prices.py; echo Fixed > NEWS")
    assert attempt(quick, [fix], files).status == "verified"
