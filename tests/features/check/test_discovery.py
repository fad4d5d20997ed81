"""Which suites a change calls for."""

import json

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


def test_removing_the_tests_or_their_script_does_not_hide_them(tmp_path):
    before = {"package.json": package().encode(), "test_a.py": b""}
    assert found(tmp_path, {"package.json": "{}"}, before=before) == [
        "npm test",
        "python3 -m pytest -q",
    ]
