import pytest
from confinement import git, repository

from outrider.workspace.sandbox.git import worktree_storage
from outrider.workspace.sandbox.policy import Policy


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("src/new.py", True),
        (".gitignore", True),
        (".git/info/exclude", True),
        (".outrider/plans/plan.md", True),
        (".outrider/config.toml", False),
        (".git/config", False),
        (".GIT/Config", False),
        (".git/hooks/pre-commit", False),
        (".git/commondir", False),
        ("state/config.toml", False),
        ("../outside", False),
        ("link/outside", False),
    ],
)
def test_workspace_write(workspace, monkeypatch, path, allowed):
    monkeypatch.setenv("OUTRIDER_HOME", str(workspace / "state"))
    (workspace / "link").symlink_to(workspace.parent)
    policy = Policy("workspace-write", workspace, (workspace / ".outrider/plans",))
    assert policy.allows_write(workspace / path) is allowed
    assert Policy("full-access", workspace).allows_write(workspace / path)
    assert not Policy("read-only", workspace).allows_write(workspace / path)


def test_workspace_reached_by_symlink_or_kept_in_our_home(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path))
    (tmp_path / "alias").symlink_to(workspace)
    assert Policy("workspace-write", tmp_path / "alias").allows_write(workspace / "a")


def test_repository_cannot_redirect_a_granted_folder(workspace, tmp_path):
    (workspace / ".outrider").symlink_to(tmp_path)
    policy = Policy("read-only", workspace, (workspace / ".outrider/plans",))
    assert policy.writable == ()
    assert not policy.allows_write(workspace / ".outrider/plans/plan.md")


def test_git_file_opens_only_a_repository_that_points_back(workspace, tmp_path):
    repository(workspace)
    git(workspace, "worktree", "add", "-q", tmp_path / "linked")
    assert workspace / ".git/objects" in worktree_storage(tmp_path / "linked")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/.git").write_bytes((tmp_path / "linked/.git").read_bytes())
    assert worktree_storage(tmp_path / "other") == []
