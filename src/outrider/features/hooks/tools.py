"""The hooks before and after a tool, and keeping the agent's picture of the files they rewrite."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from outrider.base.errors import ToolError
from outrider.core.agent import Agent
from outrider.core.approvals import Approval
from outrider.core.feature import RunTool
from outrider.core.lookup import LOOKUP
from outrider.core.models.route import edit_format
from outrider.core.tool import Call, ToolResult
from outrider.features.hooks import shapes
from outrider.features.hooks.process import HookReplies
from outrider.features.hooks.runner import HookRunner
from outrider.features.hooks.shapes import Use
from outrider.workspace.editing.change import Change, diff
from outrider.workspace.editing.files import load
from outrider.workspace.editing.hashline import fresh_tags
from outrider.workspace.redact import redact

MAX_WATCHED = 50  # of the files that an agent has read or edited, the latest
MAX_DIFF = 4_000


class ToolHooks:
    def __init__(self, runner: HookRunner) -> None:
        self._runner = runner
        self._edits: dict[int, list[Use]] = {}  # by call, where only its changes tell
        self._notes: dict[int, list[str]] = {}
        self._known: defaultdict[str, dict[Path, None]] = defaultdict(dict)  # by agent

    async def around(self, call: Call, run: RunTool) -> ToolResult:
        if call.tool.unrestricted or call.tool.name == LOOKUP.name:
            return await run()
        use = shapes.of_call(call)
        by_changes = "edit" in call.tool.groups and not use.known
        if by_changes:
            self._edits[call.id] = []
        notes = self._notes[call.id] = []
        try:
            if not by_changes and (given := (await self._before(call, use)).arguments) is not None:
                call.arguments = shapes.to_arguments(call, given)
                use = shapes.of_call(call)
            result = await run()
        finally:
            uses = self._edits.pop(call.id, []) or ([] if by_changes else [use])
            del self._notes[call.id]
        known = self._known[call.agent.id]
        for path in result.paths:
            known[path] = known.pop(path, None)
        for each in uses:
            notes += await self._after(call, each, result)
        for note in notes:
            result.add(note)
        return result

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        if call.id not in self._edits:
            return
        uses = [shapes.of_change(call, change) for change in changes]
        for use in uses:
            given = (await self._before(call, use)).arguments
            if given is not None and given != use.given:
                raise ToolError(
                    f"Nothing was written. A hook wants this edit instead: {_as_json(given)}"
                )
        # Nothing is left of a deleted file for a formatter to work on.
        self._edits[call.id] = [
            u for u, c in zip(uses, changes, strict=True) if c.after is not None
        ]

    async def _before(self, call: Call, use: Use) -> HookReplies:
        hooks = self._runner.chosen("PreToolUse", use.names, use)
        outcome = await self._runner.fire(call.agent, hooks, **_about(call, use))
        if outcome.blocks:
            raise ToolError("A hook refused this call. " + "\n".join(outcome.blocks))
        if outcome.asks:
            given, why = outcome.arguments or use.given, " ".join(outcome.asks)
            detail = f"{why}\n{given.get('command') or _as_json(given)}".strip()
            approval = Approval(f"A hook asks whether {call.tool.name} may run.", redact(detail))
            if not (decision := await call.session.user.approve(approval, call.agent)):
                who = "the user refused" if decision.answered else "nobody is there to ask"
                raise ToolError(f"Not run: a hook asks for approval, and {who}. {why}")
        self._notes[call.id] += (f"[A hook says: {text}]" for text in outcome.context)
        return outcome

    async def _after(self, call: Call, use: Use, result: ToolResult) -> list[str]:
        failed = result.failed or bool(result.ran and result.ran.exit_code)
        event = "PostToolUseFailure" if failed else "PostToolUse"
        if not (hooks := self._runner.chosen(event, use.names, use)):
            return []
        said = ToolResult(redact(result.text), result.failed, ran=result.ran)
        more = {"error": said.text} if failed else {"tool_response": shapes.response(use, said)}
        before = self.files(call.agent)
        outcome = await self._runner.fire(call.agent, hooks, **_about(call, use), **more)
        if outcome.output is not None:
            result.text = outcome.output
        notes = [f"[A hook says: {text}]" for text in (*outcome.blocks, *outcome.context)]
        return notes + self.rewritten(call.agent, before)

    def files(self, agent: Agent) -> dict[Path, bytes]:
        """Those that the agent knows as they are now."""
        found = {}
        for path in list(self._known[agent.id])[-MAX_WATCHED:]:
            if (data := _contents(path)) is not None and not agent.seen.is_stale(path, data):
                found[path] = data
        return found

    def rewritten(self, agent: Agent, before: dict[Path, bytes]) -> list[str]:
        """Show the agent what a formatter did to them, so that it can go on editing."""
        notes, room = [], MAX_DIFF
        tagged = edit_format(agent.session.config.edit_format, agent.route.model) == "hashline"
        for path, old in before.items():
            if (new := _contents(path)) is None or new == old:
                continue
            change, name = Change(path, old, new), agent.session.workspace.name(path)
            agent.seen.wrote([change])
            text = (
                fresh_tags(change, agent.seen) if tagged else diff(change, name).split("\n", 2)[-1]
            )
            if (room := room - len(text)) < 0:
                text = "Too much to show. Read the lines that you mean to edit."
            notes.append(f"[A hook then changed {name}:]\n{text.rstrip()}")
        return notes


def _contents(path: Path) -> bytes | None:
    with contextlib.suppress(ToolError, OSError):
        return load(path)
    return None


def _about(call: Call, use: Use) -> dict[str, object]:
    id = f"{call.agent.id}-{call.id}"
    return {"tool_name": use.names[0], "tool_input": use.given, "tool_use_id": id}


def _as_json(given: object) -> str:
    return json.dumps(given, ensure_ascii=False, indent=2).encode(errors="replace").decode()
