import os

import pytest
from user_files import link, put

from outrider.base.errors import ToolError
from outrider.config.catalog.ranking import rank
from outrider.config.catalog.skills import find_skills, search


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("help me plan this feature", "ulw-plan"),
        ("resume the plan", "start-work"),
        ("extract a function", "refactor"),
        ("get rid of filler comments", "remove-ai-slops"),
        ("why does it keep crashing?", "debugging"),
        ("reviewing a pull request", "review-work"),
        ("squash my commits", "git-master"),
        ("research with sources", "ulw-research"),
        ("fix the CSS", "frontend"),
        ("write a codemod", "ast-grep"),
        ("create an AGENTS.md", "init-deep"),
    ],
)
def test_each_built_in_skill_is_found_from_ordinary_words(repo, query, name):
    best = search(find_skills(repo), query)[0]
    assert best.name == name
    assert best.body() and not best.body().startswith("---")


def test_one_skill_among_many(repo, user):
    for number in range(120):
        topic = "Reconciles freight invoices." if number == 117 else "Formats invoices."
        text = f"---\ndescription: {topic} {'Use it for office work. ' * 16}\n---\nStep {number}"
        put(user / f".claude/skills/skill-{number:03}/SKILL.md", text)
    skills = find_skills(repo)
    for query in ("I need to reconcile an invoice", "skill 117", "Skill-117"):
        assert search(skills, query)[0].body() == "Step 117"


def test_every_location_and_its_precedence(repo, user):
    homes = (".claude", ".config/opencode", ".opencode", ".omo", ".agents", ".dsh", ".outrider")
    projects = (".claude", ".opencode", ".omo", ".agents", ".dsh", ".outrider", "sub/.claude")
    for base in (*(user / name for name in homes), *(repo / name for name in projects)):
        put(base / "skills/refactor/SKILL.md", f"From {base}")
        assert find_skills(repo / "sub")["refactor"].body() == f"From {base}"


def test_layouts(repo):
    built_in = set(find_skills(repo))
    for name in ("flat.md", "README.md", "One/skill.md", "One/notes.md", "team/two/SKILL.md"):
        put(repo / ".dsh/skills" / name, "# Heading\nText")
    skills = find_skills(repo)
    assert set(skills) - built_in == {"flat", "one", "two"}
    assert skills["one"].description == "Heading"


def test_a_manual_skill_is_not_offered(repo):
    put(repo / ".claude/skills/deploy/SKILL.md", "---\ndisable-model-invocation: true\n---\nDeploy")
    skills = find_skills(repo)
    assert skills["deploy"].manual
    assert search(skills, "deploy") == []


def test_a_broken_skill_explains_itself_and_spares_the_rest(repo):
    put(repo / ".claude/skills/broken/SKILL.md", "---\nname: broken\nText")
    skills = find_skills(repo)
    assert "refactor" in skills
    with pytest.raises(ToolError, match=r"SKILL\.md: the front matter never ends"):
        skills["broken"].body()


def test_links_out_of_the_repository_are_not_followed_even_later(repo, tmp_path):
    outside = put(tmp_path / "outside/SKILL.md", "Private")
    link(repo / ".claude/skills/folder", outside.parent)
    link(repo / ".claude/skills/file/SKILL.md", outside)
    os.mkfifo(repo / ".claude/skills/pipe.md")
    swapped = put(repo / ".claude/skills/swapped.md", "Fine")
    skills = find_skills(repo)
    assert not {"folder", "file", "pipe"} & set(skills)
    swapped.unlink()
    link(swapped, outside)
    with pytest.raises(ToolError, match="link"):
        skills["swapped"].body()


TOOLS = {
    "web_fetch": "Fetch a web page by URL.",
    "web_search": "Search the web.",
    "read_image": "Look at an image file.",
    "lsp": "Find definitions, references and diagnostics.",
    "mcp__tracker__listIssues": "列出项目中的问题",
}


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("look something up on the web please", "web_search"),
        ("find it online", "web_search"),
        ("download this url", "web_fetch"),
        ("view a screenshot", "read_image"),
        ("who references this?", "lsp"),
        ("list an issue", "mcp__tracker__listIssues"),
        ("有哪些问题", "mcp__tracker__listIssues"),
    ],
)
def test_ranking_tools(query, name):
    assert rank(query, TOOLS)[0] == name


@pytest.mark.parametrize("query", ["", "the of a", "marmalade"])
def test_nothing_relevant_finds_nothing(query):
    assert rank(query, TOOLS) == []
