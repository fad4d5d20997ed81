"""Puts back the controls that a confined command changed: files that run code outside the sandbox.

The user may change them too, so only what changes while a command can be running is put back.
Between turns that is as likely to be the user's, so they are asked.
"""

import re
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec

from outrider.base.errors import ToolError
from outrider.base.phrases import some
from outrider.core.agent import Agent
from outrider.core.approvals import Approval
from outrider.core.changes import Changes
from outrider.core.edits import shown_diff
from outrider.core.feature import Feature, RunTool, Step
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.workspace.controls.guard import ControlGuard, PutBack
from outrider.workspace.controls.heir import Heir
from outrider.workspace.controls.watch import Watch
from outrider.workspace.editing.change import Change
from outrider.workspace.sandbox import refusals
from outrider.workspace.sandbox.policy import real

_MAKES_REPOSITORY = re.compile(r"\bgit\b.*\b(?:init|clone)\b")  # the turn's end finds the rest
_HOOK_REFUSED = re.compile(r"(?m)^(?=.*(?:Read-only file system|EROFS)).*\.git/(?:\S*/)?hooks\b")
_NO_HOOKS = (
    "Git hooks were not installed, since they run outside the sandbox. To have them, run their "
    "installer yourself, such as `npm run prepare` or `pre-commit install`."
)
_GO_ON = (
    "Git hooks were not installed, since they run outside the sandbox; the user has been told how "
    "to install them. All else that the command did stands, so go on without them."
)


class Tampering(Feature):
    follows = ("core.changes",)  # whose first snapshot finds the nested repositories
    precedes = Changes.precedes  # its last look comes after their processes have ended

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._guard: ControlGuard | None = None
        self._watch = Watch(session.workspace.snapshots.history.repository.folder / "watches")
        self._heir: Heir | None = None
        self._calls = 0
        self._exposed = False  # a command may have run since the last look

    async def turn_started(self, agent: Agent) -> None:
        if not agent.is_lead:
            return
        if self._guard and self._exposed and self.session.permission != "full-access":
            await self._review(self._guard, "while a job of the agents was running")
        await self._take_over()
        self._exposed = bool(self._calls) or self.session.changes.lingering
        self._guard = self._new_guard() if self._exposed else None
        self._keep_watch()

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        if not call.tool.writes or self.session.permission == "full-access":
            return await run()
        guard = await self._settle(call.agent)
        self._calls += 1
        self._exposed |= "edit" not in call.tool.groups
        self._keep_watch()
        try:
            result = await run()
            if result.unconfined or _MAKES_REPOSITORY.search(str(call.arguments.get("command"))):
                await self.session.changes.now()
        finally:
            self._calls -= 1
        if result.unconfined:
            guard.add_repositories()
            guard.accept()
            self._keep_watch()
        elif self._exposed:
            refused = call.tool.name == "bash" and _HOOK_REFUSED.search(result.text[-5000:])
            if told := await self._put_back(hooks_refused=bool(refused)):
                result.add(f"[{told}]")
        return result

    @asynccontextmanager
    async def watching(self, agent: Agent) -> AsyncIterator[None]:
        """For a confined command that is no tool's, such as a hook."""
        lead, in_turn = self.session.lead, self.session.lead.running
        if self.session.permission == "full-access" or (self._exposed and not in_turn):
            yield
            return
        if self._guard and not in_turn:
            self._guard.accept()  # the user has had the files
        await self._settle(agent)
        self._calls += 1
        self._exposed = True
        self._keep_watch(between_turns=not in_turn)
        try:
            yield
        finally:
            self._calls -= 1
        if lead.running or not in_turn:  # else it is like a job that outlives its turn
            await self._put_back()

    async def before_edit(self, call: Call, changes: Sequence[Change]) -> None:
        """The policy asks about the controls that it closes. This asks about the others."""
        guard, policy = self._guard, call.agent.edit_policy
        if guard is None or self.session.permission == "full-access":
            return
        paths = [real(change.path) for change in changes]
        if not (held := [p for p in paths if guard.holds(p) and policy.allows_write(p)]):
            return
        names, covers = self._names(held), tuple(f"write {path}" for path in held)
        question = f"Write {names}? Other programs run what it says, outside the sandbox."
        approval = Approval(question, shown_diff(changes), "diff", covers=covers)
        if not (approved := await self.session.user.approve(approval, call.agent)):
            why = "the user refused" if approved.answered else "nobody is there to approve it"
            raise ToolError(
                f"Nothing was written: {names} can run code outside the sandbox, and {why}. "
                "Tell the user what it should say, or to name it in the `writable` setting."
            )

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> None:
        if self._guard:
            self._guard.accept(change.path for change in changes)
            self._keep_watch()

    async def before_step(self, agent: Agent, step: Step) -> None:
        if self._exposed and not self._calls and (told := await self._put_back()):
            agent.tell(told)

    async def before_finish(self, agent: Agent) -> None:
        changes = self.session.changes
        if agent.is_lead and changes.before and self.session.permission != "full-access":
            await self._settle(agent)
            self._exposed = True  # by the check
            self._keep_watch()

    async def turn_ended(self, agent: Agent) -> None:
        changes = self.session.changes
        if not (agent.is_lead and self._guard):
            return
        if not self._exposed:
            self._guard.accept()
        if changes.before:
            await changes.current()  # which finds the repositories that were made in this turn
        if await self._put_back():
            await changes.will_write()  # so that snapshot is out of date
        self._keep_watch(between_turns=True)
        if not self._exposed:
            self._guard = None  # the user has the files now

    async def close(self) -> None:
        """Nobody can be asked now. Git's go back, and the next start asks about the others."""
        if self._guard and self._exposed and self.session.permission != "full-access":
            self._report(await self._guard.put_back(git_only=True))
            self._exposed = bool(await self._guard.suspect())
        self._keep_watch(between_turns=True)
        self._watch.close()
        if self._heir:
            self._heir.dismiss()
            self._heir = None

    async def _take_over(self) -> None:
        """From sessions in this folder that were killed, or closed while a job ran."""
        for word in self._watch.words():
            with suppress(msgspec.DecodeError):
                if told := self._report(PutBack.load(word)):
                    self.session.lead.tell(told)
        for left in self._watch.left():
            guard, between_turns = self._new_guard(), left.between_turns
            with suppress(msgspec.DecodeError):
                if later := guard.take_over(left.state, left.until):
                    self.session.lead.warn(
                        f"Changed since an earlier session here was cut off: {self._names(later)}. "
                        "Such files run code, so look if it was not you."
                    )
                if between_turns:
                    await self._review(guard, "while a job of an earlier session was running")
                elif told := self._report(await guard.put_back()):
                    self.session.lead.tell(told)
                    await self.session.changes.start_over()

    async def _review(self, guard: ControlGuard, when: str) -> None:
        if not (changes := await guard.suspect()):
            return
        names, lead = self._names(change.path for change in changes), self.session.lead
        question = f"Keep the changes to {names}? They were made {when}, and such files run code."
        if await self.session.user.approve(Approval(question, shown_diff(changes), "diff"), lead):
            guard.accept()
        elif told := self._report(await guard.put_back()):
            lead.tell(told)
            await self.session.changes.start_over()

    def _new_guard(self) -> ControlGuard:
        return ControlGuard(self.session.changes.snapshots.history, self._opened())

    def _opened(self) -> tuple[Path, ...]:
        workspace, named = self.session.workspace, self.session.config.writable
        return workspace.policy("workspace-write", writable=named).also_writable

    def _keep_watch(self, *, between_turns: bool = False) -> None:
        if self._guard and self._exposed and self.session.permission != "full-access":
            self._watch.begin(self._guard.saved(), between_turns=between_turns)
            root = self.session.changes.snapshots.workspace
            self._heir = self._heir or Heir(root, self._watch, self._opened())
        else:
            self._watch.end()

    async def _settle(self, agent: Agent) -> ControlGuard:
        """Before anything runs: what changed while nothing did is the user's, or unconfined."""
        if self._exposed and not self._calls and (told := await self._put_back()):
            agent.tell(told)
        if self._guard is None:
            self._guard = self._new_guard()
        elif not (self._calls or self._exposed) and (changed := self._guard.accept()):
            self.session.lead.warn(
                f"Changed during this turn, by you or a program outside the sandbox: "
                f"{self._names(changed)}. Such files run code, so look if it was not you."
            )
        return self._guard

    async def _put_back(self, *, hooks_refused: bool = False) -> str | None:
        """Returns what to tell the model."""
        self._exposed = bool(self._calls) or self.session.changes.lingering
        if self._guard is None or self.session.permission == "full-access":
            return None
        done = await self._guard.put_back()
        self._keep_watch()
        done.installer |= bool(refusals.take(self.session.workspace.scratch, "hooks"))
        done.installer |= hooks_refused
        told = self._report(done)
        return f"{told} If that failed an install, add --ignore-scripts." if hooks_refused else told

    def _report(self, done: PutBack) -> str | None:
        lead = self.session.lead
        if done.failed:
            lead.warn(
                f"A command changed {self._names(done.failed)}, which could not be put back. Such "
                "files run code outside the sandbox, so look at them before you go on."
            )
        if not done.paths:
            if done.installer:
                lead.warn(_NO_HOOKS)
            return _GO_ON if done.installer else None
        names = self._names(done.paths)
        text = f"Put back as before, since such files run code outside the sandbox: {names}."
        kept = f" The changed ones are in {done.displaced}." if done.displaced else ""
        lead.warn(text + kept + f" {_NO_HOOKS}" * done.installer)
        return (
            f"{text} If the user wants that change, make it with an edit tool, or repeat with "
            'sandbox_permissions="full-access" and a justification; either asks them.'
        ) + f" {_GO_ON}" * done.installer

    def _names(self, paths: Iterable[Path]) -> str:
        """What husky generates counts as one, or it would crowd out the others."""
        names = (re.sub(r"(?<=\.husky/_)/.*", "", self.session.workspace.name(p)) for p in paths)
        return some(dict.fromkeys(names), 5)
