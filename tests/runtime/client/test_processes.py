"""The head start that `outrider run` gives dsh and the sidecar."""

import re
import subprocess
import sys

from outrider.core.models.credentials import save_key
from outrider.runtime.client.processes import head_start
from outrider.testing import Say


def test_nothing_slow_is_imported_before_dsh_starts():
    code = "import sys, outrider.ui.cli, outrider.runtime.client.processes; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "subprocess" in loaded
    assert not loaded & {"asyncio", "msgspec", "dataclasses", "cyclopts", "sqlite3", "yaml"}


def test_a_plain_run_imports_no_library_that_it_does_not_use(world):
    world.serve([Say("Hello.")])
    world.setenv(PYTHONPROFILEIMPORTTIME="1", OUTRIDER_DEBUG="1")  # the sidecar's imports too
    done = world.cli("run", "Say hello.")
    loaded = set(re.findall(r"(?m)^import time:.*\| +(\S+)$", done.stderr))
    assert done.stdout == "Hello.\n" and "outrider.core.loop.steps" in loaded
    slow = "cyclopts rich prompt_toolkit pydantic mcp acp httpx genai_prices jsonschema tomlkit"
    assert not loaded & {*slow.split(), "rapidfuzz", "pygments", "urllib.request", "scipy"}


def test_wrong_usage_leaves_no_process(world):
    done = world.cli("run", "Work.", "--max-steps", "0")
    assert done.returncode == 2 and world.processes() == []


def test_they_end_with_a_client_that_dies_before_it_has_a_task(world):
    process = world.start("run", "-", stdin=subprocess.PIPE)
    while len(world.processes()) < 3:
        assert process.poll() is None
    process.kill()
    assert world.survivors() == []


def test_a_key_that_is_saved_after_the_head_start_is_the_one_sent(world, monkeypatch):
    world.serve([Say("Hello.")])
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    with head_start():
        save_key("DEEPSEEK_API_KEY", "sk-saved-0123456789")
        assert world.run().answer == "Hello."
    assert world.requests[0].headers["x-api-key"] == "sk-saved-0123456789"
    world.restart()
    assert world.survivors() == []
