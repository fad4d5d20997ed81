import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import tomlkit

from outrider.testing import ScriptedModel

AGENT = [sys.executable, str(Path(__file__).with_name("tiny_agent.py")), "{prompt}"]


class Lab:
    """Writes experiments into a folder, with a scripted model as their provider."""

    key = "sk-the-provider-key"

    def __init__(self, folder, monkeypatch, stack):
        self.folder, self._monkeypatch, self._stack = folder, monkeypatch, stack

    def provider(self, script):
        model = self._stack.enter_context(ScriptedModel(script))
        self._monkeypatch.setenv("DEEPSEEK_BASE_URL", model.url)
        self._monkeypatch.setenv("DEEPSEEK_API_KEY", self.key)
        return model

    def agent(self, role=""):
        return {"command": AGENT, "env": {"ROLE": role}}

    def doubling(self, count):
        """MBPP tasks that `def double(x): return 2 * x` solves."""
        rows = [
            {
                "task_id": n,
                "text": f"Double ({n}).",
                "test_list": [f"assert double({n}) == {2 * n}"],
            }
            for n in range(1, count + 1)
        ]
        (self.folder / "mbpp.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return [{"kind": "mbpp", "file": "mbpp.jsonl"}]

    def experiment(self, **settings):
        price = {"input": 1, "cached": 0.1, "output": 2}
        defaults = {"repeats": 1, "prices": {"deepseek-official/deepseek-flash": price}}
        path = self.folder / "trial.toml"
        path.write_text(tomlkit.dumps(defaults | settings))
        return path

    def commit(self, name, files):
        repo = self.folder / name
        for path, text in files.items():
            (repo / path).parent.mkdir(parents=True, exist_ok=True)
            (repo / path).write_text(text)
        git = ["git", "-C", repo, "-c", "user.name=dev", "-c", "user.email=dev@example.invalid"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Change"]):
            subprocess.run([*git, *step], check=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("DEEPSEEK_API_KEY", raising=False)
    with ExitStack() as stack:
        lab = Lab(tmp_path, monkeypatch, stack)
        monkeypatch.setenv("DEEPSEEK_BASE_URL", stack.enter_context(ScriptedModel()).url)
        yield lab
