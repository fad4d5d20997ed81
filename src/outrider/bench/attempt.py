"""One attempt: an arm works on a task behind the meter, then its changes are scored."""

import asyncio
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from outrider.base.errors import OutriderError
from outrider.base.rights import Permission
from outrider.bench.arms import Arm, Site, prepare
from outrider.bench.experiment import Conditions
from outrider.bench.meter import MeteringProxy
from outrider.bench.results import UNCHANGED, Attempt
from outrider.bench.tasks import Task
from outrider.bench.workspace import Abandoned, TaskFolder, tail
from outrider.workspace.sandbox.policy import Policy

_LOG_BYTES = 200_000


@dataclass(frozen=True)
class Assignment:
    """Self-contained and free of keys, so that it can travel to another machine."""

    name: str
    arm: Arm
    task: Task
    repeat: int
    version: str
    conditions: Conditions
    programs: Path

    def blank(self) -> Attempt:
        return Attempt(self.name, self.task.id, self.repeat, self.version)


@dataclass
class Attempted:
    attempt: Attempt
    log: str = ""
    patch: bytes = b""


def perform(job: Assignment, stopped: Callable[[], bool]) -> Attempted:
    outcome, meter = Attempted(job.blank()), MeteringProxy(job.conditions)
    attempt = outcome.attempt
    with meter, tempfile.TemporaryDirectory(prefix="bench-", ignore_cleanup_errors=True) as root:
        try:
            asyncio.run(_perform(job, Path(root).resolve(), meter, outcome, stopped))
        except Abandoned:
            attempt.note = "interrupted"
        except (OutriderError, OSError) as error:
            attempt.note = str(error)
    attempt.steps = meter.steps()
    attempt.cost_usd = sum(step.cost_usd for step in attempt.steps)
    attempt.note, outcome.log = (
        meter.redact(text.encode()).decode() for text in (attempt.note, outcome.log)
    )
    outcome.patch = meter.redact(outcome.patch)
    return outcome


async def _perform(
    job: Assignment,
    root: Path,
    meter: MeteringProxy,
    outcome: Attempted,
    stopped: Callable[[], bool],
) -> None:
    attempt, limits, log = outcome.attempt, job.conditions, root / "arm.log"
    space = TaskFolder(job.task, root / "agent", stopped)
    await space.lay_out()
    await space.remember()

    prompt = job.task.prompt
    if prompt[0] in "-/@":  # some arm would take it for an option, a command or a file
        prompt = f"Task:\n{prompt}"
    programs = job.programs.expanduser()
    site = Site(space.home, meter.url, prompt, programs, meter.key, limits.providers, limits.prices)
    argv, env = prepare(job.arm, site, space.path)
    # Sandboxes do not nest, so an arm with its own runs under that one alone.
    permission: Permission = "full-access" if job.arm.sandboxes_itself else "workspace-write"
    policy = Policy(permission, space.work, (space.env, space.home), network=None)
    started = time.monotonic()
    code = await space.run(argv, policy, env, log, limits.timeout, lambda: meter.exhausted)
    attempt.wall_s, outcome.log = time.monotonic() - started, tail(log, _LOG_BYTES)
    outcome.log += "".join(f"\nRefused by the meter: {stray}" for stray in sorted(meter.strays))

    patch = await space.changes()
    outcome.patch = patch or b""
    if meter.exhausted:
        attempt.note = "out of budget"
    elif meter.failure:
        raise OutriderError(meter.failure)
    elif code is None:
        attempt.note = "out of time"
    elif code and patch == b"" and not meter.steps():
        said = " ".join(outcome.log.split())[-300:]
        raise OutriderError(f"The arm exited with {code} before it did anything: {said}")
    elif code:
        attempt.note = f"exit code {code}"
    if patch is None:
        attempt.passed, attempt.note = False, "its changes are too large to score"
        return
    judge = TaskFolder(job.task, root / "score", stopped)
    attempt.passed, output = await judge.score(patch, limits.check_timeout)
    if attempt.passed and not patch:
        attempt.note = UNCHANGED
    outcome.log += f"\n\n$ {job.task.check}\n{output[-_LOG_BYTES:]}\n"
