"""Caches for confined commands. The user's own stay closed: unconfined programs trust them."""

import os
from contextlib import suppress
from pathlib import Path

# Not XDG_CACHE_HOME: moving it would hide the browsers and models already downloaded there.
_FOLDERS = {
    "UV_CACHE_DIR": "uv",
    "UV_TOOL_DIR": "uv-tools",
    "PIP_CACHE_DIR": "pip",
    "POETRY_CACHE_DIR": "poetry",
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
    "GRADLE_USER_HOME": "gradle",
    "CCACHE_DIR": "ccache",
}
# A hard link would let a write to the cache change a virtualenv in another project.
_SETTINGS = {"UV_LINK_MODE": "copy"}
CACHE_VARIABLES = (*_FOLDERS, *_SETTINGS)


def cache_variables(cache: Path) -> dict[str, str]:
    """The variables that send the usual tools to `cache`, an existing folder."""
    with suppress(OSError):
        _share_cargo_settings(cache / _FOLDERS["CARGO_HOME"])
    return {name: str(cache / folder) for name, folder in _FOLDERS.items()} | _SETTINGS


def _share_cargo_settings(cargo_home: Path) -> None:
    """Cargo keeps its mirrors and linker settings in the folder that holds its downloads."""
    settings = Path(os.environ.get("CARGO_HOME") or "~/.cargo").expanduser() / "config.toml"
    if settings.exists():
        cargo_home.mkdir(exist_ok=True)
        folder = os.open(cargo_home, os.O_DIRECTORY | os.O_NOFOLLOW)  # commands can write here
        try:
            os.symlink(settings, settings.name, dir_fd=folder)
        finally:
            os.close(folder)
