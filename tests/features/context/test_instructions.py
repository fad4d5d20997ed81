import os
from pathlib import Path

from user_files import link, put

from outrider.features.context.instructions import (
    MAX_FILE_CHARACTERS,
    instruction_files,
    nested_instructions,
)


def texts(documents):
    return [document.text for document in documents]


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
