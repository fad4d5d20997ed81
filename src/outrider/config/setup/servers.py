"""MCP servers as Claude Code, opencode, Codex and config.toml describe them."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from outrider.base.errors import UsageError
from outrider.config.catalog.files import FileUse, Source
from outrider.config.schema import McpServer
from outrider.config.setup.files import Data, SettingsFile, listed, table

WORKSPACE = "${workspaceFolder}"
Pairs = tuple[tuple[str, str], ...]

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}|\{env:(\w+)\}|\{file:([^}]+)\}")
_UNSUPPORTED = {
    "headersHelper": "its `headersHelper` is not run",
    "enabled_tools": "`enabled_tools` is not applied; use a role's `tools`",
    "disabled_tools": "`disabled_tools` is not applied; use that setting in config.toml",
}


@dataclass(frozen=True)
class Server:
    name: str
    path: Path  # of the file that sets it
    base: Path | None  # the project's folder that it belongs to; None for the user's own
    command: tuple[str, ...] = ()
    env: Pairs = ()
    url: str = ""
    headers: Pairs = ()
    cwd: str = ""
    sse: bool = False  # the older transport
    read_only: bool = False
    native: bool = False  # from config.toml, whose variables are spelled `$NAME`

    @property
    def line(self) -> str:
        return self.url or shlex.join(self.command)

    @property
    def title(self) -> str:
        return f"MCP server {self.name}"

    @property
    def shown(self) -> str:
        given = "".join(f"\n  with {name}={value}" for name, value in (*self.env, *self.headers))
        return f"{self.title}: {self.line}{given}" + f"\n  in {self.cwd}" * bool(self.cwd)

    def filled(self, root: Path) -> "Server":
        """With its variables replaced. UsageError names one that is not set."""
        known = {**os.environ, "workspaceFolder": str(root), "CLAUDE_PROJECT_DIR": str(root)}

        def value(found: re.Match[str]) -> str:
            if found[4]:
                return Source(self.path.parent / Path(found[4]).expanduser()).text().strip()
            text = known.get(found[1] or "") or found[2] if found[1] else known.get(found[3], "")
            if text is None and found[1] not in known:
                raise UsageError(f"It needs the variable {found[1]}, which is not set.")
            return text or ""

        def word(text: str) -> str:
            if not self.native:
                # The user's servers start in the home folder, where `.` would mean all of it.
                text = str(root) if text == "." and not self.base else _VARIABLE.sub(value, text)
            return os.path.expanduser(text).replace(WORKSPACE, str(root))  # noqa: PTH111

        def pairs(given: Pairs) -> Pairs:
            return tuple((k, word(os.path.expandvars(v) if self.native else v)) for k, v in given)

        return replace(
            self,
            command=tuple(map(word, self.command)),
            env=pairs(self.env),
            url=word(self.url),
            headers=pairs(self.headers),
            cwd=word(self.cwd),
        )


def from_config(tables: Mapping[str, McpServer], path: Path) -> Iterator[Server]:
    for name, each in tables.items():
        env, headers, url = _pairs(each.env), _pairs(each.headers), each.url or ""
        server = Server(name, path, None, tuple(each.command), env, url, headers)
        yield replace(server, sse=_is_sse(url), read_only=each.read_only, native=True)


def from_file(file: SettingsFile, cwd: Path) -> Iterator[Server | FileUse]:
    base = None if file.own else file.base if file.source.repository else cwd
    for name, given in _tables(file, cwd).items():
        given = table(given)
        if given.get("enabled") is False or given.get("disabled") is True:
            yield FileUse(file.path, "unsupported", f"MCP server {name} is switched off there.")
            continue
        try:
            yield _server(Server(name, file.path, base), given)
        except UsageError as error:
            yield FileUse(file.path, "unsupported", f"MCP server {name}: {error}.", loud=True)
            continue
        if {"clientId", "client_id"} & table(given.get("oauth")).keys():
            why = "its OAuth client id is not used; Outrider registers itself when you sign in"
            yield FileUse(file.path, "unsupported", f"MCP server {name}: {why}.")


def _tables(file: SettingsFile, cwd: Path) -> Data:
    match file.dialect:
        case "codex":
            return file.table("mcp_servers")
        case "opencode":
            own = file.table("mcp")
            beside = {k: v for k, v in own.items() if k not in ("servers", "timeout")}
            return beside | table(own.get("servers"))
        case "mcp" if file.path.name == ".claude.json":
            here = (table(file.table("projects").get(str(top))) for top in (cwd, *cwd.parents))
            return file.table("mcpServers") | table(next(filter(None, here), {}).get("mcpServers"))
        case "mcp":
            return file.table("servers", "mcpServers") or {
                name: given for name, given in file.data.items() if _names_a_server(given)
            }
    return {}


def _names_a_server(given: object) -> bool:
    return not table(given).keys().isdisjoint({"command", "url"})


def _server(server: Server, given: Data) -> Server:
    for key in _UNSUPPORTED.keys() & given.keys():
        raise UsageError(_UNSUPPORTED[key])
    kind, url = str(given.get("type", "")).lower(), str(given.get("url") or "")
    if kind in ("ws", "sdk") or not (url or given.get("command")):
        raise UsageError("it needs a `command`, or the `url` of an HTTP server")
    if url:
        headers = table(given.get("headers")) | table(given.get("http_headers"))
        headers |= {k: f"${{{v}}}" for k, v in table(given.get("env_http_headers")).items()}
        if variable := given.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        sse = kind == "sse" or (kind != "http" and _is_sse(url))
        return replace(server, url=url, headers=_pairs(headers), sse=sse)
    env = {str(name): f"${{{name}:-}}" for name in listed(given.get("env_vars"))}
    env |= table(given.get("env")) | table(given.get("environment"))
    command = tuple(map(str, [*listed(given["command"]), *listed(given.get("args"))]))
    return replace(server, command=command, env=_pairs(env), cwd=str(given.get("cwd") or ""))


def _is_sse(url: str) -> bool:
    return url.partition("?")[0].rstrip("/").endswith("/sse")


def _pairs(given: Mapping[str, object]) -> Pairs:
    return tuple((name, str(value)) for name, value in given.items())
