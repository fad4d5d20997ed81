import json

import pytest
from peers import scripted_agent

from outrider.features.delegation.opencode import refuse_plugins, variables
from outrider.features.delegation.outcome import Failed


def test_our_rules_join_the_users_configuration_and_come_last():
    theirs = '{share: "disabled", /* mine */ permission: {bash: "allow", "*": "allow"},}'
    env = variables("guest", scripted_agent(), {"OPENCODE_CONFIG_CONTENT": theirs})
    config = json.loads(env["OPENCODE_CONFIG_CONTENT"])
    assert config["share"] == "disabled"
    assert (next(iter(config["permission"])), config["permission"]["bash"]) == ("*", "ask")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".opencode/plugins/a.ts", ""),
        (".opencode/plugin/.hidden.js", ""),
        (".opencode/opencode.jsonc", '\ufeff{"\\u0070lugins": ["a"], // comment\r\n}'),
        ("opencode.json", '{"plugin": ["a"]}'),
        ("opencode.json", "{unreadable"),
    ],
)
def test_v1_is_kept_from_a_project_with_plugins(tmp_path, name, text):
    (tmp_path / "src").mkdir()
    (tmp_path / "opencode.jsonc").write_text('\ufeff{"model": "a/b", // no plugin\r\n}')
    refuse_plugins("OpenCode 1.19.5", tmp_path / "src")
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    refuse_plugins("OpenCode 2.2.5", tmp_path / "src")
    with pytest.raises(Failed, match=name):
        refuse_plugins("OpenCode 1.19.5", tmp_path / "src")
