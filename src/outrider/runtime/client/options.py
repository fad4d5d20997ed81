"""The options of a task. Each field is a flag of `run` and `chat`, and its docstring the help."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Options:
    """None leaves a setting as the session or config.toml has it."""

    mode: str | None = None
    role: str | None = None
    """The role of the agent that you talk to. `outrider roles` lists them."""
    model: str | None = None
    """The model, as PROVIDER/MODEL, part of its name, or a provider. See `outrider models`."""
    effort: str | None = None
    base_url: str | None = None
    """An OpenAI-compatible server. Its key, if it needs one, is OUTRIDER_API_KEY."""
    check: str | None = None
    """A command that must pass before the work counts as done."""
    no_check: bool = False
    """Do not run the tests at the end. The work is then never `verified`."""
    attempts: int | None = None
    """Try the task this many times, in copies of the project, and apply the best result."""
    escalate: Sequence[str] = ()
    """A model that starts again from clean files if the work fails its check. May be repeated."""
    worktree: str | None = None
    """Work in a git worktree, on a branch of this name. The name may be left out."""
    budget: float | None = None
    """The most US dollars to spend in this session, on all agents. The default is 10."""
    max_steps: int | None = None
    """The most model requests that the lead agent may make for this task."""
    permission: str | None = None
    allow_hosts: Sequence[str] = ()
    resume: str | None = None
    """Continue the session with this id. `outrider runs` lists them."""
    continue_last: bool = False
    fork: bool = False
    """With --resume or --continue: work in a copy of the conversation, under a new id."""
    images: Sequence[str | os.PathLike[str] | bytes] = ()
    files: Sequence[str | os.PathLike[str]] = ()
    add_dirs: Sequence[str | os.PathLike[str]] = ()
    append_system_prompt: str | None = None
    """Text to add to the lead agent's system prompt."""
    output_schema: dict[str, Any] | None = None
