import pytest

from outrider.features.delegation.pool import Delegates


@pytest.fixture(autouse=True)
def outrider_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path_factory.mktemp("outrider")))


@pytest.fixture
async def delegates():
    async with Delegates() as delegates:
        yield delegates
