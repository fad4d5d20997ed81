"""Rule files written for Outrider, omo, Claude Code, Cursor or Copilot."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from outrider.base.errors import UsageError
from outrider.base.paths import git_root, home
from outrider.config.catalog.files import Source, folders_below
from outrider.config.catalog.frontmatter import read_page
from outrider.features.context import globs
from outrider.features.context.documents import Document, within_budget
from outrider.features.context.instructions import with_imports

MAX_RULE_CHARACTERS = 12_000
MAX_CHARACTERS = 32_000
MAX_SCOPE = 200

_MARKDOWN = (".md", ".mdc")
_PROJECT_FOLDERS = {
    ".outrider/rules": _MARKDOWN,
    ".omo/rules": _MARKDOWN,
    ".claude/rules": _MARKDOWN,
    ".cursor/rules": _MARKDOWN,
    ".github/instructions": (".instructions.md",),
    ".sisyphus/rules": _MARKDOWN,
}
_COPILOT = ".github/copilot-instructions.md"
_USER_FOLDERS = (".omo/rules", ".opencode/rules", ".claude/rules", ".sisyphus/rules")
_ROOT_MARKERS = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", ".venv")


class _Rule(msgspec.Struct, frozen=True):
    document: Document
    patterns: tuple[str, ...]  # none: it always applies


class Rules:
    """The rules for work in `cwd`, nearest first.

    Each folder is read once, when first needed, so make a new one to see edits. A file that
    cannot be understood is left out and explained in `warnings`.
    """

    def __init__(self, cwd: Path) -> None:
        self.warnings: list[str] = []
        self._broken: list[Document] = []
        self._cwd = cwd.resolve()
        self._root = _project_root(self._cwd)
        self._by_folder: dict[Path, list[_Rule]] = {}
        user = Path.home().resolve()
        chain = [path for path in (self._cwd, *self._cwd.parents) if path != user]
        self._folders = [Source(p, self._root) for p in chain if p.is_relative_to(self._root)]
        # Above the project only the user's own folders count, not shared ones such as /tmp.
        above = [p for p in chain if p in self._root.parents and p.is_relative_to(user)]
        self._folders += [Source(path, path) for path in above]
        own = (home() / "rules", *(user / name for name in _USER_FOLDERS))
        self._users = self._load(file for path in own for file in Source(path).walk(*_MARKDOWN))

    def unscoped(self) -> list[Document]:
        """The rules that hold whichever files are touched."""
        return within_budget(with_imports(self._unscoped()), MAX_RULE_CHARACTERS, MAX_CHARACTERS)

    def all(self) -> list[Document]:
        """Those of the folders down to `cwd`, whatever their scope, and those that are broken."""
        found = [rule.document for _, rules in self._rules(self._folders) for rule in rules]
        return with_imports(found) + self._broken

    def matching(self, path: Path) -> list[Document]:
        """The further rules for a file, which need not exist. It may be relative to `cwd`."""
        path = self._cwd / path
        path = Path(os.path.realpath(path.parent), path.name)
        if not path.is_relative_to(self._root):
            return []
        on_the_way = folders_below(Source(self._root, self._root), path)
        nested = [folder for folder in reversed(on_the_way) if folder not in self._folders]
        found = []
        for folder, rules in self._rules([*nested, *self._folders]):
            if path.is_relative_to(folder):
                # A nested folder's globs may be written from there or from the root.
                names = {path.relative_to(base).as_posix() for base in (folder, self._root)}
                found += [rule.document for rule in rules if self._applies(rule, names)]
        known = {document.text for document in self._unscoped()}
        fresh = (document for document in found if document.text not in known)
        return within_budget(with_imports(fresh), MAX_RULE_CHARACTERS, MAX_CHARACTERS)

    def _unscoped(self) -> Iterator[Document]:
        for _, rules in self._rules(self._folders):
            yield from (rule.document for rule in rules if not rule.patterns)

    def _rules(self, folders: list[Source]) -> Iterator[tuple[Path, list[_Rule]]]:
        for folder in folders:
            if folder.path not in self._by_folder:
                self._by_folder[folder.path] = self._load(_rule_files(folder))
            yield folder.path, self._by_folder[folder.path]
        yield self._root, self._users

    def _load(self, files: Iterable[Source]) -> list[_Rule]:
        rules = []
        for file in files:
            try:
                rules.append(file.load(_read))
            except UsageError as error:
                self._warn(str(error))
                self._broken.append(Document(file.path, "", problem=file.reason(error)))
        return rules

    def _applies(self, rule: _Rule, names: set[str]) -> bool:
        try:
            return globs.matches(rule.patterns, names)
        except ValueError as error:
            self._warn(f"{rule.document.path}: {error}.")
            return False

    def _warn(self, problem: str) -> None:
        if (warning := f"Rule ignored. {problem}") not in self.warnings:
            self.warnings.append(warning)


def _project_root(cwd: Path) -> Path:
    folders = (cwd, *cwd.parents)
    marked = (f for f in folders if any(os.path.lexists(f / name) for name in _ROOT_MARKERS))
    return git_root(cwd) or next(marked, cwd)


def _rule_files(folder: Source) -> Iterator[Source]:
    for name, suffixes in _PROJECT_FOLDERS.items():
        yield from (folder / name).walk(*suffixes)
    if (folder / _COPILOT).is_file():
        yield folder / _COPILOT


def _read(source: Source) -> _Rule:
    page = read_page(source)
    always = page.flag("always_apply")
    patterns = () if always else tuple(page.items("globs", "paths", "apply_to"))
    text = page.body
    if always is False and not patterns:
        # Cursor's on-request rule: offered by its description, or not at all if it has none.
        when = page.text("description")
        text = f"[Read this file if relevant: {when}]" if when and text else ""
    scope = ", ".join(patterns)[:MAX_SCOPE]
    return _Rule(Document(source.path, text, scope, source.repository), patterns)
