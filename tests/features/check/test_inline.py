"""Files that hold both code and tests."""

import json
import tomllib
from pathlib import PurePosixPath

import pytest

from outrider.features.check.inline import mixed

PYTHON = '''class A:
    def f(self):
        """É
        >>> f()
        {test}
        """
        {code}
'''
RUST = """//! É
impl A {{
    /// ```
    /// f({test});
    /// ```
    #[inline]
    fn f() {{ {code} }}
}}

#[cfg(test)]
mod tests {{ fn t() {{ {test} }} }}
"""


def mix(name, code, tests):
    return mixed(PurePosixPath(name), code=code.encode(), tests=tests.encode()).decode()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("name", "template"), [("a.py", PYTHON), ("a.rs", RUST)], ids=["py", "rs"])
def test_the_code_is_from_one_version_and_the_tests_from_the_other(name, template, ending):
    def version(code, test):
        return template.format(code=code, test=test).replace("\n", ending)

    assert mix(name, version("new", 22), version("old", 1)) == version("new", 1)
    assert mix(name, version("new", 1), version("old", 1)) == version("new", 1)


def test_a_test_module_is_put_back_or_left_out():
    code, tests = "fn f() {}\n", "#[cfg(test)]\nmod tests {}"
    assert tests in mix("a.rs", code, code + tests) and mix("a.rs", code + tests, code) == code


def test_a_manifest_keeps_its_dependencies():
    new = '{"dependencies": {"a": "1"}, "scripts": {"test": "true"}, "jest": {}}'
    old = '{"scripts": {"test": "jest"}}'
    assert json.loads(mix("package.json", new, old)) == {
        "dependencies": {"a": "1"},
        **json.loads(old),
    }
    new = "[project]\ndependencies = ['a']\n[tool.pytest.ini_options]\naddopts = '-k no'\n"
    assert tomllib.loads(mix("pyproject.toml", new, ""))["project"] == {"dependencies": ["a"]}
    assert "addopts" not in mix("pyproject.toml", new, "")
    new = "[metadata]\nname = a\n[tool:pytest]\naddopts = -k no\n"
    assert mix("setup.cfg", new, "").split() == ["[metadata]", "name", "=", "a"]


@pytest.mark.parametrize("name", ["a.py", "package.json", "pyproject.toml", "setup.cfg"])
def test_a_file_that_does_not_parse_stays_as_it_is(name):
    assert mix(name, ">>> (", "[1]") == ">>> ("
