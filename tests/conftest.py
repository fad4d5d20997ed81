import contextlib
import functools
import gc
import os
import signal
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from inprocess.runtime import InProcessRuntime
from request_schemas import complaint
from world import World

from outrider.testing import ScriptedModel

# A suite started as a background job ignores SIGINT, and so would every program that it tests.
signal.signal(signal.SIGINT, signal.default_int_handler)
# With a real key or address in reach, a test could call a hosted model.
for name in [name for name in os.environ if name.endswith(("_API_KEY", "_BASE_URL", "_TOKEN"))]:
    del os.environ[name]
ScriptedModel.rules.append(complaint)

# The same examples every time, however busy the machine and whatever else has been imported:
# Hypothesis would mix in the constants of every module that earlier tests have loaded.
settings.register_profile(
    "steady",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("steady")
providers._get_local_constants = providers.Constants

# A worker takes a whole file. These go first, so that none is left alone with one at the end.
SLOW = ("ui/web/", "hosts/", "features/delegation/", "features/", "ui/", "bench/", "release/")


def pytest_collection_modifyitems(items):
    def rank(item):
        starts = (item.nodeid.startswith(f"tests/{folder}") for folder in SLOW)
        return [*starts, True].index(True)

    items.sort(key=rank)
    gc.freeze()  # or each collection of garbage walks through every module of the suite


@pytest.fixture(scope="session", autouse=True)
def dsh_unpacks_once(tmp_path_factory):
    """It would copy 80 MB into each new home."""
    os.environ["PKG_NATIVE_CACHE_PATH"] = str(tmp_path_factory.mktemp("unpacked"))


@pytest.fixture
def world(tmp_path, monkeypatch):
    with contextlib.ExitStack() as stack:
        world = World(tmp_path.resolve(), monkeypatch, stack)
        yield world
        world.restart()
    assert [refusal for model in world.models for refusal in model.refused] == []


@pytest.fixture
def quick(world, monkeypatch):
    """`world`, whose `run` needs no dsh. `cli`, `json` and `start` still use the real one."""
    runtime = functools.partial(InProcessRuntime, {})
    monkeypatch.setattr("outrider.runtime.client.pool.Runtime", runtime)
    monkeypatch.setattr(tempfile, "tempdir", None)  # so that the world's TMPDIR is read
    yield world
    world.restart()


@pytest.fixture(scope="module")
def browser():
    """Not for the whole run: while Playwright is open, no async test can have an event loop."""
    from page import chromium

    with chromium() as browser:
        yield browser
