import json
import os

import pytest
from user_files import link, put

from outrider.base.errors import UsageError
from outrider.features.plans.files import find_plan, save_plan
from outrider.features.plans.plan import Item, parse_items

STRUCTURED = """\
# Shop
## Scope
- [ ] 9. in scope
## todos
### Wave 1
- [X] 1. Model
  - [ ] 2. nested
- [ ] acceptance note
````md
```
- [ ] 3. fenced
## Elsewhere
````
* [ ] 2. View
## Final Verification Wave
- [~] F1. Suite
## Success criteria
- [ ] 4. criterion
"""


def plan(repo, name, age, box=" ", folder=".omo"):
    path = put(repo / folder / f"plans/{name}.md", f"- [{box}] {name}\n")
    os.utime(path, (10_000 - age, 10_000 - age))
    return path


def test_a_structured_plan(repo):
    put(repo / ".omo/plans/shop.md", "\ufeff" + STRUCTURED.replace("\n", "\r\n"))
    items = find_plan(repo).items
    assert [item.title[:2] for item in items] == ["9.", "1.", "2.", "ac", "2.", "F1", "4."]
    assert (items[1], items[5]) == (Item("1. Model", True), Item("F1. Suite", False, True))


@pytest.mark.parametrize(
    "rest",
    [
        "- [ ] Update the docs",
        "- [ ] 2 Update the docs",
        "  - [ ] Update the docs",
        "> - [ ] Update the docs",
        "## Final Verification Wave (after all tasks)\n- [ ] F1. Suite",
    ],
)
def test_every_open_box_counts(rest):
    assert [item.done for item in parse_items(f"## TODOs\n- [x] 1. Model\n{rest}")] == [True, False]


def test_plain_checkboxes():
    text = "Steps\n - [x] one\n    - [ ] detail\n 2. [ ] two\n- [a](link)"
    assert parse_items(text) == [Item("one", True), Item("detail", False), Item("two", False)]


def test_final_checks_do_not_hide_unnumbered_tasks():
    text = "## TODOs\n- [ ] Build\n## Final Verification Wave\n- [x] F1. Suite"
    assert parse_items(text) == [Item("Build", False), Item("F1. Suite", True)]


@pytest.mark.parametrize(
    ("markdown", "stem"),
    [
        ("Intro\n# Fix ../the Importer!\n", "fix-the-importer"),
        ("# 修复导入\n", "修复导入"),
        ("# ???\n", "plan"),
        ("x" * 500 + "\n", "x" * 50),
    ],
    ids=range(4),
)
def test_a_saved_plan_gets_a_fresh_name_and_is_found(repo, markdown, stem):
    path, data = save_plan(repo, markdown)
    assert (path, data) == (repo / f".omo/plans/{stem}.md", markdown.encode())
    assert not (repo / ".omo").exists()
    put(path, data)
    assert find_plan(repo).path == path
    assert save_plan(repo, markdown)[0].name == f"{stem}-2.md"


def test_the_newest_unfinished_plan_is_the_default(repo):
    plan(repo, "old", 3)
    wanted = plan(repo, "newer", 2, folder=".opencode")
    plan(repo, "done", 1, "x")
    assert find_plan(repo, None).path == wanted


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"active_plan": "/elsewhere/.omo/plans/old.md"}, "old"),
        ({"active_work_id": "w", "works": {"w": {"active_plan": r"C:\plans\old.md"}}}, "old"),
        ({"active_plan": "old.md", "status": "abandoned"}, "new"),
        ({"active_plan": "done.md"}, "new"),
        ({"active_plan": 7}, "new"),
        ([], "new"),
    ],
)
def test_omos_active_plan(repo, state, expected):
    plan(repo, "old", 3), plan(repo, "done", 2, "x"), plan(repo, "new", 1)
    put(repo / ".omo/boulder.json", json.dumps(state))
    assert find_plan(repo).path.stem == expected


def test_by_name(repo):
    auth, tokens = plan(repo, "auth", 1), plan(repo, "auth-tokens", 2)
    assert find_plan(repo, "Auth").path == auth
    for name in ("tokens", "Auth Tokens", "@.omo/plans/auth-tokens.md", str(tokens)):
        assert find_plan(repo, name).path == tokens
    for name in ("aut", "billing"):
        with pytest.raises(UsageError, match=r"auth\.md, \.omo/plans/auth-tokens\.md"):
            find_plan(repo, name)


def test_nothing_to_work_on(repo, tmp_path):
    outside = put(tmp_path / "outside.md", "- [ ] private")
    link(repo / ".omo/plans/leak.md", outside)
    with pytest.raises(UsageError, match="no plan"):
        find_plan(repo)
    with pytest.raises(UsageError, match="No plan matches"):
        find_plan(repo, "../outside.md")
    plan(repo, "done", 1, "x")
    with pytest.raises(UsageError, match=r"finished: \.omo/plans/done\.md"):
        find_plan(repo)
