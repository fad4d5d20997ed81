"""The Python API."""

import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import msgspec

from outrider.base.errors import OutriderError, UsageError
from outrider.core.events import RunEvent
from outrider.core.results import Question, Result
from outrider.runtime.client.blocking import Ask, BlockingClient, Interrupted
from outrider.runtime.client.options import Options

__all__ = ["Event", "Interrupted", "Outrider", "OutriderError", "Question", "Result", "UsageError"]


class Event(msgspec.Struct):
    """Something that happened during a run. `data` holds the fields that only its kind has."""

    kind: str
    session_id: str
    agent: str  # equal to `session_id` for the lead
    role: str
    text: str = ""
    data: dict[str, Any] = {}

    @classmethod
    def of(cls, event: RunEvent) -> "Event":
        data = msgspec.to_builtins(event)
        common = {name: data.pop(name) for name in ("kind", "session_id", "agent", "role", "text")}
        data |= data.pop("usage", {}) | data.pop("result", {})
        return cls(**common, data=data)


class Outrider(BlockingClient):
    """Runs tasks in one folder. The runtime starts with the first and stays warm until `close`."""

    interface = "python"

    def run(
        self,
        task: str | None = None,
        *,
        mode: str | None = None,
        role: str | None = None,
        model: str | None = None,
        effort: str | None = None,
        base_url: str | None = None,
        check: str | None = None,
        no_check: bool = False,
        attempts: int | None = None,
        escalate: Sequence[str] = (),
        worktree: str | None = None,
        budget: float | None = None,
        max_steps: int | None = None,
        permission: str | None = None,
        allow_hosts: Sequence[str] = (),
        resume: str | None = None,
        continue_last: bool = False,
        fork: bool = False,
        images: Sequence[str | os.PathLike[str] | bytes] = (),
        files: Sequence[str | os.PathLike[str]] = (),
        add_dirs: Sequence[str | os.PathLike[str]] = (),
        append_system_prompt: str | None = None,
        output_schema: dict[str, Any] | None = None,
        on_event: Callable[[Event], None] | None = None,
        ask: Ask | None = None,
    ) -> Result:
        """Do one task. The options are the flags of `outrider run`.

        With `resume` or `continue_last` the task may be left out, to go on with the last one.

        `on_event` and `ask` are called in the calling thread. `ask` gives the answer to a question
        or approval; without it, nobody is there to ask. Wrong usage raises UsageError before any
        request is sent. How the run went, provider failures included, is in the result's `status`.
        """
        given = locals()
        options = Options(**{field.name: given[field.name] for field in fields(Options)})
        return self.perform(task, options, _as_public(on_event) if on_event else None, ask)


def _as_public(on_event: Callable[[Event], None]) -> Callable[[RunEvent], None]:
    return lambda event: on_event(Event.of(event))
