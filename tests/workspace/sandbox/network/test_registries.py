import os

import pytest

from outrider.base.errors import UsageError
from outrider.config.load import load
from outrider.workspace.sandbox.network.registries import HostPort, sources
from outrider.workspace.sandbox.network.rules import matches


@pytest.fixture
def user(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("XDG_", "CARGO_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OUTRIDER_HOME", str(tmp_path / "ours"))
    return tmp_path


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (
            ".config/pip/pip.conf",
            "\ufeff[global]\r\nindex-url = https://u:p@Mirror.test/simple\r\n",
        ),
        (".config/uv/uv.toml", '[[index]]\n# https://other.test\nurl = "https://mirror.test/s"'),
        (".npmrc", "; https://other.test\n@corp:registry=https://mirror.test/\n"),
        (".cargo/config.toml", "[source.m]\nregistry = 'sparse+https://mirror.test/index/'"),
        (".m2/settings.xml", '<a xmlns="https://other.test"><url>https://mirror.test</url></a>'),
        (".config/go/env", "GOPROXY=https://mirror.test,direct"),
    ],
)
def test_a_mirror_in_the_users_settings(user, file, text):
    (user / file).parent.mkdir(parents=True, exist_ok=True)
    (user / file).write_bytes(text.encode())
    assert {each for each in sources().hosts if each.host.endswith(".test")} == {
        HostPort("mirror.test", 443)
    }


def test_a_proxy_is_not_a_host_that_may_be_reached_freely(user, monkeypatch):
    (user / ".npmrc").write_text("https-proxy=http://a.test:3128/\n")
    monkeypatch.setenv("all_proxy", "socks5://b.test")
    monkeypatch.setenv("NO_PROXY", "c.test")
    monkeypatch.setenv("UV_INDEX_URL", "http://d.test:81/simple")
    found = sources()
    assert set(found.proxies) == {("a.test", 3128), ("b.test", 1080)}
    assert {each for each in found.hosts if each.host.endswith(".test")} == {("d.test", 81)}


@pytest.mark.parametrize(
    ("pattern", "host", "other"),
    [
        ("GitHub.com", "github.com", "github.com.other.test"),
        ("*.corp.test", "a.b.corp.test", "notcorp.test"),
        ("10.0.0.0/8", "10.1.2.3", "11.0.0.1"),
        ("2001:db8::/32", "2001:db8::1", "2001:db9::1"),
        ("[2001:db8::1]:443", "2001:db8::1", "2001:db8::2"),
    ],
)
def test_patterns(user, pattern, host, other):
    assert load(user, {"allowed_hosts": [pattern]}).allowed_hosts == [pattern]
    assert matches(pattern, HostPort(host, 443)) and not matches(pattern, HostPort(other, 443))


@pytest.mark.parametrize("pattern", ["https://github.com/a", "*", "a b", ""])
def test_what_is_no_host_is_refused(user, pattern):
    with pytest.raises(UsageError, match=r"allowed_hosts.*github\.com"):
        load(user, {"allowed_hosts": [pattern]})


@pytest.mark.parametrize("line", ['network = "open"', 'allowed_hosts = ["a"]', 'readable = ["/"]'])
def test_a_project_cannot_open_anything(user, line):
    (user / "shop/.outrider").mkdir(parents=True)
    (user / "shop/.outrider/config.toml").write_text(line)
    with pytest.raises(UsageError, match=line.split()[0]):
        load(user / "shop")
