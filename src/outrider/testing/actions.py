"""What a script can make the model do."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Say:
    """Answer with text and end the turn."""

    text: str


@dataclass(frozen=True)
class Call:
    """Call a tool by name. Arguments given as a string are sent as they are, JSON or not."""

    name: str
    arguments: Json | str


@dataclass(frozen=True)
class Bash:
    command: str


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Write:
    path: str
    content: str


@dataclass(frozen=True)
class Edit:
    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Grep:
    pattern: str


Abstract = Bash | Read | Write | Edit | Grep
"""Actions that are mapped onto whichever tools the request offers."""


@dataclass(init=False)
class Calls:
    """Several tool calls in one reply, after optional text."""

    calls: tuple[Call | Abstract, ...]
    text: str

    def __init__(self, *calls: Call | Abstract, text: str = "") -> None:
        self.calls, self.text = calls, text


@dataclass(frozen=True)
class HttpError:
    """Refuse the request. `kind` is the provider's error type, such as `overloaded_error`."""

    status: int
    retry_after: float | None = None
    message: str | None = None
    kind: str | None = None


@dataclass(frozen=True)
class Stall:
    """Stream `text`, then hold until `until` is set, the client hangs up or the server closes.

    Once released the reply goes on with `then`, or ends as a plain answer. Without `text`
    nothing is sent before the release, so `then` may be an `HttpError`.
    """

    text: str = ""
    until: threading.Event | None = None
    then: Action | None = None


@dataclass(frozen=True)
class Cut:
    """Stream `text`, then drop the connection."""

    text: str = ""


@dataclass(frozen=True)
class Think:
    """Reason, signed as the provider signs it, and then do `then`."""

    text: str
    then: Action


@dataclass(frozen=True)
class StreamError:
    """Accept the request, stream `text`, and then send `error` as an event of the stream."""

    error: HttpError
    text: str = ""


@dataclass(frozen=True)
class Raw:
    """Answer with exactly this body."""

    body: str
    status: int = 200
    content_type: str = "text/event-stream"


@dataclass(frozen=True)
class Billed:
    """Do `action` and report this usage. `input` is the uncached part; `cached` comes on top."""

    action: Action
    input: int = 0
    cached: int = 0
    output: int = 0


Action = (
    Say | Call | Calls | Abstract | HttpError | Stall | Cut | Billed | Think | StreamError | Raw
)
