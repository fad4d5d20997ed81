import itertools
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from outrider.base.errors import ToolError
from outrider.workspace.editing.change import Change
from outrider.workspace.editing.commit import Denied, commit, recover
from outrider.workspace.sandbox.policy import Policy

BEFORE = {"a": b"a", "b": b"b", "gone": b"gone"}
AFTER = {"a": b"A", "b": b"B" * 9000, "deep": None, "deep/new": b"new"}


def anywhere(path):
    return True


def tree(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def prepare(folder):
    folder.mkdir(exist_ok=True)
    for name, data in BEFORE.items():
        (folder / name).write_bytes(data)
    return [Change(folder / n, BEFORE.get(n), AFTER.get(n)) for n in ("a", "gone", "deep/new", "b")]


def start(action, hook=None):
    """Run `action` in a process of its own, with `hook` called before each system operation."""

    def run():
        if hook:
            sys.addaudithook(hook)
        action()

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    return process


def killed(action, when):
    def hook(event, arguments):
        if event != "os.kill" and when(event, arguments):
            os.kill(os.getpid(), signal.SIGKILL)

    process = start(action, hook)
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def at_step(number):
    steps = itertools.count()
    return lambda event, _: event.startswith(("open", "os.")) and next(steps) == number


def before_replacing_b(event, arguments):
    return event == "os.rename" and os.fspath(arguments[1]).endswith("/b")


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal"


def test_a_kill_at_any_point_leaves_all_or_nothing(tmp_path):
    """In a Python of its own, as one that holds the whole suite is slow to fork so often."""
    subprocess.run([sys.executable, __file__, tmp_path], check=True)


def kill_at_every_point(tmp_path):
    journal, outcomes = tmp_path / "journal", []
    for number in itertools.count():
        folder = tmp_path / str(number)
        changes = prepare(folder)
        died = killed(lambda c=changes: commit(c, anywhere, journal), at_step(number))
        for again in itertools.count(0, 4):  # recovery may be killed too
            if not killed(lambda: recover(journal), at_step(again)):
                break
        outcomes.append(tree(folder))
        assert outcomes[-1] in (BEFORE, AFTER)
        assert not tree(journal)
        if not died:
            break
    assert outcomes.count(BEFORE) > 5 < outcomes.count(AFTER)


@pytest.mark.skipif(sys.platform != "linux", reason="syncfs is Linux's")
def test_many_files_are_flushed_together_and_before_any_is_replaced(work, journal, monkeypatch):
    names = [str(number) for number in range(50)]
    for name in names:
        (work / name).write_bytes(b"old")
    changes, flushes = [Change(work / name, b"old", b"new") for name in names], []

    def syncfs(descriptor):
        flushes.append(tree(work))
        return -1 if len(flushes) == 1 else 0

    monkeypatch.setattr(os, "fsync", flushes.append)
    monkeypatch.setattr("ctypes.CDLL", lambda *_, **__: SimpleNamespace(syncfs=syncfs))
    with pytest.raises(ToolError, match="Nothing was changed"):
        commit(changes, anywhere, journal)
    assert tree(work) == dict.fromkeys(names, b"old")
    commit(changes, anywhere, journal)
    assert tree(work) == dict.fromkeys(names, b"new")
    _, flushed = flushes
    assert {flushed[name] for name in names} == {b"old"}
    assert list(flushed.values()).count(b"new") == len(names)


@pytest.mark.parametrize(("name", "rest"), [("a", AFTER), ("b", BEFORE)])
def test_recovery_keeps_what_the_user_wrote_since(work, journal, name, rest):
    changes = prepare(work)
    assert killed(lambda: commit(changes, anywhere, journal), before_replacing_b)
    (work / name).write_bytes(b"mine")
    recover(journal)
    assert tree(work) == rest | {name: b"mine"}


def test_recovery_leaves_a_live_commit_alone(work, journal):
    changes = prepare(work)
    paused, waiting = (multiprocessing.get_context("fork").Event() for _ in range(2))

    def pause(event, arguments):
        if before_replacing_b(event, arguments):
            paused.set()
            waiting.wait()

    tries = itertools.count()

    def on_second_try(event, arguments):
        if event == "fcntl.flock" and next(tries):
            waiting.set()

    writer = start(lambda: commit(changes, anywhere, journal), pause)
    paused.wait()
    other = start(lambda: recover(journal), on_second_try)
    other.join()
    assert waiting.is_set()
    writer.join()
    assert (writer.exitcode, other.exitcode, tree(work)) == (0, 0, AFTER)


@pytest.mark.parametrize("room", [10, 4000])
def test_running_out_of_room_changes_nothing(work, journal, room):
    changes = prepare(work)

    def cramped():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(ToolError, match="Nothing was changed"):
            commit(changes, anywhere, journal)

    process = start(cramped)
    process.join()
    assert (process.exitcode, tree(work), tree(journal)) == (0, BEFORE, {})


def test_a_file_saved_during_the_commit_takes_the_rest_back(work, journal):
    changes = prepare(work)

    def save(event, arguments):
        if event == "os.rename" and os.fspath(arguments[1]).endswith("/new"):
            (work / "b").write_bytes(b"mine")

    def refused():
        with pytest.raises(ToolError, match="changed meanwhile"):
            commit(changes, anywhere, journal)

    process = start(refused, save)
    process.join()
    assert (process.exitcode, tree(work)) == (0, BEFORE | {"b": b"mine"})


def test_the_policy_sees_through_symlinks(tmp_path, work, journal):
    outside = tmp_path / "outside"
    prepare(outside)
    (work / "door").symlink_to(outside)
    (work / "dangling").symlink_to(outside / "new")
    (outside / "back").symlink_to(work / "x")
    allows = Policy("workspace-write", work).allows_write
    changes = [
        Change(work / "fine", None, b"x"),
        Change(work / "door/a", b"a", b"x"),
        Change(work / "dangling", None, b"x"),
        Change(outside / "back", bytes(work / "x"), None, was_link=True),
    ]
    with pytest.raises(Denied) as denied:
        commit(changes, allows, journal)
    assert denied.value.paths == [outside / "a", outside / "new", outside]
    commit([Change(work / "door", bytes(outside), None, was_link=True)], allows, journal)
    assert [path.name for path in work.iterdir()] == ["dangling"]


def test_mode_and_owner_survive_and_hard_links_keep_the_old_text(work, journal):
    prepare(work)
    path = work / "a"
    if os.geteuid() == 0:
        os.chown(path, 1234, 4321)
    path.chmod(0o2751)
    (work / "twin").hardlink_to(path)
    old = path.stat()
    commit([Change(path, b"a", b"x")], anywhere, journal)
    new = path.stat()
    assert (new.st_mode, new.st_uid, new.st_gid) == (old.st_mode, old.st_uid, old.st_gid)
    assert (path.read_bytes(), (work / "twin").read_bytes()) == (b"x", b"a")


def test_a_read_only_file_changes_only_when_the_mode_is_stated(work, journal):
    prepare(work)
    (work / "a").chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        commit([Change(work / "a", b"a", b"x")], anywhere, journal)
    commit([Change(work / "a", b"a", b"x", mode=0o640)], anywhere, journal)
    assert (work / "a").stat().st_mode & 0o777 == 0o640


def test_a_file_can_become_a_symlink_and_back(work, journal):
    prepare(work)
    commit([Change(work / "a", b"a", b"b", link=True)], anywhere, journal)
    assert (work / "a").readlink().name == "b"
    commit([Change(work / "a", b"b", b"a", was_link=True)], anywhere, journal)
    assert tree(work) == BEFORE


if __name__ == "__main__":
    kill_at_every_point(Path(sys.argv[1]))
