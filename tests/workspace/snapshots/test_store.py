import asyncio
import os
import subprocess
import sys
import time

import pytest

from outrider.base.errors import OutriderError
from outrider.workspace.editing.change import Change
from outrider.workspace.editing.commit import commit
from outrider.workspace.snapshots import modes
from outrider.workspace.snapshots.capture import Limits
from outrider.workspace.snapshots.store import Snapshots


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (tmp_path / "my work").mkdir()
    return tmp_path / "my work"


@pytest.fixture
def snapshots(work):
    return Snapshots(work, work.parent / "store", Limits(file_bytes=1000))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


def state(folder):
    return {
        path: (path.lstat().st_mode, path.readlink() if path.is_symlink() else path.read_bytes())
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


async def undo(snapshots, before, after):
    changes, left_alone = await snapshots.plan_restore(before, after)
    commit(changes, lambda path: True, snapshots.workspace.parent / "journal")
    return [path.name for path in left_alone]


async def seen(snapshots, files):
    """Which of these files a snapshot notices being written."""
    before = await snapshots.take()
    write(snapshots.workspace, dict.fromkeys(files, "new"))
    changed = await snapshots.changed(before, await snapshots.take())
    return {str(path.relative_to(snapshots.workspace)) for path in changed}


async def test_undo_and_redo_without_git(work, snapshots):
    odd = os.fsdecode(b"-\xfc *\n.txt") if sys.platform == "linux" else "- *\n.txt"
    write(work, {"a": "1\r\n2\n", "d/gone": "x", "run": "y", "plain": "z", odd: "", "tool": "t"})
    (work / "link").symlink_to("a")
    (work / "run").chmod(0o755)
    (work / "tool").chmod(0o755)
    original, before = state(work), await snapshots.take()
    write(work, {"a": "1\r\n3\n", "new/file": "n\n", odd: "o"})
    for name in ("d/gone", "link", "plain", "tool"):
        (work / name).unlink()
    write(work, {"link": "now a file"})
    (work / "plain").symlink_to("a")
    (work / "run").chmod(0o644)
    edited, after = state(work), await snapshots.take()

    assert await snapshots.changes(before, after, lambda path: path.name == "a") == [
        Change(work / "a", b"1\r\n2\n", b"1\r\n3\n")
    ]
    assert await undo(snapshots, before, after) == []
    assert (state(work), await snapshots.take()) == (original, before)
    assert await undo(snapshots, after, before) == []
    assert state(work) == edited


async def test_quick_edits_of_the_same_size_are_seen(work, snapshots):
    trees = []
    for digit in "0123456789":
        write(work, {"a": f"{digit}\n"})
        trees.append(await snapshots.take())
    assert len(set(trees)) == 10
    assert await snapshots.take() == trees[-1]
    assert await snapshots.changed_lines(trees[0], trees[1]) == 2


async def test_later_work_is_left_alone(work, snapshots):
    write(work, {"a": "1", "b": "1", "d/c": "1"})
    before = await snapshots.take()
    write(work, {"a": "2", "b": "2", "d/c": "2"})
    after = await snapshots.take()
    write(work, {"b": "3"})
    (work / "d").rename(work.parent / "outside")
    (work / "d").symlink_to(work.parent / "outside")
    assert await undo(snapshots, before, after) == ["b", "c"]
    assert [(work / name).read_text() for name in ("a", "b", "d/c")] == ["1", "3", "2"]
    assert await snapshots.changed(after, await snapshots.take()) == [
        work / name for name in ("a", "b", "d", "d/c")
    ]


async def test_the_users_repository_is_neither_touched_nor_obeyed(work, snapshots, monkeypatch):
    git(work, "init")
    write(work, {"a": "$Id$\r\n", "kept.log": "1", ".gitignore": "*.log\n"})
    git(work, "add", "-f", ".")
    write(work, {".gitattributes": "* text eol=lf ident filter=x", ".git/info/exclude": "mine"})
    for key in ("core.fsmonitor", "filter.x.clean"):
        git(work, "config", key, "touch ran")
        git(work, "config", "--global", key, "touch ran")
    monkeypatch.setenv("GIT_INDEX_FILE", str(work / ".git/index"))
    original, before = state(work), await snapshots.take()
    assert await seen(snapshots, ["a", "kept.log"]) == {"a", "kept.log"}
    await undo(snapshots, before, await snapshots.take())
    assert state(work) == original
    assert await seen(snapshots, ["other.log", "mine"]) == set()


async def test_a_subfolder_follows_the_rules_above_it(work):
    git(work, "init")
    write(work, {".gitignore": "\ufeff*.log\r\n/app/out/\r\n/top\r\napp\r\n", "app/kept.log": ""})
    git(work, "add", "-f", ".")
    snapshots = Snapshots(work / "app", work.parent / "store")
    files = ["a.log", "kept.log", "out/a", "top", "../beside"]
    assert await seen(snapshots, files) == {"kept.log", "top"}


async def test_nested_repositories_are_plain_folders(work, snapshots):
    for name in ("lib", "lib/deep", "empty"):
        (work / name).mkdir()
        git(work / name, "init")
    write(work, {"lib/a": "1", "lib/.gitignore": "b", "lib/deep/c": "1"})
    assert await seen(snapshots, ["lib/a", "lib/b", "lib/deep/c"]) == {"lib/a", "lib/deep/c"}
    assert await snapshots.take() == await snapshots.take()


async def test_caches_and_our_own_files_are_always_ignored(work, monkeypatch):
    monkeypatch.setenv("OUTRIDER_HOME", str(work / "our home"))
    write(work, {".gitignore": "!*"})
    files = ["a", "p/__pycache__/a.pyc", "node_modules/a/b", ".coverage", "our home/db"]
    assert await seen(Snapshots(work, work / "store"), files) == {"a"}


async def test_a_file_that_came_into_view_is_not_deleted(work, snapshots):
    write(work, {".gitignore": ".env\ndata/", ".env": "key", "data/a": "1", "own/.gitignore": "*"})
    write(work, {"own/b": "1"})
    before = await snapshots.take()
    write(work, {".gitignore": "", "own/.gitignore": "", "new": "1"})
    assert await undo(snapshots, before, await snapshots.take()) == [".env", "a", ".gitignore", "b"]
    assert (work / ".env").read_text() == "key"
    assert not (work / "new").exists()


async def test_edits_to_ignored_files_can_be_undone(work, snapshots):
    write(work, {".gitignore": ".env\nout/", ".env": "1", "out/other": "1"})
    original, before = state(work), await snapshots.take()
    write(work, {"by shell": "1"})
    for name, old, new in [
        (".env", b"1", b"2"),
        (".env", b"2", b"3"),
        ("out/new", None, b"1"),
        ("out/new", b"1", b"2"),
        ("by shell", b"1", b"2"),
    ]:
        before = await snapshots.amend(before, [Change(work / name, old, new)])
        (work / name).write_bytes(new)
    assert await undo(snapshots, before, await snapshots.take()) == []
    assert state(work) == original
    assert await snapshots.take() == before


async def test_huge_files_are_noticed_but_not_stored(work, snapshots):
    write(work, {"big": "small"})
    trees = [await snapshots.take()]
    for size in (2000, 2001):
        write(work, {"big": "x" * size})
        trees.append(await snapshots.take())
    assert len({*trees, await snapshots.take()}) == 3
    assert snapshots.skipped == await snapshots.changed(*trees[1:]) == [work / "big"]
    assert await snapshots.changes(*trees[:2]) == []
    assert await undo(snapshots, *trees[:2]) == ["big"]


@pytest.mark.parametrize("limits", [Limits(files=2), Limits(total_bytes=2), Limits(scan_seconds=0)])
async def test_too_large_a_workspace_is_refused(work, limits):
    write(work, dict.fromkeys("abc", "1"))
    with pytest.raises(OutriderError, match="too large"):
        await Snapshots(work, work.parent / "store", limits).take()


async def test_prune(work, snapshots):
    write(work, {f"f{n}": str(n) for n in range(300)})  # enough for a pack
    trees = []
    for text in ("kept", "dropped", "latest"):
        write(work, {"a": text})
        trees.append(await snapshots.take())
    await snapshots.prune([])
    assert await snapshots.changed(*trees[:2]) == [work / "a"]
    await snapshots.prune([trees[0]], grace_seconds=0)
    assert not any(b"dropped" in data for _, data in state(work.parent / "store").values())
    with pytest.raises(OutriderError, match="pruned"):
        await snapshots.changed(*trees[:2])
    assert await snapshots.take() == trees[2]
    await undo(snapshots, trees[0], trees[2])
    assert (work / "a").read_text() == "kept"


async def test_sharing_cancelling_and_crashes(work, snapshots):
    write(work, {f"f{n}": str(n) for n in range(300)})
    store = work.parent / "store"
    for turns in (1, 5, 30, 200):
        task = asyncio.create_task(snapshots.take())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    [tree] = set(await asyncio.gather(*(Snapshots(work, store).take() for _ in range(4))))
    [folder] = store.iterdir()
    write(folder, {"index.lock": "", "index": "torn"})
    assert await snapshots.take() == tree


async def test_a_file_that_a_folder_replaced_is_named(work, snapshots):
    write(work, {"a": "1"})
    before = await snapshots.take()
    (work / "a").unlink()
    write(work, {"a/b": "1"})
    after = await snapshots.take()
    assert await snapshots.changed(before, after) == [work / "a", work / "a/b"]
    assert await undo(snapshots, before, after) == ["a"]


@pytest.mark.parametrize("large", [False, True])
async def test_undo_never_widens_permissions(work, snapshots, monkeypatch, large):
    monkeypatch.setattr(modes, "_LARGE", 0 if large else 100)
    write(work, {"deleted": "secret", "replaced": "secret", "later": "old"})
    for name in ("deleted", "replaced"):
        (work / name).chmod(0o600)
    await snapshots.take(with_modes=True)
    (work / "later").chmod(0o640)
    if large:  # where a change of mode alone may go unseen for some minutes
        write(work, {"later": "new"})
    original, before = state(work), await snapshots.take(with_modes=True)
    for name in ("deleted", "replaced", "later"):
        (work / name).unlink()
    write(work, {"replaced": "public"})
    assert await undo(snapshots, before, await snapshots.take()) == []
    assert state(work) == original


async def test_only_forsaken_workspaces_lose_their_snapshots(work, snapshots):
    days_unused = {"gone": 2, "unplugged": 0, "idle": 2, "abandoned": 31}
    for name, days in days_unused.items():
        (work / name).mkdir()
        known = set(work.parent.glob("store/*"))
        await Snapshots(work / name, work.parent / "store").take()
        (folder,) = set(work.parent.glob("store/*")) - known
        then = time.time() - days * 24 * 3600
        os.utime(folder / "mutex", (then, then))
    (work / "gone").rmdir()
    (work / "unplugged").rmdir()
    await snapshots.take()
    assert snapshots.claim_tidying() and not snapshots.claim_tidying()
    assert {path.name for path in snapshots.drop_forsaken()} == {"gone", "abandoned"}
    assert len(list(work.parent.glob("store/*"))) == 3


async def test_no_nested_repository_gets_to_run_a_command(work, snapshots):
    """git looks inside whatever the index calls a submodule, with that repository's settings."""
    marker = work.parent / "ran"
    for folder in (work / "inner", work / "inner" / ".outrider-seed"):
        write(folder, {"a": "a"})
        git(folder, "init", "-q")
        git(folder, "add", "a")
        git(folder, "config", "core.fsmonitor", f"touch '{marker}' #")
    assert await seen(snapshots, ["inner/a"]) == {"inner/a"}
    assert not marker.exists()
