import os
from pathlib import Path

import pytest
from user_files import link, put

from outrider.features.context.rules import MAX_CHARACTERS, Rules


def texts(documents):
    return [document.text for document in documents]


def rule(base, name, head, body=None):
    return put(base / f".cursor/rules/{name}.mdc", f"---\n{head}\n---\n{body or name}")


def test_every_location_in_order(repo, user):
    paths = [
        repo / "app/.claude/rules/a.md",
        *(repo / f".{tool}/rules/a.md" for tool in ("outrider", "omo", "claude")),
        repo / ".cursor/rules/group/A.MDC",
        repo / ".github/instructions/a.instructions.md",
        repo / ".sisyphus/rules/a.md",
        repo / ".github/copilot-instructions.md",
        *(user / f".{t}/rules/a.md" for t in ("outrider", "omo", "opencode", "claude", "sisyphus")),
    ]
    for path in (*paths, repo / ".github/instructions/a.md", repo.parent / ".omo/rules/a.md"):
        put(path, str(path))
    assert [document.path for document in Rules(repo / "app").unscoped()] == paths


def test_folders_above_a_project_count_within_the_users_home(user):
    put(user / "work/shop/go.mod", "")
    rule(user / "work", "team", "globs: cmd/*.go")
    assert texts(Rules(user / "work/shop/cmd").matching(Path("main.go"))) == ["team"]


@pytest.mark.parametrize(
    ("globs", "hits", "misses"),
    [
        ("*.vue, lib/**/*.{js,mjs}", "A.vue x/.y/A.vue lib/a.js lib/b/a.mjs", "a.js x/lib/a.js"),
        ("*.{ts, tsx}", "a.ts b/a.tsx", "a.js"),
        ("{src,lib}/**", "src/a lib/b/c", "docs/a"),
        ("src/**, !**/*.test.ts", "src/a.ts", "src/a.test.ts a.ts"),
        ("!docs/", "a.py", "docs/a.md"),
        ("./src/api, /Makefile", "src/api/v1/a.py Makefile", "src/apis/a.py x/Makefile"),
        ("src/*", "src/a", "src/b/a"),
        (r"src\**\*.cs", "src/a/B.cs", "B.cs"),
        ("**/tests/**/*_test.*", "a/tests/b/c_test.py", "a/c_test.py"),
        ("**", "a .env a/b", "../outside.py"),
    ],
)
def test_globs(repo, globs, hits, misses):
    put(repo / ".omo/rules/r.md", f"\ufeff---\r\nglobs: {globs}\r\n---\r\nRule\r\n")
    rules = Rules(repo)
    assert [n for n in f"{hits} {misses}".split() if rules.matching(Path(n))] == hits.split()
    assert rules.unscoped() == rules.warnings == []


def test_scope_keys(repo):
    rule(repo, "always", "alwaysApply: True\nglobs: *.py")
    rule(repo, "bare", "description: No scope\nglobs:")
    rule(repo, "manual", "globs:\nalwaysApply: false")
    rule(repo, "merged", "paths: [a.py]\napplyTo: '*.go'\nalwaysApply: false")
    rule(repo, "offered", "description: Releases\nalwaysApply: false")
    rules = Rules(repo)
    assert texts(rules.unscoped()) == ["always", "bare", "[Read this file if relevant: Releases]"]
    assert (
        texts(rules.matching(repo / "a.py")) == texts(rules.matching(repo / "b.go")) == ["merged"]
    )


def test_nested_rules_cover_their_own_folder_and_come_first(repo):
    rule(repo, "root", "globs: *.ts")
    rule(repo / "web", "everything", "")
    rule(repo / "web", "from-here", "globs: src/*.ts")
    rule(repo / "web", "from-root", "globs: web/src/*.ts")
    rules = Rules(repo)
    expected = ["everything", "from-here", "from-root", "root"]
    assert texts(rules.matching(repo / "web/src/a.ts")) == expected
    assert texts(rules.matching(repo / "src/a.ts")) == ["root"]
    assert rules.unscoped() == []


def test_the_same_text_is_given_once(repo):
    for name in "ab":
        rule(repo, name, "globs: *.py", "scoped")
        rule(repo, f"always-{name}", "", "general")
    rule(repo, "c", "globs: *.py", "general")
    assert texts(Rules(repo).unscoped()) == ["general"]
    assert texts(Rules(repo).matching(repo / "a.py")) == ["scoped"]


def test_hundreds_of_rules_are_capped_with_a_notice(repo):
    for number in range(500):
        rule(repo, f"r{number}", f"globs: all.py, m{number}/**", f"{number} " + "word " * 100)
    rules = Rules(repo)
    assert [document.path.stem for document in rules.matching(repo / "m417/a")] == ["r417"]
    *given, notice = filter(None, texts(rules.matching(repo / "all.py")))
    assert len("".join(given)) <= MAX_CHARACTERS
    assert f"{500 - len(given) - 11} more" in notice


@pytest.mark.parametrize(
    "head", ["alwaysApply: perhaps", "globs: x{1..99999999}", "globs: " + "*a" * 20 + "b"]
)
def test_a_bad_rule_warns_once_and_spares_the_rest(repo, head):
    bad = rule(repo, "bad", head)
    rule(repo, "good", "globs: a*")
    rules = Rules(repo)
    for _ in range(2):
        assert texts(rules.matching(repo / ("a" * 200))) == ["good"]
    assert [str(bad) in warning for warning in rules.warnings] == [True]


def test_escaping_links_loops_and_pipes(repo, tmp_path):
    outside = put(tmp_path / "outside/key.md", "private")
    put(repo / ".omo/rules/fine.md", "fine")
    link(repo / ".omo/rules/file.md", outside)
    link(repo / ".omo/rules/loop", ".")
    link(repo / ".claude/rules", outside.parent)
    link(repo / ".github/copilot-instructions.md", outside)
    os.mkfifo(repo / ".omo/rules/pipe.md")
    assert texts(Rules(repo).unscoped()) == ["fine"]
