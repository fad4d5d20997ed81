import contextlib
import functools
import os
import signal
import tempfile

import pytest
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
