import asyncio
import os
import shutil
import subprocess
import sys
import time

import pytest

from outrider.base.errors import OutriderError
from outrider.workspace.editing.change import Change
from outrider.workspace.snapshots import modes, seed
from outrider.workspace.snapshots.capture import Limits
from outrider.workspace.snapshots.records import ChangeRecord, Details
from outrider.workspace.snapshots.reversal import Reversal, Reversed
from outrider.workspace.snapshots.store import Snapshots
from outrider.workspace.snapshots.tidying import claim_tidying, drop_forsaken


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (tmp_path / "my work").mkdir()
    return tmp_path / "my work"


@pytest.fixture
def snapshots(work):
    return Snapshots(work, work.parent / "store", Limits(1000, 3000, 5))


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
    reversal, done = Reversal(snapshots), Reversed()
    await reversal.add(ChangeRecord(1, "s", "", "turn", 0, before, after, 1, Details()))
    await reversal.carry_out((await snapshots.keep()).tree, done, force=False)
    return [name.rpartition("/")[2] for name in done.left]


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
    paths = [work / name for name in ("a", "other.log", "mine", ":(x)", "venv/a")]
    assert await snapshots.ignored(paths) == {work / "other.log", work / "mine"}


async def test_a_subfolder_follows_the_rules_above_it(work):
    git(work, "init")
    write(work, {".gitignore": "\ufeff*.log\r\n/app/out/\r\n/top\r\napp\r\n", "app/kept.log": ""})
    git(work, "add", "-f", ".")
    snapshots = Snapshots(work / "app", work.parent / "store")
    files = ["a.log", "kept.log", "out/a", "top", "../beside"]
    assert await seen(snapshots, files) == set(files[:-1])
    ignored = await snapshots.ignored(work / "app" / name for name in files[:-1])
    assert {path.name for path in ignored} == {"a.log", "kept.log", "a"}


async def test_nested_repositories_are_plain_folders(work, snapshots):
    for name in ("lib", "lib/deep", "empty"):
        (work / name).mkdir()
        git(work / name, "init")
    write(work, {"lib/a": "1", "lib/.gitignore": "b", "lib/deep/c": "1"})
    files = {"lib/a", "lib/b", "lib/deep/c"}
    assert await seen(snapshots, files) == files
    assert await snapshots.take() == await snapshots.take()


async def test_caches_and_our_own_files_are_always_ignored(work, monkeypatch):
    monkeypatch.setenv("OUTRIDER_HOME", str(work / "our home"))
    write(work, {".gitignore": "!*"})
    files = ["a", "p/__pycache__/a.pyc", "node_modules/a/b", ".coverage", "our home/db"]
    assert await seen(Snapshots(work, work / "store"), files) == {"a"}


async def test_what_can_be_made_again_is_told_by_what_it_holds(work, snapshots):
    git(work, "init")
    write(work, {".gitignore": "build/\ndist/\nenv/\n*.o", "node_modules/patched/a.js": "1"})
    git(work, "add", "-f", ".")
    write(work, {"env/pyvenv.cfg": "", "other/pyvenv.cfg": "", "web/package.json": "{}"})
    kept = {"venv/a.py", "src/venv/a.py", "build/notes", "node_modules/patched/a.js", "web/a"}
    remade = {"env/lib/a.py", "other/lib/a.py", "web/dist/a.js", "node_modules/patched/b", "a.o"}
    assert await seen(snapshots, kept | remade) == kept
    assert await seen(snapshots, ["build/more/new", "web/dist/b.js"]) == {"build/more/new"}


async def test_a_file_that_came_into_view_is_no_change(work, snapshots):
    write(work, {".gitignore": "dist/", "package.json": "{}", "dist/a": "1"})
    before = await snapshots.take()
    write(work, {".gitignore": "", "new": "1"})
    after = await snapshots.take()
    assert await snapshots.changed(before, after) == [work / ".gitignore", work / "new"]
    assert await undo(snapshots, before, after) == []
    assert (work / "dist/a").exists() and not (work / "new").exists()


async def test_a_bulky_ignored_folder_is_left_out_and_its_losses_are_named(work, snapshots):
    files = {f"data/{folder}/{n}": "x" for folder in "ab" for n in range(4)}
    write(work, files | {".gitignore": "data/\n.env", ".env": "1"})
    before, _, losses, *_ = await snapshots.keep()
    assert (losses.at_risk, losses.new()) == ({"data/"}, [])
    (work / "data/a/1").unlink()
    shutil.rmtree(work / "data/b")
    assert (losses.new(), losses.new()) == (["data/a/1", "data/b"], [])
    write(work, {"data/a/0": "overwritten", "data/a/2": "by an edit tool", "data/a/new": ""})
    (work / "data/a/3").chmod(0o600)
    assert (losses.new({"data/a/2"}), losses.new(thorough=True)) == (["data/a/0"], [])
    shutil.rmtree(work / "data")
    (work / ".env").unlink()
    assert losses.new() == ["data"]
    assert await snapshots.changed(before, await snapshots.take()) == [work / ".env"]


async def test_export_writes_a_snapshot_and_names_the_rest(work, snapshots):
    write(work, {".gitignore": ".env", ".env": "1", "d/large": "x" * 2000, "huge": "x" * 4000})
    write(work, {"node_modules/a/b": "1", "d/run": "1"})
    (work / "d/run").chmod(0o755)
    (work / "link").symlink_to("d")
    tree, original, copy = (await snapshots.keep()).tree, state(work), work.parent / "copy"
    write(work, {"d/large": "later", ".env": "2"})
    await snapshots.export(tree, copy)
    assert await snapshots.left_out(tree) == [work / "huge", work / "node_modules"]
    del original[work / "huge"], original[work / "node_modules/a/b"]
    assert {work / path.relative_to(copy): held for path, held in state(copy).items()} == original


async def test_a_first_snapshot_from_gits_index_is_the_same_as_one_from_the_files(
    work, monkeypatch
):
    git(work, "init")
    names = ("clean", "dirty", "gone", "assumed", "sparse", "d/e")
    write(work, {name: f"{name}\n" for name in names} | {"large": "x" * 2000, "crlf": "a\r\n"})
    write(work, {".gitattributes": "* text=auto", "sub/a": "1"})
    (work / "link").symlink_to("clean")
    for folder in (work / "sub", work):
        git(folder, "init")
        git(folder, "add", ".")
        git(folder, "-c", "user.name=t", "-c", "user.email=t@t", "commit", "-m", "first")
    git(work, "update-index", "--assume-unchanged", "assumed")
    git(work, "update-index", "--skip-worktree", "sparse")
    write(work, {"dirty": "DIRTY\n", "assumed": "ASSUMED\n", "sparse": "SPARSE\n", "new": "1"})
    (work / "gone").unlink()
    plain = await Snapshots(work, work.parent / "plain", Limits(1000)).keep()
    monkeypatch.setattr(seed, "FROM_BYTES", 0)
    seeded, original = Snapshots(work, work.parent / "seeded", Limits(1000)), state(work / "d")
    assert (await seeded.keep()).tree == plain.tree
    assert list(work.parent.glob("seeded/*/objects/info/alternates"))
    shutil.rmtree(work / ".git")
    shutil.rmtree(work / "d")
    after = await seeded.take()
    await seeded.prune([plain.tree, after], grace_seconds=0)
    assert await undo(seeded, plain.tree, after) == [] and state(work / "d") == original


async def test_edits_to_ignored_files_can_be_undone(work, snapshots):
    write(work, {".gitignore": ".env", ".env": "1", "out/CACHEDIR.TAG": "1"})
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


async def test_large_files_come_back_unless_a_huge_one_is_written_in_place(work, snapshots):
    large, huge = ("deleted", "overwritten", "shrunk"), ("huge deleted", "huge overwritten")
    write(work, dict.fromkeys(large, "x" * 2000) | dict.fromkeys(huge, "x" * 4000) | {"grown": ""})
    original, (before, _, losses, *_) = state(work), await snapshots.keep()
    assert losses.at_risk == set(huge)
    for name in ("deleted", "huge deleted"):
        (work / name).unlink()
    write(work, dict.fromkeys(("overwritten", "huge overwritten", "grown", "made"), "y" * 2001))
    write(work, {"shrunk": "y"})
    assert losses.new() == ["huge overwritten"]
    changed, after = state(work), await snapshots.take()
    await snapshots.prune([before, after], grace_seconds=0)
    assert await undo(snapshots, before, after) == ["huge overwritten"]
    assert state(work) == original | {work / huge[1]: changed[work / huge[1]]}
    assert await undo(snapshots, after, before) == [] and state(work) == changed
    await snapshots.prune([], grace_seconds=0)
    assert not list(work.parent.glob("store/*/large/*"))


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


async def test_a_file_that_a_folder_replaced_comes_back(work, snapshots):
    write(work, {"a": "1"})
    before = await snapshots.take()
    (work / "a").unlink()
    write(work, {"a/b": "1"})
    after = await snapshots.take()
    assert await snapshots.changed(before, after) == [work / "a", work / "a/b"]
    assert await undo(snapshots, before, after) == [] and (work / "a").read_text() == "1"


@pytest.mark.parametrize("large", [False, True])
async def test_undo_never_widens_permissions(work, snapshots, monkeypatch, large):
    monkeypatch.setattr(modes, "_LARGE", 0 if large else 100)
    write(work, {"deleted": "secret", "replaced": "secret", "later": "old"})
    for name in ("deleted", "replaced"):
        (work / name).chmod(0o600)
    await snapshots.keep()
    (work / "later").chmod(0o640)
    if large:  # where a change of mode alone may go unseen for some minutes
        write(work, {"later": "new"})
    original, before = state(work), (await snapshots.keep()).tree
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
    assert claim_tidying(snapshots) and not claim_tidying(snapshots)
    assert {path.name for path in drop_forsaken(work.parent / "store")} == {"gone", "abandoned"}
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
