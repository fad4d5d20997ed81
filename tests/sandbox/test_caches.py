from pathlib import Path

import pytest

from outrider.sandbox.caches import cache_variables


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text("[net]\n")
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


def test_cargo_keeps_the_users_settings(cache):
    assert Path(cache_variables(cache)["CARGO_HOME"], "config.toml").read_text() == "[net]\n"


def test_a_symlink_in_the_cache_is_not_followed(cache, workspace):
    (cache / "cargo").symlink_to(workspace)
    cache_variables(cache)
    assert list(workspace.iterdir()) == []
