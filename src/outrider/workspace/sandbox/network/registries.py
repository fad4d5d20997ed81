"""The public package registries, and the mirrors and proxies that the user's tools are set up for.

A project's own settings do not count: an agent can write them.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

REGISTRIES = """
pypi.org pypi.python.org files.pythonhosted.org download.pytorch.org conda.anaconda.org
repo.anaconda.com registry.npmjs.org registry.npmjs.com registry.yarnpkg.com repo.yarnpkg.com
nodejs.org jsr.io npm.jsr.io crates.io index.crates.io static.crates.io static.rust-lang.org
proxy.golang.org sum.golang.org repo.maven.apache.org repo1.maven.org plugins.gradle.org
plugins-artifacts.gradle.org services.gradle.org maven.google.com repo.clojars.org rubygems.org
index.rubygems.org api.nuget.org globalcdn.nuget.org packagist.org repo.packagist.org repo.hex.pm
builds.hex.pm pub.dev hackage.haskell.org cran.r-project.org cloud.r-project.org cpan.metacpan.org
""".split()  # noqa: SIM905
# Mirrors that send their downloads on to another host.
_ONWARD = {"registry.npmmirror.com": "cdn.npmmirror.com"}

_MIRROR_VARIABLE = re.compile(
    r"(PIP|UV|PDM|POETRY|PIPENV|CONDA|NPM_CONFIG|PNPM|YARN|BUN|COREPACK|CARGO|RUSTUP|NVM|MVNW|HEX)_"
    r".*(INDEX|REGISTRY|MIRROR|LINKS|URL|SERVER|CHANNEL|ROOT).*|GOPROXY|GOSUMDB|PUB_HOSTED_URL",
    re.IGNORECASE,
)
_PROXY_VARIABLE = re.compile(r"(\w+_)?(HTTPS?|ALL|PIP|NPM_CONFIG)_PROXY", re.IGNORECASE)
_FILE_VARIABLES = (
    "PIP_CONFIG_FILE",
    "UV_CONFIG_FILE",
    "NPM_CONFIG_USERCONFIG",
    "npm_config_userconfig",
    "CONDARC",
)
_FILES = """
/etc/pip.conf /etc/xdg/pip/pip.conf ~/.pip/pip.conf {config}/pip/pip.conf /etc/uv/uv.toml
{config}/uv/uv.toml {config}/pypoetry/config.toml {config}/pdm/config.toml ~/.condarc ~/.mambarc
/etc/conda/.condarc ~/.npmrc /etc/npmrc /usr/etc/npmrc /usr/local/etc/npmrc {config}/pnpm/rc
~/.yarnrc ~/.yarnrc.yml ~/.bunfig.toml {cargo}/config.toml {cargo}/config {config}/go/env
~/.m2/settings.xml ~/.gradle/init.gradle ~/.gradle/init.gradle.kts ~/.gradle/gradle.properties
~/.gemrc ~/.bundle/config ~/.nuget/NuGet/NuGet.Config {config}/composer/config.json
"""
_ONLY_PROXIES = ("~/.gitconfig", "{config}/git/config", "~/.curlrc", "~/.wgetrc")
_COMMENT = re.compile(r"(?s:<!--.*?-->)|(?m:^[ \t]*(?:[#;]|// ).*)|(?:xmlns|xsi:)[\w:]*=\"[^\"]*\"")
_URL = re.compile(r"""https?://[^\s"'<>,|]+""")
_PROXY_LINE = re.compile(r"""(?im)^[ \t]*(?:https?[-_]?)?proxy[ \t]*[=: ][ \t"']*([^\s"']+).*""")
_JAVA_PROXY = re.compile(
    r"(?s)(?:proxyHost\s*=|<proxy>.*?<host>)\s*([\w.-]+).*?(?:proxyPort\s*=|<port>)\s*(\d+)"
)


class HostPort(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Sources(NamedTuple):
    hosts: frozenset[HostPort]
    proxies: tuple[HostPort, ...]  # what is sent through one is held to the same rules


def sources() -> Sources:
    env = os.environ
    urls = [u for n, v in env.items() if _MIRROR_VARIABLE.fullmatch(n) for u in _URL.findall(v)]
    proxies = [value for name, value in env.items() if _PROXY_VARIABLE.fullmatch(name)]
    for text in _texts(*_FILES.split(), *(env[name] for name in _FILE_VARIABLES if name in env)):
        proxies += _PROXY_LINE.findall(text) + [":".join(p) for p in _JAVA_PROXY.findall(text)]
        urls += _URL.findall(_PROXY_LINE.sub("", text))
    proxies += (found for text in _texts(*_ONLY_PROXIES) for found in _PROXY_LINE.findall(text))
    urls += (proxy for proxy in proxies if proxy.startswith("https://"))  # we cannot see into those
    plain = (p if "://" in p else f"http://{p}" for p in proxies if not p.startswith("https://"))

    hosts = {HostPort(host, port) for host in REGISTRIES for port in (80, 443)}
    for mirror in filter(None, map(endpoint, urls)):
        hosts |= {mirror, HostPort(_ONWARD.get(mirror.host, mirror.host), mirror.port)}
        if mirror.port == 80:  # it may redirect
            hosts.add(HostPort(mirror.host, 443))
    return Sources(frozenset(hosts), tuple(dict.fromkeys(filter(None, map(endpoint, plain)))))


def endpoint(url: str) -> HostPort | None:
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme, 1080)
    except ValueError:
        return None
    return HostPort(parts.hostname.rstrip("."), port) if parts.hostname else None


def _texts(*names: str) -> Iterator[str]:
    config, cargo = os.environ.get("XDG_CONFIG_HOME"), os.environ.get("CARGO_HOME")
    for name in names:
        name = name.replace("{config}", config or "~/.config").replace(
            "{cargo}", cargo or "~/.cargo"
        )
        with suppress(OSError, RuntimeError):
            if (file := Path(name).expanduser()).is_file():
                yield _COMMENT.sub("", file.read_text("utf-8-sig", "replace"))
