import asyncio
import os
import tracemalloc
from pathlib import Path

import pytest
from confinement import repository

from outrider.base.errors import ToolError
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.shell import capture
from outrider.workspace.shell.once import run_once
from outrider.workspace.shell.session import Shell


@pytest.fixture
async def shell(sandbox, workspace, tmp_path):
    env = {**os.environ, "DOOMED": "1"}
    shell = Shell(Policy("workspace-write", workspace), workspace, tmp_path / "scratch", env)
    yield shell
    await shell.close()


async def say(shell, command, **options):
    ran = await shell.run(command, timeout=60, **options)
    return ran.exit_code, ran.output.read_text()


async def prepare(shell):
    await say(shell, "mkdir sub; cd sub; export A=$'é \"\\n'; unset DOOMED; f() { echo f; }")


async def assert_prepared(shell, after=""):
    probe = 'echo "${PWD##*/} $A${DOOMED-}"; f'
    assert await say(shell, probe) == (0, 'sub é "\n\nf\n'), after


TROUBLE = [
    ("exit 3", 3, ""),
    ("set -e; false; echo no", 1, ""),
    ("set -euo pipefail", 0, ""),
    ("false; echo $UNSET; yes | head -1", 0, "\ny\n"),
    ("exec echo hi", 0, "hi\n"),
    ("exec >/dev/null 2>&1 <&-", 0, ""),
    ("exec 3>&1 4>&1 9>&1", 0, ""),
    ("if then", 2, None),
    ('echo "open', 2, None),
    ("echo $(", 2, None),
    ("echo ${UNSET:?}", 127, None),
    ("echo $((1/0))", 1, None),
    ("cat <<'E'\n$a 'b\nE", 0, "$a 'b\n"),
    ("cat <<E\nunfinished", 0, None),
    ("cat; read line", 1, ""),
    ("break", 0, ""),
    ("continue", 0, ""),
    ("", 0, ""),
    ("# comment", 0, ""),
    ("--help", 127, None),
    ("echo 1; echo 2 >&2; echo 3 >/dev/stdout; printf 4", 0, "1\n2\n3\n4"),
    ("trap 'echo bye' EXIT; exit 4", 4, "bye\n"),
    ("trap 'echo err' ERR; true", 0, ""),
    ("set -e; trap - ERR; trap 'echo bye' EXIT; false", 1, "bye\n"),
    ("kill -9 $$", 137, ""),
    ("IFS=x; printf() { :; }; read() { :; }; unset -f read", 0, ""),
    (f": {'x' * 200_000}", 0, ""),
]


async def test_state_survives_trouble(shell):
    await prepare(shell)
    for command, code, output in TROUBLE:
        got = await say(shell, command)
        assert got == (code, got[1] if output is None else output), command[:80]
        await assert_prepared(shell, command[:80])


@pytest.mark.parametrize("ending", ["exit 1", "set -e; false"])
async def test_exit_keeps_what_the_same_command_set(shell, workspace, ending):
    ran = await shell.run(f"mkdir d; cd d; export B=2; {ending}", timeout=60)
    assert (ran.restarted, ran.cwd) == (True, workspace / "d")
    assert await say(shell, "echo $B") == (0, "2\n")


async def test_tracing_shows_only_the_command(shell):
    await say(shell, "set -x")
    assert await say(shell, "echo hi") == (0, "++ echo hi\nhi\n")


async def test_time_out(shell, sleeper):
    await prepare(shell)
    ran = await shell.run(f"trap '' TERM; setsid {sleeper} & while :; do :; done", timeout=0.1)
    assert (ran.exit_code, ran.timed_out, ran.restarted) == (None, True, True)
    assert sleeper.processes() == []
    await assert_prepared(shell)


@pytest.mark.parametrize("how", ["cancel", "close"])
async def test_interruption(shell, sleeper, workspace, how):
    await prepare(shell)
    os.mkfifo(workspace / "started")
    task = asyncio.create_task(shell.run(f"{sleeper} & echo > ../started; wait", timeout=60))
    await asyncio.to_thread((workspace / "started").read_text)
    if how == "cancel":
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    else:
        await shell.close()
        assert (await task).exit_code == 137
    assert sleeper.processes() == []
    await assert_prepared(shell)


async def test_background_process_lives_until_close(shell, sleeper):
    assert await say(shell, f"{sleeper} & echo started") == (0, "started\n")
    assert await say(shell, "kill -0 $!") == (0, "")
    await shell.close()
    assert sleeper.processes() == []


async def test_pagers_editors_and_prompts_do_not_wait(shell, workspace):
    repository(workspace)
    assert await say(shell, "git -p log --format=%s") == (0, "first\n")
    assert (await say(shell, "git commit --allow-empty"))[0] == 1
    assert (await say(shell, "read password </dev/tty"))[0] == 1


async def test_workdir_is_for_one_command(shell, workspace):
    (workspace / "d").mkdir()
    assert await say(shell, "pwd", workdir=Path("d")) == (0, f"{workspace}/d\n")
    assert await say(shell, "pwd") == (0, f"{workspace}\n")
    await say(shell, "cd d; rmdir ../d")
    await shell.exported()
    with pytest.raises(ToolError, match=f"Not run: .*/d, no longer exists.* now in {workspace}\\."):
        await say(shell, "touch ran")
    assert not (workspace / "ran").exists()
    assert await say(shell, "pwd") == (0, f"{workspace}\n")
    with pytest.raises(ToolError, match="not a directory"):
        await say(shell, "pwd", workdir=Path("d"))
    with pytest.raises(ToolError, match="NUL"):
        await say(shell, "echo \0")


async def test_concurrent_commands_take_turns(shell):
    results = await asyncio.gather(shell.start(), *(say(shell, "echo $((++n))") for _ in range(9)))
    assert results[1:] == [(0, f"{n}\n") for n in range(1, 10)]


async def test_large_binary_output_stays_out_of_memory(shell):
    await shell.start()
    tracemalloc.start()
    ran = await shell.run(r"printf '\xff'; head -c 40000000 /dev/zero", timeout=120)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ran.size == ran.output.stat().st_size == 40_000_001
    assert peak < 5_000_000
    ran.output.unlink()


async def test_endless_output_is_stopped(shell, monkeypatch):
    monkeypatch.setattr(capture, "MAX_OUTPUT", 2**20)
    ran = await shell.run("yes", timeout=120)
    assert (ran.exit_code, ran.timed_out) == (None, False)
    assert ran.output.read_text().endswith("passed the limit of 1 MiB.]\n")
    assert await say(shell, "echo next") == (0, "next\n")


async def test_output_file_cannot_be_redirected_or_lost(shell, tmp_path):
    (tmp_path / "outside").write_text("kept")
    command = 'for f in "$TMPDIR"/out-*; do ln -sf ../outside "$f"; done; echo hi'
    assert await say(shell, command) == (0, "hi\n")
    assert await say(shell, 'echo a; rm -rf "$TMPDIR"/*; echo b') == (0, "a\nb\n")
    assert (tmp_path / "outside").read_text() == "kept"


async def test_run_once_with_the_shells_variables(shell, workspace, tmp_path, sleeper):
    await prepare(shell)
    env = await shell.exported()
    assert "DOOMED" not in env
    assert env.get("UV_CACHE_DIR") == os.environ.get("UV_CACHE_DIR")
    command = f"""{sleeper} & trap 'echo end' EXIT; printf %s "$A"; exit 5"""
    scratch = tmp_path / "scratch"
    ran = await run_once(command, shell.policy, cwd=workspace, env=env, scratch=scratch, timeout=60)
    assert (ran.exit_code, ran.output.read_text(), ran.restarted) == (5, 'é "\nend\n', False)
    assert sleeper.processes() == []
