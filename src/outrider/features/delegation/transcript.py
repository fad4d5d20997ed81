"""Boils a turn's updates down to its last message, tool calls and cost."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from outrider.core.events import ToolEnded, ToolStarted
from outrider.features.delegation.messages import Content, RemoteCall, Update

_SUBAGENT = "opencode/child-session"


@dataclass
class Transcript:
    session_cost: float = 0  # the session's running total, as last reported
    cost: float | None = None  # this turn's share
    tool_calls: int = 0
    context_tokens: int = 0
    length: int = 0  # of the last message
    # The last refusal, until the agent goes on to say something.
    unanswered_refusal: str | None = None
    warnings: list[str] = field(default_factory=list)
    _parts: list[str] = field(default_factory=list)
    _message: str | None = None
    _interrupted: bool = False
    _tools: dict[str, RemoteCall] = field(default_factory=dict)  # those that have not ended
    _announced: set[str] = field(default_factory=set)

    @property
    def answer(self) -> str:
        return "".join(self._parts).strip()

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def completed(self, call: RemoteCall) -> RemoteCall:
        """An update or a permission request need hold no more of a call than its id."""
        known = self._tools.get(call.tool_call_id, call)
        return RemoteCall(
            call.tool_call_id,
            call.kind or known.kind,
            call.title or known.title,
            call.raw_input or known.raw_input,
        )

    def tool_uses(self, update: Update) -> Iterator[ToolStarted | ToolEnded]:
        """A call is announced once it runs: while pending, opencode has not yet named it."""
        id = update.tool_call_id
        if update.session_update == "tool_call":
            self._tools[id] = update
        if not update.session_update.startswith("tool_call") or id not in self._tools:
            return
        call = self._tools[id] = self.completed(update)
        kind, title = call.kind or "other", call.title or ""
        if update.status != "pending" and id not in self._announced:
            self._announced.add(id)
            yield ToolStarted(id, kind, "{}", text=title)
        if update.status in ("completed", "failed"):
            del self._tools[id]
            self._announced.remove(id)
            yield ToolEnded(id, kind, update.status == "failed", text=title)

    def add(self, update: Update) -> None:
        self.context_tokens += update.used or 0
        if update.session_update == "tool_call":
            self.tool_calls += 1
            self._interrupted = True
        elif update.session_update == "agent_message_chunk":
            if _SUBAGENT not in (update.meta or {}):
                self._say(msgspec.convert(update.content, Content).text, update.message_id)
        elif update.cost and update.cost.currency.upper() != "USD":
            self.warn("The cost is not counted, because it is not reported in USD.")
        elif update.cost:
            total = update.cost.amount
            # A total that falls comes from an agent that counts afresh after a restart.
            spent = total - self.session_cost if total >= self.session_cost else total
            self.cost, self.session_cost = (self.cost or 0) + spent, total

    def _say(self, text: str, message: str | None) -> None:
        # Without message ids, a tool call is all that separates narration from the answer.
        if message != self._message or (message is None and self._interrupted):
            if not text.strip():
                return
            self._parts, self.length = [], 0
        self._message, self._interrupted, self.unanswered_refusal = message, False, None
        self._parts.append(text)
        self.length += len(text)
