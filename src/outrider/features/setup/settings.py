"""What becomes of the rest of another tool's settings file, besides its hooks and servers."""

from collections.abc import Iterator
from pathlib import Path

from outrider.base.phrases import some
from outrider.config.catalog.files import FileUse
from outrider.config.setup.files import SettingsFile, listed, settings_files
from outrider.config.setup.permissions import file_rules

_READ = {
    "claude": "hooks permissions disableAllHooks disabledMcpjsonServers claudeMdExcludes",
    "opencode": "mcp instructions permission permissions tools agent agents mode command commands",
    "codex": "mcp_servers project_doc_fallback_filenames",
}
_PLUGINS = "Plugins are programs written for that tool, and do not run here."
_WHY = {
    "env": "`env` goes to this file's hooks, and not to the agents' commands.",
    "formatter": "`formatter` is not run. A PostToolUse hook can do that.",
    "enableAllProjectMcpServers": "A file cannot grant trust. `outrider trust` does.",
    "enabledMcpjsonServers": "A file cannot grant trust. `outrider trust` does.",
    **dict.fromkeys(("plugin", "plugins", "enabledPlugins", "extraKnownMarketplaces"), _PLUGINS),
}


def settings_entries(cwd: Path) -> Iterator[FileUse]:
    for file in settings_files(cwd):
        if file.problem:
            yield FileUse(
                file.path, "unsupported", f"None of it applies. {file.problem}", loud=True
            )
        elif file.dialect != "mcp":
            yield from _permissions(file, cwd)
            yield from (FileUse(file.path, "unsupported", why) for why in _unread(file))


def _permissions(file: SettingsFile, cwd: Path) -> Iterator[FileUse]:
    rules, unread = file_rules(file, cwd)
    if rules:
        yield FileUse(file.path, "used", "Its deny and ask rules.")
    if unread:
        why = f"These rules cannot be understood, so they do not hold: {some(unread, 5)}."
        yield FileUse(file.path, "unsupported", why, loud=True)
    given = file.table("permissions")
    if file.dialect == "claude" and (rest := [k for k in given if k not in ("deny", "ask")]):
        names = ", ".join(f"`permissions.{key}`" for key in rest if listed(given[key]))
        if names:
            yield FileUse(file.path, "unsupported", f"{names}: no other tool opens the sandbox.")


def _unread(file: SettingsFile) -> Iterator[str]:
    known = (*_READ[file.dialect].split(), "$schema")
    keys = [key for key, value in file.data.items() if key not in known and value not in ({}, [])]
    yield from dict.fromkeys(_WHY[key] for key in keys if key in _WHY)
    if rest := [f"`{key}`" for key in keys if key not in _WHY]:
        yield f"These are settings of that tool alone: {some(rest, 20)}."
