"""A strict language server that only publishes diagnostics, and misbehaves when told to."""

import json
import os
import sys
from pathlib import Path

mode, log = sys.argv[1], Path(sys.argv[2])
SPAN = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 1}}
QUESTIONS = {
    "workspace/configuration": {"items": [{}, {}]},
    "client/registerCapability": {"registrations": []},
    "workspace/applyEdit": {"edit": {}},
    "toy/unknown": {},
}


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.buffer.flush()


def publish(uri, version, text):
    found = [
        {"range": dict.fromkeys(SPAN, {"line": n, "character": 0}), "message": line}  # noqa: RUF024
        for n, line in enumerate(text.split("\n"))
        if "bad" in line
    ]
    params = {"uri": uri, "version": version, "diagnostics": found}
    send(method="textDocument/publishDiagnostics", params=params)


if mode == "crash":
    sys.exit("toy: licence expired")
if mode == "babble":
    print("Content-Length: 2\r\n\r\n<>", flush=True)
Path(os.environ["XDG_CACHE_HOME"], "toy").mkdir(parents=True, exist_ok=True)
refused = False
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    with log.open("a") as file:
        print(json.dumps(message), file=file)
    method, params = message.get("method"), message.get("params")
    if mode == "mute":
        continue
    if method == "initialize":
        offers = {"hoverProvider": True, "renameProvider": {}}
        offers |= {"textDocumentSync": {"change": 1, "save": {"includeText": True}}}
        offers |= {"diagnosticProvider": {}} if mode == "stall" else {}
        send(id=message["id"], result={"capabilities": offers})
    elif method == "initialized":
        for question, details in QUESTIONS.items():
            send(id=question, method=question, params=details)
    elif method in ("textDocument/didOpen", "textDocument/didChange"):
        document = params["textDocument"]
        text = params.get("contentChanges", [document])[0]["text"]
        publish(document["uri"], document["version"], text)
        publish(document["uri"], document["version"] - 1, "bad and out of date")
    elif method == "textDocument/hover" and mode == "die":
        sys.exit("toy: out of memory")
    elif method == "textDocument/hover" and not refused:
        refused = True
        send(id=message["id"], error={"code": -32801, "message": "content modified"})
    elif method == "textDocument/hover":
        send(id=message["id"], result={"contents": ["a", {"language": "toy", "value": "word"}]})
    elif method == "textDocument/rename":
        move = {"kind": "rename", "oldUri": "file:///a", "newUri": "file:///b"}
        send(id=message["id"], result={"documentChanges": [move]})
    elif method == "shutdown":
        send(id=message["id"], result=None)
    elif method == "exit":
        break
