"""Background jobs: collecting their output, and not leaving one behind unawares."""

import asyncio
import re
import time
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from outrider.base.phrases import short, some
from outrider.core import events
from outrider.core.agent import Agent, State
from outrider.core.edits import refuse_placeholders
from outrider.core.feature import Feature, RunTool
from outrider.core.session import Session
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.features.tools.bash import sandbox_hint, shown
from outrider.workspace.redact import redact
from outrider.workspace.shell.jobs import Job

PATIENCE = 30  # seconds to wait for a job, where the model has not said how long
ECHO = 3  # seconds to wait for a program to react to what was typed
_WANTS_TERMINAL = re.compile(
    r"(?i)not (?:a|to a|from a) (?:tty|terminal)|no tty|a terminal is required|EOFError: EOF when"
    r"|inappropriate ioctl|/dev/tty: No such device"
)
DESCRIPTION = description(__file__)


class Args(msgspec.Struct):
    id: str | int | None = None
    wait: Annotated[float, msgspec.Meta(ge=0, le=3600)] | None = None
    kill: bool = False
    input: str = ""
    keys: list[str] = []


class ShellUse(State):
    """What the lead would miss if its session were opened again."""

    key = "shell"
    inherited = True
    used: bool = False
    jobs: list[str] = []  # noqa: RUF012  a struct copies an empty default


class JobTool(Feature):
    only_reminds = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._mentioned: set[tuple[str, str]] = set()
        self._first_turn = True

    async def turn_started(self, agent: Agent) -> None:
        first, self._first_turn = self._first_turn, False
        if first and (before := agent.state(ShellUse)).used:
            jobs = some((f"`{short(command)}`" for command in before.jobs), 3)
            text = "The shell and jobs are new: variables and `cd` from before are gone"
            text += f", and so is {jobs}." if jobs else "."
            agent.tell(text, topic=f"shell:{time.time()}")  # under a topic it precedes the task
            agent.emit(events.Notice(text=text))
            agent.save(ShellUse())

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        result, agent = await run(), call.agent
        if agent.is_lead and call.tool.name in ("bash", "job"):
            now = ShellUse(True, [redact(job.command) for job in agent.terminal.jobs.running()])
            if now != agent.state(ShellUse):
                agent.save(now)
        if result.ran and "job" in agent.tools and _WANTS_TERMINAL.search(result.text[-1000:]):
            result.add("[If it needs a terminal, repeat with tty: true, and type with job.]")
        return result

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        yield Tool("job", DESCRIPTION, Args, self._job, hint=None, groups=("bash",))

    async def _job(self, call: Call, args: Args) -> str:
        jobs = call.agent.terminal.jobs
        if args.id is None:
            return "\n".join(f"{j.id}: {j.command}" for j in jobs.running()) or "No job is running."
        id = f"job{str(args.id).removeprefix('job')}"
        if args.input or args.keys:
            refuse_placeholders(args.input)
            async with self.session.changes.writing():
                await jobs.type(id, args.input, args.keys)
                job = await (jobs.wait(id, args.wait) if args.wait else jobs.settle(id, ECHO))
            return await self._report(call.agent, job)
        if args.kill:
            job = await jobs.kill(id)
        elif args.wait is None:
            job = await jobs.settle(id, PATIENCE)
        else:
            job = await jobs.wait(id, args.wait)
        waits = "" if job.exit_code is not None or args.wait else " To await its end, give wait."
        return await self._report(call.agent, job) + waits

    async def _report(self, agent: Agent, job: Job) -> str:
        jobs = agent.terminal.jobs
        running = job in jobs.running()
        state = "is running" if running else f"ended, exit code {job.exit_code}"
        output = await jobs.new_output(job.id)
        text = await shown(output, job.command, agent.page_chars, failed=job.exit_code != 0)
        text = (running and jobs.screen(job.id)) or text
        hint = sandbox_hint(agent, text, failed=bool(job.exit_code))
        return "\n".join(filter(None, [text or "No new output.", hint, f"[job {job.id} {state}]"]))

    async def before_finish(self, agent: Agent) -> str | None:
        """The lead's jobs outlive its turn. A child's end with it, so it hears of them first."""
        jobs = agent.terminal.jobs
        pending = [job for job in jobs.running() if (agent.id, job.id) not in self._mentioned]
        if agent.is_lead or not pending:
            return None
        self._mentioned.update((agent.id, job.id) for job in pending)
        await asyncio.gather(*(jobs.wait(job.id, PATIENCE) for job in pending))
        reports = redact("\n".join([await self._report(agent, job) for job in pending]))
        return (
            f"You left background jobs:\n{reports}\nAny still running are killed when you finish."
        )
