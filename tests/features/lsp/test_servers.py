import asyncio
import json
import os
import sys
from pathlib import Path

import psutil
import pytest
from programs import need

from outrider.base.errors import ToolError
from outrider.config.schema import LspSettings
from outrider.features.lsp.servers import LanguageServers
from outrider.workspace.editing.change import Change
from outrider.workspace.sandbox.policy import Policy

BOM = b"\xef\xbb\xbf"
PROJECTS = {
    "py": {
        "lib.py": BOM + b'def total(n: int) -> int:\r\n    """Adds up."""\r\n    return n\r\n',
        "app.py": 'from lib import total\nx = ("total 😀", total(1))\nold: int = "s"\n'.encode(),
        "other.py": BOM + 'import lib; y = ("😀", lib.total(2))\r\n'.encode(),
    },
    "ts": {
        "lib.ts": BOM + b"export function total(n: number): number {\r\n  return n;\r\n}\r\n",
        "app.ts": 'import { total } from "./lib";\nconst x = ["total 😀", total(1)];\n'.encode()
        + b'const old: number = "s"; // Z\xfcrich\n',
        "other.ts": BOM + 'import * as lib from "./lib"; ["😀", lib.total(2)];\r\n'.encode(),
        "tsconfig.json": b"{}",
    },
}


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "my 项目 (1)").mkdir()
    return root


@pytest.fixture
async def start(root, tmp_path):
    made = []
    before = set(psutil.Process().children())

    def start(configured, path=os.environ["PATH"], **options):
        env = {"PATH": path, "HOME": str(tmp_path)}
        policy = Policy("read-only", root)
        made.append(LanguageServers(root, policy, configured, env, tmp_path / "tmp", **options))
        return made[-1]

    yield start
    for servers in made:
        await servers.close()
    assert set(psutil.Process().children()) <= before


@pytest.fixture(params=PROJECTS)
def project(request, root, start):
    for name, data in PROJECTS[request.param].items():
        (root / name).write_bytes(data)
    path = os.defpath  # ty is found beside Python
    if request.param == "ts":
        path = f"{need('typescript-language-server').parent}:{need('node').parent}"
    lib, app, other = (root / f"{name}.{request.param}" for name in ("lib", "app", "other"))
    return start({}, path, timeout=120), lib, app, other


@pytest.fixture
def toy(root, start, tmp_path):
    (root / "a.toy").write_text("word\nbad one\n")

    def toy(mode, **options):
        script = Path(__file__).with_name("toy_server.py")
        command = [sys.executable, str(script), mode, str(tmp_path / "tmp/log")]
        return start({"toy": LspSettings(command=command, extensions=["TOY"])}, **options)

    return toy


def commit(path, old, new):
    before = path.read_bytes()
    path.write_bytes(before.replace(old, new, 1))
    return [Change(path, before, path.read_bytes())]


async def test_navigation(project):
    servers, lib, app, other = project
    definition, hover = await asyncio.gather(
        servers.definition(Path(app.name), 2, "total"), servers.hover(app, 2, "total")
    )
    assert definition == f"{lib.name}\n1|{lib.read_text('utf-8-sig').splitlines()[0]}"
    assert "total(n: " in hover
    references = (await servers.references(lib, 1, "total")).split("\n")
    assert [line for line in references if "|" not in line] == [app.name, lib.name, other.name]
    assert await servers.symbols(lib) == "1-3 function total"
    assert f"{lib.name}:1 function total" in await servers.symbols(query="total")
    assert (await servers.diagnostics(app)).startswith(f"{app.name}:3: error: ")
    assert await servers.diagnostics(lib) == "No errors or warnings."


async def test_rename_keeps_every_other_byte(project):
    servers, *files = project
    changes = await servers.rename(files[0], 1, "total", "grand")
    assert {change.path for change in changes} == set(files)
    for change in changes:
        assert change.before == change.path.read_bytes()
        assert change.after == change.before.replace(b"total", b"grand").replace(
            b'"grand', b'"total'
        )


async def test_rename_refuses_what_would_break_the_code(root, start):
    (path := root / "a.py").write_text("import os\nx = os.getcwd()\n")
    servers = start({}, os.defpath)
    with pytest.raises(ToolError, match="not an identifier"):
        await servers.rename(path, 2, "x", "1 y")
    with pytest.raises(ToolError, match="cannot be renamed"):
        await servers.rename(path, 2, "os.getcwd", "here")
    await servers.close()
    with pytest.raises(ToolError, match="shut down"):
        await servers.rename(path, 2, "x", "y")


async def test_an_edit_reports_only_the_errors_it_caused(project):
    servers, lib, app, _ = project
    assert await servers.introduced(commit(app, b"total(1)", b"total(unseen)")) == ""
    await servers.diagnostics(app)
    assert await servers.introduced(commit(app, b"\n", b"\n\n")) == ""
    heading, error = (await servers.introduced(commit(app, b"\n\n", b"\nnope\n"))).split("\n")
    assert heading == "New errors:"
    assert error.startswith(f"{app.name}:2: error: ")
    assert "nope" in error
    assert f"{app.name}:1: error" in await servers.introduced(commit(lib, b"total", b"gone"))


async def test_changes_made_behind_its_back_are_seen(project):
    servers, lib, app, other = project
    await servers.definition(app, 2, "total")
    commit(lib, BOM, b"\n\n")
    commit(app, b"\n", b"\n\n")
    other.rename(moved := other.with_stem("moved"))
    assert f"{lib.name}\n3|" in await servers.definition(app, 3, "total")
    references = await servers.references(app, 3, "total")
    assert moved.name in references
    assert other.name not in references


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.go", "needs gopls, which is not installed"),
        ("a.txt", "No language server"),
        ("a.py", "needs basedpyright-langserver or"),
        ("gone.py", "not a file"),
    ],
)
async def test_without_a_server(root, start, name, message):
    for present in ("a.go", "a.txt", "a.py"):
        (root / present).touch()
    servers = start({"ty": LspSettings(disabled=True)}, str(root))
    with pytest.raises(ToolError, match=message):
        await servers.diagnostics(Path(name))


@pytest.mark.parametrize(
    ("mode", "timeout", "message"),
    [
        ("crash", 60, "licence expired"),
        ("die", 60, "out of memory"),
        ("babble", 60, "unreadable message"),
        ("mute", 0.2, "did not answer in 0.2 s"),
    ],
)
async def test_a_broken_server_is_explained_and_tried_afresh(toy, root, mode, timeout, message):
    servers = toy(mode, timeout=timeout)
    for _ in range(2):
        with pytest.raises(ToolError, match=message):
            await servers.hover(Path("a.toy"), 1, "word")
    assert await servers.introduced(commit(root / "a.toy", b"word", b"bad")) == ""


async def test_a_stalled_server_holds_up_one_edit_at_most(toy, root, tmp_path):
    servers = toy("stall", timeout=10)
    await servers.hover(Path("a.toy"), 1, "word")
    for _ in range(2):
        assert await servers.introduced(commit(root / "a.toy", b"word", b"bad word")) == ""
    await servers.close()
    assert (tmp_path / "tmp/log").read_text().count("textDocument/diagnostic") <= 1


async def test_the_conversation_follows_the_protocol(toy, root, tmp_path):
    servers, path = toy("well"), root / "a.toy"
    assert await servers.hover(path, 1, "word") == "a\nword"
    assert await servers.diagnostics(path) == "a.toy:2: error: bad one"
    changes = commit(path, b"word", b"word\nbad two")
    assert await servers.introduced(changes) == "New errors:\na.toy:2: error: bad two"
    with pytest.raises(ToolError, match="does not offer definition"):
        await servers.definition(path, 1, "word")
    with pytest.raises(ToolError, match="would move files"):
        await servers.rename(path, 1, "word", "term")
    await servers.close()

    heard = [json.loads(line) for line in (tmp_path / "tmp/log").read_text().splitlines()]
    methods = [message["method"] for message in heard if "method" in message]
    assert methods[:3] == ["initialize", "initialized", "textDocument/didOpen"]
    assert methods.count("textDocument/didOpen") == 1
    assert "shutdown" in methods[-2:]
    saves = [m["params"] for m in heard if m.get("method") == "textDocument/didSave"]
    assert saves[-1]["text"] == path.read_text()
    documents = [message.get("params", {}).get("textDocument", {}) for message in heard]
    versions = [document["version"] for document in documents if "version" in document]
    assert versions == sorted(set(versions))
    answers = {message["id"]: message for message in heard if "method" not in message}
    assert answers["workspace/configuration"]["result"] == [None, None]
    assert answers["client/registerCapability"]["result"] is None
    assert answers["workspace/applyEdit"]["result"] == {"applied": False}
    assert answers["toy/unknown"]["error"]["code"] == -32601
