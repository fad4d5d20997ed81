"""Planted secrets, through the real dsh: programs use them, and no request holds one."""

import json
import re
import sys

import pytest
from world import call, editor, patch

from outrider.testing import Bash, Edit, Grep, Read, Say, Write

KEY, OLD, DEEP = (
    "fake_live_51Hx7Qp2LmZp0aB9fKq4TnW8",
    "fake_old_9Zt4Rr8Kd2Ws6Yb1",
    "d33p-in-the-tree",
)
PASSWORD, REMOTE, MADE = "w1nter!sun", "r3mote-pa55", "fake_made_7Jm3Vc5Xn9Qh"
ENV = f"STRIPE_KEY={KEY}\r\nDATABASE_URL=postgres://shop:{PASSWORD}@db/shop\r\nPORT=80\r\n"
APP = """\
settings = dict(line.strip().split("=", 1) for line in open(".env"))
def charge():
    raise PermissionError(f"bad key {settings['STRIPE_KEY']} for {settings['DATABASE_URL']}")
"""
COMPARE = "import app\ndef test_it():\n    assert app.settings['STRIPE_KEY'] * 2 == 1"
SERVER = """\
import json, sys, notes_server
notes_server.use = lambda name, arguments: open(sys.argv[1]).read() * int(arguments["text"])
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(notes_server.reply(request), flush=True)
"""


def leaks(world):
    """Eight characters in a row of any value, in a request, an event or the history."""
    world.restart()
    kept = [path for name in ("*.db*", "dsh/sessions/**/*.*") for path in world.home.glob(name)]
    seen = str(
        [[r.body for r in world.model.requests], world.events, [p.read_bytes() for p in kept]]
    )
    values = [v.rpartition("_")[2] for v in (KEY, OLD, DEEP, PASSWORD, REMOTE, MADE)]
    return [v for v in values if any(v[n : n + 8] in seen for n in range(len(v) - 7))]


def test_no_path_takes_a_value_to_the_model(world, request):
    world.write({".env": f"STRIPE_KEY={OLD}\n", "app.py": APP, "AGENTS.md": f"Use {KEY}."})
    world.commit()
    world.git("remote", "add", "origin", f"https://me:{REMOTE}@git.example/shop")
    world.write(
        {
            ".env": ENV,
            "a/b/c/secrets.yml": f"mail:\n  password: {DEEP}\n",
            "made.txt": MADE[::-1],
            "compare.py": COMPARE,
        }
    )
    command = [sys.executable, "-c", SERVER, str(world.project / ".env")]
    tests = json.dumps(str(request.config.rootpath / "tests"))
    world.configure(f"[mcp.n]\ncommand = {json.dumps(command)}\nenv.PYTHONPATH = {tests}")
    shown = [
        Read(".env"),
        Bash("grep -rn --color=always STRIPE_KEY= ."),
        Grep("postgres|password"),
        Bash("find a -type f | xargs cat"),
        Bash("git diff"),
        Bash("git remote -v"),
        Bash("python -B -c 'import app; app.charge()'"),
        Bash("python -B -m pytest -qp no:cacheprovider compare.py"),
        Bash("base64 .env"),
        Bash("python -c \"print('T=' + open('made.txt').read()[::-1])\" | tee .env.new"),
        call("tool", name="mcp__n__add_note", arguments={"text": "1"}),
        call("tool", name="mcp__n__add_note", arguments={"text": "900"}),
        Bash("seq 9000; tac .env"),
        lambda r: call("read", filePath=re.findall(r"/\S+(?=\])", r.last)[0], offset=9000),
    ]
    rest = [
        Bash("xxd .env"),
        call("bash", command="cat .env", run_in_background=True),
        lambda r: call("job", **json.loads(re.search(r"\{.*\}", r.last)[0])),
        call("task", subagent_type="explore", description="Look", prompt="CHILD"),
        Bash("mv .env moved; cat moved; mv moved .env; echo 1 > new.txt"),
    ]
    child = [Read(".env"), lambda r: Say(r.last)]
    world.serve({"CHILD": child, "": [*shown, *rest]})
    result = world.run(check="python -B -c 'import app; app.charge()'")
    world.run("/compact", resume=result.session_id)

    lead = [r.last for r in world.requests if r not in world.of("CHILD")][1:]
    for number, text in enumerate(lead[: len(shown)]):
        assert "[redacted:" in text, (number, text)
    assert "STRIPE_KEY=[redacted:STRIPE_KEY]\n" in lead[0] and "\nPORT=80" in lead[0]
    assert "postgres://shop:[redacted:DATABASE_URL]@db/shop" in lead[0]
    assert "Not run: xxd" in lead[len(shown)]
    assert result.status == "check-failed" and "bad key [redacted:STRIPE_KEY]" in lead[-1]
    assert ["placeholder hides a secret" in text for text in lead[:3]] == [True, False, False]
    assert any(r.side and "[redacted:STRIPE_KEY]" in r.text for r in world.model.requests)
    assert leaks(world) == [] and KEY not in str(result)
    assert (world.project / ".env").read_bytes() == ENV.encode()


HIDDEN = "STRIPE_KEY=[redacted:STRIPE_KEY]"
URL = "DATABASE_URL=postgres://shop:[redacted:DATABASE_URL]@db/shop"
MOVED = URL.replace("@db", "@other")


def tagged(request):
    tag = re.search(r"2#\w+", request.text)[0]
    edits = [{"op": "replace", "pos": tag, "lines": [MOVED, "NEW=1"]}]
    return call("hashline_edit", filePath=".env", edits=edits)


@pytest.mark.parametrize(
    ("style", "edit"),
    [
        ("replace", Edit(".env", URL, f"{MOVED}\nNEW=1")),
        ("replace", Write(".env", f"{HIDDEN}\n{MOVED}\nNEW=1\nPORT=80\n")),
        (
            "patch",
            patch("*** Update File: .env", "@@", f" {HIDDEN}", f"-{URL}", f"+{MOVED}", "+NEW=1"),
        ),
        ("hashline", tagged),
        ("anchored", editor("str_replace", ".env", old_str=URL, new_str=f"{MOVED}\nNEW=1")),
    ],
)
def test_an_edit_around_a_value_keeps_it(quick, style, edit):
    anchored = style == "anchored"
    quick.write({".env": ENV})
    quick.configure("mode = 'anchored'" if anchored else f"edit_format = '{style}'")
    quick.serve([edit] if anchored else [Read(".env"), edit])
    quick.run()
    expected = ENV.replace("@db/shop", "@other/shop\r\nNEW=1")
    assert (quick.project / ".env").read_bytes() == expected.encode() and leaks(quick) == []


def test_a_placeholder_neither_replaces_a_value_nor_copies_it(quick):
    quick.write({".env": ENV})
    quick.configure("edit_format = 'patch'")
    update = ["*** Update File: .env", "@@", f" {HIDDEN}"]
    quick.serve(
        [
            patch(*update, "+A=1", "*** Add File: a.py", f"+{HIDDEN}"),
            patch("*** Update File: .env", "@@", f"-{HIDDEN}", "+STRIPE_KEY=[redacted:GUESS]"),
            Bash(f"echo '{HIDDEN}' > .env"),
            Bash("echo NEW=1 >> .env"),
        ]
    )
    quick.run()
    said = [request.last for request in quick.requests[1:]]
    assert "may not be copied into a.py" in said[0]
    assert all("stands for a key" in text for text in said[1:3])
    assert (quick.project / ".env").read_bytes() == f"{ENV}NEW=1\n".encode()
    assert not (quick.project / "a.py").exists() and leaks(quick) == []


def test_an_attached_file_is_sent_without_its_values(quick):
    quick.write({"deploy/prod.env": ENV, "crash.log": f"bad key {KEY}"})
    quick.serve([Say("Seen.")])
    quick.run(files=["deploy/prod.env", "crash.log"])
    assert "bad key [redacted:STRIPE_KEY]" in quick.requests[0].text and leaks(quick) == []


@pytest.mark.parametrize(
    "command", ["git log -p", "git show HEAD~:.env HEAD~:secrets.yml", "git grep _KEY HEAD~"]
)
def test_values_that_only_an_old_commit_holds(quick, command):
    quick.write({".env": f"STRIPE_KEY={OLD}\n", "secrets.yml": f"password: {DEEP}\n"})
    quick.commit()
    quick.git("rm", "-q", ".env", "secrets.yml")
    quick.git("commit", "-qm", "Remove them")
    quick.serve([Bash(command)])
    quick.run()
    assert "STRIPE_KEY=[redacted:" in quick.requests[-1].last and leaks(quick) == []
