import pytest


@pytest.fixture(autouse=True)
def outrider_home(tmp_path, monkeypatch):
    """Price look-ups leave a cache there."""
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path))
    return tmp_path
