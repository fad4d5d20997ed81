"""Unpacks what 0.1.0 stored, as if it had been made in the test's folder and then upgraded.

The formats and the naming rules here are those of 0.1.0 and its dsh. They must not follow the
product, or a change that strands old homes would go unnoticed.
"""

import hashlib
import json
import os
import re
import sqlite3
import sys
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pyarrow
import pytest

ARCHIVE = Path(__file__).with_name("0.1.0.tar.xz")
ROOT = "/tmp/outrider-0.1.0"
AGE = 2 * 24 * 3600  # old enough for the daily tidying of snapshots, too young to be given up


@pytest.fixture
def old(world):
    """By scene: what `runs show` gave in 0.1.0, and the task id of its subagent."""
    unpack(world.folder)
    return json.loads((world.folder / "sessions.json").read_bytes())


def unpack(folder):
    places = {f"{ROOT}/venv/bin/python": sys.executable, f"{ROOT}/venv": sys.prefix, ROOT: folder}
    pattern = re.compile("|".join(map(re.escape, places)))

    def moved(value):
        if isinstance(value, bytes):
            return os.fsencode(moved(os.fsdecode(value)))
        return pattern.sub(lambda found: str(places[found[0]]), value)

    names = {}
    with tarfile.open(ARCHIVE) as archive:
        entries = [
            (entry, entry.isfile() and archive.extractfile(entry).read()) for entry in archive
        ]
    for project in (e.name for e, _ in entries if Path(e.name).parent.name == "projects"):
        for name in (snapshots_name, logs_name):
            names[name(f"{ROOT}/{project}")] = name(f"{folder}/{project}")
    then = time.time() - AGE
    for entry, content in entries:
        path = folder.joinpath(*(names.get(part, part) for part in Path(entry.name).parts))
        if entry.issym():
            path.symlink_to(moved(entry.linkname))
            continue
        if entry.isdir():
            path.mkdir(exist_ok=True)
        elif path.suffix == ".db":
            path.write_bytes(content)
            move_rows(path, moved)
        elif path.suffix == ".zstd":  # dsh reads the header from a frame of its own
            header, events = moved(content).split(b"\n", 1)
            frames = (pyarrow.compress(x, "zstd", asbytes=True) for x in (header + b"\n", events))
            path.write_bytes(b"".join(frames))
        else:
            path.write_bytes(moved(content))
        path.chmod(entry.mode)
        os.utime(path, (then, then))


def move_rows(path, moved):
    with closing(sqlite3.connect(path)) as database, database:
        database.create_function("moved", 1, lambda value: value and moved(value))
        for table, column in (
            ("sessions", "cwd"),
            ("agents", "detail"),
            ("changes", "cwd"),
            ("state", "value"),
        ):
            database.execute(f"UPDATE {table} SET {column} = moved({column})")
        assert ROOT not in "".join(database.iterdump())


def snapshots_name(project):
    return hashlib.sha256(os.fsencode(project)).hexdigest()[:20]


def logs_name(project):
    escaped = re.sub(r"[^A-Za-z0-9._/\\:-]", lambda found: f"~{ord(found[0]):04X}", project)
    readable = re.sub(r"[/\\:]+", "-", escaped).lstrip("-")
    return f"--{readable[:251]}--"
