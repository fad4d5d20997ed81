"""What a delegation tells its caller, while it runs and when it ends."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

import msgspec

from outrider.core.approvals import Approval
from outrider.core.events import ToolEnded, ToolStarted
from outrider.core.results import Language

Category = Literal[
    "setup",  # a setting is wrong, so nothing ran
    "permission",
    "session",
    "auth",
    "free-limit",
    "quota",
    "rate-limit",
    "model-unavailable",
    "incomplete",  # the agent stopped at a limit of its own, or declined
    "budget",
    "timeout",
    "crash",
    "protocol",
    "error",
]


@dataclass(frozen=True)
class DelegationFailure:
    category: Category
    message: str  # the cause, then the next step


class Failed(Exception):
    """Ends a run early. Callers see it as `RunOutcome.failure`."""

    def __init__(self, category: Category, message: str) -> None:
        super().__init__(message)
        self.failure = DelegationFailure(category, message)


@dataclass(frozen=True, kw_only=True)
class RunOutcome:
    """What this run has done so far. Earlier runs in the same session are not in them."""

    remote_session: str | None = None
    model: str | None = None
    tool_calls: int = 0
    input_tokens: int = 0  # cached ones included
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None  # None when the agent reports no cost
    context_tokens: int = 0  # its context's size, summed over its reports: a stand-in for input
    prompted: bool = False  # whether the task was sent, and so may have cost something
    answer: str = ""  # the agent's last message; partial after a failure
    seconds: float = 0
    failure: DelegationFailure | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class PermissionRequest:
    agent: str
    kind: str  # ACP's word: execute, edit, fetch, …
    title: str
    detail: str  # the tool's input, as JSON

    @property
    def approval(self) -> Approval:
        """A command or a diff keeps its lines. The rest of the input follows it."""
        question = f"Let {self.agent} do this outside the sandbox? {self.kind}: {self.title}"
        try:
            given = msgspec.json.decode(self.detail, type=dict[str, object])
        except msgspec.DecodeError:
            return Approval(question, self.detail)
        for key, language in _CODE.items():
            if isinstance(code := given.pop(key, None), str):
                reason = str(given.pop("description", ""))
                rest = f"\n# {msgspec.json.encode(given).decode()}" if given else ""
                return Approval(question, code + rest, language, reason)
        return Approval(question, self.detail)


_CODE: dict[str, Language] = {"command": "bash", "diff": "diff"}
Ask = Callable[[PermissionRequest], Awaitable[bool]]
OnProgress = Callable[[RunOutcome], None]
OnTool = Callable[[ToolStarted | ToolEnded], None]
