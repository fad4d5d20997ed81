"""Failures as each runner prints them, matched with the tests of any runner."""

from types import SimpleNamespace

import pytest

from outrider.features.check.generated import with_computed_cases
from outrider.features.check.hints import failures_named, tally
from outrider.features.check.leads import follow_sightings
from outrider.features.check.selection import select
from outrider.features.check.witness import Sighting


def leads(output, tests):
    sighting = Sighting(True, failures_named(output), 0, None, 0)
    return follow_sightings(SimpleNamespace(sightings=[sighting]), tests)


@pytest.mark.parametrize(
    ("output", "test", "other"),
    [
        ("FAIL: test_a (tests.m.T.test_a)", "tests/m.py::T::test_a", "tests/m.py::U::test_a"),
        ("ERROR: test_ab (m.T)", "m.py::T::test_ab", "m.py::T::test_a"),
        (
            "FAILED m.py::test_a[-1 - 2] - assert 0",
            "a/m.py::test_a[-1 - 2]",
            "a/m.py::test_a[1 - 2]",
        ),
        ("    --- FAIL: TestA/b_c (0.00s)", "shop::TestA/b_c", "shop::TestA"),
        ("---- tests::adds stdout ----", "shop::tests::adds", "shop::other::adds"),
        ("  ● cart \u203a adds up", "a.test.js::cart::adds up", "a.test.js::till::adds up"),
        (" FAIL  a.test.ts > cart > adds", "a.test.ts::cart::adds", "b.test.ts::cart::adds"),
        ("  1) cart\n       adds up:\n     Error: no", "a.js::cart adds up", "a.js::cart adds"),
        ("  ✖ adds (1.2ms)\n✖ cart (3ms)", "a.js::cart::adds", "a.js::cart::stays"),
        ("not ok 3 - adds", "a.js::cart::adds", "a.js::cart::stays"),
        ("ShopTest > adds() FAILED", "a.ShopTest::adds()", "a.CartTest::adds()"),
        (
            "[ERROR] a.ShopTest.adds -- Time elapsed: 1 s <<< FAILURE!",
            "a.ShopTest::adds",
            "a.B::adds",
        ),
    ],
)
def test_a_failure_is_matched_with_its_test_alone(output, test, other):
    found = leads(output, [test, other])
    assert (found.failed, found.missing) == ({test}, [])
    without = leads(output, [other])
    assert without.missing and not without.failed


@pytest.mark.parametrize(
    "output",
    [
        "Ran 3 tests in 0.1s",
        "E   assert '9 passed'\n1 failed, 2 passed in 0.1s",
        "Test Suites: 1 passed, 1 total\nTests: 3 passed, 3 total",
        "test result: ok. 1 passed; 0 failed\ntest result: ok. 2 passed; 0 failed",
        "# tests 3\n# pass  2\n# fail  1",
    ],
)
def test_tests_are_counted(output):
    assert tally(output) == 3


@pytest.mark.parametrize(
    ("source", "computed"),
    [
        ("parametrize('n', [1, shop.TWO])", False),
        ("ALL = (1, 2)\nparametrize('n', ALL)", False),
        ("ALL = [1]\nALL.extend(shop.ALL)\nparametrize('n', ALL)", True),
        ("parametrize('n', argvalues=[1, *shop.ALL])", True),
        ("pytest.fixture(params=[n for n in shop.ALL])", True),
    ],
)
def test_cases_that_the_code_could_drop(tmp_path, source, computed):
    (tmp_path / "test_a.py").write_text(source)
    assert with_computed_cases(tmp_path, ["test_a.py::test_it[1]"]) == ["test_a.py"] * computed


@pytest.mark.parametrize(
    ("added", "only"),
    [
        ("// Größe\n#[test]\n#[should_panic]\nfn new() { panic!() }", ["::new"]),
        ("#[test] fn new() {}\n#[ignore]", None),
        ("#[test] fn new() {}\nfn add() {}", None),
        ("cases!(new);", None),
    ],
)
def test_rust_runs_new_tests_apart_only_if_nothing_else_changed(added, only):
    text = "mod tests {\n%s\n#[test] fn old() {}\n}"
    chosen = select({"src/lib.rs": (text % "").encode()}, {"src/lib.rs": (text % added).encode()})
    assert (chosen and chosen.only) == only


def test_java_is_selected_by_class():
    source = b"package a.b;\npublic class ShopTest {\n  class Inner {}\n}\nclass TillTest {}"
    name = "src/test/java/a/b/ShopTest.java"
    assert select({name: None}, {name: source}).only == ["a.b.ShopTest", "a.b.TillTest"]
