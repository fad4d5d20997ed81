from pathlib import Path

import pytest

from outrider.workspace.sandbox.caches import CACHE_VARIABLES, cache_variables


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text("[net]\n")
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


def test_cargo_keeps_the_users_settings(cache):
    assert Path(cache_variables(cache)["CARGO_HOME"], "config.toml").read_text() == "[net]\n"


def test_settings_and_downloads_stay_within_reach(cache, tmp_path, monkeypatch):
    home = tmp_path / "user"
    for name in CACHE_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GEM_HOME", "/gems")
    linked = {
        ".gradle/gradle.properties": ("GRADLE_USER_HOME", "gradle.properties"),
        ".nuget/NuGet/NuGet.Config": ("DOTNET_CLI_HOME", ".nuget/NuGet/NuGet.Config"),
        ".m2/wrapper/dists/3.9/ab/ok": ("MAVEN_USER_HOME", "wrapper/dists/3.9/ab/ok"),
        ".cache/pypoetry/virtualenvs/a-py3/ok": ("POETRY_CACHE_DIR", "virtualenvs/a-py3/ok"),
    }
    for name in (*linked, ".gradle/caches/modules-2/a", ".nuget/packages/a"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(name)
    env = cache_variables(cache)
    assert cache_variables(cache) == env
    assert [Path(env[folder], name).read_text() for folder, name in linked.values()] == [*linked]
    assert env["GRADLE_RO_DEP_CACHE"] == str(home / ".gradle/caches")
    assert env["NUGET_FALLBACK_PACKAGES"] == str(home / ".nuget/packages")
    assert (env["GEM_HOME"], env["GEM_PATH"]) == (str(cache / "gems"), "/gems:")


def test_a_symlink_in_the_cache_is_not_followed(cache, workspace):
    (cache / "cargo").symlink_to(workspace)
    cache_variables(cache)
    assert list(workspace.iterdir()) == []
