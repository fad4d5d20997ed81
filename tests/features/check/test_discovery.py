"""Which suites a change calls for."""

import json
import os

import pytest
from user_files import put

from outrider.features.check.discovery import Project

UNITTEST = "import unittest"


def package(name="", test="jest", **more):
    return json.dumps({"name": name, "scripts": {"test": test}, **more})


WORKSPACE = {
    "package.json": package(test='echo "Error: no test specified" && exit 1'),
    "a/package.json": package("a"),
    "b/package.json": package("b", dependencies={"a": "*"}),
    "c/package.json": package("c", devDependencies={"b": "*"}),
    "d/package.json": package("d"),
}


def found(root, files, changed="x", before=None):
    for name, text in files.items():
        put(root / name, text)
    return sorted(suite.label for suite in Project(root, before or {}, "").suites([changed]))


@pytest.mark.parametrize(
    ("files", "changed", "labels"),
    [
        ({"a.py": "", "pyproject.toml": ""}, "a.py", []),
        ({"a/b/c/d/test_a.py": ""}, "notes.txt", []),
        ({"test_a.py": UNITTEST}, "a.py", ["python3 -m unittest"]),
        ({"tests/test_a.py": UNITTEST}, "a.py", ["python3 -m unittest discover -s tests"]),
        ({"tests/test_a.py": "", "src/a.py": ""}, "a.py", ["PYTHONPATH=src python3 -m pytest -q"]),
        ({"manage.py": "", "shop/tests.py": ""}, "a.py", ["python3 manage.py test"]),
        (
            {".venv/bin/python": "", "a/pyproject.toml": "", "a/test_a.py": ""},
            "a/src/a.py",
            ["cd a && ../.venv/bin/python -m pytest -q"],
        ),
        ({"package.json": "\ufeff" + package()}, "a.js", ["npm test"]),
        ({"package.json": "[1"}, "a.js", []),
        ({"test/a.js": "require('node:assert')"}, "a.js", ["node --test"]),
        (WORKSPACE, "a/index.js", [f"cd {name} && npm test" for name in "abc"]),
        (WORKSPACE | {"package.json": package(test="npm test -ws")}, "a/index.js", ["npm test"]),
        (
            {"package.json": package(), "fixtures/a/package.json": package()},
            "fixtures/a/index.js",
            ["npm test"],
        ),
        ({"go.mod": "", "tool/go.mod": ""}, "tool/a.go", ["cd tool && go test ./..."]),
        ({"Cargo.toml": "[workspace]", "a/Cargo.toml": ""}, "a/lib.rs", ["cargo test --workspace"]),
        ({"mvnw": "", "pom.xml": "", "a/pom.xml": ""}, "a/A.java", ["./mvnw -B test"]),
        ({"Makefile": "all:\ntest: all\n"}, "a.c", ["make test"]),
    ],
)
def test_the_suites_of_a_project(tmp_path, files, changed, labels):
    assert found(tmp_path, files, changed) == labels


CASE = "import unittest\nclass TestA(unittest.TestCase): pass\n"
PACKAGE = {"tests/__init__.py": "", "tests/test_a.py": CASE}


@pytest.mark.parametrize(
    ("more", "runner"),
    [
        ({}, "unittest"),
        ({"tests/b/__init__.py": "", "tests/b/test_b.py": CASE}, "unittest"),
        ({"tests/b/test_b.py": CASE}, "pytest -q"),
        ({"other/test_b.py": CASE}, "pytest -q"),
        ({"tests/b_test.py": CASE}, "pytest -q"),
        ({"tests/test_a.py": f"{CASE}def test_b(): pass"}, "pytest -q"),
        ({"tests/test_a.py": f"{CASE}class TestB: pass"}, "pytest -q"),
        ({"conftest.py": ""}, "pytest -q"),
        ({"pyproject.toml": "[tool.pytest.ini_options]"}, "pytest -q"),
    ],
)
def test_a_pytest_on_the_path_is_used_only_where_it_may_find_more(tmp_path, more, runner):
    for name in ("python", "pytest"):
        put(tmp_path / "bin" / name, "")
        (tmp_path / "bin" / name).chmod(0o755)
    for name, text in (PACKAGE | more).items():
        put(tmp_path / "a" / name, text)
    before, path = {"tests/test_a.py": CASE.encode()}, str(tmp_path / "bin")
    (suite,) = Project(tmp_path / "a", before, path).suites(["a.py"])
    assert suite.command == f"python -m {runner}"
    assert Project.at_a_glance(tmp_path / "a", path) == [suite]


def test_a_glance_looks_into_few_folders(tmp_path, monkeypatch):
    for number in range(300):
        put(tmp_path / f"a{number % 60}/b{number}/c.py", "")
    put(tmp_path / "tests/unit/test_a.py", "")
    seen, scan = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: seen.append(folder) or scan(folder))
    assert [s.command for s in Project.at_a_glance(tmp_path, "")] == ["python3 -m pytest -q"]
    assert len(set(seen)) < 50


def test_removing_the_tests_or_their_script_does_not_hide_them(tmp_path):
    before = {"package.json": package().encode(), "test_a.py": b""}
    assert found(tmp_path, {"package.json": "{}"}, before=before) == [
        "npm test",
        "python3 -m pytest -q",
    ]
