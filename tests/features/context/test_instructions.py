import json
import os
from pathlib import Path

from user_files import link, put

from outrider.features.context.instructions import (
    MAX_FILE_CHARACTERS,
    instruction_files,
    nested_instructions,
)


def texts(documents):
    return [document.text for document in documents if document.text]


def test_from_the_users_home_down_to_cwd_without_repeats(repo, user):
    put(repo.parent / "AGENTS.md", "above")
    put(user / ".outrider/AGENTS.md", "mine")
    put(repo / "AGENTS.md", "root\nrules\n")
    put(repo / "CLAUDE.md", "\ufeffroot\r\nrules\r\n")
    put(repo / "app/Claude.md", "app")
    put(repo / "app/AGENTS.md", "\n")
    put(repo / "app/deep/AGENTS.md", "deep")
    assert texts(instruction_files(repo / "app")) == ["mine", "root\nrules", "app"]


def test_the_users_files_for_other_programs_hold_here_too(repo, user):
    names = [
        ".claude/CLAUDE.md",
        ".config/opencode/AGENTS.md",
        ".agents/AGENTS.md",
        ".dsh/AGENTS.md",
    ]
    for name in names:
        put(user / name, name)
    assert texts(instruction_files(repo)) == names


def test_edits_are_noticed(repo):
    for text in ("one", "three"):
        put(repo / "AGENTS.md", text)
        assert texts(instruction_files(repo)) == [text]


def test_nested_folders(repo):
    for folder, text in {".": "root", "a": "a", "a/b": "root", "a/b/c": "c", "z": "z"}.items():
        put(repo / folder / "AGENTS.md", text)
    put(repo / "node_modules/x/AGENTS.md", "a dependency's")
    assert texts(nested_instructions(repo, Path("a/b/c/new.py"))) == ["a", "c"]
    for elsewhere in ("top.py", "node_modules/x/i.js", "../other/a/f.py"):
        assert nested_instructions(repo, repo / elsewhere) == []


def test_a_long_file_is_cut_with_a_notice(repo):
    put(repo / "AGENTS.md", "A line.\n" * 20_000)
    (text,) = texts(instruction_files(repo))
    assert len(text) < MAX_FILE_CHARACTERS + 100
    assert text.endswith("more characters; read the file for them.]")


def test_an_unreadable_file_is_reported(repo):
    put(repo / "AGENTS.md", "Tabs".encode("utf-16"))
    assert "Save it as UTF-8" in instruction_files(repo)[0].text


def test_only_links_within_the_repository_are_followed(repo, tmp_path):
    link(repo / "AGENTS.md", put(tmp_path / "key", "private"))
    link(repo / "CLAUDE.md", put(repo / "docs/guide.md", "guide"))
    link(repo / "out", put(tmp_path / "other/AGENTS.md", "private").parent)
    os.mkfifo(repo / "AGENTS.local.md")
    assert texts(instruction_files(repo)) == ["guide"]
    assert nested_instructions(repo, repo / "out/f.py") == []


def test_the_places_of_claude_code_and_codex(user):
    repo = user / "work/shop"
    (repo / ".git").mkdir(parents=True)
    files = {
        user / ".codex/AGENTS.md": "codex",
        user / "work/CLAUDE.md": "above",
        repo / "AGENTS.override.md": "override",
        repo / ".claude/CLAUDE.md": "hidden",
        repo / "app/TEAM.md": "fallback",
    }
    for path, text in files.items():
        put(path, text)
    put(repo / "AGENTS.md", "overridden")
    put(repo / "app/CLAUDE.md", "excluded")
    put(user / ".codex/config.toml", 'project_doc_fallback_filenames = ["TEAM.md"]')
    put(repo / ".claude/settings.json", '{"claudeMdExcludes": ["**/app/CLAUDE.md"]}')
    assert texts(instruction_files(repo / "app")) == list(files.values())


def test_imports_are_relative_skip_code_and_survive_cycles(repo):
    top = "See @docs/style.md, (@my\\ notes.txt) `@a.md` ann@a.md @types/node\n```\n@a.md\n```"
    put(repo / "CLAUDE.md", f"{top}\n<!-- for people: @a.md -->\n")
    put(repo / "docs/style.md", "Style. @deep.md#part @../CLAUDE.md")
    put(repo / "docs/deep.md", "Deep. @style.md")
    put(repo / "my notes.txt", "Notes.")
    put(repo / "a.md", "Never.")
    found = instruction_files(repo)
    assert texts(found) == [top, "Style. @deep.md#part @../CLAUDE.md", "Deep. @style.md", "Notes."]
    assert not any(document.problem for document in found)


def test_imports_are_bounded(repo):
    put(repo / "AGENTS.md", "@0.md " + " ".join(f"@wide/{n}.md" for n in range(300)))
    for n in range(300):
        put(repo / f"{n}.md", f"@{n + 1}.md")
        put(repo / f"wide/{n}.md", f"Wide {n}")
    found = instruction_files(repo)
    assert len(texts(found)) == 101 and "@5.md" in texts(found) and "@6.md" not in texts(found)
    assert sum("Imports stop" in document.problem for document in found) == 2


def test_a_projects_imports_reach_nothing_private(repo, user, tmp_path):
    put(user / "diary.md", "PRIVATE")
    put(repo / ".env", "PRIVATE")
    put(repo / ".git/config", "PRIVATE")
    link(repo / "docs/out.md", put(tmp_path / "outside.md", "PRIVATE"))
    link(repo / "docs/env.md", "../.env")
    link(repo / "CLAUDE.md", ".env")
    names = ["~/diary.md", "../outside.md", ".env", ".git/config", "docs/out.md", "docs/env.md"]
    put(repo / "AGENTS.md", " ".join(f"@{name}" for name in names))
    put(repo / "opencode.json", json.dumps({"instructions": [*names, "docs/*", "../*.md", ".e*"]}))
    found = instruction_files(repo)
    assert "PRIVATE" not in "".join(texts(found))
    assert len({document.path for document in found if document.loud}) >= len(names)
    put(user / ".claude/CLAUDE.md", "@~/diary.md")
    assert "PRIVATE" in texts(instruction_files(repo))


def test_opencodes_instructions(repo):
    for name in (
        "GUIDE.md",
        "docs/a.md",
        "docs/sub/b.md",
        "pkg/x/RULES.md",
        "node_modules/RULES.md",
    ):
        put(repo / name, name)
    named = ["GUIDE.md", "docs/*.md", "**/RULES.md", "gone.md", "https://example.invalid/r.md"]
    put(repo / "opencode.json", json.dumps({"instructions": named}))
    found = instruction_files(repo)
    assert texts(found) == ["GUIDE.md", "docs/a.md", "pkg/x/RULES.md"]
    assert len([document for document in found if document.problem]) == 2
