import asyncio
import os

import pytest

from outrider.base.errors import ToolError
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.shell.jobs import Jobs


@pytest.fixture
async def jobs():
    jobs = Jobs()
    yield jobs
    await jobs.close()


@pytest.fixture
def start(jobs, sandbox, workspace, tmp_path):
    policy, scratch = Policy("workspace-write", workspace), tmp_path / "scratch"
    return lambda text: jobs.start(text, policy, cwd=workspace, env=os.environ, scratch=scratch)


async def test_output_arrives_once_and_the_job_outlasts_its_ampersand(jobs, start, workspace):
    os.mkfifo(workspace / "gate")
    job = await start("echo one; { cat gate >&2; } & exit 3")
    with await asyncio.to_thread((workspace / "gate").open, "w") as gate:
        assert (await jobs.wait(job.id, 0)).exit_code is None
        assert jobs.running() == [job]
        assert (await jobs.new_output(job.id)).read_text() == "one\n"
        gate.write("two\n")
    assert (await jobs.wait(job.id, 60)).exit_code == 3
    assert (await jobs.new_output(job.id)).read_text() == "two\n"
    assert ((await jobs.new_output(job.id)).read_text(), jobs.running()) == ("", [])
    assert job.output.read_text() == "one\ntwo\n"


async def test_a_server_is_not_waited_for_once_it_has_spoken(jobs, start, sleeper, monkeypatch):
    monkeypatch.setattr("outrider.workspace.shell.jobs.PAUSE", 0.01)
    server = await start(f"echo listening; {sleeper}")
    assert (await jobs.settle(server.id, 3600)).exit_code is None
    assert (await jobs.new_output(server.id)).read_text() == "listening\n"
    assert (await jobs.settle((await start("exit 3")).id, 3600)).exit_code == 3


async def test_kill_and_close(jobs, start, sleeper):
    first, second = await start(str(sleeper)), await start(str(sleeper))
    assert (await jobs.kill(first.id)).exit_code == 137
    assert jobs.running() == [second]
    with pytest.raises(ToolError, match="Jobs started: job1, job2"):
        await jobs.kill("job9")
    await jobs.close()
    assert sleeper.processes() == []
