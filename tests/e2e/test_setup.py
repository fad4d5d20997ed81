"""`outrider config` and `outrider doctor`."""

import json


def test_config_shows_sets_and_removes(world):
    def config(*arguments):
        done = world.cli("config", *arguments)
        return done.stdout + done.stderr

    world.configure('# mine\nbudget_usd = 5\nbugdet = 1\n[agents.opencode.env]\nK = "hush"\n')
    project = world.project / ".outrider/config.toml"
    assert "Did you mean" in config() and "Removed bugdet" in config("unset", "bugdet")
    assert "only tighten" in config("set", "budget_usd", "50", "--project")
    assert "cannot set permission" in config("set", "permission", "full-access", "--project")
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
    assert done.returncode == 0 and "starts with the bridge" in done.stdout, done.stdout
    world.setenv(DEEPSEEK_API_KEY="", OUTRIDER_SANDBOX="chroot")
    world.configure("budget = 1")
    done = world.cli("doctor", "--json")
    failed = {entry["check"] for entry in json.loads(done.stdout) if entry["level"] == "fail"}
    assert done.returncode == 1 and failed >= {"key", "settings", "sandbox"}
    assert (model.requests, model.strays, world.survivors()) == ([], [], [])
