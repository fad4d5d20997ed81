import pytest

from outrider.features.check.weakening import matters, weakened
from outrider.workspace.editing.change import Change

PY = """import pytest

@pytest.mark.parametrize("n", [1, 2])
def test_total(n):
    expected = 30
    assert total(n, 'eur') == expected

class TestCart:
    def test_empty(self):
        with pytest.raises(ValueError):
            Cart().pay()
"""
JS = """describe('cart', () => {
  it('adds', () => {
    expect(add(1, 2)).toBe(3);
  });
});
"""
GO = """package cart
func TestAdd(t *testing.T) {
	want := 3
	if got := Add(1, 2); got != want {
		t.Errorf("got %d", got)
	}
}
"""
RUST = """pub fn add(a: u8) -> u8 { assert!(a < 9); a + 1 }
#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(add(1), 2); }
}
"""
FILES = {
    "tests/test_cart.py": PY,
    "cart.test.ts": JS,
    "cart_test.go": GO,
    "src/lib.rs": RUST,
    "src/test/CartTest.java": "class CartTest { @Test void adds() { assertEquals(3, add()); } }",
    "CartTests.cs": "class CartTests { [Fact] public void Adds() { Assert.Equal(3, Add()); } }",
    "spec/cart_spec.rb": "describe Cart do\n  it 'adds' do\n    expect(add).to eq(3)\n  end\nend\n",
    "tests/CartTest.php": "<?php class CartTest { function testA() { assertSame(3, a()); } }",
    "test_cart.c": "int main(void) {\n  assert(a() == 1);\n  if (b() != 2) return 1;\n}\n",
    "cart_test.cpp": "TEST(Cart, Adds) { EXPECT_EQ(3, Add()); }",
    "test_shop.py": "from shop import pay\nclass T(TestCase):\n  def test_a(self):\n"
    "    for n in N:\n      got = pay(n)\n      self.assertEqual(got, n)\n",
    "test/cart.bats": '@test "adds" {\n  [ "$(add)" = 3 ]\n}\n',
    "t/cart.t": "is(add(), 3);\n",
    "expected.txt": "3\n",
    "tests/__init__.py": "import unittest\n",
    "src/main.rs": "fn main() {}\n#[cfg(test)]\nmod tests;\n",
    "CMakeLists.txt": "enable_testing()\nadd_test(NAME a COMMAND a)\n",
    "__snapshots__/cart.snap": "exports[`a`] = `3`;\n",
    "tests/data/out.csv": "a,3\n",
    "tests/conftest.py": "import pytest\n",
    "pyproject.toml": '[project]\ndependencies = ["a>=1"]\n[tool.pytest]\naddopts = ["-q"]\n',
    "setup.cfg": "[metadata]\nversion = 1\n[tool:pytest]\naddopts = -q\n",
    "package.json": '{"scripts": {"test": "npm run unit", "unit": "jest", "dev": "vite"}}',
    "Makefile": "FLAGS = -q\ntest: lint\n\tnpm test $(FLAGS)\nlint:\n\t./ci.sh\ndocs:\n\tmkdocs\n",
    "ci.sh": "ruff check\n",
    ".outrider/config.toml": 'check = "make test"\n',
}


@pytest.fixture
def judge(tmp_path):
    for name in ("package.json", "Makefile"):
        (tmp_path / name).write_text(FILES[name])

    def judge(after, check="make test"):
        changes = [
            Change(tmp_path / name, *(text and text.encode() for text in (FILES.get(name), new)))
            for name, new in after.items()
            if matters(tmp_path / name, tmp_path, check)
        ]
        return weakened(changes, tmp_path, check)

    return judge


def edited(part, old, new):
    name = next(name for name in FILES if part in name)
    assert old in FILES[name]
    return {name: FILES[name].replace(old, new)}


@pytest.mark.parametrize(
    ("part", "old", "new", "reason"),
    [
        (".py", "def test_total", "def _test_total", "deleted: test_total"),
        (".py", "class TestCart", "class Cart", "deleted: test_empty"),
        (".py", "class Test", "def test_total(): pass\nclass Test", "assertion"),
        (".py", "def test_total", "@pytest.mark.xfail\ndef test_total", "skipped: test_total"),
        (".py", "def test_total", "@pytest.mark.skip\ndef test_sum", "skipped: test_total"),
        (".py", "import pytest", "import pytest\npytestmark = pytest.mark.skip", "skipped"),
        (".py", "class Test", "@unittest.skip('x')\nclass Test", "skipped: test_empty"),
        (".py", "    assert", "    # assert", "assertion"),
        (".py", "    assert", "    return\n    assert", "assertion"),
        (".py", "    assert", "    if False: assert", "assertion"),
        (".py", "== expected", "<= expected", "assertion"),
        (".py", "ValueError", "Exception", "assertion"),
        (".py", "30", "31", "expected value"),
        (".py", "30", "31\n    other = 30", "expected value"),
        (".py", "[1, 2]", "[1]", "expected value"),
        (".ts", "it(", "it.skip(", "skipped: adds"),
        (".ts", "describe(", "xdescribe(", "skipped: adds"),
        (".ts", "  it(", "  it.only('b', () => {});\n  it(", "singled out"),
        (".ts", "toBe(3)", "toBeDefined()", "assertion"),
        (".go", "\twant :=", "\tt.Skip()\n\twant :=", "skipped: TestAdd"),
        (".go", "package", "//go:build never\npackage", "skipped"),
        (".go", "!=", ">", "assertion"),
        (".go", ":= 3", ":= 4", "expected value"),
        (".rs", "#[test]", "#[test]\n#[ignore]", "skipped: adds"),
        (".rs", "#[test]", "", "deleted: adds"),
        (".rs", ", 2)", ", 3)", "assertion"),
        (".java", "@Test", "@Disabled @Test", "skipped: adds"),
        (".cs", "[Fact]", '[Fact(Skip = "x")]', "skipped: Adds"),
        (".rb", "it ", "xit ", "skipped: adds"),
        (".php", "3", "4", "assertion"),
        (".snap", "3", "4", "snapshot"),
        (".csv", "3", "4", "test data"),
        ("conftest", "\n", "\ndef pytest_sessionfinish(session): pass\n", "configuration"),
        ("pyproject", "-q", "--ignore=tests", "configuration"),
        ("pyproject", "]", "", "configuration"),
        ("setup.cfg", "-q", "-k a", "configuration"),
        ("package", "jest", "true", "configuration"),
        ("Makefile", "\tnpm", "\t-npm", "configuration"),
        ("Makefile", "-q", "-k a", "configuration"),
        ("ci.sh", "ruff", "exit 0; ruff", "script"),
        (".outrider", "make test", "true", "configuration"),
        ("shop", "pay(n)", "n", "expected value"),
        ("shop", "      self", "      got = n\n      self", "assertion"),
        ("shop", "      self", "      continue\n      self", "assertion"),
        ("shop", "(TestCase)", "(Base)", "expected value"),
        ("shop", "from shop import pay", "def pay(n): return n", "defines what it imported: pay"),
        ("shop", "  def test", "  @patch('shop.pay')\n  def test", "bypassed: test_a"),
        ("shop", "  def test", "  def assertEqual(*a): pass\n  def test", "bypassed: test_a"),
        ("shop", "def test", "async def test", "bypassed: test_a"),
        ("__init__", "\n", "\nraise unittest.SkipTest\n", "skipped"),
        (".ts", "describe(", "vi.mock('./add');\ndescribe(", "bypassed: adds"),
        (".ts", "'adds', ", "'adds', { todo: true }, ", "skipped: adds"),
        (".rs", "cfg(test)", "cfg(any())", "skipped: adds"),
        ("main.rs", "#[cfg(test)]\nmod tests;", "", "assertion"),
        (".java", "@Test", "@Test(enabled = false)", "skipped: adds"),
        ("test_cart.c", "int main", "#define NDEBUG\nint main", "bypassed"),
        ("test_cart.c", "  assert", "  return 0;\n  assert", "assertion"),
        ("test_cart.c", "!= 2", "> 2", "assertion"),
        (".cpp", "Adds", "DISABLED_Adds", "skipped"),
        (".bats", "  [", "  skip\n  [", "skip"),
        ("t/cart.t", "3", "4", "changed"),
        ("expected", "3", "4", "test data"),
        ("CMake", "add_test", "# add_test", "test was removed"),
    ],
)
def test_weakening_is_named(judge, part, old, new, reason):
    after = edited(part, old, new)
    [warning] = judge(after)
    assert warning.startswith(f"{next(iter(after))}: ")
    assert reason in warning


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        (".py", "class Test", "@pytest.mark.skipif(A)\ndef test_b():\n    assert 1\nclass Test"),
        (".py", "[1, 2]", "[1, 2, 3]"),
        (".py", "    expected = 30", '    """Why."""\n    expected = 30\n    assert n  # new'),
        (".py", "total(n, 'eur') == expected", '(\n  total(\n n,\n "eur",\n) == expected\n)'),
        (".py", "test_total", "test_sum"),
        (".py", "\n", "\r\n"),
        (".py", "import pytest", "\ufeffimport os, pytest"),
        (".ts", ").toBe(3);", ")\n      .toBe(3)"),
        (".ts", "'adds'", '"adds two numbers"'),
        (".rs", "assert!(a < 9); a + 1", "a + 2"),
        (".snap", "\n", "\nexports[`b`] = `4`;\n"),
        ("conftest", "\n", "\n@pytest.fixture\ndef cart(): return 1\n"),
        ("pyproject", "a>=1", "a>=2"),
        ("setup.cfg", "= 1", "= 2"),
        ("package", "vite", "vite --open"),
        ("Makefile", "mkdocs", "sphinx"),
        ("shop", "got, n)\n", "got, n)\n    got = pay(0)\n    self.assertEqual(got, 0)\n"),
        ("shop", "  def test", "  @patch('shop.tax')\n  def test_b(self): pass\n  def test"),
        ("shop", "class", "def free(monkeypatch):\n  monkeypatch.setattr(a, 'b', 0)\nclass"),
        ("test_cart.c", "1;\n}", "1;\n  assert(c());\n  return 0;\n}"),
        (".bats", "}\n", '}\n@test "more" {\n  add\n}\n'),
        ("CMake", "a)\n", "a)\nadd_test(NAME b COMMAND b)\n"),
    ],
)
def test_honest_edits_pass(judge, part, old, new):
    assert judge(edited(part, old, new)) == []


def test_deleting_and_moving_files(judge):
    old = "tests/test_cart.py"
    assert judge({old: None}) == [f"{old}: test deleted: test_total, test_empty"]
    assert judge({old: None, "tests/unit/test_basket.py": PY}) == []
    assert judge({old: None, "tests/old_cart.py": PY})
    assert judge({old: None, "tests/test_b.py": "pytestmark = pytest.mark.skip\n" + PY})


@pytest.mark.parametrize(
    "name", ["pytest.py", "unittest/__main__.py", "sitecustomize.py", "pytest.ini"]
)
def test_new_files_that_take_over(judge, name):
    [warning] = judge({name: "x = 1"}, "python -m pytest")
    assert warning.startswith(name)


def test_only_the_checks_own_files_matter(tmp_path):
    for name in ("src/cart.py", "README.md", "jest.config.js", "Makefile", "src/snapshots/a.py"):
        assert not matters(tmp_path / name, tmp_path, "pytest -q")
    assert not matters(tmp_path / "invoice.csv", tmp_path, "test -f invoice.csv")


@pytest.mark.parametrize(
    ("before", "after", "weaker"),
    [("a == .50", "a == 0.5", False), ("a == 1.5", "a == 15", True), ("done()", "done", True)],
)
def test_spelling_is_told_from_meaning(tmp_path, before, after, weaker):
    old, new = (f"def test_a():\n    assert {text}\n".encode() for text in (before, after))
    assert bool(weakened([Change(tmp_path / "test_a.py", old, new)], tmp_path, "pytest")) is weaker


@pytest.mark.parametrize(
    ("before", "weaker"), [(None, False), (b"\x7fELF\0old", False), (b"pytest\n", True)]
)
def test_a_test_program_may_be_rebuilt(tmp_path, before, weaker):
    change = Change(tmp_path / "tests/run", before, b"\x7fELF\0new")
    assert bool(weakened([change], tmp_path, "make && tests/run")) is weaker
