import pytest

from outrider.workspace.editing.commit import commit
from outrider.workspace.editing.seen import Seen


@pytest.fixture
def seen():
    return Seen()


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def file(work, seen):
    """Make a file that the agent has read."""

    def make(data, name="f.txt"):
        (work / name).write_bytes(data)
        seen.record(work / name, data)
        return work / name

    return make


@pytest.fixture
def land(tmp_path, seen):
    def land(planned):
        commit(planned.changes, lambda path: True, tmp_path / "journal")
        seen.wrote(planned.changes)
        return planned

    return land
