import contextlib

import pytest
from world import World


@pytest.fixture
def world(tmp_path, monkeypatch):
    with contextlib.ExitStack() as stack:
        world = World(tmp_path.resolve(), monkeypatch, stack)
        yield world
        world.restart()
