"""An MCP server as dsh's client takes it."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from outrider.config.schema import McpServer
from outrider.features.mcp.names import namespace
from outrider.hosts.dsh.rows import Plugins, Row

ORDER = "OUTRIDER_MCP_SERVER"  # tells mcp_server.py what to start
WORKSPACE = "${workspaceFolder}"


def client(
    name: str, server: McpServer, workspace: Path, env: Mapping[str, str], log: Path
) -> Plugins:
    """One per agent, so that its tools reach neither another session nor the user's own modes."""

    def expand(text: str) -> str:
        return os.path.expanduser(text).replace(WORKSPACE, str(workspace))  # noqa: PTH111

    def filled(table: Mapping[str, str]) -> dict[str, str]:
        return {key: expand(os.path.expandvars(value)) for key, value in table.items()}

    config: dict[str, Any]
    if server.url:
        config = {
            "transport": "streamable-http",
            "url": server.url,
            "headers": filled(server.headers),
        }
    else:
        order = {
            "command": [expand(word) for word in server.command],
            "env": {**env, **filled(server.env)},
            "log": str(log),
        }
        config = {
            "transport": "stdio",
            "command": sys.executable,
            "args": ["-P", "-X", "utf8", "-m", "outrider.hosts.dsh.mcp_server"],
            "env": {ORDER: json.dumps(order)},
            "cwd": "/",
        }
    id = namespace(name)
    config |= {"serverName": id.removeprefix("mcp__"), "failOnStartupError": True}
    return Plugins(per_agent=(Row(id, "@deepseek-ai/dsh-mcp-client", config),))
