"""'Done' is decided by a check that Outrider runs, not by what the model says."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from outrider.core import events
from outrider.core.agent import Agent
from outrider.core.feature import Feature, Halt, RunTool
from outrider.core.results import Verdict
from outrider.core.session import Session
from outrider.core.tool import Call, ToolResult
from outrider.features.check.bytecode import drop_stale_bytecode
from outrider.features.check.claims import claims_passing, claims_success
from outrider.features.check.commands import TestRun, names_missing_file, strictly
from outrider.features.check.evidence import Evidence, Witness
from outrider.features.check.suites import LANGUAGES
from outrider.features.check.suspects import Weakening
from outrider.features.check.verdicts import counts_tests, tested_nothing
from outrider.features.tools.bash import report, sandbox_hint
from outrider.workspace.editing.change import Change
from outrider.workspace.redact import redact

_LOCK_FILES = ("uv.lock", "Cargo.lock", "Gemfile.lock", "pubspec.lock", "go.sum")


class Check(Feature):
    # It judges the children's work too, and is slow, so open work comes first.
    follows = ("core.children", "features.plans.todos", "features.plans.start_work")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._witness, self._weakening = Witness(session), Weakening(session)
        self._doubt: str | None = None  # why the latest pass proves little
        self.insist = False  # set by a mode whose task changed files in an earlier turn

    @property
    def evidence(self) -> Evidence:
        return self._witness.evidence

    @property
    def command(self) -> str | None:
        check = self._witness.check
        return check.command if check else None

    def pin(self, command: str) -> None:
        """Make this the check, unless the user gave one."""
        self._witness.pin(command)

    async def verify(self) -> Verdict | None:
        """The check's result on the files as they are now. It runs only if no pass is on record."""
        check, known, lead = self._witness.check, self.evidence, self.session.lead
        if check is None:
            return None
        self._doubt = None
        last = known.last
        if last and (last.command, known.files) != (
            check.command,
            await self.session.changes.current(),
        ):
            last = None
        if last and last.passed:
            return last
        if not self._witness.given and known.built not in (
            None,
            await self.session.changes.current(),
        ):
            self._doubt = (
                f"`{check.command}` does not build, so it may have tested older code. "
                "Give --check a command that builds first."
            )
        result = await self._run_until_settled(check)
        unusable = not (result.passed or self._witness.given or counts_tests(result.output))
        if unusable and names_missing_file(check):  # such as a test written only to try something
            self._witness.fall_back()
            return await self.verify()
        if result.passed and tested_nothing(0, result.output):
            self._doubt = f"The check ran no tests: {check.command}"
        if result.passed:
            result.output = ""
            if last:
                lead.warn("The check failed and then passed on the same files. It may be flaky.")
        await self._record(result)
        return result

    async def _record(self, result: Verdict) -> None:
        self._witness.record(result, None if self._doubt else await self.session.changes.current())
        self.session.lead.emit(events.Checked(result, text=result.command))

    async def _run_until_settled(self, check: TestRun) -> Verdict:
        """A pass says nothing of code that changed while it ran. Reports and logs may change."""
        session, changes = self.session, self.session.changes
        for first in (True, False):
            before, jobs = await changes.current(), session.lead.terminal.jobs.running()
            result = await self._run(check)
            moved = await changes.between(before, await changes.current()) if result.passed else []
            code = [path for path in moved if path.suffix in LANGUAGES]
            if not (code or (moved and jobs and first)):
                return result
        self._doubt = f"{session.workspace.name(code[0])} changes whenever the check runs."
        return result

    async def _run(self, test: TestRun) -> Verdict:
        session, changes, lead = self.session, self.session.changes, self.session.lead
        await asyncio.to_thread(drop_stale_bytecode, await changes.touched(await changes.current()))
        lead.emit(events.Notice(text=f"Checking: {test.command}"))
        cwd = test.cwd if test.cwd.is_dir() else session.workspace.root
        env, seconds = self._witness.environment(), session.config.check_timeout
        async with changes.writing():
            ran = await lead.session.workspace.run(
                strictly(test.command), lead.policy, cwd, env, seconds
            )
        output = redact(await report(ran, test.command))
        if ran.timed_out:
            output += f"\n[Stopped after check_timeout, {seconds:g} s.]"
        elif ran.exit_code and sandbox_hint(lead, output):
            output += "\n[The sandbox may have refused a write; the user can set `writable`.]"
        return Verdict(test.command, ran.exit_code == 0, ran.exit_code, output)

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead:
            self._weakening.begin_turn()
            if self._witness.lost_shell:
                agent.tell("Your shell is new, so activate the project's environment again.")

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        return await (self._witness.watch(call, run) if call.tool.name == "bash" else run())

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> None:
        await asyncio.to_thread(drop_stale_bytecode, [change.path for change in changes])

    async def before_finish(self, agent: Agent) -> str | None:
        if not agent.is_lead:
            return None
        turn = agent.turn
        turn.status, turn.check = "done", None
        if not await self._due(agent):
            return None
        result = turn.check = await self.verify()
        if result is None:
            agent.emit(
                events.Notice(text="Nothing was checked: no tests were run. --check sets a check.")
            )
            return None
        if result.passed and (broken := await self._regression()):
            result = turn.check = broken
        if result.passed:
            doubts = await self._weakening.warnings(result.command)
            doubts += filter(None, [self._doubt, *await self._left_failing()])
            for doubt in doubts:
                agent.warn(doubt)
            turn.status = "done" if doubts else "verified"
            return None
        how = "runs a program that is not on PATH" if result.exit_code == 127 else "still fails"
        return self.send_back(
            agent,
            f"Not done: Outrider ran the check `{result.command}` and it failed.\n{result.output}\n"
            "Fix the cause without weakening the tests, unless it is outside the task. "
            "Then give your whole answer again, saying plainly if anything still fails.",
            Halt("check-failed", f"The check {how}: {result.command}"),
        )

    async def _due(self, agent: Agent) -> bool:
        changes, turn, known = self.session.changes, agent.turn, self.evidence
        if agent.writes != "workspace" or self.session.config.no_check:
            return False
        if self.insist or turn.sent_back[self] or await self._changed() or changes.untracked:
            return True
        # A turn that changed nothing is left alone, unless it claims what the check may deny.
        if known.failing and claims_passing(turn.answer):
            return True
        if (self._witness.given or known.failing) and claims_success(turn.words, turn.answer):
            return True
        if known.failing and known.last and not known.last.passed:
            agent.emit(
                events.Notice(text=f"The check failed when it last ran: {known.last.command}")
            )
        return False

    async def _changed(self) -> bool:
        """A lock file that a test runner made on its first run is no change of the agent's."""
        changes = self.session.changes
        changed = await changes.changed()
        if not (changed and changes.before) or any(p.name not in _LOCK_FILES for p in changed):
            return bool(changed)
        locks = await changes.snapshots.changes(changes.before, await changes.current())
        return any(lock.before is not None for lock in locks)

    async def _regression(self) -> Verdict | None:
        """Tests that the agent ran earlier and has broken since. They become the check."""
        for test in self._witness.unconfirmed(await self.session.changes.current()):
            result = await self._run(test)
            if not (result.passed or tested_nothing(result.exit_code, result.output)):
                self._witness.replace(test)
                await self._record(result)
                return result
        return None

    async def _left_failing(self) -> list[str]:
        """Tests that the agent saw fail before it turned to others, and that fail still."""
        if self._witness.given or not self.evidence.owed:
            return []
        owed = []
        for command, cwd in self.evidence.owed:
            result = await self._run(TestRun(command, Path(cwd), True))
            if not (result.passed or tested_nothing(result.exit_code, result.output)):
                owed.append((command, cwd))
        self._witness.update(owed=tuple(owed))
        return [f"An earlier test command still fails: {command}" for command, _ in owed]

    async def turn_ended(self, agent: Agent) -> None:
        if not agent.is_lead:
            return
        turn = agent.turn
        if turn.status in ("verified", "done"):
            if turn.check or not await self.session.changes.changed():
                return
        elif turn.check and self.evidence.files != await self.session.changes.current():
            turn.check = None  # it is about other files than those that are left
        for warning in await self._weakening.warnings(self.command or ""):
            agent.warn(warning)
