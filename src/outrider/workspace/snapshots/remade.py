"""Dependency folders, build folders and caches: what is no part of a snapshot's tree."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

# No person keeps work under these names.
_LITTER = (
    "__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis *.egg-info *.pyc .coverage "
    ".coverage.* .pnpm-store .nyc_output .turbo .parcel-cache .eslintcache *.tsbuildinfo .gradle "
    ".dart_tool .zig-cache .phpunit.cache .phpunit.result.cache .DS_Store .angular"
)
# Under these, someone may.
_CACHES = _LITTER + (
    " .tox .nox .venv htmlcov node_modules .next .stack-work .terraform .nuxt .svelte-kit"
    " bower_components"
)
LITTER, _CACHE = (
    re.compile("|".join(re.escape(name).replace(r"\*", ".*") for name in names.split()))
    for names in (_LITTER, _CACHES)
)
# A folder of any name that holds one of these was made by a tool.
_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt")
# These names count only if git ignores them and the recipe lies beside them.
_BUILDS = "package.json pyproject.toml setup.py build.gradle* Makefile meson.build pubspec.yaml"
_RECIPES = {
    "build": _BUILDS,
    "dist": _BUILDS,
    "coverage": "package.json Gemfile",
    "target": "Cargo.toml pom.xml build.sbt project.clj",
    "vendor": "composer.json go.mod Gemfile",
    "bin": "*.??proj",
    "obj": "*.??proj",
    "_build": "mix.exs dune-project conf.py",
    "deps": "mix.exs",
    "Pods": "Podfile",
    ".build": "Package.swift",
    "zig-out": "build.zig",
}
_COMPILED = (".o", ".class")  # when ignored

# Spares git from listing them. Whatever these hide is still judged by `Remade`.
RULES = "\n".join([*_CACHES.split(), "venv", "**/target/debug", "**/target/release"]).encode()


def is_build(folder: str) -> bool:
    """Whether a folder's name is one that people use too, unlike `.next`."""
    return folder.rstrip("/").rpartition("/")[2] in _RECIPES


class Remade:
    """Judges by what a folder holds, since a name such as `venv` or `build` may be source."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._known: dict[tuple[str, bool], bool] = {}

    def __call__(self, name: str, *, ignored: bool) -> bool:
        """`name` is relative, and a folder's ends in a slash."""
        folder, _, file = name.rpartition("/")
        if _CACHE.fullmatch(file) or (ignored and file.endswith(_COMPILED)):
            return True
        return self._folder(folder, ignored)

    def outermost(self, name: str) -> str | None:
        """The folder for whose sake an ignored name is left out, with a closing slash."""
        folder, found = name.rpartition("/")[0], None
        while self._folder(folder, True):
            folder, found = folder.rpartition("/")[0], f"{folder}/"
        return found

    def _folder(self, folder: str, ignored: bool) -> bool:
        if not folder:
            return False
        if (folder, ignored) not in self._known:
            parent, _, own = folder.rpartition("/")
            self._known[folder, ignored] = bool(
                _CACHE.fullmatch(own)
                or self._folder(parent, ignored)
                or any(os.access(f"{self._workspace}/{folder}/{m}", os.F_OK) for m in _MARKS)
                or (ignored and own in _RECIPES and self._has_recipe(parent, own))
            )
        return self._known[folder, ignored]

    def _has_recipe(self, parent: str, own: str) -> bool:
        beside = (self._workspace / parent).glob("*")
        return any(fnmatchcase(p.name, name) for p in beside for name in _RECIPES[own].split())
