"""The results folder: a plan, an append-only journal, and each attempt's log and patch."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec import Struct

from outrider.base.atomic import replace_file
from outrider.base.errors import UsageError
from outrider.base.locks import try_lock

UNCHANGED = "no file was changed"


class TraceStep(Struct, omit_defaults=True):
    """One model request, as the meter saw it. Times are seconds."""

    model: str
    input_tokens: int  # uncached
    cached_tokens: int
    output_tokens: int
    cost_usd: float
    step_s: float
    first_token_s: float | None = None
    tool_s: float | None = None  # from the end of the reply until its results were sent back
    tools: list[str] = []
    side: bool = False  # it offered no tools: a title or a summary
    estimated: bool = False  # the provider reported no usage


class Started(Struct, tag="started"):
    """Written first, so that an attempt that never reports back still counts against the budget."""

    allowance_usd: float


class Attempt(Struct, tag="attempt", omit_defaults=True):
    """`passed` is None if the attempt says nothing about the arm. It is then run again."""

    arm: str
    task: str
    repeat: int
    version: str  # changes with the arm, the task and the limits
    passed: bool | None = None
    note: str = ""
    cost_usd: float = 0.0
    wall_s: float = 0.0
    steps: list[TraceStep] = []

    @property
    def trace(self) -> list[str]:
        return [tool for step in self.steps for tool in step.tools]


class Schedule(Struct):
    """What a report needs of the experiment. Settings, which may hold secrets, are only hashed."""

    name: str
    arms: dict[str, str]  # name: program and model
    arm_versions: dict[str, str]
    task_versions: dict[str, str]
    swebench: list[str]
    repeats: int
    margin: float
    seed: int

    def version(self, arm: str, task: str) -> str:
        return self.arm_versions.get(arm, "") + self.task_versions.get(task, "")


def digest(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()[:10]


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._journal, self._plan = folder / "attempts.jsonl", folder / "plan.json"

    @contextmanager
    def writing(self, plan: Schedule) -> Iterator[None]:
        """Hold the folder for one run."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            journal = self._journal.open("ab")
        except OSError as error:
            raise UsageError(f"Cannot keep results in {self.folder}: {error.strerror}.") from None
        with journal:
            if not try_lock(journal.fileno()):
                raise UsageError(f"Another run is using {self.folder}. Wait for it.")
            journal.truncate(len(self._whole_lines()))
            replace_file(self._plan, msgspec.json.encode(plan))
            yield

    def add(self, entry: Started | Attempt) -> None:
        with self._journal.open("ab") as journal:
            journal.write(msgspec.json.encode(entry) + b"\n")

    def file(self, attempt: Attempt, suffix: Literal["log", "patch"]) -> Path:
        task = quote(attempt.task, safe="")[:150]
        name = f"{task}.{attempt.repeat + 1}.{attempt.version[-6:]}.{suffix}"
        return self.folder / "attempts" / attempt.arm / name

    def plan(self) -> Schedule:
        try:
            return msgspec.json.decode(self._plan.read_bytes(), type=Schedule)
        except (OSError, msgspec.DecodeError):
            raise UsageError(
                f"{self.folder} holds no results. Give the folder that `outrider bench run` wrote."
            ) from None

    def attempts(self) -> list[Attempt]:
        """The latest attempt at each cell of the current plan."""
        plan = self.plan()
        latest = {
            (entry.arm, entry.task, entry.repeat): entry
            for entry in self._entries()
            if isinstance(entry, Attempt)
            and entry.version == plan.version(entry.arm, entry.task)
            and entry.repeat < plan.repeats
        }
        return list(latest.values())

    def spent(self) -> float:
        """All spending in this folder. An attempt that never ended counts its whole allowance."""
        total, unended = 0.0, list[float]()
        for entry in self._entries():
            if isinstance(entry, Started):
                unended.append(entry.allowance_usd)
            else:
                total += entry.cost_usd
                del unended[-1:]
        return total + sum(unended)

    def export_predictions(self) -> None:
        """One file per arm and repeat, as SWE-bench's own harness takes them."""
        instances, files = set(self.plan().swebench), dict[str, str]()
        for attempt in self.attempts():
            if attempt.task in instances and attempt.passed is not None:
                patch = self.file(attempt, "patch").read_bytes().decode(errors="replace")
                prediction = {
                    "instance_id": attempt.task,
                    "model_name_or_path": attempt.arm,
                    "model_patch": patch,
                }
                name = f"predictions.{attempt.arm}.{attempt.repeat + 1}.jsonl"
                files[name] = files.get(name, "") + json.dumps(prediction) + "\n"
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def _whole_lines(self) -> bytes:
        """A crash may have cut the last line short."""
        data = self._journal.read_bytes()
        return data[: data.rfind(b"\n") + 1]

    def _entries(self) -> list[Started | Attempt]:
        try:
            return msgspec.json.Decoder(Started | Attempt).decode_lines(self._whole_lines())
        except (OSError, msgspec.DecodeError) as error:
            raise UsageError(f"Cannot read {self._journal}: {error}. Restore the file.") from None
