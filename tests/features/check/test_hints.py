"""What counts as a hint of a pass or a failure."""

import os
import py_compile
from pathlib import Path

import pytest

from outrider.features.check.bytecode import drop_stale_bytecode
from outrider.features.check.commands import TestRun, covers
from outrider.features.check.environment import for_check, steers
from outrider.features.check.hints import shows_failure
from outrider.features.check.hints import tested_nothing as ran_nothing


@pytest.mark.parametrize(
    ("output", "nothing", "failure"),
    [
        ("Ran 0 tests in 0.000s\n\nOK", True, False),
        ("/usr/bin/python3: No module named pytest", True, False),
        ("3 deselected in 0.01s", True, False),
        ("ok  \tshop\t0.1s [no tests to run]", True, False),
        ("ok  \tshop\t0.1s\n?   \tshop/cmd\t[no test files]", False, False),
        ("running 2 tests\nok. 2 passed; 0 failed\nrunning 0 tests", False, False),
        ("ModuleNotFoundError: No module named 'shop'\n1 error in 0.1s", False, True),
        ("1 failed, 11 passed", False, True),
        ("", False, False),
    ],
)
def test_hints(output, nothing, failure):
    assert (ran_nothing(0, output), shows_failure(output)) == (nothing, failure)


def test_covering():
    def holds(outer, inner):
        return covers(TestRun(outer, Path("/p"), True), TestRun(inner, Path("/p"), True))

    assert holds("pytest -q", "python -m pytest -x") and holds("pytest", "pytest a.py -k b")
    assert not holds("pytest a.py", "pytest b.py") and not holds("pytest -k a", "pytest")
    assert not holds("npm test", "pytest")


def test_lines_that_change_what_a_command_means():
    assert steers("PYTEST_ADDOPTS=--co pytest") and steers("PATH=/tmp/x pytest")
    assert not steers("PYTHONPATH=src pytest") and not steers("VIRTUAL_ENV=v PATH=v/bin pytest")


def test_the_check_keeps_a_virtual_environment_but_no_stand_in(tmp_path):
    (tmp_path / "env").mkdir()
    (tmp_path / "env" / "pyvenv.cfg").touch()
    path = f"{tmp_path}/fake:.:{tmp_path}/env/bin:/opt/go/bin:/bin"
    exported = {"PATH": path, "DB": "x", "PYTEST_ADDOPTS": "-k no", "BASH_FUNC_pytest%%": "() {"}
    assert for_check(exported, {"PATH": "/bin", "PYTEST_ADDOPTS": "-q"}, [tmp_path]) == {
        "PATH": f"{tmp_path}/env/bin:/opt/go/bin:/bin",
        "DB": "x",
        "PYTEST_ADDOPTS": "-q",
    }


def test_only_bytecode_that_would_mislead_is_dropped(tmp_path):
    source = tmp_path / "a.py"
    source.write_text("x = 1")
    cached, then = tmp_path / "__pycache__" / "a.cpython-311.pyc", source.stat().st_mtime
    py_compile.compile(source, cached, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    os.utime(cached, (then + 60, then + 60))
    assert not drop_stale_bytecode([source, tmp_path / "absent.py"])
    os.utime(cached, (then - 1, then - 1))
    assert drop_stale_bytecode([source]) and not cached.exists()


def test_a_run_that_stops_at_its_first_failure_tested_something():
    assert not ran_nothing(1, "  0 passing (4ms)\n  1 failing\n")
