"""Uses Outrider 0.1.0 as a user would. `make.py` runs it on that release, with its test helpers."""

import contextlib
import json
import os
import signal
import sys
from pathlib import Path

import omp_driver
import pytest
from own_dsh import OwnDsh
from page import Chat, address, chromium, expect
from world import BUG, FIX, SHOP, TEST, World, call, task_id

from outrider.testing import Bash, Calls, Edit, Read, Say, Stall, Write

CONFIG = """\
# My settings. 我的设置。
model = "deepseek-official/deepseek-flash"
mode = "opencode-omo"
permission = "workspace-write"
budget_usd = 7.5  # enough for an afternoon
unpriced_token_cap = 5000000
check_timeout = 120
edit_format = "replace"
comments = "reject"
disabled_tools = ["web_search"]
disabled_skills = ["frontend"]
max_parallel = 3
max_depth = 1
child_idle_timeout = 300
fallback_cooldown = 30
pass_env = ["SHOP_TOKEN"]
writable = ["ROOT/shared"]

# The box under the desk.
[providers.local]
api = "openai-completions"
base_url = "http://127.0.0.1:9/v1"
models = ["coder"]
api_key_env = "LOCAL_KEY"
context_window = 32768
max_tokens = 4096
images = true
idle_timeout = 100

[prices."local/coder"]
input = 0.5
cached = 0.1
output = 1.5
cache_write = 0.6

[roles.oracle]
model = "deepseek-official/deepseek-v4-pro"
effort = "max"
temperature = 0.3
max_tokens = 8000
fallbacks = ["deepseek-official/deepseek-flash"]
max_steps = 40
prompt_append = "Mind the cents."
deny_tools = ["web_fetch"]

[roles.momus]
disabled = true

[roles.sisyphus.ultrawork]
model = "deepseek-official/deepseek-v4-pro"
effort = "high"

[categories.invoices]
description = "Anything about invoices."
model = "session"

[agents.opencode]
command = ["PYTHON", "-m", "outrider.testing.acp_agent"]
model = "scripted/large"
small_model = "scripted/small"
permission = "allow"
env = { SHOP = "open" }
grace = 2
deadline = 900
idle_timeout = 200
keep_warm = 60

[mcp.notes]
command = ["PYTHON", "ROOT/home/notes_server.py", "ROOT/home/notes.txt"]
env = { NOTEBOOK = "mine" }
read_only = true

[lsp.shop]
command = ["shop-server", "--stdio"]
extensions = [".shop"]
env = { LEVEL = "quiet" }
disabled = true

[anchoring]
enabled = true
models = ["*deepseek*"]

[solo]
max_rounds = 4
verify_lines = 80
verify_files = 2
verify_paths = ["**/billing/**"]
"""
REPAIR = [Read("prices.py"), Edit("prices.py", BUG, FIX)]
PLAN = "# Fix the discount\n\n## TODOs\n- [ ] 1. Divide by 100\n- [ ] 2. Run the tests"


def todos(**items):
    return call("todo_write", todos=[{"content": c, "status": s} for c, s in items.items()])


def team(world):
    world.write({"logo.bin": b"\xff\x00old\r\n", "key.pem": "private\n", ".env": "RATE=old\n"})
    (world.project / "key.pem").chmod(0o600)
    lead = [
        todos(Repair="in_progress"),
        call("task", subagent_type="oracle", prompt="JOB-oracle"),
        *REPAIR,
        Read(".env"),
        Edit(".env", "old", "new"),
        Bash("echo new | tee logo.bin made.txt; rm key.pem"),
        todos(Repair="completed"),
        Say("Answer of team."),
    ]
    world.serve({"JOB-oracle": [Say("Divide by a hundred.")], "": lead})
    result = world.run("Task of team.", check=TEST, budget=3)
    assert result.status == "verified", result
    return task_id(world.requests[-1])


def solo(world):
    found = f"TARGET TESTS: test_quarter\nTEST COMMAND: `{TEST}`\nROOT CAUSE: prices.py:2"
    children = {"explore": [Say(found)], "editor": REPAIR, "general": [Bash(TEST)]}
    lead = [call(f"subagent_{name}", prompt=f"JOB-{name}") for name in children]
    scripts = {f"JOB-{name}": steps for name, steps in children.items()}
    world.serve(scripts | {"": [*lead, Say("Answer of solo.")]})
    assert world.run("Task of solo.", mode="solo").status == "verified"


def anchored(world):
    world.serve([Bash("ls"), *REPAIR, Bash(TEST), Say("Answer of anchored.")])
    assert world.run("Task of anchored.", mode="anchored").status == "verified"


def delegation(world):
    start = call("subagent_opencode", prompt="write new.txt; spend 0.25; say From outside")

    def lead(request):
        if "[opencode on" in request.text:
            return Say("Answer of delegation.")
        return Say("Waiting.") if "Started;" in request.text else start

    world.serve(lead)
    assert world.run("Task of delegation.").files_changed == ["new.txt"]
    return task_id(world.requests[-1])


def planned(world):
    present = call("tool", name="exit_plan_mode", arguments={"plan": PLAN})
    world.serve([present, Say("Answer of planned.")])
    assert world.run("/plan Task of planned.").files_changed


def failing(world):
    botch = Edit("prices.py", BUG, "percent // 1000\n")
    world.serve([Read("prices.py"), botch, *[Say("Answer of failing.")] * 3])
    assert world.run("Task of failing.", check=TEST).status == "check-failed"


def weakened(world):
    skip = Edit("test_prices.py", "    def test_q", '    @unittest.skip("no")\n    def test_q')
    world.serve([Read("test_prices.py"), skip, *[Say("Answer of weakened.")] * 3])
    assert "test skipped" in world.run("Task of weakened.", check=TEST).warnings[0]


def stopped(world):
    first = Calls(todos(Refunds="pending"), Write("half.txt", "half\n"), text="Answer of stopped.")
    world.serve([first, Stall("So far")])
    process = world.start("run", "Task of stopped.")
    world.model.wait_for(2)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130


def undone(world):
    world.serve([*REPAIR, Say("Answer of undone.")])
    world.run("Task of undone.")
    assert world.json("undo")["restored"] == ["prices.py"]


def web(world):
    world.serve([*REPAIR, Bash(TEST), Say("Answer of web.")])
    server = world.start("web", "--no-open", "--port", "0")
    with chromium() as browser:
        chat = Chat(browser, address(server))
        chat.picker.wait_for()
        chat.say("Task of web.")
        expect(chat.strip).to_contain_text("Verified")
    server.send_signal(signal.SIGINT)
    server.wait()


def install(world):
    OwnDsh(world).run("headless", "--dump-config")
    for arguments in (["dsh"], ["dsh", "--profile", "headless"], ["omp"]):
        assert world.cli("install", *arguments).returncode == 0
    settings = {"modelPatterns": [omp_driver.MATCHED], "dumpRequests": False}
    (world.home.parent / ".omp/agent/omp-dsh-minimal.json").write_text(json.dumps(settings))


def main(root):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    scenes = (team, solo, anchored, delegation, planned, failing, weakened, stopped, undone, web)
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        world = World(root, patch, stack)
        world.home.chmod(0o700)
        world.configure(CONFIG.replace("PYTHON", sys.executable).replace("ROOT", str(root)))
        server = Path(omp_driver.__file__).with_name("notes_server.py")
        (root / "home" / server.name).write_bytes(server.read_bytes())
        (root / "shared").mkdir()
        sessions = {}
        for scene in scenes:
            print(scene.__name__, flush=True)
            world.project = root / "projects" / scene.__name__
            world.write(SHOP | {".gitignore": ".env\n"})
            if scene in (team, solo):  # the others are plain folders
                world.git("init", "-qb", "main", "--template=")
                world.git("add", "-A")
                world.git("commit", "-qm", "Start")
            child = scene(world)
            world.restart()
            shown = world.json("runs", "show", world.json("runs")[0]["id"])
            assert shown["cwd"] == str(world.project)
            sessions[scene.__name__] = {"shown": shown, "task_id": child}
        install(world)
        assert not world.survivors()
        (root / "sessions.json").write_text(json.dumps(sessions, indent=1))


if __name__ == "__main__":
    os.umask(0o022)
    main(Path(sys.argv[1]))
