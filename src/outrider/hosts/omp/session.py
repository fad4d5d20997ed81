"""What the extension (index.js) says of an omp session, and what follows from it."""

from typing import Any

from msgspec import Struct

from outrider.features.anchoring.phase import EDITOR, Phase, phase_of
from outrider.hosts.omp.settings import OmpSettings

# How the types of omp's own guidance end. Its other custom messages carry the user's material.
_GUIDANCE = ("-notice", "-prelude", "-context", "-reminder")
_NEVER_HELD = (
    "plan-mode-context",  # nothing else keeps omp's shell from writing
    "session-agent-notice",  # explains a `^model` in the user's words
    *("claude-context", "codex-context"),  # of an imported conversation
)
_EDITING = ("edit", "write")


class OmpModel(Struct):
    id: str = ""
    provider: str = ""
    api: str = ""


class OmpMessage(Struct, rename="camel"):
    role: str
    timestamp: float = 0
    stop_reason: str | None = None
    attribution: str | None = None
    custom_type: str | None = None
    content: Any = None  # of a custom message

    @property
    def is_reply(self) -> bool:
        return self.role == "assistant" and self.stop_reason not in ("error", "aborted")


class OmpSession(Struct, kw_only=True):
    id: str
    kind: str | None = None  # main, sub or advisor; None if omp's registry lacks it
    cwd: str
    folder: str  # omp's agent folder
    model: OmpModel | None = None
    prompt: str = ""  # how its system prompt begins
    tools: list[str]
    planning: bool = False
    approval: dict[str, Any] | None = None
    messages: list[OmpMessage]  # of the current branch, since the last reset

    def phase(self, settings: OmpSettings) -> Phase:
        """A subagent needs its role's prompt and tools, so it is left alone."""
        if self.kind != "main" or self.model is None or not self.tools:
            return Phase.OFF
        # The replies that a compaction keeps follow its summary, but are older.
        summaries = (m.timestamp for m in self.messages if m.role == "compactionSummary")
        since = max(summaries, default=-1)
        replied = any(m.is_reply and m.timestamp > since for m in self.messages)
        return phase_of(self.model.id, settings.globs, replied=replied)

    @property
    def aside(self) -> bool:
        """Whether omp is asking in the user's place, as for a handoff."""
        return any((m.role, m.attribution) == ("user", "agent") for m in self.messages[-1:])

    def guidance(self) -> list[str]:
        """The texts that omp has put beside the user's latest words."""
        replies = [number for number, message in enumerate(self.messages) if message.is_reply]
        latest = self.messages[max(replies, default=-1) + 1 :]
        if not any(message.role == "user" for message in latest):
            return []  # they are all that the model has to answer
        own = (m for m in latest if (m.custom_type or "").endswith(_GUIDANCE))
        held = (m.content for m in own if m.custom_type not in _NEVER_HELD)
        return [text for text in held if isinstance(text, str) and text]

    def refusal(self, *, editing: bool) -> str | None:
        """Why omp's own tools would not do this. omp applies these rules only to them."""
        approval = self.approval or {}
        for name in (EDITOR, *(_EDITING if editing else ["read"])):
            if str(approval.get(name)).strip().lower() == "deny":
                return f"The user's setting tools.approval.{name} is deny."
        if self.kind is None:
            return "omp's rules for this session are not known. Use omp's own tools."
        if set(self.tools).isdisjoint(_EDITING if editing else ["read"]):
            return f"This session has no tool that {'edits' if editing else 'reads'} files."
        if editing and self.planning:
            return "Plan mode is on, so the project is read-only. Save the plan with write."
        return None
