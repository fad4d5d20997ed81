"""Finding and parsing other tools' settings. A project that has none pays only for the looking."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

from outrider.base.errors import UsageError
from outrider.config.catalog.files import Source, project_folders
from outrider.config.catalog.places import claude_home, codex_home, opencode_home

Dialect = Literal["claude", "mcp", "opencode", "codex", "outrider"]
Data = dict[str, Any]

MAX_BYTES = 32 * 2**20  # ~/.claude.json also holds that program's history
MAX_COMMENTED = 200_000  # characters; the reader of comments is slow
MAX_NESTING = 50
_IN_PROJECT: dict[str, Dialect] = {
    ".codex/config.toml": "codex",
    ".codex/hooks.json": "claude",
    "opencode.json": "opencode",
    "opencode.jsonc": "opencode",
    ".opencode/opencode.json": "opencode",
    ".opencode/opencode.jsonc": "opencode",
    ".mcp.json": "mcp",
    ".claude/settings.json": "claude",
    ".claude/settings.local.json": "claude",
}


class SettingsFile(msgspec.Struct, frozen=True):
    source: Source
    dialect: Dialect
    base: Path  # the folder that its relative paths start from
    own: bool  # the user's, and out of the agents' reach, so it needs no trust

    @property
    def path(self) -> Path:
        return self.source.path

    @property
    def data(self) -> Data:
        return self.source.load(_parse)[0]

    @property
    def problem(self) -> str:
        """Why it cannot be read, if it cannot."""
        return self.source.load(_parse)[1]

    def table(self, *keys: str) -> Data:
        """What these keys hold, as one table. Tools have renamed theirs."""
        return {name: value for key in keys for name, value in table(self.data.get(key)).items()}


def settings_files(cwd: Path, dialect: Dialect | None = None) -> list[SettingsFile]:
    """The user's, then the project's from its root down. Later ones win."""
    found = {
        path: SettingsFile(Source(path), kind, path.parent, not path.is_relative_to(cwd))
        for folder, name, kind in _users()
        if dialect in (None, kind) and os.path.lexists(f"{folder}/{name}")
        for path in [folder / name]
    }
    for top in project_folders(cwd):
        for name, kind in _IN_PROJECT.items():
            if dialect in (None, kind) and os.path.lexists(f"{top.path}/{name}"):
                found.setdefault(top.path / name, SettingsFile(top / name, kind, top.path, False))
    return list(found.values())


def _users() -> Iterator[tuple[Path, str, Dialect]]:
    claude, codex, opencode = claude_home(), codex_home(), opencode_home()
    yield codex, "config.toml", "codex"
    yield codex, "hooks.json", "claude"
    yield opencode, "opencode.json", "opencode"
    yield opencode, "opencode.jsonc", "opencode"
    yield claude if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home(), ".claude.json", "mcp"
    yield claude, "settings.json", "claude"


def table(value: object) -> Data:
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Any]:
    """People write one item without its brackets."""
    return value if isinstance(value, list) else [] if value is None else [value]


def _parse(source: Source) -> tuple[Data, str]:
    kind = "TOML" if source.path.suffix == ".toml" else "JSON"
    try:
        text = source.text(MAX_BYTES)
        data: object
        if kind == "TOML":
            from outrider.config.layers import parse

            data = parse(text, source.path)
        else:
            data = _json(text) if text.strip() else {}
        if not isinstance(data, dict):
            return {}, "It must hold one JSON object."
        return _plain(data, 0), ""
    except UsageError as error:
        return {}, source.reason(error)
    except (ValueError, RecursionError) as error:
        return {}, f"It is not valid {kind}: {str(error)[:200]}."


def _json(text: str) -> object:
    import json

    try:
        return json.loads(text)
    except ValueError:
        if len(text) > MAX_COMMENTED:
            raise
        import json5

        return json5.loads(text)


def _plain(value: Any, depth: int) -> Any:
    """Without the lone surrogates that JSON can spell and nothing can send."""
    if depth > MAX_NESTING:
        raise ValueError("it is nested too deeply")
    if isinstance(value, dict):
        return {_plain(key, depth): _plain(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner, depth + 1) for inner in value]
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
