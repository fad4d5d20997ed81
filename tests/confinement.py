"""Fixtures for tests that run under each sandbox backend."""

import os
import subprocess
import uuid
from contextlib import suppress

import psutil
import pytest
from programs import need

from outrider.workspace.sandbox import landlock

BACKENDS = ["bubblewrap", "landlock"]
each_sandbox = pytest.mark.parametrize("backend", BACKENDS)


def use(backend, setenv):
    if backend == "bubblewrap":
        setenv(PATH=f"{need('bwrap').parent}{os.pathsep}{os.environ['PATH']}")
    elif not landlock.usable():
        pytest.skip("this kernel has no Landlock")
    setenv(OUTRIDER_SANDBOX=backend)


@pytest.fixture(params=BACKENDS)
def sandbox(request, monkeypatch, tmp_path):
    use(request.param, lambda **values: [monkeypatch.setenv(*pair) for pair in values.items()])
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
