"""Fixtures for tests that run under each sandbox backend."""

import os
import subprocess
import uuid
from contextlib import suppress

import psutil
import pytest
from programs import need

from outrider.sandbox import landlock


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox(request, monkeypatch, tmp_path):
    if request.param == "bubblewrap":
        monkeypatch.setenv("PATH", f"{need('bwrap').parent}{os.pathsep}{os.environ['PATH']}")
    elif not landlock.usable():
        pytest.skip("this kernel has no Landlock")
    monkeypatch.setenv("OUTRIDER_SANDBOX", request.param)
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path / "home"))
    return request.param


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "my 项目"
    folder.mkdir()
    return folder


class Sleeper:
    """A `sleep` command that can be told from every other process on the machine."""

    def __init__(self):
        self.seconds = f"600.{uuid.uuid4().int % 10**12}"

    def __str__(self):
        return f"sleep {self.seconds}"

    def processes(self):
        everything = psutil.process_iter(["cmdline"])
        return [p for p in everything if self.seconds in " ".join(p.info["cmdline"] or ())]


@pytest.fixture
def sleeper():
    sleeper = Sleeper()
    yield sleeper
    for process in sleeper.processes():
        with suppress(psutil.NoSuchProcess):
            process.kill()


def git(folder, *arguments):
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True)


def repository(folder):
    git(folder, "init", "-q")
    git(folder, "config", "user.name", "Test")
    git(folder, "config", "user.email", "test@example.com")
    (folder / "a.txt").write_text("a\n")
    git(folder, "add", "a.txt")
    git(folder, "commit", "-qm", "first")
