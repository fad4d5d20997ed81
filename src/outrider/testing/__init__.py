"""A scripted model on a loopback port, for tests, the demo and keyless benchmarks.

with ScriptedModel([Read("a.py"), Edit("a.py", "1", "2"), Say("Fixed.")]) as model:
    ...  # run an agent with DEEPSEEK_BASE_URL=model.url
    assert "1" in model.requests[1].last
"""

from outrider.testing.actions import (
    Action,
    Bash,
    Billed,
    Call,
    Calls,
    Cut,
    Edit,
    Grep,
    HttpError,
    Raw,
    Read,
    Say,
    Stall,
    StreamError,
    Think,
    Write,
)
from outrider.testing.model import Script, ScriptedModel, Step
from outrider.testing.request import Request

__all__ = [
    "Action",
    "Bash",
    "Billed",
    "Call",
    "Calls",
    "Cut",
    "Edit",
    "Grep",
    "HttpError",
    "Raw",
    "Read",
    "Request",
    "Say",
    "Script",
    "ScriptedModel",
    "Stall",
    "Step",
    "StreamError",
    "Think",
    "Write",
]
