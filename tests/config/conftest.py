import pytest


@pytest.fixture
def user(tmp_path, monkeypatch):
    """Where the user's config.toml goes, in a home of its own."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("OUTRIDER_HOME", "XDG_CONFIG_HOME", "OPENCODE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "home/.outrider").mkdir(parents=True)
    return tmp_path / "home/.outrider/config.toml"


@pytest.fixture
def repo(tmp_path, user):
    root = tmp_path / "home/repo"
    for folder in (".git", ".outrider", ".opencode"):
        (root / folder).mkdir(parents=True)
    return root


@pytest.fixture
def project(repo):
    return repo / ".outrider/config.toml"
