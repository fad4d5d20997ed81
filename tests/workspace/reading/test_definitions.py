import pytest

from outrider.workspace.reading.definitions import definitions

SOURCES = {
    "a.py": (
        'LIMIT = 3\n# Why.\n@final\nclass Cart:\n    def total(self):\n        x = """\nSQL\n"""\n'
        "        def inner():\n            pass\nif X:\n    async def late(): pass",
        {"LIMIT": (1, 1), "Cart": (2, 10), "Cart.total": (5, 10), "Cart.total.inner": (9, 10)}
        | {"late": (12, 12)},
    ),
    "test_a.py": ("@cases(\n    1,\n)\n@slow\ndef test_one():\n    pass", {"test_one": (1, 6)}),
    "a.js": (
        "/** Doc */\nvar join = function (a) {\n  var x = 1\n}\nCart.prototype.add = () => {\n}\n"
        "export class Cart {\n  #total() {\n  }\n}\nuse({\n  run: function () {\n  },\n  n: 1,\n})",
        {"join": (1, 4), "Cart.prototype.add": (5, 6), "Cart": (7, 10), "Cart.#total": (8, 9)}
        | {"run": (12, 13)},
    ),
    "A.TS": (
        "export interface Line {\n  n: number\n}\nexport type Id = string\n"
        "export default async function load<T>(a: T) {\n}",
        {"Line": (1, 3), "Id": (4, 4), "load": (5, 6)},
    ),
    "a.go": (
        "package a\n\n// Set is a set.\ntype Set struct {\n\tn int\n}\n\n"
        "func (s *Set) Add(n int) {\n\tvar x = 1\n}\nfunc New() {}",
        {"Set": (3, 6), "Set.Add": (8, 10), "New": (11, 11)},
    ),
    "a.rs": (
        "#[derive(Debug)]\npub struct Set<T>(T);\nimpl<T> Show for Set<T> {\n    fn fmt(&self) {\n"
        "    }\n}\nconst MAX: u8 = 1;",
        {"Set": (3, 6), "Set.fmt": (4, 5), "MAX": (7, 7)},
    ),
    "A.java": (
        "class Cart {\n  @Override\n  public int total() {\n    int x = 1;\n  }\n}",
        {"Cart": (1, 6), "Cart.total": (2, 5)},
    ),
    "a.c": (
        "struct line {\n  int n;\n};\nstatic char *name(struct line *l)\n{\n  return 0;\n}",
        {"line": (1, 3), "name": (4, 7)},
    ),
    "a.cpp": ("int Cart::total() const {\n  return 0;\n}", {"Cart.total": (1, 3)}),
    "a.rb": ("class Cart\n  def empty?\n  end\nend", {"Cart": (1, 4), "Cart.empty?": (2, 3)}),
    "a.kt": ("class Cart {\n  fun total() {\n  }\n}", {"Cart": (1, 4), "Cart.total": (2, 3)}),
    "a.md": (
        "# Shop\n## Use it\n```\n# comment\n```\n### Flags\n## Limits",
        {"Shop": (1, 7), "Use it": (2, 6), "Flags": (6, 6), "Limits": (7, 7)},
    ),
    "b.md": (
        "---\ntitle: x\n---\nShop\n====\n\nUse it\n---\n- item\n---\n\n---\n"
        "````\n```\nCode\n----\n````\n## Limits",
        {"Shop": (4, 18), "Use it": (7, 17), "Limits": (18, 18)},
    ),
    "a.test.ts": (
        "describe('a cart', () => {\n  it.each([1])(`adds, then totals`, () => {\n"
        "    f('x')\n  })\n})\ninterface Cart {\n  add(n: number): void\n}",
        {"a cart": (1, 5), "adds, then totals": (2, 4), "Cart": (6, 8), "Cart.add": (7, 7)},
    ),
    "a.json": (
        '{\n  // why\n  "scripts": {\n    "test:types": "tsc"\n  },\n  "files": [{"a": 1}]\n}',
        {"scripts": (3, 5), "scripts.test:types": (4, 4), "files": (6, 6), "files.a": (6, 6)},
    ),
    "a.yml": (
        "jobs:\n  test:\n    - run: |\n        a: b\n\n'on': push",
        {"jobs": (1, 4), "jobs.test": (2, 4), "jobs.test.run": (3, 4), "on": (6, 6)},
    ),
    "a.toml": (
        '[project]\nneeds = [\n  "a>=1",\n]\n\n[[tool."x"]] # why\non = true',
        {"project": (1, 4), "project.needs": (2, 4), "tool.x": (6, 7), "tool.x.on": (7, 7)},
    ),
    "a.unknown": ("def total():\n    pass", {}),
}


@pytest.mark.parametrize("name", SOURCES)
def test_definitions_are_found_with_their_comments(name):
    source, expected = SOURCES[name]
    found = definitions(source.split("\n"), name)
    assert {each.name: (each.lines[0], each.lines[-1]) for each in found} == expected


@pytest.mark.parametrize("source", ["x = " + "[\n" * 5000, "def broken(:\n\ufffd", "#!"])
def test_any_text_gives_lines_that_exist(source):
    lines = f"def whole():\n    pass\n{source}".split("\n")
    found = definitions(lines, "a.py")
    assert found[0].name == "whole" and all(1 <= d.lines[-1] <= len(lines) for d in found)
