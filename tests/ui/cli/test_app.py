"""What the parser says to a mistake, and that help shows the examples."""

import inspect
import os
import shlex

import pytest

from outrider.base.errors import UsageError
from outrider.runtime.client.prepare import workspace
from outrider.ui.cli import COMMANDS
from outrider.ui.cli.app import build, dispatch


def commands(app, words):
    if app.default_command:
        yield words, app.default_command
    for name in app:
        if not name.startswith("-"):
            yield from commands(app[name], [*words, name])


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_an_example(name, capsys):
    for words, function in commands(build()[name], [name]):
        example = inspect.getdoc(function).partition("```\n")[2].split()[:4]
        assert dispatch(["help", *words]) == 0
        shown = capsys.readouterr().out
        assert example and " ".join(example) in " ".join(shown.split()), words
        assert "--no-json" not in shown


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("rnu x", "Did you mean `outrider run`?"),
        ("'fix the bug'", 'To give a task: outrider run "'),
        ("run fix the bug", "Put quotes around"),
        ("run x --budgte 1", "Did you mean --budget?"),
        ("run x --resume", "--resume needs a value"),
        ("run '-x is broken'", "goes last, after `--`"),
        ("run x --api-key=hush", "Unknown option: --api-key. See `outrider run --help`."),
        ("-C shop run x", "The command comes first"),
        ("config list", "use one of: get, set, unset, path"),
        ("runs show", "ID is missing. See `outrider runs show --help`."),
        ("completion", "Choose from: bash, zsh, fish"),
    ],
)
def test_a_mistake_gets_advice(line, advice):
    with pytest.raises(UsageError) as caught:
        dispatch(shlex.split(line))
    assert advice in str(caught.value)


def test_a_folder_that_cannot_be_worked_in(tmp_path, monkeypatch):
    (legacy := tmp_path / os.fsdecode("项目".encode("gbk"))).mkdir()
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "gone").mkdir()
    for folder, advice in ((legacy, "UTF-8"), (tmp_path / "loop", "loop"), ("~none", "not a")):
        with pytest.raises(UsageError, match=advice):
            workspace(folder)
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    with pytest.raises(UsageError, match="folder is gone"):
        workspace(".")
