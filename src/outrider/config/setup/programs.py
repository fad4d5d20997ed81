"""Every hook and MCP server that applies in a folder, from all the files that can set one."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from outrider.config.catalog.files import FileUse, Source
from outrider.config.load import project_file, user_file
from outrider.config.schema import Config, HookSettings
from outrider.config.setup import hooks, servers
from outrider.config.setup.files import SettingsFile, listed, settings_files
from outrider.config.setup.hooks import Hook
from outrider.config.setup.servers import Server


@dataclass
class Programs:
    hooks: list[Hook] = field(default_factory=list)
    servers: dict[str, Server] = field(default_factory=dict)
    left_out: list[FileUse] = field(default_factory=list)

    def all(self) -> list[Hook | Server]:
        return [*self.hooks, *self.servers.values()]


def read_programs(cwd: Path, config: Config) -> Programs:
    files, found = settings_files(cwd), Programs()
    claude = [file for file in files if file.dialect == "claude"]
    off = {str(n) for file in claude for n in listed(file.data.get("disabledMcpjsonServers"))}
    for item in _written(cwd, config, files):
        if isinstance(item, FileUse):
            found.left_out.append(item)
        elif isinstance(item, Hook):
            found.hooks.append(replace(item, unconfined=item.named_in(config.unconfined_hooks)))
        elif item.name in off and item.path.name == ".mcp.json":
            why = f"{item.title} is switched off by `disabledMcpjsonServers`."
            found.left_out.append(FileUse(item.path, "unsupported", why))
        else:
            # A repository must not stand in for a server that the user has set up.
            first = found.servers.get(item.name)
            kept, lost = (first, item) if first and item.base and not first.base else (item, first)
            found.servers[item.name] = kept
            if lost:
                why = f"{lost.title} gives way to the one in {kept.path}."
                found.left_out.append(FileUse(lost.path, "unsupported", why))
    return found


def _written(
    cwd: Path, config: Config, files: list[SettingsFile]
) -> Iterator[Hook | Server | FileUse]:
    silencers = [file for file in files if file.data.get("disableAllHooks") is True]
    for file in files:
        # A project can switch off its own hooks, but not the user's.
        silencer = next((s for s in silencers if s.own or not file.own), None)
        if file.dialect != "claude":
            yield from servers.from_file(file, cwd)
        elif silencer and file.data.get("hooks"):
            why = f"Its hooks are switched off by `disableAllHooks` in {silencer.path}."
            yield FileUse(file.path, "unsupported", why)
        else:
            yield from hooks.from_claude(file, cwd)
    yield from servers.from_config(config.mcp, user_file())
    yield from hooks.from_config(config.hooks, user_file(), None)
    if (path := project_file(cwd)) and path.exists():
        base = path.parent.parent
        given = SettingsFile(Source(path), "outrider", base, own=False).table("hooks")
        try:
            tables = msgspec.convert(given, dict[str, HookSettings])
        except msgspec.ValidationError as error:
            yield FileUse(path, "unsupported", f"Its hooks do not run: {error}.", loud=True)
        else:
            yield from hooks.from_config(tables, path, base)
