"""What happens during a run, as it happens. Every interface shows these."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from outrider.core.results import Status, Todo, Usage, Verdict


class _Event(Struct, tag_field="kind", kw_only=True):
    text: str = ""
    session_id: str = ""  # this and the next two are filled in by whoever emits it
    agent: str = ""  # equal to `session_id` for the lead
    role: str = ""

    @property
    def from_lead(self) -> bool:
        return self.agent == self.session_id


class Text(_Event, tag="text"):
    """A piece of the model's reply."""


class Thinking(_Event, tag="thinking"):
    """A piece of its reasoning."""


class Notice(_Event, tag="notice"):
    """Something that the user should know."""

    topic: Literal["", "checking", "unchecked"] = ""  # a test run begins; there are no tests to run


class Steered(_Event, tag="steered"):
    """What the user said during the turn has reached the model."""


class ToolStarted(_Event, tag="tool"):
    """The text is what the call is about, such as a command or a path."""

    id: int | str
    name: str
    arguments: str  # JSON


class ToolEnded(_Event, tag="tool-result"):
    id: int | str
    name: str
    failed: bool


class Diff(_Event, tag="diff"):
    id: int | str  # of the call that made it
    path: str
    added: int
    removed: int


class Spent(_Event, tag="usage"):
    """A request has ended."""

    usage: Usage  # of the whole session
    model: str
    context: int = 0  # the request's tokens, where they are known


class Checked(_Event, tag="check"):
    result: Verdict


class TodosSet(_Event, tag="todos"):
    todos: list[Todo]


class TurnStarted(_Event, tag="started"):
    """The text is a subagent's label."""

    parent: str | None


class TurnEnded(_Event, tag="ended"):
    """The text is the reason, if it did not end normally."""

    status: Status


RunEvent = (
    Text
    | Thinking
    | Notice
    | Steered
    | ToolStarted
    | ToolEnded
    | Diff
    | Spent
    | Checked
    | TodosSet
    | TurnStarted
    | TurnEnded
)


def subject_of(arguments: Mapping[str, object]) -> str:
    """What a call is about, such as its command or its path."""
    keys = ("command", "filePath", "file_path", "pattern", "path", "description", "url", "query")
    return next((str(arguments[key]) for key in keys if key in arguments), "")
