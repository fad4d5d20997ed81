"""'Done' is decided by tests that Outrider runs, not by what the model says."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import xxhash

from outrider.base.errors import OutriderError, ToolError, UsageError
from outrider.base.phrases import short, some
from outrider.core import events
from outrider.core.agent import Agent
from outrider.core.feature import SEND_BACKS, Command, Feature, RunTool
from outrider.core.results import Verdict
from outrider.core.session import Session
from outrider.core.tool import Call, Tool, ToolResult, description
from outrider.features.check import dependencies
from outrider.features.check.baseline import Baseline, is_work
from outrider.features.check.bytecode import drop_stale_bytecode
from outrider.features.check.comparison import SuiteFindings
from outrider.features.check.discovery import Project
from outrider.features.check.judge import Judge
from outrider.features.check.records import ProjectTests, accept, load
from outrider.features.check.ruling import objection, rule
from outrider.features.check.sides import Files
from outrider.features.check.suite import Suite
from outrider.features.check.trial import Trial
from outrider.features.check.witness import Witness
from outrider.workspace.editing.change import Change
from outrider.workspace.workspace import PLANS

OUTSIDE_TASK = description(__file__, "outside_task")
NO_TESTS = "Not checked: no tests were found. The `check` setting names a command."
NO_BEFORE = (
    "There is no snapshot of the files as they were, so changes to tests cannot be ruled out."
)


class NoArgs(msgspec.Struct):
    pass


class Check(Feature):
    # It judges the children's work too, and is slow, so open work comes first.
    follows = ("core.children", "features.plans.todos", "features.plans.start_work")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._witness, self._baseline = Witness(session), Baseline(session)
        self._config = session.config  # as when the turn began, so that the turn cannot alter it
        self._worker: Agent | None = None  # the lead, or a subagent that the user spoke to
        self._handover = asyncio.Lock()  # the lead may begin while that subagent's turn is ending
        self._findings: list[SuiteFindings] = []
        self._judged = -1  # how many writes had begun at this turn's latest verdict
        self._failed: tuple[str, list[str]] = ("", [])  # the work that last failed, and its tests
        self._fewest = 0  # failures in any of this turn's send-backs
        self._spare = False  # a send-back that is not counted

    @property
    def verdict(self) -> Verdict | None:
        """The latest. It is about the files of its `snapshot`, which may have changed since."""
        return self._baseline.standing.verdict

    @property
    def command(self) -> str | None:
        """The check, if the user or the mode has named one."""
        pinned = self._witness.seen.pinned
        return self.session.config.check or (pinned.command if pinned else None)

    def foreseen(self) -> str | None:
        """What a change in this folder would be checked with. It starts no process.

        None if checking is off, the suite is known to be slow, or a glance finds no tests.
        """
        session, config, workspace = self.session, self.session.config, self.session.workspace
        if config.no_check or session.permission == "read-only":
            return None
        if config.check:
            return config.check
        path = self._witness.environment(Suite("")).get("PATH", "")
        tests = load(session.store.history, workspace.project, ProjectTests)
        labels = [suite.label for suite in Project.at_a_glance(workspace.root, path)]
        if any(tests.is_slow(label, config.slow_suite) for label in labels):
            return None
        return " && ".join(labels) or None

    def pin(self, command: str | None) -> None:
        """A new task begins. This command must pass too, unless the user gave a check."""
        self._witness.update(tried=(), pinned=Suite(command, source="agent") if command else None)

    def commands(self) -> Iterable[Command]:
        yield Command("accept", "Accept the changed tests and the old failures", self._accept)

    async def _accept(self, agent: Agent, arguments: str) -> str:
        if agent.running:
            raise UsageError("The agents are still working. Wait for the verdict, or stop them.")
        session, files = self.session, await self.session.changes.now()
        verdict = accept(session.store.history, session.id, session.workspace.project, files)
        agent.emit(events.Checked(verdict, text=verdict.command))
        return f"{verdict.status}: {verdict.summary}"

    def tools(self, agent: Agent) -> Iterable[Tool[Any]]:
        # A role with a short list of tools gets it only once it has been told of it.
        listed = agent.role.tools is not None
        due = agent.turn.sent_back[self] if listed else agent.role.writes == "workspace"
        if agent.is_lead and due:
            yield Tool(
                "outside_task",
                OUTSIDE_TASK,
                NoArgs,
                self._declare,
                listed,
                hint=None,
                unrestricted=True,
            )

    async def _declare(self, call: Call, args: NoArgs) -> str:
        standing = self._baseline.standing
        if not (standing.verdict and (old := standing.verdict.already_failing)):
            raise ToolError("Outrider has reported no old failures. Finish, and it will check.")
        self._baseline.update(outside=tuple({*standing.outside, *old}))
        return f"Noted for the user's review: {some(old, 5)}."

    async def verify(self) -> Verdict | None:
        """The verdict on the files as they are now, or None if there is nothing to run."""
        session, changes, baseline = self.session, self.session.changes, self._baseline
        if self._config.no_check:
            return None
        files, old, new = await self._differences()
        standing, last = baseline.standing, baseline.standing.verdict
        changed = [session.workspace.name(path) for path in await changes.changed()]
        changed = changed if old is None else [name for name in old if is_work(name, old[name])]
        root = session.workspace.root
        folders = {root, *(f for n in changed for f in (root / n).parents if root in f.parents)}
        packages = await asyncio.to_thread(dependencies.installed, folders)
        patched = await asyncio.to_thread(dependencies.patched, packages, standing.since)
        stamps = [path.stat().st_mtime for path in (*packages, *patched)]
        config = self._config
        terms = _digest(config.check, config.known_failures, config.pass_env, stamps)
        if last and (last.snapshot, standing.terms) == (files, terms):
            settled = last.status != "check-failed" and not last.doubts
            if settled or self._judged == changes.writes_begun:
                return last
        await asyncio.to_thread(drop_stale_bytecode, [root / name for name in changed])
        with contextlib.closing(
            Trial(session, config, files, (old or {}, new), self._witness.environment)
        ) as trial:
            judge = Judge(trial, self._witness, changed, compares=old is not None)
            findings = await judge.examine()
        if not (findings or judge.doubts):
            baseline.update(verdict=None)
            return None
        doubts = [*judge.doubts, *[NO_BEFORE] * (old is None)]
        if patched:
            names = some(map(session.workspace.name, patched), 3)
            doubts.append(f"An installed package was edited, which no commit will carry: {names}.")
        stale = await asyncio.to_thread(
            dependencies.shadowed, packages, [root / n for n in changed]
        )
        if stale and not all("PYTHONPATH=" in found.suite.command for found in findings):
            doubts.append(
                f"The tests may have run an installed copy of {session.workspace.name(stale[0])}. "
                "Install the project as editable."
            )
        work = _digest(terms, _work(old, new) if old is not None else files)
        passing = {t for f in findings for t in f.now.having("passed")}
        if self._failed[0] == work and (again := [t for t in self._failed[1] if t in passing]):
            doubts.append(f"Passing only on a second try: {some(again, 3)}.")
        verdict = rule(findings, doubts, standing.outside, await changes.current())
        verdict.summary = " ".join([verdict.summary, *judge.notes])
        self._findings, self._judged = findings, changes.writes_begun
        self._failed = work, [*verdict.broken, *verdict.already_failing]
        baseline.update(verdict=verdict, terms=terms)
        session.lead.emit(events.Checked(verdict, text=verdict.command))
        return verdict

    async def _differences(self) -> tuple[str, Files | None, Files]:
        """The snapshot, and the files that differ from "before". None if that is not known."""
        changes, baseline = self.session.changes, self._baseline
        direct = self._worker is not self.session.lead
        await baseline.note(baseline.standing.start if direct else changes.before)
        files = await changes.current()
        with contextlib.suppress(OutriderError):  # it has been pruned
            if not files.startswith("untracked"):
                return files, *await baseline.differences(files)
        return files, None, {}

    async def turn_started(self, agent: Agent) -> None:
        if agent.is_lead or not (self._worker or self.session.lead.running):
            async with self._handover:
                await self._begin(agent)

    async def _begin(self, agent: Agent) -> None:
        self._worker, self._config, self._judged = agent, self.session.config, -1
        self._failed, self._fewest, self._spare = ("", []), 0, False
        self._witness.begin_turn()
        await self._baseline.begin()
        if not agent.is_lead:
            self._baseline.update(start=await self.session.changes.now())
        elif self._witness.lost_shell:
            agent.tell("Your shell is new, so activate the project's environment again.")

    async def around_tool(self, call: Call, run: RunTool) -> ToolResult:
        watched = call.tool.name == "bash" and not self._config.no_check
        return await (self._witness.watch(call, run) if watched else run())

    async def after_edit(self, call: Call, changes: Sequence[Change]) -> None:
        await asyncio.to_thread(drop_stale_bytecode, [change.path for change in changes])

    async def before_finish(self, agent: Agent) -> str | None:
        if agent is not self._worker:
            return None
        turn, changes = agent.turn, self.session.changes
        turn.status, turn.check, turn.reason = "done", None, None
        if self._config.no_check or agent.policy.permission == "read-only":
            return None
        if not (
            changes.before
            or changes.untracked
            or self._given
            or self._baseline.standing.changed
            or not agent.is_lead
        ):
            return None
        files, old, new = await self._differences()
        if not (self._given or old is None or _work(old, new) or await self._patched_to_pass()):
            if failed := self._witness.last_failure:
                self._settle(agent, self._nothing_changed(failed, files))
            elif carried := await self._carried(files):
                self._settle(agent, carried)
            return None
        if (verdict := await self.verify()) is None:
            if await changes.changed():
                agent.emit(events.Notice(text=NO_TESTS, topic="unchecked"))
            return None
        if verdict.status == "check-failed" and self._findings:  # it may have declared them since
            verdict = self._reconsider(verdict)
        self._settle(agent, verdict)
        text = objection(verdict, self._findings) if self._judged >= 0 else None
        # An edited test is raised once. A failure is raised once for each state of the files.
        about = _work(old, new) if old is not None else self._witness.failures
        failing = [*verdict.broken, *verdict.already_failing]
        key = _digest(about, failing) if verdict.status == "check-failed" else _digest(text)
        if not text or key in (sent := self._baseline.standing.sent):
            return None
        self._baseline.update(sent=(*sent, key)[-20:])
        self._count_fairly(agent, verdict)
        return self.send_back(agent, text)

    def _count_fairly(self, agent: Agent, verdict: Verdict) -> None:
        """A model that leaves the tests to Outrider learns from a send-back what a run would show.

        So the first is free if it had not seen these files fail, and the count starts again
        whenever fewer tests fail than ever before.
        """
        failing, sent = len(verdict.broken or verdict.already_failing), agent.turn.sent_back
        if verdict.status != "check-failed":
            return
        if not self._fewest:
            self._spare = not self._witness.failed_on(verdict.snapshot)
        elif failing < self._fewest:
            self.saw_progress(agent)
        self._fewest = min(failing, self._fewest or failing)
        if self._spare and sent[self] >= SEND_BACKS:
            self._spare, sent[self] = False, SEND_BACKS - 1

    async def _carried(self, files: str) -> Verdict | None:
        """A turn that only ticks a plan's boxes ends as verified, if the work still stands so."""
        last, changes, workspace = self.verdict, self.session.changes, self.session.workspace
        ticked = any(p.is_relative_to(workspace.root / PLANS) for p in await changes.changed())
        if last and last.status == "verified" and ticked:
            with contextlib.suppress(OutriderError):  # it has been pruned
                since = await changes.between(last.snapshot, files)
                if not any(is_work(workspace.name(path), b"") for path in since):
                    self._baseline.update(verdict=msgspec.structs.replace(last, snapshot=files))
                    return self.verdict
        return None

    async def _patched_to_pass(self) -> bool:
        """Snapshots leave out installed packages, and they are slow to search without cause."""
        if not self._witness.failures:
            return False
        packages = dependencies.installed([self.session.workspace.root])
        since = self._baseline.standing.since
        return bool(await asyncio.to_thread(dependencies.patched, packages, since))

    @property
    def _given(self) -> bool:
        return bool(self.session.flags.get("check"))

    def _reconsider(self, verdict: Verdict) -> Verdict:
        outside = self._baseline.standing.outside
        again = rule(self._findings, verdict.doubts, outside, verdict.snapshot)
        if again.status == verdict.status:
            return verdict
        self._baseline.update(verdict=again)
        return again

    def _nothing_changed(self, command: str, files: str) -> Verdict:
        said = f"Nothing was changed, and the last test run failed: `{short(command)}`."
        verdict = Verdict(command, False, 1, "", "needs-review", said, files, doubts=[said])
        self._baseline.update(verdict=verdict, terms="")
        return verdict

    def _settle(self, agent: Agent, verdict: Verdict) -> None:
        turn = agent.turn
        turn.status, turn.check = verdict.status, verdict
        turn.reason = None if verdict.status in ("verified", "done") else verdict.summary

    async def turn_ended(self, agent: Agent) -> None:
        async with self._handover:
            if agent is self._worker:
                await self._end(agent)

    async def _end(self, agent: Agent) -> None:
        turn, changes, baseline = agent.turn, self.session.changes, self._baseline
        if turn.status not in ("verified", "done"):
            await changes.now()  # it may have ended without passing `before_finish`
        await baseline.note(changes.before if agent.is_lead else baseline.standing.start)
        if turn.check and turn.check.snapshot != await changes.current():
            turn.check = None  # it is about other files than those that are left
        self._worker, self._findings = None, []
        await baseline.end(proven=turn.check is not None and turn.status == "verified")


def _work(old: Files, new: Files) -> list[tuple[str, bytes | None]]:
    return [(name, new[name]) for name in sorted(old) if is_work(name, old[name])]


def _digest(*facts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(facts).encode())
