"""Options that keep tools inside the sandbox. They join the user's own and never replace them."""

import html
import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from outrider.workspace.sandbox.policy import Policy

_LISTS = (
    "JAVA_TOOL_OPTIONS",
    "MAVEN_ARGS",
    "MAVEN_OPTS",
    "PYTEST_ADDOPTS",
    "GIT_CONFIG_PARAMETERS",
)
_REPOSITORY = "-Dmaven.repo.local="


def extra_options(
    scratch: Path, cache: Path, policy: Policy, home: Path | None = None
) -> dict[str, str]:
    java = [f"-Djava.io.tmpdir={scratch}", *([f"-Duser.home={home}"] if home else [])]
    options = {
        "JAVA_TOOL_OPTIONS": shlex.join(java),  # Java ignores TMPDIR and HOME
        # Or Poetry would ask for the session bus, to search the user's passwords for an index's.
        "POETRY_KEYRING_ENABLED": "false",
        "CCACHE_TEMPDIR": str(scratch),
    }
    if not policy.allows_write(Path("/tmp/MSBuild")):
        options["DOTNET_PROCESSOR_COUNT"] = "1"  # MSBuild's workers hang without a socket there
    if policy.permission == "read-only":  # what a test run would leave in the project
        options |= {
            # Not `-o cache_dir`, which is an error where the cache is switched off.
            "PYTEST_ADDOPTS": "-W ignore::pytest.PytestCacheWarning",
            "COVERAGE_FILE": str(scratch / "coverage"),
            "HYPOTHESIS_STORAGE_DIRECTORY": str(scratch / "hypothesis"),
            "MYPY_CACHE_DIR": str(scratch / "mypy"),
            "CARGO_TARGET_DIR": str(scratch / "target"),
        }
    return options | _maven(cache / "maven/repository", policy)


def with_options(env: Mapping[str, str], options: Mapping[str, str]) -> dict[str, str]:
    """Ours go first in a list, where the last of two wins. Elsewhere they are only defaults."""
    if _REPOSITORY in env.get("MAVEN_OPTS", ""):  # MAVEN_ARGS would overrule it
        options = {name: value for name, value in options.items() if name != "MAVEN_ARGS"}
    lists = {n: f"{v} {env[n]}" for n, v in options.items() if n in _LISTS and env.get(n)}
    return {**options, **env, **lists}


def without_options(env: Mapping[str, str], options: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value.replace(f"{options[name]} ", "", 1) if name in options else value
        for name, value in env.items()
        if value != options.get(name)
    }


def _maven(ours: Path, policy: Policy) -> dict[str, str]:
    """From 3.9 Maven can read the user's repository behind ours, and only it reads MAVEN_ARGS."""
    theirs = _maven_repository()
    if re.search(r"\s", f"{ours}{theirs}") or policy.allows_write(theirs):
        return {}  # Maven's launcher splits its options at every space
    if not os.access(theirs, os.R_OK):
        return {"MAVEN_OPTS": f"{_REPOSITORY}{ours}"}
    return {"MAVEN_ARGS": f"{_REPOSITORY}{ours} -Dmaven.repo.local.tail={theirs}"}


def _maven_repository() -> Path:
    folder = Path.home() / ".m2"
    with suppress(OSError):
        settings = (folder / "settings.xml").read_text(encoding="utf-8", errors="replace")
        settings = re.sub(r"(?s)<!--.*?-->", "", settings)
        if named := re.search(r"<localRepository>\s*([^<]*[^<\s])", settings):
            home = re.sub(r"\$\{(?:user\.home|env\.HOME)\}", "~", html.unescape(named[1]))
            return Path(home).expanduser()
    return folder / "repository"
