"""Running one hook, and reading what it says."""

import asyncio
import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from outrider.base.errors import describe
from outrider.base.phrases import clipped
from outrider.config.setup.files import table
from outrider.config.setup.hooks import Hook
from outrider.features.hooks.confinement import ADVICE, HookLaunch
from outrider.workspace.redact import redact
from outrider.workspace.sandbox.process import Confined, spawn

MAX_BYTES = 4 * 2**20
MAX_TEXT = 10_000
BLOCKING = 2
_SPEAKING = ("SessionStart", "UserPromptSubmit")  # their plain output is for the model


@dataclass
class HookReplies:
    """What the hooks of one event have said, together."""

    blocks: list[str] = field(default_factory=list)  # reasons
    asks: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)  # for the model
    notices: list[str] = field(default_factory=list)  # for the user
    stop: str | None = None  # why the turn must end
    arguments: dict[str, Any] | None = None  # in place of the call's
    output: str | None = None  # in place of its result


async def run(
    hook: Hook,
    how: HookLaunch,
    given: Mapping[str, Any],
    cwd: Path,
    env: Mapping[str, str],
    outcome: HookReplies,
) -> None:
    """A hook that fails or runs out of time decides nothing, and the user is told."""
    name = f"The {hook.title} `{clipped(' '.join(hook.line.split()), 80)}`"
    pipe = asyncio.subprocess.PIPE
    try:
        process = await spawn(
            how.argv,
            how.policy,
            cwd=cwd,
            env={**env, **dict(hook.env)},
            scratch=how.scratch,
            cache=how.cache,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
    except (OSError, ValueError) as error:
        outcome.notices.append(f"{name} did not start. {describe(error)}")
        return
    try:
        async with asyncio.timeout(hook.timeout):
            _, out, err, code = await asyncio.gather(
                _send(process, json.dumps(given).encode() + b"\n"),
                _receive(process.stdout),
                _receive(process.stderr),
                process.wait(),
            )
    except TimeoutError:
        outcome.notices.append(f"{name} was stopped after {hook.timeout:g} s.")
        return
    finally:
        await process.kill()
    said = _object(out)
    refuses = code == BLOCKING and hook.event in ("PreToolUse", "UserPromptSubmit")
    if how.hindered(err) and not refuses:  # a guard may word its own refusal so
        outcome.notices.append(f"{name} was refused something: {_text(err[-300:])} {ADVICE}")
    if said is not None:
        _read(said, hook.event, outcome, blocked=code == BLOCKING, errors=err)
    elif code == BLOCKING:
        outcome.blocks.append(_text(err or out) or "It gave no reason.")
    elif code and how.hindered(err):
        if hook.event == "PreToolUse":  # or the sandbox would have switched a guard off
            outcome.asks.append(f"{name} failed in the sandbox, and so could not judge this call.")
    elif code:
        outcome.notices.append(f"{name} failed with exit code {code}. {_text(err[-300:])}".strip())
    elif out and hook.event in _SPEAKING:
        outcome.context.append(_text(out))


def _read(
    said: dict[str, Any], event: str, outcome: HookReplies, blocked: bool, errors: str
) -> None:
    own = table(said.get("hookSpecificOutput"))
    decision = own.get("permissionDecision") if event == "PreToolUse" else None
    reason = _text(own.get("permissionDecisionReason") or said.get("reason"))
    if decision == "deny" or said.get("decision") == "block":
        outcome.blocks.append(reason or _text(errors) or "It gave no reason.")
    elif blocked:
        outcome.blocks.append(_text(errors) or "It gave no reason.")
    elif decision in ("ask", "defer"):
        outcome.asks.append(reason)
    if said.get("continue") is False:
        outcome.stop = _text(said.get("stopReason")) or "It gave no reason."
    outcome.notices += filter(None, [_text(said.get("systemMessage"))])
    outcome.context += filter(None, [_text(own.get("additionalContext"))])
    if isinstance(own.get("updatedInput"), dict):
        outcome.arguments = own["updatedInput"]
    if (output := own.get("updatedToolOutput", own.get("updatedMCPToolOutput"))) is not None:
        output = table(output).get("stdout", output)
        outcome.output = output if isinstance(output, str) else json.dumps(output)


def _object(text: str) -> dict[str, Any] | None:
    with contextlib.suppress(ValueError, RecursionError):
        return table(json.loads(text)) if text.startswith("{") else None
    return None


def _text(value: object) -> str:
    text = redact(str(value or "")).strip().encode(errors="replace").decode()
    return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}\n[Cut for size.]"


async def _send(process: Confined, data: bytes) -> None:
    assert process.stdin
    with contextlib.suppress(OSError, RuntimeError):  # most hooks never read it
        process.stdin.write(data)
        process.stdin.close()


async def _receive(stream: asyncio.StreamReader | None) -> str:
    assert stream
    kept = bytearray()
    while chunk := await stream.read(2**16):
        kept += chunk[: MAX_BYTES - len(kept)]
    return kept.decode(errors="replace").strip()
