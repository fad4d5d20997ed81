"""`outrider delegate`"""

import asyncio
import contextlib
import signal
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from outrider.base.errors import OutriderError, UsageError
from outrider.config.load import load
from outrider.config.schema import AgentSettings, Config
from outrider.core import events
from outrider.core.approvals import decide
from outrider.core.store.history import DELEGATED
from outrider.core.store.store import Store
from outrider.features.delegation import probes
from outrider.features.delegation.outcome import DelegationFailure, PermissionRequest
from outrider.features.delegation.pool import Delegates
from outrider.features.delegation.recorded import Recorded
from outrider.features.delegation.standalone import Standalone
from outrider.runtime.client.prepare import new_session_id, workspace
from outrider.ui.cli.options import HERE, Directory, Json
from outrider.ui.cli.progress import Progress, at_terminal
from outrider.ui.cli.task_text import read_task
from outrider.ui.cli.text import plain, print_json

app = App()
Switch = Annotated[bool, Parameter(show_default=False)]
_Probed = tuple[object, str, DelegationFailure | None]  # as JSON, as text, and what went wrong


@app.default
def delegate(
    task: str | None = None,
    /,
    *,
    agent: str | None = None,
    model: str | None = None,
    permission: Literal["ask", "allow", "reject"] | None = None,
    resume: str | None = None,
    health: Switch = False,
    test_model: Switch = False,
    models: Switch = False,
    json: Json = False,
    directory: Directory = HERE,
) -> int:
    """Hand a task to opencode or another ACP agent. Its answer alone goes to stdout.

    ```
    outrider delegate "Add a test for parse_duration" --permission allow
    outrider delegate "Now cover negative values" --resume 3fa9
    outrider delegate --health
    ```

    The agent runs outside the sandbox. `outrider undo` takes back its changes to the folder.
    Exit codes: 0 done, 1 it failed, 2 wrong usage or settings, 4 over budget, 130 stopped.

    Parameters
    ----------
    task
        What to do. `-` reads it from stdin.
    agent
        A name under `[agents]` in config.toml. The default is opencode.
    model
        The model, as the agent names it.
    permission
        The answer when the agent wants to edit or run a command. The default is ask.
    resume
        Follow up on this earlier delegation; `outrider runs` lists them.
    health
        Start the agent, check its model and refresh the list of models. It costs nothing.
    test_model
        Spend one short request to see whether the model answers.
    models
        List the agent's models, as last seen.
    """
    if [task is not None, health, test_model, models].count(True) != 1:
        raise UsageError("Give a task, or one of --health, --test-model and --models.")
    cwd = workspace(directory)
    changes = {"model": model, "permission": permission}
    if task is not None:
        return _delegate(read_task(task), cwd, agent, changes, resume, json=json)
    name = agent or "opencode"
    settings = _config(cwd, name, changes).agents[name]
    probe = _health if health else _test_model if test_model else _models
    found, text, failure = asyncio.run(probe(name, settings))
    if json and found is not None:
        print_json(found)
    elif not failure:
        print(plain(text))
    if failure:
        kind = UsageError if failure.category == "setup" else OutriderError
        raise kind(f"{failure.category}: {failure.message}")
    return 0


def _config(cwd: Path, name: str, changes: dict[str, Any]) -> Config:
    if name not in (known := load(cwd).agents):
        raise UsageError(
            f"There is no agent {name!r}; there are: {', '.join(known)}. Add [agents.{name}] with "
            "its `command` to config.toml."
        )
    return load(cwd, {"agents": {name: {k: v for k, v in changes.items() if v is not None}}})


def _delegate(
    task: str,
    cwd: Path,
    agent: str | None,
    changes: dict[str, Any],
    resume: str | None,
    *,
    json: bool,
) -> int:
    if not task.strip():
        raise UsageError('The task is empty. Say what to do: outrider delegate "Add a test"')
    session, name, task_id = new_session_id(), agent or "opencode", ""
    with Store() as store:
        if resume is not None:
            earlier = store.history.find(resume)
            if earlier.mode != DELEGATED:
                raise UsageError(f"That is not a delegation: outrider run --resume {earlier.id}")
            session, cwd = earlier.id, workspace(earlier.cwd)
            for first in store.history.agents(session)[:1]:
                name, task_id = first.role, first.id
            if agent not in (None, name):
                raise UsageError(f"That delegation went to {name}. Leave out --agent.")
            model = changes["model"] or store.history.flags(session).get("model")
            changes = changes | {"model": model, "directory": str(cwd)}
        config = _config(cwd, name, changes)
        store.history.save_flags(session, {"model": changes["model"]})
        with Progress() as progress:
            run = Recorded(
                store=store,
                config=config,
                name=name,
                task=task.encode(errors="replace").decode(),
                cwd=cwd,
                session=session,
                task_id=task_id,
                may_write=lambda: config.permission != "read-only",
                on_event=lambda event: (
                    None if isinstance(event, events.TurnEnded) else progress.show(event)
                ),
            )
            standalone = Standalone(run)
            asyncio.run(_perform(standalone, progress))
        result = standalone.result()
    if json:
        print_json(result)
    elif result.answer:
        print(plain(result.answer) if sys.stdout.isatty() else result.answer)
    sys.stdout.flush()
    for warning in result.warnings:
        progress.line(warning, "yellow")
    progress.summary(result)
    return 2 if result.category == "setup" else result.exit_code


async def _perform(standalone: Standalone, progress: Progress) -> None:
    asking = False

    async def ask(request: PermissionRequest) -> bool:
        nonlocal asking
        asking = True  # it blocks the loop, which has only the waiting agent to serve
        try:
            question = request.approval.as_question()
            return bool(decide(progress.ask(question)))
        finally:
            asking = False

    def stop(*_: object) -> None:
        if not work.done() and not work.cancelling():
            work.get_loop().call_soon_threadsafe(work.cancel)
        if asking:
            raise EOFError

    standalone.run.ask = ask if at_terminal() else None
    async with Delegates() as delegates:
        work = asyncio.create_task(standalone.perform(delegates))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, stop)
        with contextlib.suppress(asyncio.CancelledError):
            await work


async def _health(name: str, settings: AgentSettings) -> _Probed:
    found = await probes.health(name, settings)
    model = f"would use {found.model}, one of {len(found.models)}" if found.model else None
    text = f"{found.version or name} starts and {model or 'offers no choice of'} models."
    return found, text, found.failure


async def _test_model(name: str, settings: AgentSettings) -> _Probed:
    tried = await probes.try_model(name, settings)
    text = f"{tried.model or name} answered in {tried.seconds:.1f} s:\n{tried.answer[:200]}"
    return tried, text, tried.failure


async def _models(name: str, settings: AgentSettings) -> _Probed:
    models = probes.cached_models(name, settings)
    if models is None:
        found = await probes.health(name, settings)
        if found.failure and not found.models:  # a wrong model setting must not hide the right ones
            return None, "", found.failure
        models = found.models
    return models, "\n".join(models), None
