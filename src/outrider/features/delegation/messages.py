"""The parts of ACP's messages that we read.

The library's own models drop a prompt's token usage, and log a malformed message instead of
raising.
"""

from datetime import datetime
from typing import Annotated, Any

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class AcpMessage(msgspec.Struct, rename="camel"):
    pass


class Error(AcpMessage):
    code: int
    message: str


class Envelope(AcpMessage):
    jsonrpc: str
    method: str | None = None
    error: Error | None = None


class Capabilities(AcpMessage):
    load_session: bool = False
    session_capabilities: dict[str, Any] | None = None


class RemoteInfo(AcpMessage):
    name: str = ""
    version: str = ""


class Hello(AcpMessage):
    protocol_version: int
    agent_capabilities: Capabilities | None = None
    agent_info: RemoteInfo | None = None


class OptionValue(AcpMessage):
    """A value, or a group of them."""

    value: str | None = None
    options: "list[OptionValue]" = []


class RemoteOption(AcpMessage):
    id: str
    category: str | None = None
    current_value: str | bool | None = None
    options: list[OptionValue] = []

    @property
    def values(self) -> list[str]:
        choices = (choice for group in self.options for choice in group.options or [group])
        return [choice.value for choice in choices if choice.value]


class RemoteSession(AcpMessage):
    session_id: str | None = None
    config_options: list[RemoteOption] | None = None

    @property
    def model(self) -> RemoteOption | None:
        return next((o for o in self.config_options or () if "model" in (o.id, o.category)), None)


class RemoteCall(AcpMessage):
    tool_call_id: str = ""
    kind: str | None = None
    title: str | None = None
    raw_input: Any = None


class Cost(AcpMessage):
    amount: Annotated[float, msgspec.Meta(ge=0, le=1e9)]
    currency: str


class Update(RemoteCall, kw_only=True):
    session_update: str
    message_id: str | None = None
    content: Any = None
    status: str | None = None
    used: Count | None = None
    cost: Cost | None = None
    config_options: list[RemoteOption] | None = None
    meta: dict[str, Any] | None = msgspec.field(default=None, name="_meta")


class Content(AcpMessage):
    text: str = ""


class Retry(AcpMessage):
    """opencode v2's notice that a model request failed and will be repeated."""

    error: dict[str, Any]
    next_retry_at: Annotated[datetime, msgspec.Meta(tz=True)]


class Notification(AcpMessage):
    session_id: str
    update: Update


class PermissionOption(AcpMessage):
    option_id: str
    kind: str


class Permission(AcpMessage):
    session_id: str
    tool_call: RemoteCall
    options: list[PermissionOption]


class RemoteUsage(AcpMessage):
    total_tokens: Count | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    thought_tokens: Count | None = None
    cached_read_tokens: Count | None = None
    cached_write_tokens: Count | None = None

    def totals(self) -> tuple[int, int, int]:
        """Input with the cached tokens, the cached tokens, and output with the reasoning."""
        read, written = self.input_tokens or 0, self.output_tokens or 0
        cached = self.cached_read_tokens or 0
        if self.total_tokens != read + written:  # opencode counts these parts separately
            read += cached + (self.cached_write_tokens or 0)
            written += self.thought_tokens or 0
        # The total is all that an agent must report.
        return max(read, (self.total_tokens or 0) - written), cached, written


class PromptEnd(AcpMessage):
    stop_reason: str
    usage: RemoteUsage | None = None
