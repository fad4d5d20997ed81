import pytest

from outrider.base.errors import UsageError
from outrider.workspace.sandbox import landlock
from outrider.workspace.sandbox.backend import backend


def test_forced(sandbox):
    assert backend() == sandbox


def test_unknown_name(monkeypatch):
    monkeypatch.setenv("OUTRIDER_SANDBOX", "none")
    with pytest.raises(UsageError, match="OUTRIDER_SANDBOX is 'none'"):
        backend()


@pytest.mark.skipif(not landlock.usable(), reason="this kernel has no Landlock")
def test_bwrap_that_cannot_create_namespaces_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("OUTRIDER_SANDBOX", raising=False)
    assert backend() == "landlock"
    monkeypatch.setenv("OUTRIDER_SANDBOX", "bubblewrap")
    with pytest.raises(UsageError, match="install bubblewrap"):
        backend()
