"""Running one tool call through the features that guard it."""

import functools
import logging
import time

import msgspec

from outrider.base.errors import OutriderError
from outrider.core import events
from outrider.core.agent import Agent
from outrider.core.feature import Halt, RunTool
from outrider.core.lookup import resolve
from outrider.core.messages import ToolEvent, ToolReply
from outrider.core.tool import Call, ToolResult
from outrider.workspace.redact import redact

log = logging.getLogger(__name__)
_PLACEHOLDERS = (
    "A redacted placeholder hides a secret from you. The file holds the real value, and "
    "programs get it. When you edit that file, keep the placeholder to keep the value."
)


async def run_call(agent: Agent, event: ToolEvent) -> ToolReply:
    call = await resolve(agent, event)
    call.logged_as = event.call_id
    name, shown = call.tool.name, redact(msgspec.json.encode(call.arguments).decode())
    subject = events.subject_of(call.arguments)
    agent.emit(events.ToolStarted(call.id, name, shown, text=redact(subject)))
    run: RunTool = functools.partial(_as_result, call, call.run)
    for feature in reversed(agent.session.features):
        run = functools.partial(_as_result, call, functools.partial(feature.around_tool, call, run))
    agent.busy += 1
    try:
        halt = agent.turn.halt
        result = ToolResult(f"Not run. {halt}", failed=True) if halt else await run()
    finally:
        agent.busy -= 1
        agent.active_at = time.monotonic()
    # A file name that is not UTF-8 would otherwise fail the whole reply.
    text = redact(result.text).encode(errors="replace").decode() or "(no output)"
    if text.count("[redacted:") > result.text.count("[redacted:"):
        agent.tell(_PLACEHOLDERS, "secrets")
    agent.emit(events.ToolEnded(call.id, name, result.failed, text=text))
    return ToolReply(text, result.failed, result.meta)


async def _as_result(call: Call, run: RunTool) -> ToolResult:
    """Makes a refusal a result, so that the features further out see it like any other."""
    try:
        return await run()
    except Halt as halt:
        call.agent.turn.halt = halt
        return ToolResult(str(halt), failed=True)
    except (OutriderError, OSError) as error:
        return ToolResult(f"Error: {call.refusal or error}", failed=True)
    except Exception as error:
        log.exception("%s failed", call.tool.name)
        return ToolResult(f"Error: {call.tool.name} failed: {error!r}", failed=True)
