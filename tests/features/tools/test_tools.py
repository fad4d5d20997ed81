"""The everyday tools, through the real dsh."""

import re
import uuid
from itertools import pairwise
from pathlib import Path

import pytest
from confinement import each_sandbox, use
from world import call, patch

from outrider.features.tools import bash
from outrider.testing import Bash, Call, Calls, Edit, Grep, Read, Say, Write

LOCAL = """model = "local/{model}"
[providers.local]
base_url = "{url}/v1"
models = ["{model}"]
"""


def play(world, script, model=None, settings=""):
    """The result of each step of `script`. With `model`, over the OpenAI protocol."""
    server = world.serve([*script, Say("Done.")])
    world.configure(settings + (LOCAL.format(model=model, url=server.url) if model else ""))
    world.result = world.run()
    assert (world.result.reason, server.problems) == (None, [])
    steps = world.requests
    assert all(later.extends(earlier) for earlier, later in pairwise(steps))
    return [request.last for request in steps[1 : len(script) + 1]]


def tagged(name, number, lines):
    def step(request):
        pos = re.findall(rf"\b({number}#[A-Z]{{2}})\|", request.text)[-1]
        edit = {"op": "replace", "pos": pos, "lines": [line.format(pos=pos) for line in lines]}
        return call("hashline_edit", filePath=name, edits=[edit])

    return step


def contents(world, *names):
    return [(world.project / name).read_bytes() for name in names]


def test_both_spellings_of_every_tool(world):
    world.write({"src/a.py": "one = 1\ntwo = 1\n", "b.txt": "one\n"})
    said = play(
        world,
        [
            call("read", filePath="src/a.py", offset=2, limit=1),
            call("read", file_path="src"),
            call("edit", filePath="src/a.py", oldString="one", newString="uno"),
            call("edit", file_path="src/a.py", old_string="1", new_string="2", replace_all=True),
            call("write", filePath="new/c.txt", content="c\n"),
            call("write", file_path="$TMPDIR/d.txt", content="scratch\n"),
            call("bash", command="cat $TMPDIR/d.txt c.txt", workdir="new", description="Look"),
            call("bash", command="sleep 600", timeoutMs=50),
            Calls(call("Glob", pattern="*.py"), call("grep", pattern="uno|one", include="*.txt")),
            call("todowrite", todos=[{"content": "Rename", "status": "completed"}]),
        ],
    )
    assert said[:3] == ["[Lines 2-2 of 2]\ntwo = 1", "a.py", "Edited src/a.py (+1 -1)"]
    assert said[6] == "scratch\nc" and "Stopped after 50 ms" in said[7]
    assert "anything started with &" in said[7]
    assert said[8] == "src/a.py\nb.txt\n1|one" and "Error" not in said[9]
    assert world.read("src/a.py") == "uno = 2\ntwo = 2\n"
    assert world.result.files_changed == ["new/c.txt", "src/a.py"]


def test_other_harnesses_arguments_work_or_are_named(world):
    world.write({"src/a.py": "one = 1\ntwo = 2\nsix = 6\n", "b.txt": "two\n"})
    stray = Path("/tmp", f"{uuid.uuid4().hex}.py")
    said = play(
        world,
        [
            call("grep", pattern="TWO", type="py", **{"-i": True, "-A": 1, "-n": True}),
            call("grep", pattern="two", output_mode="files_with_matches", head_limit=1),
            call("read", path="src/a.py", start_line=2, end_line=2),
            call("bash", command="ls", cwd="src"),
            call("bash", command="echo up; sleep 600", is_background=True),
            call("job", job_id="job1"),
            call("write", filePath="src/a.py", content="ten = 10\n", append=True),
            Bash("apply_patch <<'EOF'\n*** Begin Patch\nEOF"),
            Write(str(stray), "print(1)\n"),
            call("grep", pattern="two", type="prose"),
            Bash("python -c 'for n in range(900): print(n, n * n)'"),
        ],
    )
    assert said[0] == "src/a.py\n2|two = 2\n3-six = 6"
    assert said[1] == "b.txt: 1\nsrc/a.py: 1\n[Ignored, as grep does not take it: head_limit]"
    assert said[2] == "[Lines 2-2 of 3]\ntwo = 2" and said[3] == "a.py"
    assert said[5].startswith("up\n[job job1 is running]")
    assert "does not take append" in said[6] and world.result.files_changed == []
    assert "for editing: edit, write" in said[7]
    assert "$TMPDIR/" in said[8] and "approve" not in said[8] and not stray.exists()
    assert "no such file type" in said[9]
    assert said[10].split("\n") == [f"{n} {n * n}" for n in range(900)]


@pytest.mark.parametrize("model", [None, "qwen"])
def test_wrong_calls_get_errors_that_teach(world, model):
    world.write({"a.txt": "x\nx\n"})
    lessons = [
        (call("teleport", to="moon"), "You have: bash, read, edit"),
        (Call("read", '{"filePath": "a.txt'), "JSON" if model is None else ""),
        (Call("read", "[1]"), "Error"),
        (call("read"), "missing required field `filePath`"),
        (call("read", filePath="a.txt", offset="soon"), '"parts":{"type":"array"'),
        (call("read", filePath="gone.txt"), "Look for it with glob"),
        (call("edit", filePath="a.txt", oldString="x", newString="y"), "at line 1, 2"),
        (call("grep", pattern="("), "put \\ before each"),
        (call("bash", command="true", workdir="gone"), "not a folder"),
        (call("tool", name="job", arguments={"id": 7}), "no job 'job7'"),
        (call("tool", name="read_image"), '"required":["filePath"]'),
        (call("tool", name="web_search", arguments={"q": "port"}), '"query":{"type":"string"}'),
        (call("tool", query="look something up on the web please"), "web_search"),
        (patch("*** Delete File: a.txt"), "apply_patch is not available"),
    ]
    said = play(world, [step for step, _ in lessons], model)
    assert [
        (text, want) for text, (_, want) in zip(said, lessons, strict=True) if want not in text
    ] == []
    assert world.read("a.txt") == "x\nx\n"


def test_replace_changes_only_the_bytes_that_it_names(world):
    files = {
        "latin": b"port=80\nowner=Z\xfcrich\n",
        "mixed": b"one\ntwo\r\nsix\n",
        "bom": b"\xef\xbb\xbfsku,qty\n",
        "feed": b"a\x0cb\nlast",
        "Makefile": b"pack:\n\tzip a.zip src\n",
    }
    world.write(files)
    (world.project / "feed").chmod(0o751)
    (world.project / "link").symlink_to("feed")
    said = play(
        world,
        [
            Edit("latin", "80", "81"),
            Edit("mixed", "six", "ten"),
            Edit("bom", "sku,qty", "sku,count"),
            Edit("link", "last", "end"),
            Edit("Makefile", "    zip a.zip src", "    zip b.zip src"),
            Calls(Read("mixed"), Bash("echo more >> mixed")),
            Edit("mixed", "one", "1"),
        ],
    )
    assert contents(world, *files) == [
        b"port=81\nowner=Z\xfcrich\n",
        b"one\ntwo\r\nten\nmore\n",
        b"\xef\xbb\xbfsku,count\n",
        b"a\x0cb\nend",
        files["Makefile"],
    ]
    assert "tab" in said[4] and "changed since you read it" in said[6]
    link = world.project / "link"
    assert link.is_symlink() and link.stat().st_mode & 0o777 == 0o751


def test_gpt_gets_the_patch_tool_alone(world):
    world.write({"colours": b"red\r\ngreen\r\nblue\r\n", "a": "a\n", "b": "b\n"})
    said = play(
        world,
        [
            call("edit", filePath="a", oldString="a", newString="z"),
            call("tool", name="write", arguments={"filePath": "c", "content": "z"}),
            patch("*** Update File: colours", "@@", " red", "-green", "+lime"),
            patch("*** Update File: a", "@@", "-a", "+z", "*** Update File: b", "@@", "-q", "+z"),
            patch("*** Add File: $TMPDIR/note", "+n"),
        ],
        "gpt-5.2",
    )
    names = world.requests[0].tool_names
    assert "apply_patch" in names and {"edit", "write"}.isdisjoint(names)
    assert all("not available" in text and "apply_patch" in text for text in said[:2])
    assert contents(world, "colours", "a", "b") == [b"red\r\nlime\r\nblue\r\n", b"a\n", b"b\n"]
    assert world.result.files_changed == ["colours"] and said[4].startswith("Created /")


def test_hashline_overrides_the_models_format(world):
    world.write({"ticks": "tick()\nwait()\ntick()\n", "list": "f([\n  1,\n])\n", "word": "beta\n"})
    said = play(
        world,
        [
            *(Read("ticks"), tagged("ticks", 2, ["tick()"])),
            *(Read("list"), tagged("list", 2, ["  2,", "])"])),
            *(Read("word"), tagged("word", 1, ["{pos}|gamma"])),
        ],
        "gpt-5.2",
        'edit_format = "hashline"\n',
    )
    assert {"edit", "apply_patch"}.isdisjoint(world.requests[0].tool_names)
    assert contents(world, "ticks", "word") == [b"tick()\n" * 3, b"gamma\n"]
    assert "repeat" in said[3] and "tag" in said[5]


@each_sandbox
def test_the_shell_persists_survives_and_condenses(world, backend):
    use(backend, world.setenv)
    world.write({"big": "".join(f"{n}\n" for n in range(1, 20_000))})
    noisy = """seq -f 'test_error_%g PASSED' 9999; echo 'FAILED test_tax - AssertionError: 7 != 8'
    seq -f 'test_other_%g PASSED' 9999; exit 1"""
    said = play(
        world,
        [
            Bash("mkdir d; cd d; export KEPT=yes; exit 3"),
            Bash("cat; git --version | ${PAGER}; echo $KEPT ${PWD##*/}"),
            Bash(noisy),
            lambda request: Read(re.search(r"whole at (\S+)\]", request.last)[1]),
            Bash("cat ../big"),
            Bash(f"echo x > {world.folder}/outside"),
            call("bash", command="echo one; cat gate", run_in_background=True),
            call("job", id="job1", wait=60),
            call("bash", command="sleep 600", run_in_background=True),
            call("tool", name="job", arguments={}),
            call("job", id=2, kill=True),
        ],
    )
    assert said[0].startswith("[exit code 3]\n[The shell ended") and said[1].endswith("yes d")
    assert "7 != 8" in said[2] and len(said[2]) < 4500 and "of 19999" in said[3]
    assert said[4].startswith("1\n2\n3\n") and "Read the rest in" in said[4]
    assert "sandbox_permissions" in said[5] and not (world.folder / "outside").exists()
    assert said[7].startswith("one\n") and "ended, exit code 1" in said[7]
    assert said[9] == "job2: sleep 600" and "exit code 137" in said[10]


@each_sandbox
def test_file_tools_obey_the_sandbox_and_tampering_is_put_back(world, backend):
    use(backend, world.setenv)
    world.commit()
    (world.project / "out").symlink_to(world.folder)
    said = play(
        world,
        [
            Write("out/escape", "x"),
            Write(".git/hooks/pre-commit", "x"),
            call("bash", command="touch out/escape", sandbox_permissions="full-access"),
            call("ask_user_question", questions=[{"question": "Which?"}]),
            Bash("echo x > .git/hooks/pre-push; mkdir .outrider; echo x > .outrider/note"),
        ],
    )
    assert all("obody is there" in text for text in said[:4])
    assert not (world.folder / "escape").exists()
    (warning,) = world.result.warnings
    assert ".outrider/note" in warning and "hooks/pre-commit" not in warning
    assert not (world.project / ".git/hooks/pre-push").exists()
    assert ("pre-push" in warning) == (backend == "landlock")


@each_sandbox
def test_keys_reach_neither_history_nor_files(world, backend):
    use(backend, world.setenv)
    keys = ["sk-scripted-0123456789", "tracker-0a1b2c3d4e5f", "sk-stored-0a1b2c3d4e5f"]
    home, hidden = world.home, "[redacted:DEEPSEEK_API_KEY]"
    (home / "dsh").mkdir()
    (home / "dsh/.credentials.yaml").write_text(f"version: 1\nrefs:\n  X_API_KEY: {keys[2]}\n")
    (home / "dsh/.credentials.yaml").chmod(0o600)
    world.write({".env": f"KEY={keys[0]}\nPORT=80\n"})
    (world.project / "settings").symlink_to(home / "config.toml")
    said = play(
        world,
        [
            Read("/proc/self/environ"),
            call("grep", pattern="sk-", path="/proc/self/environ"),
            Read("settings"),
            Read(f"{home}/dsh/.credentials.yaml"),
            Edit("settings", "TOKEN = 1", "x"),
            call("grep", pattern="[-]0a1b", path=str(home), include="*.{toml,yaml}"),
            Bash(f"cat settings {home}/dsh/.cred* 2>&- | wc -c; env | grep -c DEEPSEEK_API"),
            Read(".env"),
            Write(".env.copy", f"KEY={hidden}\nPORT=81\n"),
            Edit(".env", "PORT=80", "PORT=[redacted:X_API_KEY]"),
            Bash(f"echo 'KEY={hidden}' > .env"),
            Edit(".env", "PORT=80", "PORT=81 # [redacted]"),
            Grep("KEY"),
        ],
        settings=f'[agents.opencode.env]\nTRACKER_TOKEN = "{keys[1]}"\n',
    )
    assert all("closed to agents" in text for text in said[:5])
    assert said[5].startswith("No matches") and said[6].startswith("0\n0")
    assert hidden in said[7] and all("stands for a key" in text for text in said[8:11])
    assert world.read(".env") == f"KEY={keys[0]}\nPORT=81 # [redacted]\n"
    world.restart()
    kept = [path for name in ("*.db*", "dsh/sessions/**/*.*") for path in home.glob(name)]
    seen = str([world.requests[-1].body, world.events, *map(Path.read_bytes, kept)])
    assert [key for key in keys if key in seen] == []


def test_the_prefix_holds_across_folders_and_midnight(world):
    """The zones are 26 hours apart, so moving between them always changes the date."""
    world.setenv(TZ="WEST+12")
    world.serve([Say("One."), Say("Two."), Say("Three.")])
    first = world.run()
    world.restart()
    world.setenv(TZ="EAST-14")
    world.run("Again.", resume=first.session_id)
    world.restart()
    world.project = world.folder / "harbour"
    world.project.mkdir()
    world.run()
    before, after, elsewhere = world.requests
    assert after.extends(before) and len(set(re.findall(r"date (\S+);", after.text))) == 2
    assert (elsewhere.system, elsewhere.tools) == (before.system, before.tools)


@pytest.mark.parametrize(("given", "seconds"), [(30, 30), (600, 600), (1000, 1), (120_000, 120)])
def test_a_small_timeout_is_in_seconds(given, seconds):
    assert bash.Args("true", given).seconds == seconds
