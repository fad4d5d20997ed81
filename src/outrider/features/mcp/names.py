"""How the tools of an MCP server are named."""

import hashlib
import re


def namespace(name: str) -> str:
    """With `__` added, how the names of this server's tools begin, and no other's."""
    if len(name) > 32 or not re.fullmatch(r"[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*", name):
        digest = hashlib.sha256(name.encode()).hexdigest()[:4]
        name = f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:27]}-{digest}"
    return f"mcp__{name}"
