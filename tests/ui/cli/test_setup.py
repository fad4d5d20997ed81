"""The first commands that people try: `demo`, `config`, `doctor` and `completion`."""

import json
import shlex
import subprocess

import pexpect
import pytest
from programs import need


def test_the_demo_needs_no_key_catches_a_wrong_fix_and_leaves_nothing(world):
    model = world.serve([])
    world.setenv(DEEPSEEK_API_KEY="")
    world.configure("not = [toml")
    done = world.cli("demo", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"]) == (0, "verified")
    assert result["files_changed"] == ["prices.py"] and result["check"]["passed"]
    story = ["is scripted", "All the tests pass", "check failed", "1950 != 1500", "check passed"]
    assert sorted(story, key=done.stderr.index) == story
    assert [path.name for path in world.home.iterdir()] == ["config.toml"] and model.requests == []
    assert [*world.project.iterdir(), *(world.folder / "tmp").glob("outrider*")] == []


def test_config_shows_sets_and_removes(world):
    def config(*arguments):
        done = world.cli("config", *arguments)
        return done.stdout + done.stderr

    world.configure('# mine\nbudget_usd = 5\nbugdet = 1\n[agents.opencode.env]\nK = "hush"\n')
    project = world.project / ".outrider/config.toml"
    assert "Did you mean" in config() and "Removed bugdet" in config("unset", "bugdet")
    assert "only tighten" in config("set", "budget_usd", "50", "--project")
    assert "cannot set permission" in config("set", "permission", "full-access", "--project")
    assert "export DEEPSEEK_API_KEY" in config("set", "api_key", "hush")
    config("set", "check", "pytest -q", "--project")
    assert config("get", "check") == "pytest -q\n" and config("path", "--project") == f"{project}\n"
    shown = world.json("config")
    assert shown["check"]["source"] == str(project) and shown["mode"]["source"] == "default"
    assert shown["budget_usd"] == {"value": 5, "source": str(world.home / "config.toml")}
    assert "hush" not in config() + config("get", "agents") + str(shown)
    assert (world.home / "config.toml").read_text().startswith("# mine\nbudget_usd = 5\n[")


def test_doctor_asks_no_model_and_fails_on_what_would_stop_a_run(world):
    model = world.serve([])
    done = world.cli("doctor")
    assert done.returncode == 0 and "starts with Outrider's plugin" in done.stdout, done.stdout
    world.setenv(DEEPSEEK_API_KEY="", OUTRIDER_SANDBOX="chroot")
    world.configure("budget = 1")
    done = world.cli("doctor", "--json")
    failed = {entry["check"] for entry in json.loads(done.stdout) if entry["level"] == "fail"}
    assert done.returncode == 1 and failed >= {"key", "settings", "sandbox"}
    assert (model.requests, model.strays, world.survivors()) == ([], [], [])


def test_doctor_names_each_fault_and_what_to_do(world):
    world.setenv(DEEPSEEK_BASE_URL="127.0.0.1:9")
    world.home.chmod(0o755)
    world.configure('role = "nobody"\n[mcp.notes]\ncommand = ["no-such-program"]\n')
    report = world.json("doctor")
    said = {entry["check"]: entry["text"] for entry in report if entry["level"] != "ok"}
    assert "DEEPSEEK_BASE_URL must look like" in said["key"] and "chmod 700" in said["home"]
    assert "nobody, is unknown" in said["roles"] and "no-such-program" in str(report)


TYPED = {"outrider dele": "delegate", "outrider run x --mode an": "anchored"}
TYPED |= {"outrider run x --cont": "--continue", "outrider config uns": "unset"}


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_in_a_real_shell(world, shell):
    program, script = str(need(shell)), world.folder / "completion"
    script.write_text(world.cli("completion", shell).stdout)
    load = f"source {shlex.quote(str(script))}"
    if shell == "fish":
        for typed, word in TYPED.items():
            offered = subprocess.check_output([program, "-c", f"{load}; complete -C '{typed}'"])
            assert offered.decode().split()[0] == word
        return
    bare, before = ("-f", "autoload compinit; compinit -uD;") if shell == "zsh" else ("--norc", "")
    world.setenv(TERM="xterm")
    with pexpect.spawn(program, [bare], cwd=world.project, encoding="utf-8") as terminal:
        terminal.sendline(f"""{before} {load}; outrider() {{ echo "<$*>"; }}""")
        for typed, word in TYPED.items():
            terminal.sendline(f"{typed}\t")
            terminal.expect_exact(f"{word}>")
