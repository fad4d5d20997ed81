"""The messages that a host sends, and the answers it expects."""

from typing import Any

from msgspec import Struct

from outrider.base.rights import Permission
from outrider.core.models.route import Route

USER = "user"  # the source kind of what a person typed, or of a child's task
NOT_SENT = "NOT_SENT"  # the failure code of a request that a feature refused
_SANDBOX: dict[str, Permission] = {
    "read-only": "read-only",
    "workspace-write": "workspace-write",
    "danger-full-access": "full-access",
}


class Message(Struct, rename="camel", omit_defaults=True):
    pass


class HostRoute(Message):
    provider: str
    model: str
    reasoning_effort: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None

    @classmethod
    def of(cls, route: Route) -> "HostRoute":
        return cls(route.provider, route.model, route.effort, route.temperature, route.max_tokens)

    def route(self) -> Route:
        return Route(self.provider, self.model, self.reasoning_effort)


class AgentInfo(Message):
    id: str
    cwd: str
    parent: str | None = None
    source: str | None = None  # the conversation that the user branched it from
    mode: str | None = None  # from the preset, where dsh has presets
    sandbox: str | None = None  # from the web UI's permission picker
    picked: HostRoute | None = None  # from its model picker, until a request has used it
    fallback: HostRoute | None = None  # the host's default model

    @property
    def permission(self) -> Permission | None:
        return _SANDBOX.get(self.sandbox or "")


class Incoming(Message):
    kind: str
    text: str


class History(Message):
    """What dsh's log says that the model's context holds."""

    topics: dict[str, str] = {}  # topic -> digest of the text last given under it
    epoch: int = 0  # grows with each compaction
    replied: bool = False  # whether the model has completed a reply in this epoch
    pruned: int = 0  # tool results that have been shortened to make room


class Part(Message):
    """One message of the model's context, or its list of tools."""

    kind: str  # system, tools, assistant, tool, or the source kind of a user message
    size: int  # characters
    topic: str = ""


class StepEvent(Message):
    agent: AgentInfo
    number: int
    messages: list[Incoming]
    history: History | None = None  # at the start of a turn, and when it was rewritten


class Note(Message):
    """A message from Outrider to the model."""

    text: str
    summary: str
    topic: str | None = None
    digest: str | None = None
    objection: bool = False  # the check sent the work back, which the user must not miss


class ToolSchema(Message):
    name: str
    description: str
    parameters: dict[str, Any]


class Offering(Message):
    route: HostRoute
    listed: list[ToolSchema]
    own: dict[str, bool]  # the tools that Python runs, and whether each may run beside others


class StepPlan(Message):
    system: str
    offer: Offering
    messages: list[int | Note]  # a number keeps that incoming message
    replaces: bool  # without it some models get a changed prompt appended to the old one


class RequestEvent(Message):
    agent: AgentInfo
    provider: str
    model: str
    size: int  # bytes of prompt
    rewritten: bool  # whether messages of the previous request have changed
    purpose: str | None = None  # such as "compaction"; None for a step
    max_tokens: int | None = None


class DeltaEvent(Message):
    id: int
    kind: str
    text: str


class Tokens(Message):
    input_tokens: int = 0  # leaves out those read from or written to the cache
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Failure(Message):
    code: str = "UNKNOWN"
    message: str = ""
    status: int | None = None
    provider_retry_after_ms: float | None = None


class Refusal(Message):
    """A request has failed: the host's guess at why, and what was seen of the HTTP exchange."""

    id: int
    failure: Failure
    status: int | None = None
    retry_after: str | None = None
    body: str = ""  # of an error, an error event in a stream, or a reply that was no stream
    unstreamed: bool = False
    silent: bool = False  # the provider's `idle_timeout` passed
    cause: str | None = None  # why no connection was made


class ResponseEvent(Message):
    id: int
    usage: Tokens | None = None
    finish: str | None = None
    failure: Failure | None = None

    @property
    def succeeded(self) -> bool:
        return self.finish not in (None, "error", "aborted")


class FailureEvent(Failure, kw_only=True):
    agent: str


class ToolEvent(Message):
    agent: str
    id: int
    name: str
    arguments: str  # JSON text, so that no argument can break the connection's framing
    call_id: str = ""  # the model's own name for the call


class ToolReply(Message):
    text: str
    failed: bool
    meta: dict[str, Any]


class AgentEvent(Message):
    agent: str


class EndedEvent(Message):
    agent: str
    reason: str  # completed, aborted, error, max-tokens or blocked
    failure: Failure | None = None


class CommandEvent(Message):
    agent: AgentInfo
    line: str


class Minimal(Struct, frozen=True):
    persona: str
    bash: ToolSchema
    editor: ToolSchema


class AgentCall(Message):
    """A script has called `agent()`."""

    run: str
    prompt: str
    schema: dict[str, Any] | None = None
    provider: str | None = None
    model: str | None = None


class Answer(Message):
    text: str
    failed: bool
    structured: dict[str, Any] | None = None


class ScriptResult(Message):
    value: Any = None
    error: str | None = None
