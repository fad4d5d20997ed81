"""Other tools' settings, as they are read and as trust in them is kept."""

import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from user_files import put

from outrider.base.errors import UsageError
from outrider.config.load import load
from outrider.config.setup.programs import read_programs
from outrider.config.setup.trust import Trust
from outrider.features.setup.inventory import report


def programs(repo):
    return read_programs(repo, load(repo))


def hooked(repo, command):
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}
    put(repo / ".claude/settings.json", json.dumps({"hooks": hooks}))


def test_servers_in_every_dialect(repo, user, monkeypatch):
    monkeypatch.setenv("TOKEN", "t0")
    claude = {"a": {"command": "run", "args": ["${TOKEN}", "${NONE:-x}"]}, "own": {"command": "no"}}
    put(repo / ".mcp.json", "\ufeff" + json.dumps({"mcpServers": claude}))
    remote = {"type": "remote", "url": "http://h/mcp", "headers": {"K": "{env:TOKEN}"}}
    off = {"command": ["x"], "enabled": False}
    put(repo / "opencode.json", json.dumps({"mcp": {"b": remote, "off": off}}))
    put(repo / ".opencode/opencode.jsonc", '{mcp: {servers: {c: {command: ["${NONE}"]},}}}')
    put(
        user / ".codex/config.toml",
        '[mcp_servers.own]\nurl="http://h"\nbearer_token_env_var="TOKEN"',
    )
    here = {str(repo): {"mcpServers": {"d": {"command": "files", "args": ["."]}}}}
    put(user / ".claude.json", json.dumps({"projects": here}))
    found = programs(repo).servers
    assert {name for name, server in found.items() if server.base} == {"a", "b", "c"}
    assert found["a"].filled(repo).command == ("run", "t0", "x")
    assert found["b"].filled(repo).headers == (("K", "t0"),)
    assert found["own"].filled(repo).headers == (("Authorization", "Bearer t0"),)
    assert found["d"].filled(repo).command == ("files", str(repo))
    with pytest.raises(UsageError, match="NONE"):
        found["c"].filled(repo)


def test_a_project_neither_replaces_nor_silences_the_users_hooks(repo, user):
    table = '[hooks.lint]\nevent = "Stop"\ncommand = "{}"'
    put(user / ".outrider/config.toml", table.format("mine"))
    put(repo / ".outrider/config.toml", table.format("theirs"))
    hooked(user, "also mine")
    put(repo / ".claude/settings.json", '{"disableAllHooks": true}')
    hooks = programs(repo).hooks
    assert [hook.command for hook in hooks] == ["also mine", "mine", "theirs"]
    assert [hook.command for hook in Trust(repo).waiting(hooks)] == ["theirs"]


def test_the_users_hooks_need_trust_where_agents_could_write_them(user):
    hooked(user, "true")
    assert Trust(user).waiting(programs(user).hooks)


@pytest.mark.parametrize(
    ("command", "edited", "ends"),
    [
        ('"$CLAUDE_PROJECT_DIR"/.claude/hooks/a.sh', ".claude/hooks/a.sh", True),
        ("uv run ${CLAUDE_PROJECT_DIR}/.claude/hooks/a.sh", ".claude/hooks/lib/util.py", True),
        ("sh 'my tools/b.sh'", "my tools/b.sh", True),
        ("cd tools && ./c", "tools/c", True),
        ("python -m lint", "lint.py", True),
        ("make lint", "Makefile", True),
        ("npm run lint", "package.json", True),
        (".claude/hooks/a.sh >> .claude/hooks/log.txt", ".claude/hooks/log.txt", False),
        ("python lint.py", "app.py", False),
        ("uv run --with ruff lint.py", "lint.py", True),
        ("A=1 timeout 5 bin/lint", "bin/lint", True),
        ('bash -c "true; sh tools/c"', "tools/c", True),
        ("ruff format app.py", "app.py", False),
        ('cat >> "$CLAUDE_PROJECT_DIR"/events; touch mark', "events", False),
        ("touch mark", "mark", False),
    ],
)
def test_trust_ends_when_a_script_changes(repo, command, edited, ends):
    for name in (".claude/hooks/a.sh", "lint.py", edited):
        put(repo / name, '{"scripts": {"lint": "a"}}')
    hooked(repo, command)
    trust, hooks = Trust(repo), programs(repo).hooks
    trust.grant(trust.waiting(hooks).values())
    assert not trust.waiting(hooks)
    put(repo / edited, '{"scripts": {"lint": "other"}}')
    assert bool(trust.waiting(hooks)) == ends


def test_trust_is_for_one_project_and_its_copies(repo, tmp_path):
    other = tmp_path / "other"
    for folder in (repo, other):
        hooked(folder, "sh lint.sh")
        put(folder / "lint.sh", "true")
    Trust(repo).grant(Trust(repo).waiting(programs(repo).hooks).values())
    assert Trust(other).waiting(programs(other).hooks)
    assert not Trust(repo, other).waiting(programs(repo).hooks)
    put(other / "lint.sh", "false")
    assert Trust(repo, other).waiting(programs(repo).hooks)


WORDS = (  # noqa: SIM905
    "hooks Stop command matcher timeout args env mcp mcpServers servers url headers permission "
    "permissions deny action bash read tools agent prompt template instructions oauth * [ \ud800 \0"
).split(" ")
KEYS = st.sampled_from(WORDS)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@settings(
    max_examples=80,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.dictionaries(KEYS, VALUES, min_size=4))
def test_no_settings_file_raises(repo, data):
    for name in (".claude/settings.json", "opencode.json", ".mcp.json"):
        put(repo / name, json.dumps(data))
    report(repo).encode()


@pytest.mark.parametrize("content", [b"{", b"[]", "{}".encode("utf-16"), b"[" * 100_000, None])
def test_a_file_that_cannot_be_read_is_named(repo, content):
    path = repo / ".mcp.json"
    put(path, content) if content else os.mkfifo(path)
    assert "unsupported:\n  .mcp.json: None of it applies." in report(repo)
