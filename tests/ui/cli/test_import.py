"""`outrider import omo`, and `outrider roles` showing the result."""

import json

OMO = """\ufeff{/*c*/"agents":{"explore":{"model":"lab/org//m",},\r
  "oracle": {"variant": "max", "top_p": 0.9, "fallback_models": "absent/model"}},\r
  "categories": {"quicker": {"model": "deepseek/deepseek-v4-pro"}}, // mine\r
  "disabled_agents": ["momus", "sisyphus"], "tmux": {},}"""
MINE = """# My settings
[providers.lab]
base_url = "http://127.0.0.1:9/v1"  # the lab's server
models = ["org//m"]

[roles.oracle]
effort = "low"  # cheap
"""


def test_an_import_is_shown_saved_once_and_takes_effect(world):
    source = world.home.parent / ".config/opencode/oh-my-openagent.jsonc"
    source.parent.mkdir(parents=True)
    source.write_bytes(OMO.encode())
    world.configure(MINE)
    saved = world.home / "config.toml"

    shown = world.cli("import", "omo", "--dry-run").stdout
    assert 'roles.oracle.effort = "max"  (was "low")' in shown and saved.read_text() == MINE
    left = shown.partition("Not carried over")[2]
    assert all(name in left for name in ("top_p", "tmux", "agents.sisyphus", "[providers.absent]"))

    assert world.cli("import", "omo").returncode == 0
    assert all(c in saved.read_text() for c in ("# My settings", "# the lab's server", "# cheap"))
    assert "Nothing to change" in world.cli("import", "omo").stdout

    listed = json.loads(world.cli("roles", "--json").stdout)
    found = {row["name"]: row for row in listed["roles"] + listed["categories"]}
    assert len(listed["roles"]) == 14 and found["sisyphus"]["leads"] and found["momus"]["disabled"]
    assert found["explore"]["model"] == "lab/org//m" and found["oracle"]["effort"] == "max"
    assert found["quicker"]["model"] == found["deep"]["model"] == found["oracle"]["model"]
    table = world.cli("roles").stdout
    assert "* sisyphus" in table and "oracle: absent/model is skipped" in table


def test_a_broken_file_is_named_with_its_line(world):
    world.write({"omo.jsonc": '{"agents": {\n"explore": {}\n'})
    refused = world.cli("import", "omo", "omo.jsonc")
    assert refused.returncode == 2 and "omo.jsonc is not valid JSONC: line 3" in refused.stderr
    assert not (world.home / "config.toml").exists()
