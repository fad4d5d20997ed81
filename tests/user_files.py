"""An empty home and repository, for tests of the Markdown files that people keep in them."""

import pytest


@pytest.fixture
def user(tmp_path, monkeypatch):
    path = tmp_path / "user"
    path.mkdir()
    monkeypatch.setenv("HOME", str(path))
    for name in (
        "OUTRIDER_HOME",
        "DSH_HOME",
        "DSH_AGENTS_HOME",
        "XDG_CONFIG_HOME",
        "CLAUDE_CONFIG_DIR",
    ):
        monkeypatch.delenv(name, raising=False)
    return path


@pytest.fixture
def repo(tmp_path, user):
    (tmp_path / "repo/.git").mkdir(parents=True)
    return tmp_path / "repo"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
