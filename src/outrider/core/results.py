"""What a run reports: its result, which `--json` prints, and what it asks on the way."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct, field

from outrider.core.models.advice import Interface

Status = Literal[
    "verified", "done", "error", "check-failed", "limit", "stalled", "needs-review", "stopped"
]
EXIT_CODES: dict[Status, int] = {
    "verified": 0,
    "done": 0,
    "error": 1,
    "check-failed": 3,
    "limit": 4,
    "stalled": 4,
    "needs-review": 5,
    "stopped": 130,
}


class Usage(Struct):
    input_tokens: int = 0  # cached ones included
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0  # None when no model used has a known price
    unpriced_tokens: int = 0  # those that `cost_usd` leaves out
    requests: int = 0

    @classmethod
    def of(cls, parts: Iterable["Usage"]) -> "Usage":
        """Their sum."""
        used = [part for part in parts if part.requests]
        total = cls(*(sum(getattr(p, name) or 0 for p in used) for name in cls.__struct_fields__))
        if used and all(part.cost_usd is None for part in used):
            total.cost_usd = None
        return total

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


class Verdict(Struct):
    """What the check showed about the files of one snapshot. Every interface shows this."""

    command: str
    passed: bool  # the command did, known failures aside; that alone does not make it `verified`
    exit_code: int | None  # None after a time-out
    output: str = ""  # the part that matters, if it failed
    status: Literal["verified", "done", "check-failed", "needs-review"] = "done"
    summary: str = ""  # why, in a sentence or two
    snapshot: str = ""
    basis: Literal["tests", "exit-code"] = "exit-code"  # the runner's report, or no more than this
    passed_tests: int = 0
    fixed: list[str] = []  # failed before or, for a new test, fails on the old code
    broken: list[str] = []  # passed before, or is new, and fails
    already_failing: list[str] = []
    changed: list[str] = []  # original tests that pass only as edited, are gone or newly skipped
    prove_nothing: list[str] = []  # new tests that pass on the old code too
    doubts: list[str] = []  # other reasons why a person must look


class AttemptResult(Struct):
    """One try at a task, in a copy of the folder."""

    number: int
    session_id: str
    model: str
    status: Status | None = None  # None while it runs, and after a crash
    reason: str | None = None
    check: Verdict | None = None  # in its copy
    files: list[str] = []
    added: int = 0  # lines
    removed: int = 0
    fails_tests_of: list[int] = []  # other attempts, whose new tests fail on its code
    usage: Usage = field(default_factory=Usage)
    applied: bool = False
    answer: str = ""
    output: Any = None
    warnings: list[str] = []
    snapshot: str = ""  # the user's folder as it was, with these changes
    doing: str = ""  # while it runs


class Result(Struct):
    session_id: str
    status: Status
    answer: str
    files_changed: list[str]
    check: Verdict | None
    warnings: list[str]
    usage: Usage  # of the whole session, subagents included
    agents: list[AgentUsage]
    reason: str | None = None  # why the run did not end normally
    output: Any = None  # the answer as data, when it had to match a schema
    attempts: list[AttemptResult] = []

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]


class Todo(Struct):
    content: str
    status: Literal["pending", "in_progress", "completed", "blocked", "cancelled"]


ALLOW, REFUSE = "Allow", "Refuse"
FOR_SESSION, ALWAYS = "Allow for this session", "Always allow in this project"
Language = Literal["text", "bash", "diff", "markdown"]


class Question(Struct):
    """Something only the user can decide. An approval has the options Allow and Refuse."""

    text: str
    options: list[str] = []
    detail: str = ""
    kind: Literal["question", "approval"] = "question"
    language: Language = "text"  # of `detail`, which is shown as code unless it is Markdown
    reason: str = ""  # why the model wants it, in its own words
    covers: list[str] = []  # what an approval for the session or the project would allow

    @property
    def choices(self) -> list[str]:
        """The options, with the lasting approvals where they are on offer."""
        return [ALLOW, FOR_SESSION, ALWAYS, REFUSE] if self.covers else self.options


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
    turn: int = 0  # how many turns had ended before the user said it
    time: float = 0  # when they did


class Image(Struct, rename="camel"):
    data: bytes
    media_type: str
    name: str = "image"


class Branch(Struct):
    """A new session that begins as a copy of another."""

    source: str
    turns: int | None = None  # how many of its turns to keep; None is all
    cwd: str | None = None  # its folder, if that is not the source's


class Tries(Struct):
    """Several attempts in place of one turn."""

    count: int = 1  # side by side
    escalate: list[str] = []  # the models of further rounds
    adopt: tuple[str, int] | None = None  # make none, and apply this one of an earlier session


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
    interface: Interface = "command"  # advice is given in its terms
    images: list[Image] = []
    attached: list[str] = []  # texts that follow the task, such as files
    branch: Branch | None = None
    attempts: Tries | None = None
    keeps_jobs: bool = False  # a stop spares the background jobs of earlier turns
