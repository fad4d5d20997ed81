"""The experiment file: arms, tasks and limits."""

import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from outrider.base.errors import UsageError
from outrider.bench.arms import DEFAULT_MODEL, LAUNCHERS, Arm, ModelServer
from outrider.bench.tasks import Source, Task
from outrider.config import keys
from outrider.config.schema import ModelName, Price, Seconds, Table
from outrider.core.models.route import DEEPSEEK, Route

_ARM_NAME = re.compile(r"[A-Za-z0-9][\w.+-]{0,39}")  # it names files too
_MAX_PROMPT_BYTES = 100_000  # a prompt travels as one command-line argument
_Budget = Annotated[float, Meta(gt=0, le=10**6)]


class Conditions(Table, frozen=True):
    """What every attempt runs under."""

    attempt_budget_usd: _Budget = 0.5
    timeout: Seconds = 900
    check_timeout: Seconds = 600
    providers: dict[str, ModelServer] = field(default_factory=dict)
    prices: dict[ModelName, Price] = field(default_factory=dict)


class _File(Conditions, frozen=True, kw_only=True):
    arms: Annotated[dict[str, Arm], Meta(min_length=1)]
    tasks: Annotated[list[Source], Meta(min_length=1)]
    model: ModelName = DEFAULT_MODEL
    repeats: Annotated[int, Meta(ge=1, le=100)] = 3
    budget_usd: _Budget = 10
    margin: Annotated[float, Meta(gt=0, lt=1)] = 0.05
    seed: Annotated[int, Meta(ge=0)] = 0


@dataclass(frozen=True)
class Experiment:
    name: str
    arms: dict[str, Arm]  # the first is the baseline
    tasks: list[Task]
    conditions: Conditions
    repeats: int
    budget_usd: float
    margin: float
    seed: int


def load(path: Path) -> Experiment:
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for source in data["tasks"] if isinstance(data.get("tasks"), list) else []:
            if isinstance(source, dict):
                source["kind"] = str(source.get("kind", "own")).lower()
        file = msgspec.convert(data, _File)
        folder = path.absolute().parent
        arms = {name: _settle(name, arm, file, folder) for name, arm in file.arms.items()}
        if file.attempt_budget_usd > file.budget_usd:
            raise ValueError(
                f"`attempt_budget_usd` ({file.attempt_budget_usd:g}) is more than `budget_usd`, "
                "so no attempt could start"
            )
        tasks = [task for source in file.tasks for task in source.load(folder)]
        _check(tasks)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: {error}. See docs/experiments.md.") from None
    conditions = Conditions(*(getattr(file, key) for key in Conditions.__struct_fields__))
    return Experiment(
        path.stem, arms, tasks, conditions, file.repeats, file.budget_usd, file.margin, file.seed
    )


def _settle(name: str, arm: Arm, file: _File, folder: Path) -> Arm:
    """The arm with its program and model filled in."""
    if not _ARM_NAME.fullmatch(name):
        raise ValueError(f"name arm {name!r} with up to 40 letters, digits and `._+-`")
    program = arm.program or ("command" if arm.command else name.lower())
    if program not in LAUNCHERS:
        program = "outrider"
    if (program == "command") != bool(arm.command):
        raise ValueError(f'arms.{name}: `command` goes with program = "command", and only with it')
    if arm.config and program != "outrider":
        raise ValueError(f"arms.{name}: only Outrider arms take `config`; use `args` or `env`")
    if arm.config.keys() & {"providers", "prices"}:
        raise ValueError(f"arms.{name}: put `providers` and `prices` at the top, to be metered")
    try:
        keys.check((), arm.config)
    except UsageError as error:
        raise ValueError(f"arms.{name}.config: {str(error).rstrip('.')}") from None
    model = arm.model or arm.config.get("model") or file.model
    if (provider := Route.parse(model).provider) not in (DEEPSEEK, *file.providers):
        raise ValueError(f"arms.{name}: {model} needs a [providers.{provider}] table")
    served = file.providers.get(provider)
    if program == "codex" and served and served.api != "openai-responses":
        raise ValueError(f'arms.{name}: Codex needs a provider with api = "openai-responses"')
    command = tuple(word.replace("{here}", str(folder)) for word in arm.command)
    return replace(arm, program=program, model=model, command=command)


def _check(tasks: list[Task]) -> None:
    if not tasks:
        raise ValueError("its datasets hold no task")
    name, uses = Counter(task.id for task in tasks).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"{uses} tasks have the id {name!r}; each needs its own")
    for task in tasks:
        if "\0" in task.prompt:
            raise ValueError(f"the prompt of {task.id} holds a NUL character; remove it")
        if len(task.prompt.encode()) > _MAX_PROMPT_BYTES:
            raise ValueError(f"the prompt of {task.id} is over {_MAX_PROMPT_BYTES:,} bytes")
