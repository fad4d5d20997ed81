"""`outrider install dsh`, `uninstall dsh` and `doctor`, on a dsh that is the user's own."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
from own_dsh import OwnDsh
from page import Chat, expect
from world import BUG, FIX, SHOP, TEST, call

from outrider.testing import Calls, Edit, Read, Say, Write

AGENT = json.dumps([sys.executable, "-m", "outrider.testing.acp_agent"])
HOW_TO_REPAIR = re.compile("sidecar is not running.*`outrider install dsh`")
THEIR_MODES = ("Standard mode", "Minimal mode")


@pytest.fixture
def dsh(world):
    dsh = OwnDsh(world)
    yield dsh
    dsh.stop()


@pytest.fixture
def visit(dsh, browser):
    """Starts dsh with its page for a `with` block. A page left open slows all that follows."""

    @contextlib.contextmanager
    def visit(*rows, stock=False):
        chat = Chat(browser, dsh.serve(*rows, stock=stock), online=stock)
        with chat.context:
            yield chat
            dsh.stop()

    return visit


def contents(folder):
    return {
        str(path.relative_to(folder)): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def findings(world):
    return [f"{f['level']} {f['text']}" for f in world.json("doctor") if f["check"] == "your dsh"]


def first_requests(world, chat):
    """What each of dsh's modes sends for a message, less the port and the time."""
    found = {}
    for mode in THEIR_MODES:
        chat.new(mode)
        chat.say(f"GREET {mode}")
        chat.sees("Hello.")
        chat.idle()
        request = world.requests[-1]
        text = re.sub(r"127.0.0.1:\d+|\d{4}-\d\d-\d\dT\S+", "", request.system + request.text)
        found[mode] = (request.tools, text)
    return found


def test_a_dsh_gains_the_modes_and_loses_nothing_when_they_go(world, dsh, visit):
    world.write(SHOP)
    world.configure(f'check = "{TEST}"\n[agents.opencode]\ncommand = {AGENT}\n')
    team = Calls(
        call("todo_write", todos=[{"content": "Fix it", "status": "completed"}]),
        call("task", subagent_type="explore", prompt="SEARCH"),
        call("subagent_opencode", prompt="say Looked"),
        Read("prices.py"),
    )
    guest = call("subagent_opencode", description="Ask", prompt="say From outside")
    world.serve(
        {
            "GREET": lambda request: Say("Goodbye." if "Part" in request.last else "Hello."),
            "SEARCH": [Say("In prices.py.")],
            "DELEGATE": [Calls(guest, Write("note.txt", "noted\n"))],
            "REPAIR": [team, Edit("prices.py", BUG, FIX), Say("Repaired.")],
        }
    )
    with visit(stock=True) as chat:
        stock = first_requests(world, chat)
    before = contents(dsh.profile)

    assert "opencode-omo" in world.cli("install", "dsh").stdout
    with visit() as chat:
        for mode, (tools, text) in first_requests(world, chat).items():
            assert [tool for tool in tools if tool["name"] != "subagent_opencode"] == stock[mode][0]
            assert text.replace(" or `subagent_opencode`", "") == stock[mode][1]
        expect(chat.picker.or_(chat.strip)).to_have_count(0)
        chat.new("Standard mode")
        chat.say("DELEGATE it")
        notice = world.model.wait_for(lambda request: "Background subagent" in request.last)
        assert "From outside" in notice.last
        chat.sees("Done.")
        chat.idle()
        assert world.read("note.txt") == "noted\n"
        chat.new("opencode-omo")
        chat.say("REPAIR the prices")
        expect(chat.strip).to_contain_text("Verified")
        chat.button("Undo").click()
        expect(chat.strip).to_contain_text("Redo")
        chat.settings("Agent presets")
        chat.button("Set as new task default: solo").click()
        chat.button("New task default: solo").wait_for()
    assert chat.errors == [] and "outrider" not in dsh.log.read_text()
    assert "selectedDefault: solo" in dsh.patch.read_text()

    said = world.cli("uninstall", "dsh").stdout
    assert "Cleared the default" in said and "REPAIR the prices (opencode-omo" in said
    assert "GREET" not in said and "DELEGATE" not in said and "say From" not in said
    after = contents(dsh.profile)
    # dsh added a row to it when the default was chosen.
    assert after.pop("cordis.patch.yml")[1].startswith(before.pop("cordis.patch.yml")[1])
    assert after == before and "solo" not in dsh.patch.read_text()
    with visit(stock=True) as chat:
        chat.open("REPAIR the prices")
        chat.sees("Repaired.")
        chat.open("DELEGATE it")
        chat.say("GREET me. Part.")
        chat.sees("Goodbye.")
        chat.new("Standard mode")
        chat.say("GREET me anew")
        chat.sees("Hello.")
    assert chat.errors == []


def test_dsh_outlives_the_python_that_installed_outrider(world, dsh, visit):
    world.serve(lambda request: Say(f"Answer {len(world.requests)}."))
    folder = world.folder / "another python"
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/*/site-packages"))
    ours = sysconfig.get_path("purelib")
    (packages / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})")
    subprocess.run([folder / "bin/python", "-m", "outrider", "install", "dsh"], check=True)
    shutil.rmtree(folder)
    (finding,) = findings(world)
    assert re.match("fail .*Python.* is gone.*another python.*`outrider install dsh`", finding)

    with visit() as chat:
        chat.say("In dsh's mode")
        chat.sees("Answer 1.")
        chat.idle()
        chat.new("opencode-omo")
        expect(chat.strip).to_contain_text(HOW_TO_REPAIR)
        chat.say("In Outrider's mode")
        expect(chat.flow).to_contain_text(HOW_TO_REPAIR)
        chat.sees("In Outrider's mode")
        expect(chat.settings("Roles")).to_contain_text(HOW_TO_REPAIR)
        assert len(world.requests) == 1

    assert world.cli("install", "dsh").returncode == 0
    installed, uploads = findings(world)
    assert installed.startswith("ok ") and re.match("warn .*session logs", uploads)
    # As a later dsh might: one optional method is gone.
    older = world.folder / "older.mjs"
    older.write_text(
        "export const inject = ['subagents', 'appReady']\n"
        "export function apply(ctx) { ctx.appReady.onReady(() => {\n"
        "  Object.getPrototypeOf(ctx.subagents).registerProvider = undefined\n"
        "  ctx.provide('older', true)\n"
        "}) }"
    )
    rows = [{"insert": [{"id": "older", "name": str(older)}]}]
    with visit(*rows, {"id": "outrider-parts", "inject": ["older"]}) as chat:
        chat.new("opencode-omo")
        chat.say("Again")
        chat.sees("Answer 2.")
    assert "Sisyphus" in world.requests[1].system
    assert "outrider: subagent_opencode switched off" in dsh.log.read_text()


def test_another_profile_gets_delegation_and_an_upgrade_says_how_to_go_on(world, dsh):
    world.configure(f"[agents.opencode]\ncommand = {AGENT}\n")
    task = {"description": "Ask", "prompt": "say From outside"}
    world.serve(lambda r: Say(r.last) if r.messages[1:] else call("subagent_opencode", **task))
    refused = world.cli("install", "dsh", "--profile", "headless")
    assert refused.returncode == 2 and "Start it once" in refused.stderr
    dsh.run("headless", "--dump-config")
    assert world.cli("install", "dsh", "--profile", "headless").returncode == 0
    assert "From outside" in dsh.run("headless", "DELEGATE it").stdout

    # The plugin of an earlier Outrider stays in the profile when the package is upgraded.
    profile = dsh.home / "profiles/headless"
    record = profile / ".outrider/record.json"
    fingerprint = json.loads(record.read_text())["fingerprint"]
    for path in (record, profile / "node_modules/outrider-dsh/cordis.patch.yml"):
        path.write_text(path.read_text().replace(fingerprint, "earlier"))
    advice = "`outrider install dsh --profile headless`"
    assert advice in dsh.run("headless", "DELEGATE it").stdout
    (finding,) = findings(world)
    assert finding.startswith("fail ") and advice in finding
    assert world.cli("install", "dsh", "--profile", "headless").returncode == 0
    assert "From outside" in dsh.run("headless", "DELEGATE it").stdout

    # After dsh's own upgrade, the versions that the plugin supports no longer include it.
    manifest = profile / "node_modules/outrider-dsh/package.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"engines": {"dsh": "0.1"}}))
    done = dsh.run("headless", "DELEGATE it")
    assert done.returncode == 0 and "subagent_opencode" not in world.requests[-1].tool_names
    assert re.search(r"outrider-dsh.*0\.2\.1", done.stderr), done.stderr


def test_installing_is_idempotent_and_uninstalling_restores_every_byte(world, dsh):
    assert "not installed" in world.cli("uninstall", "dsh").stdout
    world.cli("install", "dsh")
    assert "outrider-preset-solo" in dsh.run("web", "--dump-config").stdout
    world.cli("uninstall", "dsh")
    assert "outrider" not in dsh.run("web", "--dump-config").stdout

    manifest = dsh.profile / "package.json"
    theirs = json.loads(manifest.read_text()) | {"description": "我的"}
    manifest.write_bytes(json.dumps(theirs, indent="\t").replace("\n", "\r\n").encode())
    manifest.chmod(0o640)
    (dsh.profile / "node_modules/their-plugin").mkdir(parents=True)
    before = contents(dsh.home)
    assert world.cli("install", "dsh").returncode == 0
    once = contents(dsh.home)
    assert world.cli("install", "dsh").returncode == 0 and contents(dsh.home) == once != before
    assert world.cli("uninstall", "dsh").returncode == 0 and contents(dsh.home) == before

    world.cli("install", "dsh")
    changed = json.loads(manifest.read_text())
    changed["dependencies"]["their-plugin"] = "1.0.0"
    manifest.write_text(json.dumps(changed))
    world.cli("uninstall", "dsh")
    assert json.loads(manifest.read_text()) == theirs | {"dependencies": {"their-plugin": "1.0.0"}}


def test_a_refused_or_failed_installation_changes_nothing(world, dsh):
    def refused(*arguments):
        before = contents(dsh.home)
        done = world.cli("install", "dsh", *arguments)
        assert done.returncode and "Traceback" not in done.stderr and contents(dsh.home) == before
        return done.stderr

    dsh.run("web", "--dump-config")
    assert "not the name of a profile" in refused("--profile", "../web")
    (dsh.profile / "node_modules").write_text("in the way")
    assert "node_modules" in refused()
    (dsh.profile / "node_modules").unlink()
    manifest = dsh.profile / "package.json"
    valid = manifest.read_text()
    manifest.write_text(valid[:-5])
    assert str(manifest) in refused()
    manifest.write_text(valid)

    assert world.cli("install", "dsh").returncode == 0
    program = world.folder / "bin/dsh"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho 0.1.5-rc.2\n")
    program.chmod(0o755)
    world.setenv(PATH=f"{program.parent}:{os.environ['PATH']}")
    assert "is dsh 0.1.5-rc.2" in refused()
    (finding,) = findings(world)
    assert finding.startswith("fail ") and "0.1.5-rc.2" in finding
    assert world.cli("uninstall", "dsh").returncode == 0 and manifest.read_text() == valid
