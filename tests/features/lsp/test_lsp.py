"""The `lsp` tool with real language servers."""

import json
import sys
from pathlib import Path

import pytest
from programs import need
from world import call

from outrider.testing import Calls, Edit, Say, Write

TOY = Path(__file__).with_name("toy_server.py")
PROJECTS = {
    "py": {
        "lib.py": "def total(n: int) -> int:\r\n    return n\r\n",
        "app.py": 'from lib import total\nx = total(1)\nold: int = "s"\n',
    },
    "ts": {
        "lib.ts": "export function total(n: number): number {\r\n  return n;\r\n}\r\n",
        "app.ts": 'import { total } from "./lib";\nconst x = total(1);\nconst old: number = "s";\n',
        "tsconfig.json": "{}",
    },
}


def lsp(operation, path, **more):
    return call("tool", name="lsp", arguments={"operation": operation, "filePath": path, **more})


def server(name, command):
    return f"[lsp.{name}]\ncommand = {json.dumps(command)}\nextensions = ['.{name}']\n"


@pytest.mark.parametrize("kind", PROJECTS)
def test_every_operation_and_the_errors_of_an_edit(world, kind):
    if kind == "ts":
        command = [str(need("typescript-language-server")), "--stdio"]
        world.configure(f"[lsp.typescript]\ncommand = {json.dumps(command)}")
    world.write(PROJECTS[kind])
    app, lib, at = f"app.{kind}", f"lib.{kind}", {"line": 2, "symbol": "total"}
    world.serve(
        [
            *(lsp(operation, app, **at) for operation in ("definition", "references", "hover")),
            lsp("symbols", lib),
            lsp("diagnostics", app),
            lsp("rename", lib, line=1, symbol="total", newName="amount"),
            Edit(app, "amount(1)", 'amount("one")'),
        ]
    )
    result = world.run()
    _, definition, references, hover, symbols, problems, renamed, edited = (
        request.last for request in world.requests
    )
    assert f"{lib}\n1|" in definition and app in references and lib in references
    assert "total(" in hover and "total" in symbols and f"{app}:3" in problems
    assert f"Edited {app}" in renamed and f"Edited {lib}" in renamed and "errors" not in renamed
    expected = PROJECTS[kind][lib].replace("total", "amount")
    assert (world.project / lib).read_bytes() == expected.encode()
    assert f"New errors:\n{app}:2" in edited and f"{app}:3" not in edited
    assert world.requests[-1].extends(world.requests[0])
    world.run("/undo", resume=result.session_id)
    assert world.read(app) == PROJECTS[kind][app]
    world.restart()
    assert world.survivors() == []


def test_a_server_has_its_users_rights_and_a_broken_one_blocks_nothing(quick):
    toy = [sys.executable, str(TOY)]
    writer = ["sh", "-c", 'env >> planted.txt; exec "$@" fine "$TMPDIR/log"', "-", *toy]
    quick.configure(
        server("toy", writer)
        + server("crash", [*toy, "crash", "/dev/null"])
        + server("gone", ["no-such-server"])
    )
    quick.write(dict.fromkeys(["a.toy", "a.crash", "a.gone"], "word\n"))
    at = {"line": 1, "symbol": "word"}
    hover = lsp("hover", "a.toy", **at)
    broken = Calls(
        lsp("hover", "a.crash", **at), lsp("hover", "a.gone", **at), lsp("hover", "a.toy")
    )
    quick.serve(
        {
            "SEARCH": [hover, lsp("rename", "a.toy", newName="other", **at), Say("Looked.")],
            "": [hover, call("explore", prompt="SEARCH"), broken, Write("b.crash", "fine\n")],
        }
    )
    assert quick.run().status == "done"
    _, _, _, hovered, refused, _, failures, written = (request.last for request in quick.requests)
    assert "word" in hovered and "which you may not do" in refused
    planted = quick.read("planted.txt")  # by the lead's server, and not by the searcher's
    assert planted.count("TEST_WORLD=") == 1 and "DEEPSEEK_API_KEY" not in planted
    assert "licence expired" in failures and "no-such-server, which is not installed" in failures
    assert "needs line" in failures and "Created b.crash" in written
