"""A task's files in a folder of their own: laid out, diffed and scored, all in the sandbox."""

import asyncio
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from outrider.base.errors import OutriderError
from outrider.bench.arms import environment
from outrider.bench.swebench import InstanceRun
from outrider.bench.tasks import Task
from outrider.workspace.sandbox.environment import without_secrets
from outrider.workspace.sandbox.policy import Policy
from outrider.workspace.sandbox.process import spawn

_SETUP_TIMEOUT_S = 3600
_POLL_S = 0.2
_MAX_BYTES = 20_000_000  # of a patch, and of the end of a log
_COMMIT = "-c user.name=bench -c user.email=bench@example.invalid commit -q --allow-empty -m Start"
_LITTER = ("__pycache__/", ".pytest_cache/", ".outrider/", ".omo/", ".sisyphus/", ".opencode/")


class Abandoned(Exception):
    """The run was interrupted."""


def tail(path: Path, size: int = _MAX_BYTES) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read().decode(errors="replace")


class TaskFolder:
    """The agent may write `work`, `env` and `home`. The rest of `root` is the bench's."""

    def __init__(self, task: Task, root: Path, stopped: Callable[[], bool]) -> None:
        self.task, self.root, self._stopped = task, root, stopped
        self.work, self.env, self.home = root / "work", root / "env", root / "home"
        self.path = [self.env / "bin"]
        for folder in (self.work, self.env, self.home):
            folder.mkdir(parents=True)

    async def run(
        self,
        argv: Sequence[str],
        policy: Policy,
        env: dict[str, str],
        log: Path,
        timeout: float,
        give_up: Callable[[], bool] = lambda: False,
    ) -> int | None:
        """The exit code, or None if it had to be ended. Nothing that it started outlives it."""
        with log.open("wb") as output:
            process = await spawn(
                argv,
                policy,
                cwd=self.work,
                env=env | {"PWD": str(self.work)},
                scratch=self.home / "tmp",
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        loop, ended = asyncio.get_running_loop(), asyncio.create_task(process.wait())
        deadline = loop.time() + timeout
        try:
            while not ended.done() and loop.time() < deadline and not give_up():
                if self._stopped():
                    raise Abandoned
                await asyncio.wait([ended], timeout=_POLL_S)
            return ended.result() if ended.done() else None
        finally:
            await process.kill()

    async def lay_out(self) -> None:
        """Check out the task and run its setup."""
        task = self.task
        self._write({name: text.encode() for name, text in task.files.items()})
        await self._step("git init", "git init -q -b main")
        if task.repository:
            # Only this commit's own history comes along: later commits may hold the solution.
            source = shlex.join([task.repository, f"{task.revision}:refs/bench/start"])
            await self._step("git fetch", f"git fetch -q --no-write-fetch-head -- {source}", True)
            await self._step("git checkout", "git checkout -q -B main refs/bench/start")
        else:
            await self._step("git commit", f"git add -A && git {_COMMIT}")
        if task.python:
            await self._step("venv", shlex.join([task.python, "-m", "venv", str(self.env)]), True)
        if task.setup:
            await self._step("setup", task.setup, True)

    async def remember(self) -> None:
        """Record the files as they are, in a repository that the agent cannot touch."""
        await self._step(
            "Recording the files",
            "git clone -q --bare --no-hardlinks . ../start.git && mkdir -p ../start.git/info && "
            f"printf '%s\\n' {shlex.join(_LITTER)} > ../start.git/info/exclude && "
            "export GIT_DIR=../start.git GIT_WORK_TREE=. && "
            f"git read-tree HEAD && git add -A && git {_COMMIT}",
        )

    async def changes(self) -> bytes | None:
        """What changed since `remember`, as a patch. None if it is too large to be an answer."""
        await self._step(
            "git diff",
            "export GIT_DIR=../start.git GIT_WORK_TREE=.; git add -A --ignore-errors; "
            "git diff --cached --binary --no-renames HEAD > ../changes.patch",
        )
        patch = self.root / "changes.patch"
        return patch.read_bytes() if patch.stat().st_size <= _MAX_BYTES else None

    async def score(self, patch: bytes, timeout: float) -> tuple[bool, str]:
        """In a new workspace: add the tests and the unprotected changes, then run the check."""
        task, log = self.task, self.root / "check.log"
        await self.lay_out()
        self._write(task.hidden)
        if task.test_patch:
            (self.root / "tests.patch").write_bytes(task.test_patch.encode())
            await self._step("The test patch", "git apply ../tests.patch")
        if patch:
            (self.root / "agent.patch").write_bytes(patch)
            excluded = [f"--exclude={pattern}" for pattern in task.protect]
            try:
                await self._step(
                    "git apply", shlex.join(["git", "apply", *excluded, "../agent.patch"])
                )
            except OutriderError as error:
                return False, str(error)
        policy = Policy("workspace-write", self.work, (self.env, self.home), network=None)
        env = environment(self.home, self.path)
        code = await self.run(["bash", "-c", task.check], policy, env, log, timeout)
        output = tail(log)
        if code is None:
            return False, f"{output}\nThe check was ended after {timeout:g} s."
        if task.swebench:
            objections = await self._grade(InstanceRun(task.swebench, str(self.work), output, code))
        elif task.must_pass:
            lines = output.splitlines()
            objections = [
                f"Did not pass: {n}" for n in task.must_pass if f"PASSED {n}" not in lines
            ]
        else:
            return code == 0, output
        return not objections, "\n".join([output, *objections])

    async def _grade(self, ran: InstanceRun) -> list[str]:
        question, answer = self.root / "ran.json", self.root / "objections.json"
        question.write_bytes(msgspec.json.encode(ran))
        # Isolated, so that no module that the patch left in the checkout is imported.
        python = [sys.executable, "-E", "-P", "-X", "utf8", "-m", "outrider.bench.grader"]
        command = shlex.join([*python, str(question), str(answer)])
        await self._step("The SWE-bench grader", f"PYTHON_DOTENV_DISABLED=1 {command}")
        return msgspec.json.decode(answer.read_bytes(), type=list[str])

    def _write(self, files: dict[str, bytes]) -> None:
        for name, data in files.items():
            path = self.work / name
            if not path.resolve().is_relative_to(self.work):
                raise OutriderError(f"A symlink leads {name} out of the repository.")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)

    async def _step(self, what: str, script: str, online: bool = False) -> None:
        """An `online` step gets the user's own settings, for mirrors and private repositories."""
        env = environment(self.home, self.path)
        if online:
            env = without_secrets(os.environ) | {"PATH": env["PATH"], "GIT_TERMINAL_PROMPT": "0"}
            env.pop("VIRTUAL_ENV", None)  # or uv would install into the user's own
        log = self.root / "step.log"
        policy = Policy("workspace-write", self.work, (self.root,), network=None, logins=online)
        if await self.run(["bash", "-c", script], policy, env, log, _SETUP_TIMEOUT_S) != 0:
            said = re.sub(r"://[^/\s]*@", "://", " ".join(tail(log, 2000).split()))
            raise OutriderError(f"{what} failed: {said[-400:] or 'it printed nothing'}")
