import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outrider.base.errors import UsageError
from outrider.config import keys
from outrider.config.edit import parse_key, parse_value, update
from outrider.config.load import load, masked


@pytest.mark.parametrize(("bom", "eol"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_named_values_change(user, tmp_path, bom, eol):
    def saved(*lines):
        return (bom + eol.join([*lines, ""])).encode()

    real = tmp_path / "dotfiles.toml"
    real.write_bytes(saved("# mine", "budget_usd = 1  # thrifty", "check = 'x'"))
    real.chmod(0o640)
    user.symlink_to(real)
    changes = {("budget_usd",): 2, ("check",): None, ("roles", "oracle", "effort"): "max"}
    update(user, changes, project=False)
    assert real.read_bytes() == saved(
        "# mine", "budget_usd = 2  # thrifty", "", "[roles.oracle]", 'effort = "max"'
    )
    assert user.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640


def test_a_new_file_is_private_and_nothing_else_is_left(tmp_path):
    path = tmp_path / "new/config.toml"
    update(path, {("check",): "x"}, project=False)
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("bad", [{("budget_usd",): -1}, {("nope",): 1}, {("writable",): ["/"]}])
def test_a_refused_change_saves_nothing(project, bad):
    project.write_text("# keep\n")
    with pytest.raises(UsageError):
        update(project, {("check",): "x", **bad}, project=True)
    assert project.read_text() == "# keep\n"


def test_a_mistake_can_be_removed(user, repo):
    user.write_text("budget = 1\ncheck = 'x'\n")
    update(user, {parse_key("budget"): None, ("roles", "absent", "model"): None}, project=False)
    assert load(repo).check == "x"


def test_a_project_link_is_not_followed_outside(project, tmp_path):
    project.symlink_to(tmp_path / "outside.toml")
    with pytest.raises(UsageError, match="leads out of the project"):
        update(project, {("check",): "x"}, project=True)
    assert not (tmp_path / "outside.toml").exists()


def test_a_mask_sent_back_keeps_the_secret(user, repo):
    user.write_text("[agents.opencode.env]\nKEY = 'hunter2' # work\nOLD = 'x'\n")
    form = masked(load(repo))["agents"]["opencode"]
    form["env"] = {"KEY": form["env"]["KEY"], "NEW": "y"}
    update(user, {("agents", "opencode"): form}, project=False)
    assert load(repo).agents["opencode"].env == {"KEY": "hunter2", "NEW": "y"}
    assert "# work" in user.read_text()


def test_concurrent_writers_lose_nothing(user, repo):
    def write(n):
        update(user, {("roles", f"r{n}", "max_steps"): n}, project=False)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(1, 17)))
    assert sorted(role.max_steps for role in load(repo).roles.values()) == list(range(1, 17))


LAYOUTS = [
    "",
    "# top\ncheck = 'x' # no final newline",
    "# top\n[roles.a]\nmax_steps = 1\n[solo]\n[roles.b]\nmax_steps = 2\n[roles.a.ultrawork]\n",
    "# top\nroles.a.max_steps = 1\ncheck = 'x'\nroles.a.effort = 'low'\n[solo]\nmax_rounds = 2\n",
    "# top\nroles = {a = {max_steps = 1}}\n",
    "# top\r\n[roles]\na.max_steps = 1\r\nb = {effort = 'low'}\n",
]
ROLE = st.sampled_from(["a", "b", "c.d"])
CHANGE = st.one_of(
    st.tuples(st.just(("check",)), st.none() | st.text(min_size=1)),
    st.tuples(st.just(("solo", "verify_files")), st.none() | st.integers(1, 9)),
    st.tuples(ROLE.map(lambda r: ("roles", r, "max_steps")), st.none() | st.integers(1, 9)),
    st.tuples(ROLE.map(lambda r: ("roles", r, "ultrawork", "effort")), st.just("max")),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.sampled_from(LAYOUTS), st.lists(CHANGE, max_size=4).map(dict))
def test_any_layout_takes_any_change(tmp_path_factory, layout, changes):
    path = tmp_path_factory.getbasetemp() / "layout.toml"
    path.write_bytes(layout.encode())
    update(path, changes, project=False)
    wanted = {**dict(keys.leaves(tomllib.loads(layout))), **changes}
    got = dict(keys.leaves(tomllib.loads(path.read_bytes().decode())))
    assert {k: v for k, v in got.items() if v} == {k: v for k, v in wanted.items() if v}
    assert path.read_text().startswith(layout[:5])


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ('prices."a/b-4.5".input', "0.5", 0.5),
        ("prices.a/b.input", "0", 0),
        ("check", "true", "true"),
        ("check", '"./my tests" -q', '"./my tests" -q'),
        ("permission", "Read-Only", "read-only"),
        ("anchoring.enabled", "False", False),
        ("roles.oracle.fallbacks", "a/b, c/d", ["a/b", "c/d"]),
        ("roles.oracle.fallbacks", "[]", []),
        ("agents.x.command", "'my agent' acp", ["my agent", "acp"]),
        ("agents.x.env.PORT", "80", "80"),
        ("agents.x.env", "{A = 'b'}", {"A": "b"}),
    ],
)
def test_typed_values_take_the_type_of_their_key(key, text, value):
    assert parse_value(text, parse_key(key)) == value


@pytest.mark.parametrize(
    ("key", "text", "said"),
    [
        ("a..b", "1", "is not a key"),
        ("budget", "1", "Did you mean budget_usd"),
        ("budget_usd", "$5", "must be a number"),
        ("check.x", "1", "takes a value"),
        ("agents.x.command", "'open", "must be a list"),
    ],
)
def test_typing_mistakes(key, text, said):
    with pytest.raises(UsageError, match=said):
        parse_value(text, parse_key(key))
