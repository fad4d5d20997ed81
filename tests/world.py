"""The real product on a scripted model, in a home and a project of its own."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

from outrider import Outrider
from outrider.hosts.dsh.minimal import minimal
from outrider.testing import Call, ScriptedModel

TEST = "python -B -m unittest"
BUG, FIX = "percent // 10\n", "percent // 100\n"
SHOP = {
    "prices.py": f"def discounted(cents, percent):\n    return cents - cents * {BUG}",
    "test_prices.py": """import unittest

from prices import discounted


class DiscountTest(unittest.TestCase):
    def test_none(self):
        self.assertEqual(discounted(2000, 0), 2000)

    def test_quarter(self):
        self.assertEqual(discounted(2000, 25), 1500)
""",
}
VENV = {  # once made executable and activated, it has a `shop-tests` that reads a.txt
    ".gitignore": ".venv\n",
    ".venv/pyvenv.cfg": "",
    ".venv/bin/activate": 'export VIRTUAL_ENV="$PWD/.venv" PATH="$PWD/.venv/bin:$PATH"\n',
    ".venv/bin/shop-tests": "#!/bin/sh\ngrep -q good a.txt\n",
}
PAIR = ["bash", "str_replace_editor"]
COMMAND = [sys.executable, "-P", "-m", "outrider"]
DSH, SIDECAR = "--profile", "outrider.runtime.sidecar"  # arguments that tell the processes apart


def call(name, /, **arguments):
    return Call(name, arguments)


def editor(command, path, **arguments):
    return call("str_replace_editor", command=command, path=path, **arguments)


def patch(*lines):
    return call("apply_patch", patchText="\n".join(["*** Begin Patch", *lines, "*** End Patch"]))


def result(**fields):
    return call("structured_output", **fields)


def task_id(request):
    """The latest that the agent has been given."""
    return re.findall(r"task_id (\w+)", request.text)[-1]


def opens(request):
    """Whether it is the first request of an anchored epoch."""
    return request.system == minimal().persona and request.tool_names == PAIR


class World:
    def __init__(self, folder, monkeypatch, stack):
        self.folder, self._monkeypatch, self._stack = folder, monkeypatch, stack
        self.home, self.project = folder / "home" / ".outrider", folder / "project"
        self.home.mkdir(parents=True)
        self.project.mkdir()
        (folder / "tmp").mkdir()
        self.model = self._outrider = None
        self.events, self.models = [], []
        for name in list(os.environ):
            if name.startswith(("OUTRIDER_", "DEEPSEEK_", "DSH_", "OPENCODE_", "XDG_", "PYTEST_")):
                monkeypatch.delenv(name)
        self.setenv(
            HOME=str(self.home.parent),
            OUTRIDER_HOME=str(self.home),
            TMPDIR=str(folder / "tmp"),
            DEEPSEEK_API_KEY="sk-scripted-0123456789",
            DEEPSEEK_BASE_URL="http://127.0.0.1:9",  # until `serve`; never the real service
            PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            NO_PROXY="127.0.0.1",
            TEST_WORLD=str(folder),  # marks every process that descends from this test
        )

    def setenv(self, **values):
        for name, value in values.items():
            self._monkeypatch.setenv(name, value)

    def write(self, files):
        for name, content in files.items():
            path = self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.project / name).read_text()

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "maintenance.auto=false", *arguments]
        return subprocess.check_output(command, cwd=self.project, text=True)

    def commit(self):
        self.git("init", "-qb", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", "Start", "--allow-empty")

    def configure(self, toml):
        (self.home / "config.toml").write_text(toml)

    def another_model(self, script, **options):
        self.models.append(ScriptedModel(script, self.project, **options))
        return self._stack.enter_context(self.models[-1])

    def serve(self, script, **options):
        """Make `script` the DeepSeek model, for the runtimes started from now on."""
        self.restart()
        self.model = self.another_model(script, **options)
        self.setenv(DEEPSEEK_BASE_URL=self.model.url, DEEPSEEK_SEARCH_BASE_URL=self.model.url)
        return self.model

    @property
    def requests(self):
        """The agents' requests, without compaction."""
        return [request for request in self.model.requests if not request.side]

    def of(self, marker):
        """The requests of the agents that have `marker` in their task."""
        return [r for r in self.requests if any(marker in text for text in r.instructions())]

    @property
    def outrider(self):
        self._outrider = self._outrider or Outrider(self.project)
        return self._outrider

    def run(self, task="Do the task.", **options):
        """Through the Python API, on a runtime that stays warm until `restart`."""
        return self.outrider.run(task, **{"on_event": self.events.append} | options)

    def restart(self):
        if self._outrider:
            self._outrider.close()
        self._outrider = None

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*COMMAND, *arguments], cwd=self.project, text=True, **pipes | options
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def cli(self, *arguments, input=""):
        command = [*COMMAND, *arguments]
        return subprocess.run(
            command, cwd=self.project, input=input, capture_output=True, text=True
        )

    def json(self, *arguments):
        done = self.cli(*arguments, "--json")
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def processes(self, word=None):
        """Those that descend from this test, however they were started, and have that argument."""
        living = _living(self._descendants())
        return [p for p, arguments in living.items() if word is None or word in arguments]

    def process(self, word):
        """The only one. A child that has not yet run its own program looks like its parent."""
        found = {process.pid: process for process in self.processes(word)}
        (process,) = (p for p in found.values() if _parent(p) not in (None, *found))
        return process

    def crash(self, victims, spared=()):
        """As in a power cut, none of them sees another die. Their newest children die too."""
        stopped, due = set(), set(victims)
        while due := due - stopped - set(spared):
            stopped.add(process := due.pop())
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()
                due.update(process.children())
        for process in stopped:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        assert not self.survivors(stopped)

    def survivors(self, among=None):
        """The command lines of those that have not ended after a generous wait."""
        deadline = time.monotonic() + 30
        while left := _living(self.processes() if among is None else among):
            if time.monotonic() > deadline:
                break
            time.sleep(0.02)
        return list(left.values())

    def _descendants(self):
        for pid in psutil.pids():  # `process_iter` remembers processes whose ids are used again
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.environ().get("TEST_WORLD") == str(self.folder):
                    yield process


def _living(processes):
    """Each with its arguments, which can no longer be read once it has ended."""
    found = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found[process] = process.cmdline()
    return found


def _parent(process):
    with contextlib.suppress(psutil.Error):
        return process.ppid()
