"""Caches for confined commands. The user's own stay closed: unconfined programs trust them."""

import glob
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from outrider.workspace.sandbox.home import NAME

# Not XDG_CACHE_HOME: moving it would hide the browsers and models already downloaded there.
_FOLDERS = {
    "UV_CACHE_DIR": "uv",
    "UV_TOOL_DIR": "uv-tools",
    "PIP_CACHE_DIR": "pip",
    "POETRY_CACHE_DIR": "poetry",
    "PDM_CACHE_DIR": "pdm",
    "PIPENV_CACHE_DIR": "pipenv",
    "HATCH_CACHE_DIR": "hatch",
    "PRE_COMMIT_HOME": "pre-commit",
    "RUFF_CACHE_DIR": "ruff",
    "npm_config_cache": "npm",
    "npm_package_config_node_gyp_devdir": "node-gyp",
    "pnpm_config_store_dir": "pnpm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "DENO_DIR": "deno",
    "CARGO_HOME": "cargo",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go/pkg/mod",
    "GOPATH": "go",
    "GOLANGCI_LINT_CACHE": "golangci-lint",
    "STATICCHECK_CACHE": "staticcheck",
    "GRADLE_USER_HOME": "gradle",
    "MAVEN_USER_HOME": "maven",  # the wrapper's downloads; Maven itself still reads ~/.m2
    "DOTNET_CLI_HOME": "dotnet",
    "NUGET_PACKAGES": "nuget",
    "NUGET_HTTP_CACHE_PATH": "nuget-http",
    "NUGET_PLUGINS_CACHE_PATH": "nuget-plugins",
    "GEM_HOME": "gems",
    "GEM_SPEC_CACHE": "gem-specs",
    "BUNDLE_USER_CACHE": "bundler",
    "COMPOSER_CACHE_DIR": "composer",
    "CCACHE_DIR": "ccache",
}
# A hard link would let a write to the cache change a virtualenv in another project.
_SETTINGS = {"UV_LINK_MODE": "copy"}
# What the folders that these variables move hold besides downloads, and where they usually are.
_LINKED = {
    "CARGO_HOME": ("~/.cargo", "config.toml config"),
    "GRADLE_USER_HOME": ("~/.gradle", "gradle.properties init.gradle* init.d"),
    "MAVEN_USER_HOME": ("~/.m2", "wrapper/dists/*/*"),
    "DOTNET_CLI_HOME": ("~", ".nuget/NuGet/*.[cC]onfig"),
    "POETRY_CACHE_DIR": ("~/.cache/pypoetry", "virtualenvs/*-py*"),
    "CCACHE_DIR": ("~/.config/ccache", "ccache.conf"),
}
_FALLBACKS = ("GRADLE_RO_DEP_CACHE", "NUGET_FALLBACK_PACKAGES", "GEM_PATH")
CACHE_VARIABLES = (*_FOLDERS, *_SETTINGS, *_FALLBACKS)


def cache_variables(cache: Path) -> dict[str, str]:
    """The variables that send the usual tools to `cache`, an existing folder."""
    for name, (usual, patterns) in _LINKED.items():
        theirs = _users(name, usual)
        for pattern in patterns.split():
            for found in glob.iglob(pattern, root_dir=theirs):  # noqa: PTH207 - Path.glob can raise
                with suppress(OSError):
                    _link(cache, Path(_FOLDERS[name], found), _readable(theirs / found, cache))
    folders = {name: str(cache / folder) for name, folder in _FOLDERS.items()}
    return folders | _SETTINGS | _fallbacks()


def _fallbacks() -> dict[str, str]:
    """For the tools that can read the user's downloads without writing among them."""
    gems = (os.environ.get("GEM_HOME"), os.environ.get("GEM_PATH"))
    found = {"GEM_PATH": "".join(f"{path}:" for path in gems if path)}  # a last : adds the defaults
    if os.access(gradle := _users("GRADLE_USER_HOME", "~/.gradle") / "caches/modules-2", os.R_OK):
        found["GRADLE_RO_DEP_CACHE"] = os.environ.get("GRADLE_RO_DEP_CACHE", str(gradle.parent))
    if os.access(nuget := _users("NUGET_PACKAGES", "~/.nuget/packages"), os.R_OK):
        found["NUGET_FALLBACK_PACKAGES"] = os.environ.get("NUGET_FALLBACK_PACKAGES", str(nuget))
    return {name: value for name, value in found.items() if value}


def _readable(file: Path, cache: Path) -> Path:
    """A file that holds a login is closed, but the stand-in home has the rest of it."""
    if file.is_relative_to(Path.home()):
        copy = cache / NAME / file.relative_to(Path.home())
        if copy.is_file() and not copy.is_symlink():
            return copy
    return file


def _users(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser()


def _link(cache: Path, name: Path, target: Path) -> None:
    """Commands can write in `cache`, so no symlink is followed on the way down."""
    with ExitStack() as opened:
        folder = os.open(cache, os.O_DIRECTORY)
        opened.callback(os.close, folder)
        for part in name.parent.parts:
            with suppress(FileExistsError):
                os.mkdir(part, dir_fd=folder)
            folder = os.open(part, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            opened.callback(os.close, folder)
        with suppress(OSError):
            if os.readlink(name.name, dir_fd=folder) != str(target):
                os.unlink(name.name, dir_fd=folder)
        os.symlink(target, name.name, dir_fd=folder)
