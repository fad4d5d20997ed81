"""A small MCP server on stdio. Like some real ones, it does not end when its input does."""

import json
import os
import signal
import sys
from pathlib import Path

TOOLS = {
    "add_note": "Add a note to the notebook",
    "variables": "List the server's environment",
    "flood": "Say a great deal",
    "crash": "End the server",
}


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        }
    if method == "tools/list":
        schema = {"type": "object", "properties": {"text": {"type": "string"}}}
        tools = [{"name": n, "description": d, "inputSchema": schema} for n, d in TOOLS.items()]
        return {"tools": tools}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": use(params["name"], params["arguments"])}]}
    return None


def use(name, arguments):
    if name == "crash":
        os._exit(1)
    if name == "add_note":
        with Path(sys.argv[1]).open("a") as notebook:
            print(arguments["text"], file=notebook)
        return "Noted."
    return "word " * 50_000 if name == "flood" else " ".join(os.environ)


def reply(request):
    result = answer(request["method"], request.get("params"))
    outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome})


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(reply(request), flush=True)
    signal.pause()
