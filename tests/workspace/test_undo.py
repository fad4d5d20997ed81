"""Whatever a shell command does to a workspace, undo takes back, and a second undo redoes."""

import subprocess

import pytest

from outrider.core.store.store import Store
from outrider.workspace.undo import snapshots_of, undo

START = r"""
mkdir -p d/deep nested; echo x > d/x; echo y > d/deep/y; echo f > f; ln -s f link; ln -s d folder
echo s > secret; chmod 600 secret; echo r > locked; chmod 444 locked; printf 'a\r\n' > ':(glob)*'
echo n > nested/n; git init -q nested; echo '* text=auto eol=lf' > .gitattributes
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
    subprocess.run(["bash", "-ec", START], cwd=work, check=True)

    async def turn(command):
        snapshots = snapshots_of(work)
        record = store.changes.begin("s", work, "turn", await snapshots.take(with_modes=True))
        subprocess.run(["bash", "-ec", command], cwd=work, check=True)
        store.changes.end(record, await snapshots.take())

    with Store() as store:
        turn.work, turn.undo = work, lambda: undo(store.changes, work, None)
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
    ],
)
async def test_undo_and_redo(turn, command):
    original = state(turn.work)
    await turn(command)
    changed = state(turn.work)
    assert (await turn.undo()).left_alone == [] and state(turn.work) == original
    redone = await turn.undo()
    assert redone.left_alone == [] and state(turn.work) == changed
    assert "took back the last undo" in redone.summary()


async def test_a_folder_that_the_user_has_put_to_use_stays(turn):
    await turn("rm f; mkdir -p f/empty; echo theirs > f/a")
    (turn.work / "f/mine").write_text("mine")
    undone = await turn.undo()
    assert (undone.restored, undone.left_alone) == (["f/a"], ["f"])
    assert sorted(path.name for path in (turn.work / "f").iterdir()) == ["empty", "mine"]
