"""Confinement on macOS, by sandbox-exec. No test runs it on a Mac."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from outrider.workspace.sandbox.policy import Policy, real

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|u?random|tty|ttys[0-9]+|ptmx|dtracehelper|fd/.*)$"))
"""
_LOOPBACK_ONLY = """(deny network-outbound)
(allow network-outbound (remote ip "localhost:*"))
(allow network-outbound (remote unix-socket (path-regex #"/([.]s[.]PGSQL[.][0-9]+|mysql[.]sock)$")))
"""
_USER_TEMP_DIR = 65537  # for confstr, which Python gives no name for
_GIT_NAMES = ("packed-refs", "packed-refs.lock", "packed-refs.new", "rr-cache")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


def usable() -> bool:
    return Path(_PROGRAM).exists()


def prefix(
    policy: Policy, opened: Sequence[Path], hidden: Sequence[Path], git: Path | None
) -> list[str]:
    """The words that go before a command. Paths travel as parameters, so need no quoting."""
    rules: list[tuple[str, Path]] = []  # the last that matches wins
    # A project that is kept in the temporary folder must not be opened along with it.
    writing = dict.fromkeys(_temporary(), "allow") | {real(policy.workspace): "deny"}
    writing |= {git / name: "allow" for name in _GIT_NAMES if git}
    writing |= dict.fromkeys(opened, "allow") | dict.fromkeys(policy.protected, "deny")
    rules += ((f"{writing[path]} file-write* {{}}", path) for path in sorted(writing))
    reading = dict.fromkeys((*opened, *map(real, policy.borrowed)), "allow file-read-data")
    reading |= dict.fromkeys(hidden, "deny file-read-data file-write*")
    rules += ((f"{reading[path]} {{}}", path) for path in sorted(reading))
    if policy.network:
        sockets = [Path(p).expanduser() for p in policy.network.patterns() if p[0] in "/~"]
        local = "allow network-outbound (remote unix-socket {})"
        rules += ((local, real(path)) for path in (*opened, *sockets))

    profile, words = _BASE + (_LOOPBACK_ONLY if policy.network else ""), [_PROGRAM]
    for number, (rule, path) in enumerate(rules):
        profile += "(" + rule.format(f'(subpath (param "P{number}"))') + ")\n"
        words += ["-D", f"P{number}={path}"]
    return [*words, "-p", profile]


def proxy_variables(port: int, env: Mapping[str, str]) -> dict[str, str]:
    """The profile cannot name a host, so all but loopback goes through our proxy."""
    theirs = env.get("https_proxy") or env.get("HTTPS_PROXY") or ""
    login = found[1] if (found := re.search(r"://([^/]*@)", theirs)) else ""
    variables = dict.fromkeys(_PROXIES, f"http://{login}127.0.0.1:{port}")
    variables["NO_PROXY"] = "localhost,127.0.0.1,::1"
    return variables | {name.lower(): value for name, value in variables.items()}


def _temporary() -> list[Path]:
    """/var/folders/…/T, which `mktemp` uses whatever TMPDIR says, and the cache beside it."""
    with suppress(OSError, ValueError):
        if folder := os.confstr(_USER_TEMP_DIR):
            return [real(Path(folder)), real(Path(folder)).with_name("C")]
    return []
