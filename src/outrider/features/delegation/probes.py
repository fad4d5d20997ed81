"""Questions about an agent: does it start, which models has it, does a model answer?

Each uses a process of its own and ends it. Models are listed over ACP, which works for every
agent and, unlike `opencode models`, starts no background service.
"""

import hashlib
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from outrider.config.schema import AgentSettings
from outrider.features.delegation.agent import workroom
from outrider.features.delegation.launch import require_directory
from outrider.features.delegation.outcome import DelegationFailure, Failed, RunOutcome
from outrider.features.delegation.pool import Delegates
from outrider.features.delegation.run import Run

_PATIENCE = 120  # seconds; someone is waiting for the answer


@dataclass(frozen=True)
class Health:
    version: str | None = None  # such as "OpenCode 2.2.5"
    model: str | None = None  # the one that a task would use
    models: tuple[str, ...] = ()
    failure: DelegationFailure | None = None


async def health(name: str, settings: AgentSettings, cwd: Path = Path()) -> Health:
    """Do everything short of sending a task, so it costs nothing. Refreshes `cached_models`."""
    try:
        if settings.directory:
            require_directory(name, settings, cwd)
        settings = _for_probing(settings)
        async with Delegates() as delegates, delegates.lease(name, settings) as agent:
            run = Run(agent, settings)
            outcome = await run.perform(None, workroom())
    except Failed as failed:
        return Health(failure=failed.failure)
    if run.models:
        with suppress(OSError):
            _cache(name, settings).write_bytes(msgspec.json.encode(run.models))
    return Health(agent.version, outcome.model, tuple(run.models), outcome.failure)


def cached_models(name: str, settings: AgentSettings) -> tuple[str, ...] | None:
    """The models found by the last `health` with this command and environment, if any."""
    try:
        return msgspec.json.decode(_cache(name, settings).read_bytes(), type=tuple[str, ...])
    except (OSError, ValueError):
        return None


async def try_model(name: str, settings: AgentSettings) -> RunOutcome:
    """Spend one short task, in an empty folder, on the configured model."""
    settings = _for_probing(settings)
    with tempfile.TemporaryDirectory(prefix="outrider-probe-") as folder:
        async with Delegates() as delegates:
            return await delegates.run(name, settings, "Reply with the word OK.", Path(folder))


def _for_probing(settings: AgentSettings) -> AgentSettings:
    deadline = min(settings.deadline, _PATIENCE)
    return msgspec.structs.replace(settings, permission="ask", directory=None, deadline=deadline)


def _cache(name: str, settings: AgentSettings) -> Path:
    key = hashlib.sha256(ascii((name, settings.command, settings.env)).encode()).hexdigest()
    return workroom() / f"models-{key[:16]}.json"
