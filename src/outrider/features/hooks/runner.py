"""Choosing the hooks for an event, and running them side by side."""

import asyncio
import json
import tempfile
from collections.abc import Coroutine
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from outrider.base.errors import UsageError
from outrider.base.paths import git_root, scratch_prefix
from outrider.config.catalog.files import Source
from outrider.config.setup.hooks import Hook
from outrider.core.agent import Agent
from outrider.core.feature import Halt
from outrider.features.hooks import process
from outrider.features.hooks.conditions import holds
from outrider.features.hooks.confinement import launch
from outrider.features.hooks.process import HookReplies
from outrider.features.hooks.shapes import Use
from outrider.features.safety.tampering import Tampering
from outrider.features.setup.feature import Setup
from outrider.workspace.redact import redact

MAX_BACKGROUND = 20
GRACE = 2  # seconds that those in the background get when the session closes


class HookRunner:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._session = setup, setup.session
        self._background: set[asyncio.Task[None]] = set()

    def chosen(self, event: str, names: list[str], use: Use | None = None) -> list[Hook]:
        """A command that two files set runs once."""
        root = self._session.workspace.root
        found = (h for h in self._setup.hooks if h.event == event and h.matches(names))
        due = (h for h in found if not h.condition or (use and holds(h.condition, use, root)))
        return list({(hook.line, hook.env): hook for hook in due}.values())

    async def fire(self, agent: Agent, hooks: list[Hook], **fields: Any) -> HookReplies:
        """Raises Halt if one of them ends the turn."""
        outcome = HookReplies()
        if not hooks:
            return outcome
        event = hooks[0].event
        # An agent may have rewritten a script since the turn began.
        changed = self._setup.trust.waiting(hooks)
        if changed and event != "SessionEnd":
            changed = dict.fromkeys(await self._setup.untrusted(hooks), "")
        if changed:
            why = f"A {event} hook has changed since it was trusted, so it was not run."
            outcome.notices.append(f"{why} Look at it, then run `outrider trust`.")
            if event == "PreToolUse":  # or editing a guard would switch it off
                outcome.blocks.append(f"{why} Put its files back, or tell the user.")
        given = self._common(agent, event) | fields
        if "tool_name" not in fields and event not in ("SessionEnd", "Notification"):
            await self._write_transcript(agent)
        due = [hook for hook in hooks if hook not in changed]
        for hook in (hook for hook in due if hook.background):
            if len(self._background) < MAX_BACKGROUND:
                self.start(self._later(agent, hook, given))
            else:
                outcome.notices.append(f"A {event} hook was skipped: {MAX_BACKGROUND} still run.")
        await self._run_all(agent, [hook for hook in due if not hook.background], given, outcome)
        for notice in outcome.notices:
            agent.warn(notice)
        if outcome.stop and event != "SessionEnd":
            raise Halt("stopped", f"A {event} hook stopped the turn. {outcome.stop}")
        return outcome

    def start(self, work: Coroutine[None, None, None]) -> None:
        self._background.add(task := asyncio.create_task(work))
        task.add_done_callback(self._background.discard)

    async def _run_all(
        self, agent: Agent, hooks: list[Hook], given: dict[str, Any], outcome: HookReplies
    ) -> None:
        if not hooks:
            return
        # What they write is a change of the turn: checked, listed and undone with the rest.
        async with (
            self._session.changes.writing() if agent.running else nullcontext(),
            self._session.feature(Tampering).watching(agent),
        ):
            await asyncio.gather(*(self._run(agent, hook, given, outcome) for hook in hooks))

    async def _later(self, agent: Agent, hook: Hook, given: dict[str, Any]) -> None:
        outcome = HookReplies()
        async with self._session.feature(Tampering).watching(agent):
            await self._run(agent, hook, given, outcome)
        listener = agent if agent.running else self._session.lead
        for notice in outcome.notices:
            agent.warn(notice)
        for text in (*outcome.blocks, *outcome.context):
            listener.tell(f"A {hook.title} says:\n{text}")

    async def _run(
        self, agent: Agent, hook: Hook, given: dict[str, Any], outcome: HookReplies
    ) -> None:
        root = self._session.workspace.root
        folder = self._setup.trust.folder(hook) if hook.base else git_root(root) or root
        env = agent.terminal.clean_environment()
        env |= dict.fromkeys(("CLAUDE_PROJECT_DIR", "OUTRIDER_PROJECT_DIR"), str(folder))
        env["PYTHONDONTWRITEBYTECODE"] = "1"  # new files in .claude/hooks would be put back
        if hook.event == "SessionStart":
            env["CLAUDE_ENV_FILE"] = str(self._scratch / "environment")
        how = launch(hook, self._session, folder, self._scratch)
        # Not where the agent's shell is: a trusted `./lint.sh` must be the one that was trusted.
        await process.run(hook, how, given, folder if hook.base else root, env, outcome)

    def exports(self) -> str:
        """What SessionStart hooks have written to `$CLAUDE_ENV_FILE`."""
        try:
            return Source(self._scratch / "environment", self._scratch).text()
        except UsageError:  # there is none
            return ""

    def _common(self, agent: Agent, event: str) -> dict[str, Any]:
        free = agent.policy.permission == "full-access"
        mode = "plan" if agent.writes == "plans" else "bypassPermissions" if free else "default"
        child = {} if agent.is_lead else {"agent_id": agent.id, "agent_type": agent.role.name}
        return child | {
            "session_id": self._session.id,
            "transcript_path": str(self._transcript(agent)),
            "cwd": str(agent.terminal.cwd),
            "permission_mode": mode,
            "hook_event_name": event,
        }

    @cached_property
    def _folder(self) -> "tempfile.TemporaryDirectory[str]":
        """Not the session's scratch folder, where an agent could leave a link."""
        return tempfile.TemporaryDirectory(prefix=scratch_prefix())

    @cached_property
    def _scratch(self) -> Path:
        """Writable to hooks alone."""
        (path := Path(self._folder.name, "hooks").resolve()).mkdir()
        return path

    def _transcript(self, agent: Agent) -> Path:
        (path := Path(self._folder.name, f"{agent.id}.jsonl")).touch()
        return path

    async def _write_transcript(self, agent: Agent) -> None:
        lines = []
        for said in await self._session.host.transcript(agent.id):
            block: dict[str, Any] = {"type": "text", "text": said.text}
            if said.kind == "tool":
                block = {"type": "tool_use", "id": said.id, "name": said.name, "input": said.text}
            elif said.kind == "tool-result":
                block = {"type": "tool_result", "tool_use_id": said.id, "content": said.text}
            role = "user" if said.kind in ("user", "tool-result") else "assistant"
            if said.kind != "reasoning":
                lines.append({"type": role, "message": {"role": role, "content": [block]}})
        self._transcript(agent).write_text(redact("".join(f"{json.dumps(x)}\n" for x in lines)))

    async def close(self) -> None:
        if self._background:
            await asyncio.wait(self._background, timeout=GRACE)
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)
        if "_folder" in vars(self):
            self._folder.cleanup()
