import asyncio
import os
import select
import subprocess
import sys
from subprocess import PIPE, STDOUT

import pytest
from confinement import git, repository

from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.sandbox.process import spawn

PERMISSIONS = pytest.mark.parametrize("permission", ["workspace-write", "full-access"])


@pytest.fixture
def start(sandbox, workspace, tmp_path):
    async def start(script, policy="workspace-write", env=None, **options):
        if isinstance(policy, str):
            policy = Policy(policy, workspace)
        return await spawn(
            ["bash", "-c", script],
            policy,
            cwd=policy.workspace,
            env={**os.environ, **(env or {})},
            scratch=tmp_path / "scratch",
            stdout=PIPE,
            stderr=STDOUT,
            **options,
        )

    return start


@pytest.fixture
def run(start):
    async def run(*arguments, **options):
        process = await start(*arguments, **options)
        output = await process.stdout.read()
        return await process.wait(), output.decode()

    return run


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def daemons(sleeper):
    """Starts a child and a daemon that ignores polite signals; prints a line once both run."""
    daemon = f"""(setsid bash -c 'trap "" TERM HUP; echo; exec {sleeper} >&- 2>&-' &)"""
    return f"{sleeper} & {daemon} | head -1;"


async def test_read_only_leaves_the_tree_alone(run, workspace):
    repository(workspace)
    before, mode = tree(workspace), (workspace / "a.txt").stat().st_mode
    attempts = [
        "printf hi > memo.txt",
        "echo >> a.txt",
        "mv a.txt b.txt",
        "rm a.txt",
        "mkdir d",
        "ln -s a.txt l",
        'ln a.txt "$TMPDIR/l"',
        f"""{sys.executable} -c 'import os; os.truncate("a.txt", 0)'""",
        "chmod 777 a.txt",
        "touch -d 2001-01-01 a.txt",
        'ln -s "$PWD/a.txt" "$TMPDIR/s"; chmod 777 "$TMPDIR/s"',
        f"""{sys.executable} -c 'import os; os.fchmod(os.open("a.txt", 0), 0o777)'""",
    ]
    _, output = await run("".join(f"{a} && echo WROTE\n" for a in attempts), "read-only")
    assert "WROTE" not in output
    assert (tree(workspace), (workspace / "a.txt").stat().st_mode) == (before, mode)
    assert await run("git status -s && git log -1 --format=%s", "read-only") == (0, "first\n")


async def test_read_only_has_scratch_devices_and_granted_folders(run, workspace, tmp_path):
    plans = workspace / ".outrider/plans"
    python = "import os, multiprocessing; os.openpty(); multiprocessing.Lock()"
    script = f"""set -e; echo a > "$TMPDIR/a"; echo b > .outrider/plans/b
    echo > /dev/null; echo ok > /dev/stderr; {sys.executable} -c '{python}'"""
    assert await run(script, Policy("read-only", workspace, (plans,))) == (0, "ok\n")
    assert (tmp_path / "scratch/a").read_text() + (plans / "b").read_text() == "a\nb\n"


async def test_modes_and_times_change_in_the_open_folders_only(run, workspace, tmp_path):
    repository(workspace)
    (tmp_path / "outside").touch(0o644)
    script = """set -e; cp -a "$PWD" "$TMPDIR/copy"; git clone -q . "$TMPDIR/clone"; cd "$TMPDIR"
    ln -s ../outside link; touch -h link; tar cf t.tar copy link; mkdir x; tar xf t.tar -C x
    echo 'echo ran' > s; chmod +x s; touch s; ./s; ! chmod 600 ../outside missing 2>/dev/null"""
    assert await run(script, "read-only") == (0, "ran\n")
    assert (await run("chmod 700 a.txt; chmod 600 ../outside"))[0] != 0
    modes = [path.stat().st_mode & 0o777 for path in (workspace / "a.txt", tmp_path / "outside")]
    assert modes == [0o700, 0o644]


async def test_files_that_hold_keys_cannot_be_read(run, workspace, tmp_path):
    (tmp_path / "home/dsh").mkdir(parents=True)
    (tmp_path / "home/dsh/.credentials.yaml").write_text("refs:\n  KEY: hidden\n")
    (tmp_path / "home/config.toml").write_text('mcp.a.env.KEY = "hidden"')
    (tmp_path / "home/note").write_text("open\n")
    script = """exec 2>/dev/null; ln ../home/config.toml l; cat l ../home/dsh/.cred* ../home/*
    echo new > "$TMPDIR/a"; mv "$TMPDIR/a" a; cat a; cat <(echo piped) /dev/null"""
    assert await run(script) == (0, "open\nnew\npiped\n")


async def test_a_subfolder_can_commit_once_the_repository_is_granted(run, workspace):
    repository(workspace)
    (workspace / "part").mkdir()
    script = "echo b > b.txt && git add b.txt && git commit -qm second"
    assert (await run(script, Policy("workspace-write", workspace / "part")))[0] != 0
    granted = Policy("workspace-write", workspace / "part", (workspace / ".git",))
    assert await run(script, granted) == (0, "")
    assert not granted.allows_write(workspace / ".git/hooks/pre-commit")


async def test_workspace_write_stops_at_the_workspace(run, workspace, tmp_path):
    (tmp_path / "outside").write_text("visible")
    _, output = await run(
        """exec 2>/dev/null; echo a > "$TMPDIR/a"; mkdir d; mv "$TMPDIR/a" d/a; cat ../outside
        ln -s ../outside link; echo x > link; echo x > ../new"""
    )
    assert output == (tmp_path / "outside").read_text() == "visible"
    assert (workspace / "d/a").exists()
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
async def test_git_and_project_settings_stay_read_only(run, workspace):
    repository(workspace)
    (workspace / ".outrider").mkdir()
    for script in ("git config a.b c", "touch .git/hooks/x", "mv .git g", "touch .outrider/x"):
        assert (await run(script))[0] != 0, script
    assert await run("echo b > a.txt && git commit -qam second") == (0, "")


async def test_commit_in_a_linked_worktree(run, workspace, tmp_path):
    repository(workspace)
    git(workspace, "worktree", "add", "-q", tmp_path / "linked")
    policy = Policy("workspace-write", tmp_path / "linked")
    code, output = await run("echo b > b.txt && git add . && git commit -qm second", policy)
    assert code == 0, output
    assert git(workspace, "log", "-1", "--format=%s", "linked") == "second\n"
    assert (await run("git config a.b c", policy))[0] != 0


async def test_our_home_inside_the_workspace_stays_closed(run, workspace, monkeypatch):
    home = workspace / "state/outrider"
    monkeypatch.setenv("OUTRIDER_HOME", str(home))
    (workspace / "src").mkdir()
    await run("touch state/outrider/config.toml src/a; mv state moved", cache=home / "cache")
    assert not (home / "config.toml").exists()
    assert home.exists()
    assert (workspace / "src/a").exists()
    assert await run('mkdir "$UV_CACHE_DIR"', cache=home / "cache") == (0, "")


async def test_only_writers_get_the_shared_cache(run, tmp_path):
    script, cache = 'mkdir "$PIP_CACHE_DIR"', tmp_path / "cache"
    assert await run(script, "read-only", cache=cache) == (0, "")
    assert not (cache / "pip").exists()
    assert await run(script, cache=cache) == (0, "")
    assert (cache / "pip").exists()


async def test_our_environment_cannot_be_read(run):
    code, output = await run(f"wc -c < /proc/{os.getpid()}/environ")
    assert code != 0, output


async def test_loader_variables_reach_only_the_confined_program(run):
    _, output = await run("exit", env={"LD_PRELOAD": "/missing.so"})
    assert output.count("/missing.so") == 1


async def test_streams_exit_code_and_signals(start, run):
    process = await start("cat; exit 7", stdin=PIPE)
    process.stdin.write(b"hello")
    await process.stdin.drain()
    process.stdin.close()
    assert (await process.stdout.read(), await process.wait()) == (b"hello", 7)
    assert await run("yes | head -1; kill -TERM $$") == (143, "y\n")


async def test_missing_program(workspace):
    with pytest.raises(FileNotFoundError, match="no-such-program"):
        policy = Policy("full-access", workspace)
        await spawn(["no-such-program"], policy, cwd=workspace, env={}, scratch=None)


@PERMISSIONS
@pytest.mark.parametrize("ending", ["kill", "exit"])
async def test_no_daemon_survives(start, sleeper, permission, ending):
    process = await start(daemons(sleeper) + "read", permission, stdin=PIPE)
    await process.stdout.readline()
    assert sleeper.processes()
    if ending == "kill":
        await process.kill()
    else:
        process.stdin.close()
        await process.wait()
    assert sleeper.processes() == []


async def test_kill_does_not_wait_for_unread_output(start):
    process = await start("yes", limit=16)
    await process.stdout.readline()
    await asyncio.wait_for(process.kill(), 60)
    assert await process.wait() == 137


# It spawns from a thread that then ends, which must not count as the owner's death.
OWNER = """
import asyncio, os, sys, threading
from pathlib import Path
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.sandbox.process import spawn
kept = []
async def start():
    policy = Policy(sys.argv[1], Path.cwd())
    kept.append(await spawn(["bash", "-c", sys.argv[2]], policy, cwd=Path.cwd(), env=os.environ,
                            scratch=None, stdin=None, stdout=None))
thread = threading.Thread(target=asyncio.run, args=[start()])
thread.start()
thread.join()
print(kept[0].pid, flush=True)
threading.Event().wait()
"""


@PERMISSIONS
def test_no_orphan_after_kill_9_of_the_owner(sandbox, workspace, sleeper, permission):
    command = [sys.executable, "-c", OWNER, permission, f"read; {daemons(sleeper)} wait"]
    with subprocess.Popen(command, cwd=workspace, stdin=PIPE, stdout=PIPE, bufsize=0) as owner:
        try:
            supervisor = os.pidfd_open(int(owner.stdout.readline()))
            owner.stdin.write(b"\n")
            assert owner.stdout.readline() == b"\n"
            assert len(sleeper.processes()) >= 4
        finally:
            owner.kill()
    assert select.select([supervisor], [], [], 60)[0]
    os.close(supervisor)
    assert sleeper.processes() == []
