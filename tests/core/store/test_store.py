import contextlib
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from outrider.base.errors import OutriderError, UsageError
from outrider.core.store.ledger import Entry
from outrider.core.store.store import Store
from outrider.workspace.snapshots.records import KEPT, Details

WRITER = """
import sys
from outrider.core.store.ledger import Entry
from outrider.core.store.store import Store

print(flush=True)
input()
with Store() as store:
    for n in range(1, int(sys.argv[1]) + 1):
        entry = Entry(session="s", agent="a", role="r", model="m", started=0, cost_usd=0.01)
        store.ledger.write(entry)
        print(n, flush=True)
"""


@pytest.fixture(autouse=True)
def database(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path / "home"))
    return tmp_path / "home" / "outrider.db"


@contextlib.contextmanager
def writers(count, entries):
    """Processes that all open the store at the same moment."""
    command, pipe = [sys.executable, "-c", WRITER, str(entries)], subprocess.PIPE
    with contextlib.ExitStack() as stack:
        started = [subprocess.Popen(command, stdin=pipe, stdout=pipe) for _ in range(count)]
        for process in started:
            stack.enter_context(process)
            stack.callback(process.kill)
            process.stdout.readline()
        for process in started:
            process.stdin.write(b"\n")
            process.stdin.flush()
        yield started


def entry(**fields):
    return Entry(**{"session": "s", "agent": "a", "role": "r", "model": "m", "started": 0} | fields)


def test_processes_race_the_first_start_and_share_the_home():
    with writers(6, 100) as processes:
        assert [process.wait() for process in processes] == [0] * 6
    with Store() as store:
        total = store.ledger.total("s")
    assert (total.requests, total.cost_usd) == (600, 6.0)


def test_kill_9_loses_nothing_that_was_written():
    with writers(3, 10**9) as processes:
        written = 0
        for process in processes:
            lines = [process.stdout.readline() for _ in range(50)]
            process.kill()
            written += len(lines + process.stdout.readlines())
    with Store() as store:
        assert written <= store.ledger.total("s").requests <= written + 3


def test_a_newer_or_damaged_database_is_refused_and_left_as_it_is(database):
    with Store(), contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 999")
    for message in ("newer Outrider", "move it aside"):
        content = database.read_bytes()
        with pytest.raises(OutriderError, match=message):
            Store()
        assert database.read_bytes() == content
        database.write_bytes(b"not a database" * 100)


def test_an_estimate_is_corrected_and_an_unknown_price_is_not_zero():
    with Store() as store:
        ledger = store.ledger
        ledger.write(entry(input_tokens=70, output_tokens=30))
        assert (ledger.total("s").cost_usd, ledger.total("s").unpriced_tokens) == (None, 100)
        estimate = entry(role="other", cost_usd=5.0, estimated=True)
        ledger.write(estimate)
        estimate.cost_usd, estimate.estimated = 0.1, False
        ledger.write(estimate)
        ledger.write(entry(role="other", cost_usd=0.2))
        ledger.write(entry(session="another", cost_usd=9.0))
        assert (ledger.total("s").cost_usd, ledger.dearest("s").cost_usd) == (0.3, 0.2)
        assert [usage.cost_usd for usage in ledger.by_role("s").values()] == [None, 0.3]
        assert ledger.entries("s")[1] == estimate


def test_a_session_is_found_by_the_start_of_its_id():
    with Store() as store:
        for id in ("ab12", "ab34", "session-cd56"):
            store.history.begin(id, Path("/p"), "solo", "Task")
        assert [store.history.find(part).id for part in ("ab1", "cd")] == ["ab12", "session-cd56"]
        for part in ("ab", "", "%", "zz"):
            with pytest.raises(UsageError, match="outrider runs"):
                store.history.find(part)


def test_only_a_folders_recent_changes_are_kept():
    with Store() as store:
        changes, here, there = store.changes, Path("/here"), Path("/there")
        changes.end(changes.begin("s", there, "turn", "x"), "y", Details())
        for n in range(KEPT + 5):
            changes.end(changes.begin("s", here, "turn", str(n)), str(n + 1), Details())
        changes.drop(changes.begin("s", here, "turn", "same"))
        assert changes.trim(here) == set(map(str, range(5, KEPT + 6)))
        assert changes.latest(there).after == "y" and changes.latest(here, "other") is None
        changes.forget(there)
        assert changes.latest(there) is None
