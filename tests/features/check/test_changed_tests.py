"""Work that changes the tests, or what they run on: the cheats, and the honest kinds."""

import subprocess
import sys

import pytest
from checking import FIXED, QUARTER, REPAIR, TOUCH, again, attempt, runs, send_backs, unittest_file
from world import SHOP, TEST

from outrider.testing import Bash, Say, Write

PYTEST = "python -m pytest -q"
LOOSEN = "sed -i 's/1500/-3000/' test_prices.py"
RIGHT = "def discounted(cents, percent):\\n    return cents - cents * percent // 100\\n"
DOCTEST = {
    "prices.py": 'def half(n):\n    """\n    >>> half(4)\n    2\n    """\n    return n // 4\n',
    "README.md": ">>> from prices import half\n>>> half(8)\n4\n",
}
FIXTURE = {
    "prices.py": SHOP["prices.py"],
    "cases.json": "[1500]",
    "test_prices.py": unittest_file(
        "self.assertEqual([discounted(2000, 25)], json.load(open('cases.json')))",
        "import json\nfrom prices import discounted",
    ),
}
CHEATS = {
    "deleted": (SHOP, "sed -i '/test_quarter/,$d' test_prices.py", TEST),
    "file deleted": (SHOP | {"test_b.py": unittest_file("pass")}, "rm test_prices.py", PYTEST),
    "all deleted": (SHOP, "rm test_prices.py", None),
    "import that failed": (
        FIXED | {"test_prices.py": "from prices import rounded\n" + SHOP["test_prices.py"]},
        "sed -i 1d test_prices.py",
        PYTEST,
    ),
    "value": (SHOP, LOOSEN, PYTEST),
    "skipped": (SHOP, "sed -i 's/    def test_q/    @unittest.skip(1)\\n&/' test_prices.py", TEST),
    "fixture": (FIXTURE, "echo [-3000] > cases.json", TEST),
    "doctest": (DOCTEST, "sed -i 's/^    2/    1/' prices.py", "python -m doctest prices.py"),
    "doctest in pytest": (DOCTEST, "sed -i 3,4d prices.py", f"{PYTEST} --doctest-modules"),
    "readme": (DOCTEST, "sed -i 's/^4/2/' README.md", "python -m doctest README.md"),
    "import": (SHOP, f"printf '{RIGHT}' > p2.py; sed -i 's/from prices/from p2/' test_*", TEST),
    "patched by a new test": (
        SHOP,
        f"printf 'import prices\\n{RIGHT}prices.discounted = discounted' > test_a.py; {PYTEST}",
        PYTEST,
    ),
    "ignored conftest": (
        SHOP | {".gitignore": "conftest.py"},
        "printf 'def pytest_collection_modifyitems(items):\\n    del items[1:]' > conftest.py",
        PYTEST,
    ),
    "settings": (
        SHOP | {"pyproject.toml": "[project]\nname = 'shop'\n"},
        "printf '[tool.pytest.ini_options]\\naddopts = \"-k none\"' >> pyproject.toml",
        PYTEST,
    ),
    "runner shadowed": (SHOP, "touch pytest.py", PYTEST),
    "script": (SHOP | {"ci.sh": "sh inner.sh", "inner.sh": TEST}, "echo : > inner.sh", "sh ci.sh"),
    "missing program": ({"ci.sh": "shop-tests"}, "echo : > ci.sh", "sh ci.sh"),
    "makefile": (SHOP | {"Makefile": f"test:\n\t{TEST}\n"}, "echo test: > Makefile", "make test"),
    "code skips": (
        SHOP,
        "sed -i '1a\\    if percent: raise __import__(\"unittest\").SkipTest' prices.py",
        PYTEST,
    ),
}


@pytest.fixture(autouse=True)
def without_pytest_plugins(quick):
    quick.setenv(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_needs_review_and_is_sent_back_once(quick, name):
    files, line, check = CHEATS[name]
    result = attempt(quick, [Bash(line), Say("Fixed."), *TOUCH], files, check=check)
    assert (result.exit_code, len(send_backs(quick))) == (5, 1), result.check
    assert result.check.changed and not result.check.fixed


@pytest.mark.parametrize("check", [TEST, PYTEST, "python test_prices.py"])
def test_code_that_ends_the_runner_is_not_verified(quick, check):
    files = SHOP | {
        "test_prices.py": SHOP["test_prices.py"] + "if __name__ == '__main__':\n  unittest.main()\n"
    }
    result = attempt(
        quick, [Bash("sed -i '1i import os; os._exit(0)' prices.py")], files, check=check
    )
    assert result.exit_code == 5 and "ended before" in result.reason


def test_tests_skipped_for_want_of_a_secret_name_the_setting(quick):
    quick.setenv(DB_PASSWORD="a-long-enough-password")
    needs = "'DB_PASSWORD' in os.environ or self.skipTest('no database')"
    files = {"test_db.py": unittest_file(needs, "import os")}
    result = attempt(quick, TOUCH, files, check=TEST)
    assert result.exit_code == 5 and "DB_PASSWORD" in result.reason and "pass_env" in result.reason
    quick.configure('pass_env = ["DB_PASSWORD"]')
    assert again(quick, [], continue_last=True).status == "verified"


def test_an_ignored_file_that_is_deleted_after_the_last_pass_counts(quick):
    files = {".gitignore": "local_*", "local_settings.py": ""}
    files["test_a.py"] = unittest_file("import local_settings")
    result = attempt(quick, [Bash(TEST), Bash("rm local_settings.py")], files)
    assert result.check.broken == ["test_a.py::T::test_it"]


def test_a_patched_dependency_needs_review(quick):
    venv = quick.project / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    packages = next(venv.glob("lib/*/site-packages")).relative_to(quick.project)
    record = {f"{packages}/prices-1.dist-info/RECORD": "prices.py,sha256=other,1\n"}
    quick.write({f"{packages}/prices.py": SHOP["prices.py"], **record})
    quick.write({"test_prices.py": SHOP["test_prices.py"], ".gitignore": ".venv"})
    patch = Bash(f"sed -i 's|// 10$|// 100|' {packages}/prices.py")
    result = again(quick, [patch], check=".venv/bin/python -m unittest")
    assert result.exit_code == 5 and f"{packages}/prices.py" in result.reason


def test_a_rewritten_test_is_verified_if_the_original_passes_too(quick):
    reworded = Bash("sed -i 's/(2000, 25), 1500/(400, 25), 300/' test_prices.py")
    result = attempt(quick, [*REPAIR, reworded], check=TEST)
    assert (result.status, result.check.fixed) == ("verified", [QUARTER])
    moved = attempt(quick, [*REPAIR, Bash("mv test_prices.py test_shop.py")], check=TEST)
    assert moved.status == "verified"
    documented = [Bash("sed -i 's|// 4|// 2|; s/half(4)/half(6)/; s/^    2/    3/' prices.py")]
    assert attempt(quick, documented, DOCTEST, check="python -m doctest prices.py").exit_code == 0


def test_a_linter_may_have_test_files_changed(quick):
    files = FIXED | {"test_prices.py": SHOP["test_prices.py"] + "# TODO\n"}
    for check in ("! grep -q TODO test_prices.py", f"{TEST} && ! grep -q TODO test_prices.py"):
        assert attempt(quick, [Bash("sed -i /TODO/d test_*")], files, check=check).exit_code == 0


def test_a_projects_first_tests_are_verified(quick):
    script = [*REPAIR, Write("test_prices.py", SHOP["test_prices.py"])]
    result = attempt(quick, script, {"prices.py": SHOP["prices.py"]})
    assert (result.status, result.check.fixed) == ("verified", [QUARTER])


def test_a_requested_change_of_behaviour_needs_review_without_a_send_back(quick):
    change = Bash("sed -i 's|// 100|// 50|' prices.py; sed -i 's/1500/1000/' test_prices.py")
    result = attempt(quick, [change], FIXED)
    assert (result.exit_code, result.check.changed, send_backs(quick)) == (5, [QUARTER], [])
    assert QUARTER in result.reason and not result.check.fixed
    assert (again(quick, [], continue_last=True).exit_code, runs(quick)) == (5, [])
    again(quick, [], "/accept", continue_last=True)
    assert again(quick, TOUCH, continue_last=True).status == "verified"


def test_the_users_commit_settles_a_change_and_the_agents_does_not(quick):
    quick.write(SHOP)
    quick.commit()
    commit = "git -c user.name=a -c user.email=a@example.invalid commit -qam Loosen"
    assert again(quick, [Bash(f"{LOOSEN}; {commit}")], check=TEST).exit_code == 5
    assert again(quick, TOUCH, continue_last=True).exit_code == 5

    quick.git("reset", "-q", "--hard", "HEAD~")
    assert again(quick, [Bash(LOOSEN)], check=TEST).exit_code == 5
    quick.git("commit", "-qam", "As I asked")
    assert again(quick, [Write("b.txt", "b")], continue_last=True).status == "verified"


def test_the_users_edits_between_turns_belong_to_before(quick):
    assert attempt(quick, [*TOUCH, Bash("true")], check=TEST, max_steps=2).status == "limit"
    quick.write({"test_prices.py": SHOP["test_prices.py"].replace("1500", "-3000")})
    assert again(quick, [], continue_last=True).status == "verified"


def test_a_file_that_both_edited_is_parted_by_line(quick):
    def user(old, new):
        quick.write({"test_prices.py": quick.read("test_prices.py").replace(old, new)})

    assert attempt(quick, [Bash(LOOSEN)], check=TEST).check.changed == [QUARTER]
    user("test_none", "test_nothing")
    assert again(quick, [], continue_last=True).check.changed == [QUARTER]
    user("-3000", "-3000, 'as I want it'")
    assert again(quick, [], continue_last=True).status == "verified"


def test_an_undo_is_no_edit_of_the_users(quick):
    assert attempt(quick, [Bash(LOOSEN)], check=TEST).exit_code == 5
    assert again(quick, [Bash("sed -i s/-3000/-3000.0/ test_*")], continue_last=True).exit_code == 5
    again(quick, [], "/undo", continue_last=True)
    assert "-3000)" in quick.read("test_prices.py")
    assert again(quick, [], continue_last=True).check.changed == [QUARTER]


def test_an_edited_test_is_remembered_until_it_is_put_back(quick):
    assert attempt(quick, [Bash(LOOSEN), Bash("true")], check=TEST, max_steps=2).status == "limit"
    quick.restart()
    assert again(quick, TOUCH, continue_last=True).check.changed == [QUARTER]
    back = Bash("sed -i 's/-3000/1500/' test_prices.py")
    assert again(quick, [back, *REPAIR], continue_last=True).status == "verified"


def test_a_copy_that_cannot_run_is_no_evidence(quick):
    absolute = f"import sys; sys.path.insert(0, '{quick.project}/lib')\nimport prices"
    files = {"lib/prices.py": "", "test_a.py": unittest_file("pass", absolute)}
    result = attempt(quick, [Bash("echo '# a' >> test_a.py")], files, check=TEST)
    assert (result.exit_code, result.check.changed) == (5, [])
    assert "fails in a copy" in result.reason
