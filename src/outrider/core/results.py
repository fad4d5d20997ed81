"""What a run reports: the progress events and the result. `--json` prints these structures."""

from typing import Any, Literal

from msgspec import Struct

Status = Literal["verified", "done", "error", "check-failed", "limit", "stalled", "stopped"]
EXIT_CODES: dict[Status, int] = {
    "verified": 0,
    "done": 0,
    "error": 1,
    "check-failed": 3,
    "limit": 4,
    "stalled": 4,
    "stopped": 130,
}


class Usage(Struct):
    input_tokens: int = 0  # cached ones included
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0  # None when no model used has a known price
    unpriced_tokens: int = 0  # those that `cost_usd` leaves out
    requests: int = 0

    @property
    def cache_rate(self) -> float:
        return self.cached_tokens / self.input_tokens if self.input_tokens else 0.0


class AgentUsage(Struct):
    """One agent on one model. An agent that changed role or model has an entry for each."""

    id: str
    parent: str | None
    role: str
    model: str
    usage: Usage


class CheckResult(Struct):
    command: str
    passed: bool
    exit_code: int | None  # None after a time-out
    output: str = ""  # the part that matters, if it failed


class Result(Struct):
    session_id: str
    status: Status
    answer: str
    files_changed: list[str]
    check: CheckResult | None
    warnings: list[str]
    usage: Usage  # of the whole session, subagents included
    agents: list[AgentUsage]
    reason: str | None = None  # why the run did not end normally
    output: Any = None  # the answer as data, when it had to match a schema

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]


EventKind = Literal[
    "text",  # a piece of the model's reply
    "thinking",  # a piece of its reasoning
    "tool",  # a call begins. data: id, name, arguments
    "tool-result",  # it ends. data: id, name, failed
    "diff",  # a file was edited. data: id, path, added, removed
    "usage",  # a request ended. data: the session's Usage, model, and context (its tokens)
    "notice",  # something that the user should know
    "check",  # the check ran. data: the CheckResult
    "todos",  # data: todos
    "started",  # an agent begins a turn. data: parent
    "ended",  # it ends. data: status
]


class Event(Struct):
    kind: EventKind
    session_id: str
    agent: str  # equal to `session_id` for the lead
    role: str
    text: str = ""
    data: dict[str, Any] = {}


class Question(Struct):
    """Something only the user can decide. An approval has the options Allow and Refuse."""

    text: str
    options: list[str] = []
    detail: str = ""
    kind: Literal["question", "approval"] = "question"


ALLOW, REFUSE = "Allow", "Refuse"


class CommandInfo(Struct):
    name: str
    description: str
    hint: str


class Said(Struct):
    """A piece of a past conversation. A tool call's text is its arguments, as JSON."""

    kind: Literal["user", "text", "reasoning", "tool", "tool-result"]
    text: str
    id: str = ""  # of the call
    name: str = ""
    failed: bool = False
    diffs: list[dict[str, str]] = []  # each with `path` and `diff`


class RunRequest(Struct, kw_only=True):
    """One turn, as a client asks the sidecar for it."""

    session_id: str
    resume: bool
    task: str
    cwd: str
    settings: dict[str, Any] = {}  # flags, shaped like config.toml
    max_steps: int | None = None
    output_schema: dict[str, Any] | None = None
    interactive: bool = False
