import os

import msgspec
import pytest

from outrider.base.errors import UsageError
from outrider.config.layers import USER_ONLY
from outrider.config.load import load, masked, origins, project_file
from outrider.config.schema import Config


def refusal(cwd, **flags):
    with pytest.raises(UsageError) as caught:
        load(cwd, flags)
    return str(caught.value)


def test_every_setting_is_described():
    tables = msgspec.json.schema(Config)["$defs"].values()
    fields = [field for table in tables for field in table["properties"].items()]
    assert len(fields) > 50
    assert [name for name, field in fields if not field.get("description")] == []


def test_no_files_give_the_defaults(repo):
    assert load(repo) == Config()


def test_flags_beat_project_beats_user(repo, user, project):
    user.write_text('check = "u"\nrole = "u"\nmodel = "u/u"\n[roles.oracle]\neffort = "max"')
    project.write_text('check = "p"\nrole = "p"\n[roles.Oracle]\nmodel = "session"')
    config = load(repo, {"check": "f", "role": None, "budget_usd": 50})
    assert (config.check, config.role, config.model, config.budget_usd) == ("f", "p", "u/u", 50)
    assert (config.roles["oracle"].effort, config.roles["oracle"].model) == ("max", "session")


def test_opencode_keeps_its_command(repo, user):
    user.write_text('[agents.opencode]\npermission = "reject"\n[agents.x]\ncommand = ["x"]')
    agents = load(repo).agents
    assert (agents["opencode"].command, agents["x"].command) == (["opencode", "acp"], ["x"])


def test_the_nearest_project_file_inside_the_repository_counts(repo, project):
    inner, nested = repo / "a/b", repo / "vendor/lib"
    inner.mkdir(parents=True)
    (nested / ".git").mkdir(parents=True)
    assert project_file(inner) == project
    project.write_text('check = "root"')
    assert (load(inner).check, load(nested).check) == ("root", None)
    (repo / "a/.outrider").mkdir()
    (repo / "a/.outrider/config.toml").write_text('check = "near"')
    assert load(inner).check == "near"


def test_the_users_file_is_never_a_project(user, monkeypatch, tmp_path):
    user.write_text('permission = "full-access"')
    home = user.parent.parent
    (tmp_path / "link").symlink_to(home)
    assert load(home).permission == load(tmp_path / "link").permission == "full-access"
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path / "elsewhere"))
    assert load(home) == Config()


def test_the_same_object_comes_back_until_a_file_changes(repo, user):
    first = load(repo, {"check": "x"})
    assert load(repo, {"check": "x"}) is first
    user.write_text("budget_usd = 3")
    assert load(repo, {"check": "x"}).budget_usd == 3
    user.unlink()
    assert load(repo, {"check": "x"}) == first


def test_choices_ignore_letter_case(repo, user):
    user.write_text('mode = "Solo"\nagents.opencode = {permission = "ASK", env.mode = "Fast"}')
    config = load(repo)
    agent = config.agents["opencode"]
    assert (config.mode, agent.permission, agent.env) == ("solo", "ask", {"mode": "Fast"})


def test_a_file_saved_on_windows(repo, user):
    user.write_bytes(b'\xef\xbb\xbf# mine\r\nmodel = "lab/org//m"\r\n')
    assert load(repo).model == "lab/org//m"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("budget = 1", "unknown key budget. Did you mean budget_usd?"),
        ("[roles.oracle]\nMODEL = 'a/b'", "Did you mean roles.oracle.model?"),
        ("[solo]\ncheck = 'x'", "belongs above the first [table]"),
        ("zzz = 1", "The keys here are model, effort, mode"),
        ("model = 'flash'", 'model must be like "provider/model"'),
        ("comments = 'no'", 'comments must be one of "off", "reject", "warn"'),
        ("max_parallel = true", "max_parallel must be a whole number from 1"),
        ("roles = 3", "roles must be a table"),
        ("[roles.x]\nfallbacks = 'a/b'", "roles.x.fallbacks must be a list"),
        ("[prices.'a/b']\ninput = 1", 'prices."a/b" is not complete. Add `cached`'),
        ("[prices.b]\ninput = 1", 'prices.b must be named like "provider/model"'),
        ("[mcp.docs]\nread_only = true", "mcp.docs is not complete. Set either `command` or `url`"),
        ("[agents.opencode.env]\nKEY = 1", "agents.opencode.env.KEY must be text"),
        ('"\\u001b[2J" = 1', r'unknown key "\u001b[2J"'),
        ("\ncheck = pytest", "line 2"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("a." * 100_000 + "a = 1", "nested too deeply", id="long key"),
        pytest.param("#" * 300_000, "larger than", id="large"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(repo, user, text, said):
    user.write_text(text)
    assert said in refusal(repo)
    assert str(user) in refusal(repo)


def test_a_wrong_flag_is_not_blamed_on_a_file(repo):
    assert refusal(repo, budget_usd=float("nan")).startswith("Command line: budget_usd must be")


def test_a_key_in_the_wrong_place_is_not_repeated(repo, user):
    user.write_text("[providers.x]\napi_key_env = 'sk-hunter2'")
    assert "hunter2" not in refusal(repo)


def test_a_pipe_is_refused_without_waiting(repo, project):
    os.mkfifo(project)
    assert "is not a file" in refusal(repo)


@pytest.mark.parametrize("name", USER_ONLY)
def test_a_project_cannot_set_what_needs_trust(repo, project, name):
    project.write_text(f"{name} = {{}}")
    assert f"a project cannot set {name}" in refusal(repo)


@pytest.mark.parametrize("value", ["nan", "inf", "-inf", "0", "-1", "'5'", "true"])
@pytest.mark.parametrize("key", ["budget_usd", "max_parallel", "roles.oracle.max_steps"])
def test_a_project_cannot_slip_past_a_limit(repo, project, key, value):
    project.write_text(f"{key} = {value}")
    assert f"{key} must be" in refusal(repo)


def test_a_project_can_only_tighten(repo, user, project):
    user.write_text(
        "disabled_tools = ['web_fetch']\nmax_depth = 3\n"
        "roles.oracle = {max_steps = 9, disabled = true, deny_tools = ['bash']}"
    )
    project.write_text(
        "budget_usd = 99\nmax_depth = 0\ndisabled_tools = ['lsp']\n"
        "solo = {max_rounds = 6, verify_lines = 2, verify_paths = []}\n"
        "roles.ORACLE = {max_steps = 10, disabled = false, deny_tools = []}"
    )
    config = load(repo)
    oracle, solo = config.roles["oracle"], config.solo
    assert (config.budget_usd, config.max_depth) == (10, 0)
    assert config.disabled_tools == ["web_fetch", "lsp"]
    assert (oracle.max_steps, oracle.disabled, oracle.deny_tools) == (9, True, ["bash"])
    assert solo == msgspec.structs.replace(Config().solo, verify_lines=2)


def test_a_project_cannot_raise_a_roles_own_step_limit(repo, user, project):
    user.write_text("roles.sisyphus-junior.max_steps = 7")
    project.write_text(
        "roles.oracle.max_steps = 99999\nroles.explore.max_steps = 3\n"
        "categories.quick.max_steps = 8"
    )
    config = load(repo)
    limits = [config.roles["oracle"], config.roles["explore"], config.categories["quick"]]
    assert [each.max_steps for each in limits] == [None, 3, None]


def test_a_project_cannot_ask_for_longer_replies_than_a_provider_is_held_to(repo, user, project):
    user.write_text("providers.a = {base_url = 'http://a.test', models = ['m'], max_tokens = 900}")
    project.write_text("roles.oracle.max_tokens = 901\nroles.explore.max_tokens = 800")
    assert [role.max_tokens for role in load(repo).roles.values()] == [None, 800]


@pytest.mark.parametrize("folder", [".", "../shared", "$HOME/x", "~nobody"])
def test_a_writable_folder_is_named_in_full(repo, user, folder):
    user.write_text(f"writable = ['{folder}']")
    assert "writable" in refusal(repo) and "~/folder" in refusal(repo)


def test_origins_name_the_file_that_decided(repo, user, project):
    user.write_text("budget_usd = 4\ncheck = 'u'")
    project.write_text("budget_usd = 5\ncheck = 'p'")
    shown = origins(repo)
    assert shown["budget_usd"] == (4, str(user))
    assert shown["check"] == ("p", str(project))
    assert shown["solo.max_rounds"] == (5, "default")


def test_secrets_are_masked(repo, user):
    user.write_text(
        "agents.opencode.env.KEY = 'hunter2'\n"
        "mcp.a = {url = 'https://me:hunter2@a.test/mcp?t=hunter2', headers.X = 'hunter2'}\n"
        "mcp.b.command = ['b', '--api-key', 'hunter2', '--token=hunter2', 'db://u:hunter2@h']\n"
    )
    shown = masked(load(repo))
    assert "hunter2" not in repr([shown, origins(repo)])
    assert list(shown["agents"]["opencode"]["env"]) == ["KEY"]
    assert shown["mcp"]["b"]["command"][:2] == ["b", "--api-key"]
    assert "a.test/mcp" in shown["mcp"]["a"]["url"]
