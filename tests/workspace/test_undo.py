"""Whatever a shell command does to a workspace, undo takes back, and redo brings back again."""

import contextlib
import errno
import subprocess

import pytest
from unprivileged import without_root_powers

from outrider import UsageError
from outrider.base.errors import OutriderError
from outrider.core.store.store import Store
from outrider.workspace.editing.journal import JournalEntry, JournalStep
from outrider.workspace.snapshots.recording import Recording
from outrider.workspace.undo import Timeline, snapshots_of

START = r"""
mkdir -p d/deep nested; echo x > d/x; echo y > d/deep/y; echo f > f; ln -s f link; ln -s d folder
echo s > secret; chmod 600 secret; echo r > locked; chmod 444 locked; printf 'a\r\n' > ':(glob)*'
echo n > nested/n; git init -q nested; echo '* text=auto eol=lf' > .gitattributes
"""
GITCONFIG = """
[user]
name = t
email = t@t
[init]
defaultBranch = main
[protocol "file"]
allow = always
[maintenance]
auto = false
"""
HISTORY = """
rm -rf nested .gitattributes; git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
git init -q; git submodule -q add ../lib libs/one; git add .; git commit -qm first; git tag v1
echo 2 > f; git commit -qam second; git gc -q; git switch -qc unpushed; echo 3 > f
git commit -qam third; git switch -q main; echo a > f; git stash -q; echo b > f; git stash -q
cd libs/one; git switch -qc inner; echo i > i; git add i; git commit -qm inner; cd ../..
echo staged > d/x; git add d/x; echo unstaged > d/x; printf .env > .git/info/exclude; echo k > .env
"""
GIT_STATE = """
for r in . libs/one; do (cd $r; git fsck --no-dangling --no-progress --no-reflogs; git for-each-ref
git symbolic-ref HEAD; git stash list -p; git log --all -p; git status; git diff --cached); done
"""


def state(folder):
    return {
        path: (path.lstat().st_mode, path.readlink() if path.is_symlink() else path.read_bytes())
        for path in folder.rglob("*")
        if (path.is_symlink() or path.is_file()) and ".git" not in path.parts
    }


@pytest.fixture
def turn(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path / "home"))
    work = tmp_path.resolve() / "work"
    work.mkdir()
    (tmp_path / "gitconfig").write_text(GITCONFIG)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))

    def sh(command, cwd=None):
        return subprocess.check_output(["bash", "-ec", command], cwd=cwd or turn.work, text=True)

    async def turn(command):
        snapshots = snapshots_of(turn.work)
        with contextlib.closing(Recording(store.changes, snapshots, "s", command)) as recording:
            recording.begin(await recording.start())
            async with recording.writing(anywhere=True):
                sh(command)
            return await recording.finish(await snapshots.take())

    with Store() as store:
        turn.work, turn.sh, turn.log = work, sh, store.changes
        turn.line = lambda: Timeline(store.changes, turn.work)
        turn.undo = lambda *to, **options: turn.line().undo(*to, **options)
        turn.redo = lambda *to, **options: turn.line().redo(*to, **options)
        sh(START)
        yield turn


@pytest.mark.parametrize(
    "command",
    [
        "rm -r d; echo now a file > d",
        "rm f; mkdir -p f/g; echo now a folder > f/g/h",
        "rm f; mkdir f",
        "mv d e; ln -s e d",
        "rm folder; cp -r d folder",
        "mv f F; mv secret d/; ln -sfn missing link; rm -f locked",
        r"""echo b > ':(glob)*'; touch -- -rf ' a ' 'q"\' $'new\nline' 名字 CON git~1""",
        "echo m > nested/n; mkdir new; git init -q new; echo o > new/o",
        "mv nested moved",
        "echo d > .gitignore; echo changed > d/x",
        "echo '*' > .gitignore; rm -r d; echo new > ignored",
    ],
)
async def test_undo_and_redo(turn, command):
    original = state(turn.work)
    await turn(command)
    changed = state(turn.work)
    assert (await turn.undo()).left_alone == [] and state(turn.work) == original
    redone = await turn.redo()
    assert redone.left_alone == [] and state(turn.work) == changed


async def test_read_only_folders_do_not_stop_undo_and_stay_read_only(turn):
    original = state(turn.work)
    with without_root_powers():
        await turn("mkdir -p made/deep; echo z > made/deep/z; rm d/x; chmod a-w d made made/deep")
        changed = state(turn.work)
        assert (await turn.undo()).left_alone == [] and state(turn.work) == original
        assert (await turn.redo()).left_alone == [] and state(turn.work) == changed
    assert (turn.work / "d").stat().st_mode & 0o222 == 0


async def test_a_folder_that_the_user_has_put_to_use_stays(turn):
    await turn("rm f; mkdir -p f/empty; echo theirs > f/a")
    (turn.work / "f/mine").write_text("mine")
    undone = await turn.undo()
    assert (undone.restored, undone.left_alone) == (["f/a"], ["f"])
    assert "Removed f/a" in undone.summary()
    assert sorted(path.name for path in (turn.work / "f").iterdir()) == ["empty", "mine"]


async def test_it_goes_back_and_forward_turn_by_turn(turn):
    states = [state(turn.work)]
    for command in ("echo 1 > f", "echo 2 > f; rm -r d", "true", "echo 3 > f; echo n > new"):
        await turn(command)
        states.append(state(turn.work))
    for step, wanted in [(turn.undo, 2), (turn.undo, 1), (turn.redo, 2), (turn.redo, 4)]:
        assert not (await step()).failed and state(turn.work) == states[wanted]
    with pytest.raises(UsageError, match="nothing to redo"):
        await turn.redo()
    assert (await turn.undo(1)).points == [3, 2, 1] and state(turn.work) == states[0]
    with pytest.raises(UsageError, match="every turn on record is undone"):
        await turn.undo()
    with pytest.raises(UsageError, match=r"no turn 9\. Those on record are 3, 2, 1"):
        await turn.undo(9)

    await turn("echo other > f")  # a later turn makes nothing unrecoverable
    other = state(turn.work)
    await turn.undo()
    assert (await turn.redo(3)).points == [1, 2, 3] and state(turn.work) == states[4]
    points = await turn.line().points()
    assert [(p.number, p.undone) for p in points] == [(1, False), (2, False), (3, False), (4, True)]
    assert points[2].files == ["f", "new"]
    await turn.undo(1)
    await turn.redo(4)
    assert state(turn.work) == other


async def test_a_skipped_file_keeps_being_named_and_force_loses_nothing(turn):
    original = state(turn.work)
    await turn("echo 1 > one")
    await turn("echo 2 > f; echo 2 > two")
    await turn("echo 3 > d/x")
    turn.sh("echo mine | tee f d/x")
    mine = state(turn.work)
    for _ in range(2):  # a failure moves nothing
        failed = await turn.undo()
        assert failed.failed and failed.left_alone == ["d/x"] and state(turn.work) == mine
    assert (await turn.undo(2)).left_alone == ["d/x", "f"]
    undone = await turn.undo()
    assert (undone.removed, undone.left_alone) == (["one"], ["d/x", "f"])
    assert "`outrider undo --to 2 --force`" in undone.summary()
    assert (await turn.undo(2, force=True)).left_alone == [] and state(turn.work) == original
    for _ in range(3):
        await turn.redo()
    assert state(turn.work) == mine


@pytest.mark.parametrize(
    ("command", "warned"),
    [
        ("rm -rf .git", "the repository .git"),
        ("find . -mindepth 1 -delete", "the repository .git"),
        ("rm -rf .git; git init -q -b new; git add f; git commit -qm anew", "branch unpushed"),
        ("rm -rf .git/objects/*", "git's objects"),
        ("chmod -R u+w .git; find . -type f ! -name locked -exec truncate -s 0 {} +", None),
        ("git reset -q --hard HEAD~; git clean -qfdx; git tag -d v1", "tag v1"),
        (
            "git branch -D unpushed; git reflog expire --all --expire=now; git gc -q --prune=now",
            "branch",
        ),
        ("git stash drop -q stash@{1}", "an entry of the stash"),
        ("git stash clear; git rm -qrf --cached .", "an entry of the stash"),
        ("git submodule -q deinit -f libs/one; rm -rf .git/modules", ".git/modules/libs/one"),
        ("cd libs/one; git switch -q main; git branch -D inner", "branch inner of"),
        ("git switch -qc work; git commit -qam work; git pack-refs --all", None),
        ("echo x > f; git commit -qam x; git rebase -q unpushed || :", None),
    ],
)
async def test_gits_history_survives(turn, command, warned):
    turn.sh(HISTORY)
    original = turn.sh(GIT_STATE), state(turn.work)
    outcome = await turn(command)
    assert not warned or warned in " ".join(outcome.destroyed)
    await snapshots_of(turn.work).prune(turn.log.trim(turn.work), grace_seconds=0)
    assert (await turn.undo()).left_alone == []
    assert (turn.sh(GIT_STATE), state(turn.work)) == original


@pytest.mark.parametrize("more", [":", "echo x > new"])
async def test_a_repository_that_a_later_turn_began_anew_gives_way(turn, more):
    turn.sh(HISTORY)
    original = turn.sh(GIT_STATE), state(turn.work)
    await turn("rm -rf .git")
    await turn(f"git init -q; git add f; git commit -qm anew; {more}")
    while "undo" in turn.line().possible():
        assert (await turn.undo()).left_alone == []
    assert (turn.sh(GIT_STATE), state(turn.work)) == original


async def test_but_not_once_the_user_has_committed_to_it(turn):
    turn.sh(HISTORY)
    await turn("rm -rf .git")
    await turn("git init -q; git add f; git commit -qm anew")
    turn.sh("git commit -q --allow-empty -m mine")
    assert "branch main" in (await turn.undo()).left_alone
    assert turn.sh("git log -1 --format=%s") == "mine\n"


async def test_looking_at_git_is_no_turn_and_a_commit_is_redone(turn):
    turn.sh(HISTORY)
    outcome = await turn("touch f; git status; git diff; git fetch -q ../lib")
    assert (outcome.destroyed, await turn.line().points()) == ([], [])
    assert (await turn("git commit -qam work; git gc -q")).destroyed == []
    committed = turn.sh(GIT_STATE)
    assert {"branch main", "the index"} <= set((await turn.undo()).git)
    await turn.redo()
    assert turn.sh(GIT_STATE) == committed


async def test_commits_that_the_user_made_since_stay(turn):
    turn.sh(HISTORY)
    await turn("git switch -qc work; echo agent > f; git commit -qam agent; git branch -D unpushed")
    turn.sh("git commit -q --allow-empty -m mine")
    undone = await turn.undo()
    assert undone.left_alone == ["HEAD", "branch work", "the index"]
    assert turn.sh("git log -1 --format=%s; git log -1 --format=%s unpushed") == "mine\nthird\n"


async def test_in_a_linked_worktree_the_other_worktrees_work_stays(turn):
    turn.sh(f"{HISTORY} git worktree add -q ../linked unpushed")
    main, turn.work = turn.work, turn.work.parent / "linked"
    theirs = f"git -C {main} commit -qam theirs"
    await turn(f"git reset -q --hard HEAD~; git tag -d v1; {theirs}")
    assert (await turn.undo()).left_alone == []
    assert turn.sh("git log -1 --format=%s; git status -s; git tag") == "third\nv1\n"
    assert turn.sh("git log -1 --format=%s; git diff --cached", main) == "theirs\n"


async def test_a_database_is_not_restored_under_a_newer_journal(turn):
    turn.sh("echo old > db; echo old > other.db; echo old > other.db-wal")
    await turn("echo new | tee db other.db other.db-wal")
    turn.sh("echo later > db-wal")
    undone = await turn.undo()
    assert (undone.restored, undone.left_alone) == (["other.db", "other.db-wal"], ["db"])


async def test_a_home_on_another_disk_gets_copies(turn, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    turn.sh(HISTORY)
    original = turn.sh(GIT_STATE)
    monkeypatch.setattr("outrider.workspace.snapshots.history._COPIED_FILES", 0)
    monkeypatch.setattr("os.link", refuse)
    await turn("rm -rf .git")
    await turn.undo()
    assert turn.sh(GIT_STATE) == original


async def test_an_undo_that_was_killed_half_way_can_be_repeated(turn, monkeypatch):
    turn.sh("echo a > a; echo b > b")
    original, swap = state(turn.work), JournalStep.swap
    await turn("rm a b")

    def all_but_b(step):
        if step.path.name == "b":
            raise OSError("killed")
        swap(step)

    with monkeypatch.context() as killed:
        killed.setattr(JournalStep, "swap", all_but_b)
        killed.setattr(JournalEntry, "take_back", lambda entry: None)
        with pytest.raises(OutriderError):
            await turn.undo()
    await turn.undo()
    assert state(turn.work) == original


def folders(root):
    found = (path.relative_to(root) for path in root.rglob("*") if path.is_dir())
    return sorted(str(path) for path in found if ".git" not in path.parts)


async def test_the_folders_that_a_turn_made_go_and_the_users_empty_ones_stay(turn):
    turn.sh("mkdir -p uploads/old logs d/spare; echo logs/ > .gitignore")
    before = folders(turn.work)
    await turn(
        "mkdir -p new/a/b new/unused d/pkg/__pycache__; rm -r d/deep; "
        "touch new/a/b/f d/pkg/m.py d/pkg/__pycache__/m.pyc uploads/old/f logs/f d/spare/f"
    )
    await turn.undo()
    assert folders(turn.work) == before
    await turn.redo()
    assert (turn.work / "new/a/b/f").exists() and not (turn.work / "d/deep").exists()
    await turn.undo()
    assert folders(turn.work) == before


async def test_a_new_folder_stays_while_the_user_has_a_use_for_it(turn, monkeypatch):
    await turn("mkdir -p a/gone b c; touch a/gone/f b/f c/f")
    turn.sh("touch a/mine; ln -s ../d b/link")
    monkeypatch.chdir(turn.work / "c")
    await turn.undo()
    left = [[path.name for path in (turn.work / name).iterdir()] for name in "abc"]
    assert left == [["mine"], ["link"], []]
