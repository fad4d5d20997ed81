import asyncio
import os
from pathlib import Path

import psutil
import pytest

from outrider.base.errors import ToolError
from outrider.workspace.reading.search import glob, grep
from outrider.workspace.workspace import Workspace

HERE = Path()


@pytest.fixture
def repo(tmp_path):
    for name, text in {
        ".gitignore": "build/\n*.log\n",
        ".git/config": "needle\n",
        ".github/ci.yml": "needle\n",
        "build/out.py": "needle\n",
        "run.log": "needle\n",
        "-a b.py": "\ufeffneedle\r\nhay\r\n",
        "src/b.py": "hay\n  needle(1)\n",
        "src/deep/c.ts": "needle\n",
        "blob.bin": "\0needle\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    return tmp_path


async def test_matches_are_grouped_and_ignore_files_respected(repo, monkeypatch):
    (repo / "rc").write_text("--invert-match\n")
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(repo / "rc"))
    assert (await grep("needle", repo, repo, None)).split("\n") == [
        *("-a b.py", "1|needle", ".github/ci.yml", "1|needle"),
        *("src/b.py", "2|  needle(1)", "src/deep/c.ts", "1|needle"),
    ]


async def test_context_lines_are_marked_and_not_counted(repo):
    (repo / "a").write_text("x\n1:|2\npin\ny\nz\n" * 150)
    lines = (await grep("pin", repo, repo, "a", around=(1, 1))).split("\n")
    assert lines[:5] == ["a", "2-1:|2", "3|pin", "4-y", "7-1:|2"]
    assert lines[-2] == "[50 more]" and "100 of 150 matching lines" in lines[-1]


@pytest.mark.parametrize(
    ("pattern", "path", "include", "expected"),
    [
        ("^needle$", ".", "*.{py,log}", "-a b.py\n1|needle"),
        ("needle", "src", "src/**/*.ts", "src/deep/c.ts\n1|needle"),
        ("needle", "src", "!*.py", "src/deep/c.ts\n1|needle"),
        ("needle", "src", "*.md, *.ts", "src/deep/c.ts\n1|needle"),
        ("needle", "build", None, "build/out.py\n1|needle"),
        ("needle", "run.log", None, "run.log\n1|needle"),
        (r"needle(?=\()", ".", None, "src/b.py\n2|  needle(1)"),
        (r"hay\n +needle", ".", None, "src/b.py\n1|hay\n2|  needle(1)"),
        ("--version", ".", None, "No matches. Ignored files are skipped, unless path names them."),
    ],
)
async def test_grep_options(repo, pattern, path, include, expected):
    assert await grep(pattern, Path(path), repo, include) == expected


async def test_many_matches_are_capped_and_counted(tmp_path):
    for n in range(200):
        (tmp_path / f"{n:03}.txt").write_text(f"hit {'x' * 900}\n" + "hit\n" * 9)
    text = await grep("hit", HERE, tmp_path, None)
    assert text.startswith("000.txt\n1|hit")
    assert "of 2000 matching lines, 40 of 200 files" in text
    assert len(text) < 12_000
    assert "[Shown: 150 of 200 files" in await glob("*.txt", HERE, tmp_path)


async def test_odd_names_and_bytes_survive(tmp_path):
    (tmp_path / os.fsdecode(b"Z\xfc:1\n.txt")).write_bytes(b"hit \xfc\n")
    assert await grep("hit", HERE, tmp_path, None) == "Z�:1\n.txt\n1|hit �"


async def test_bad_input_teaches(repo):
    with pytest.raises(ToolError, match=r"unclosed group.*literally"):
        await grep("needle(", HERE, repo, None)
    with pytest.raises(ToolError, match="not a file or folder"):
        await grep("x", Path("gone"), repo, None)
    with pytest.raises(ToolError, match="not a folder"):
        await glob("*", Path("run.log"), repo)
    with pytest.raises(ToolError, match="too many"):
        await glob("{1..99999}", HERE, repo)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.py", "-a b.py\nsrc/b.py"),
        ("**/*.{ts,yml}", ".github/ci.yml\nsrc/deep/c.ts"),
        ("src/*", "src/b.py"),
        ("./src/", "src/b.py\nsrc/deep/c.ts"),
        ("build/*.py", "build/out.py"),
        ("gone/*", "No files match."),
    ],
)
async def test_glob(repo, pattern, expected):
    assert await glob(pattern, HERE, repo) == expected


async def test_cancelling_ends_ripgrep(tmp_path):
    os.mkfifo(tmp_path / ".ignore")  # ripgrep waits for it to be written
    before = set(psutil.Process().children())
    search = asyncio.create_task(grep("x", HERE, tmp_path, None))
    with await asyncio.to_thread((tmp_path / ".ignore").open, "w"):
        search.cancel()
        with pytest.raises(asyncio.CancelledError):
            await search
        assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("cafe\u0301/menu\u0308.md", "caf\xe9/men\xfc.md"),
        ("caf\xe9.md", "cafe\u0301.md"),
        ("Shot 9.41\u202fAM.png", "Shot 9.41 AM.png"),
        ("my\xa0notes/a.md", "my notes/a.md"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx"),
    ],
)
async def test_a_name_is_found_as_it_looks(tmp_path, name, typed):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).touch()
    assert await glob(typed, HERE, tmp_path) == await glob(f"**/{typed}", HERE, tmp_path) == name
    assert Workspace(tmp_path).path(typed) == tmp_path / name


async def test_links_that_were_passed_over_are_named(tmp_path):
    for folder in ("shared", "repo/src"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "shared/a.py").write_text("needle\n")
    repo = tmp_path / "repo"
    (repo / "src/lib").symlink_to(tmp_path / "shared")
    for text in (await grep("needle", HERE, repo, None), await glob("*.py", HERE, repo)):
        assert text.endswith("names one: src/lib/.") and "Ignored" not in text
    assert await grep("needle", Path("src/lib"), repo, None) == "src/lib/a.py\n1|needle"


@pytest.mark.parametrize("before", [0, 99, 195, 3_000, 400_000])
async def test_a_match_is_visible_wherever_it_is_in_its_line(tmp_path, before):
    (tmp_path / "a").write_text(f"{'é' * before}needle{'y' * 100_000}\nneedle")
    _, long, short = (await grep("needle", HERE, tmp_path, None)).split("\n")
    assert "needle" in long and len(long) < 210 and short == "2|needle"


async def test_context_never_crowds_out_a_match(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(f"{'x' * 190}\n" * 100 + "needle\n")
    text = await grep("needle", HERE, tmp_path, None, around=(100, 0))
    assert text.count("101|needle") == text.count("\n100-x") == 2 and len(text) < 11_000


async def test_a_secret_is_hidden_before_its_line_is_cut(tmp_path):
    key = "k3y" * 30
    (tmp_path / "a").write_text(f"{'x' * 500} {key} needle {'y' * 500}")
    text = await grep("needle", HERE, tmp_path, None, hide=lambda line: line.replace(key, "[key]"))
    assert "[key] needle" in text and "k3y" not in text
