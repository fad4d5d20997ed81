"""Runs a task's attempts as ordinary sessions, and makes the chosen one the task's own session."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from outrider.base.errors import OutriderError
from outrider.base.phrases import clipped, short, some
from outrider.core import events
from outrider.core.agent import Turn
from outrider.core.results import AttemptResult, Branch, Result, RunRequest, Status
from outrider.core.rewinding import Untold
from outrider.core.session import Session
from outrider.core.sessions import Sessions
from outrider.core.store.history import ATTEMPT
from outrider.features.attempts import choosing, handover
from outrider.features.attempts.applying import apply, merged
from outrider.features.attempts.crossing import EndedAttempt, count_fixes, cross
from outrider.features.attempts.records import Attempts
from outrider.features.attempts.sharing import join, share_prefix
from outrider.features.check.baseline import is_work
from outrider.features.check.discovery import CODE
from outrider.features.check.records import Standing, load, save
from outrider.workspace.copies.berth import Berth, sweep
from outrider.workspace.editing.change import Change, counts
from outrider.workspace.redact import redact
from outrider.workspace.workspace import Workspace


@dataclass(frozen=True)
class Driver:
    """How any session is run."""

    turn: Callable[[Session, RunRequest], Awaitable[Result]]
    open: Callable[[Session, RunRequest], Awaitable[None]]
    stop: Callable[[Session], Awaitable[None]]


class Contest:
    """`owner` is the new session in the user's folder. It pays, and takes over one conversation."""

    def __init__(self, sessions: Sessions, driver: Driver, owner: Session, request: RunRequest):
        assert request.attempts
        self._sessions, self._driver, self._owner = sessions, driver, owner
        self._request, self._plan = replace(request, attempts=None), request.attempts
        self._history, self._record = owner.store.history, Attempts()
        self._live: dict[str, tuple[Session, AttemptResult]] = {}
        self._answered = asyncio.Event()  # the provider has the round's prompt in its cache
        self._stopped = False
        self._judging: asyncio.Task[None] | None = None

    async def run(self) -> Result:
        owner, listeners = self._owner, self._sessions.services.listeners
        owner.refresh()
        self._history.begin(
            owner.id, owner.workspace.project, owner.mode.name, redact(self._request.task)
        )
        self._history.save_flags(owner.id, self._request.settings)
        owner.lead.emit(events.TurnStarted(None))
        turn = Turn(self._request.task)
        listeners.append(self._follow)
        try:
            await self._decide(turn)
        except BaseException:
            turn.status = "error"
            raise
        finally:
            listeners.remove(self._follow)
            self._owner.lead.turn, self._owner.request, self._owner.user.reach = turn, None, None
            turn.ended.set()
            self._history.end(owner.id, turn.status)
        self._owner.lead.emit(events.TurnEnded(turn.status, text=turn.reason or ""))
        return replace(self._owner.result(), attempts=self._record.rows)

    async def stop(self) -> None:
        self._stopped = True
        self._answered.set()
        if self._judging:
            self._judging.cancel()
        await asyncio.gather(
            *(self._driver.stop(s) for s, row in self._live.values() if not row.status)
        )

    async def _decide(self, turn: Turn) -> None:
        if self._plan.adopt:
            source, number = self._plan.adopt
            self._record = load(self._history, source, Attempts)
            await self._adopt(self._record.row(number), turn)
            return
        await asyncio.to_thread(sweep)
        self._record.base = (await self._owner.workspace.snapshots.keep()).tree
        rows: list[AttemptResult] = []
        for model in (None, *self._plan.escalate):
            rows = await self._round(model, rows)
            failed = any(row.status in ("check-failed", "stalled") for row in rows)
            spent = any(row.status == "limit" and not row.usage.requests for row in rows)
            if self._stopped or spent or choosing.winner(rows) or not failed:
                break
        best = None if self._stopped else choosing.winner(rows)
        asked = self._plan.count == 1 and not rows[0].files
        shown = [best] if best else rows
        turn.warnings = list(dict.fromkeys(text for row in shown for text in row.warnings))
        for text in turn.warnings:
            self._owner.lead.emit(events.Notice(text=text))
        if best:
            await self._adopt(best, turn)
            return
        if self._stopped:
            turn.status, turn.reason = "stopped", "Stopped. Nothing was applied."
        elif asked and rows[0].status in ("done", "verified"):  # a question, and its answer
            turn.status, turn.answer, turn.output = "done", rows[0].answer, rows[0].output
        else:
            turn.status, turn.reason = choosing.without_winner(rows)
        if turn.reason and any(row.files for row in self._record.rows):
            turn.reason += "\n`outrider attempts diff N` and `apply N` have their work."
        # So that the session can be shown and continued, it gets a conversation all the same.
        if begun := [row for row in self._record.rows if self._history.agents(row.session_id)]:
            with contextlib.suppress(OutriderError):  # dsh may be gone
                await self._take_over(max(begun, key=lambda row: (bool(row.files), row.number)))

    async def _round(
        self, model: str | None, failed: Sequence[AttemptResult]
    ) -> list[AttemptResult]:
        owner, testing, berths = self._owner, asyncio.Lock(), []
        settings = self._request.settings | ({"model": model} if model else {})
        attached = [*self._request.attached, *_brief(failed)]
        self._answered.clear()
        async with contextlib.AsyncExitStack() as stack:
            for _ in range(self._plan.count):
                berths.append(await Berth.of(owner.workspace, self._record.base))
                stack.callback(berths[-1].close)
            for berth in berths:
                berth.testing = testing
                berth.apart = tuple(other.nest for other in berths if other is not berth)
                session = await self._enter(
                    berth, replace(self._request, settings=settings, attached=attached)
                )
                stack.push_async_callback(self._leave, session)
            self._show()
            ended = await asyncio.gather(
                *(self._attempt(*pair, first=not n) for n, pair in enumerate(self._live.values()))
            )
            rows = [work.row for work in ended]
            authors = [work for work in ended if work.row in choosing.eligible(rows)]
            await self._judge(count_fixes(authors))
            if len(best := choosing.finalists(rows)) > 1:
                await self._judge(cross(authors, [work for work in ended if work.row in best]))
            self._show()
        return rows

    async def _enter(self, berth: Berth, request: RunRequest) -> Session:
        owner, number = self._owner, len(self._record.rows) + 1
        id = f"{owner.id}{ATTEMPT}{number}"
        if request.branch:
            self._sessions.inherit(id, request.branch.source, owner.mode.name)
            save(self._history, id, Standing())  # it names snapshots of the user's folder
        branch = request.branch and replace(request.branch, cwd=str(berth.root))
        session = await self._sessions.session(id, berth, owner.mode.name)
        session.request = replace(request, session_id=id, branch=branch, keeps_jobs=False)
        join(session, owner, berth.testing)
        row = AttemptResult(number, id, request.settings.get("model") or owner.config.model or "")
        self._record.rows.append(row)
        self._live[id] = session, row
        return session

    async def _leave(self, session: Session) -> None:
        del self._live[session.id]
        with contextlib.suppress(OutriderError):  # dsh may be gone
            await self._sessions.retire(session)
        session.store.changes.forget(session.workspace.root)

    async def _attempt(self, session: Session, row: AttemptResult, *, first: bool) -> EndedAttempt:
        assert session.request
        work = EndedAttempt(row, session, "", {}, {})
        if not first:
            await self._answered.wait()
            share_prefix(next(iter(self._live.values()))[0], session)
        status: Status = "stopped"
        try:
            if not self._stopped:
                self._show(row, "started")
                result = await self._driver.turn(session, session.request)
                status, row.reason, row.check = result.status, result.reason, result.check
                row.output, row.warnings = result.output, result.warnings
                copy, own = session.workspace.root, self._owner.workspace.root
                row.answer = result.answer.replace(str(copy), str(own))
                row.usage, route = result.usage, session.lead.route
                row.model = route.name if route.model else row.model
                await session.lead.terminal.close()  # a server of its must not serve the others
                await self._collect(work)
        except (OutriderError, OSError) as error:
            status, row.reason = "error", str(error)
        row.status = status
        self._answered.set()
        self._show(row, status)
        return work

    async def _collect(self, work: EndedAttempt) -> None:
        """Keeps its changes among the snapshots of the user's folder."""
        session, row = work.session, work.row
        berth, before = session.workspace, session.changes.before
        assert isinstance(berth, Berth)
        if before is None:
            return
        root, snapshots = berth.root, berth.snapshots
        if berth.has_commits():
            row.warnings.append(f"Attempt {row.number} committed in its copy. Commits stay behind.")
        work.files = await snapshots.take()
        changes = await snapshots.changes(before, work.files)
        if large := set(await snapshots.changed(before, work.files)) - {c.path for c in changes}:
            names = some(map(session.workspace.name, sorted(large)), 3)
            row.warnings.append(f"Too large to bring over from attempt {row.number}: {names}.")
        # Its logs and test databases must not replace the user's.
        litter = await snapshots.ignored(c.path for c in changes if not CODE.fullmatch(c.path.name))
        litter -= await session.changes.touched(before)
        named = {str(c.path.relative_to(root)): c for c in changes if c.path not in litter}
        work.old = {name: change.before for name, change in named.items()}
        work.new = {name: change.after for name, change in named.items()}
        if real := [change for name, change in named.items() if is_work(name, change.before)]:
            row.files = [session.workspace.name(change.path) for change in named.values()]
            row.added, row.removed = await asyncio.to_thread(_size, real)
            row.snapshot = await self._owner.workspace.snapshots.altered(self._record.base, named)

    async def _adopt(self, row: AttemptResult, turn: Turn) -> None:
        workspace = self._owner.workspace
        changes = await self._record.changes(row.number, workspace.snapshots)
        await self._take_over(row)
        try:
            changes = await asyncio.to_thread(merged, changes, workspace.root)
        except OutriderError as error:
            turn.status = "error"
            turn.reason = (
                f"Attempt {row.number} was not applied. {error} See it with `outrider attempts "
                f"diff {row.number}`. Set yours aside, and `apply {row.number}` works."
            )
            return
        if self._stopped:
            turn.status, turn.reason = "stopped", "Stopped. Nothing was applied."
            return
        lead = self._owner.lead
        lead.emit(events.Notice(text=f"Applying attempt {row.number}."))
        lead.save(Untold())  # applying is a turn, but no model would hear it
        await apply(self._owner, changes, turn, self._judge)
        for other in self._record.rows:
            other.applied = other is row and (bool(turn.files_changed) or not changes)
        lead.save(Untold(handover.APPLIED if row.applied else handover.DISCARDED))
        if row.applied:
            turn.answer, turn.output = row.answer, row.output
        self._show()

    async def _take_over(self, row: AttemptResult) -> None:
        """The owner is opened anew, with the attempt's conversation and its features' states."""
        old, history = self._owner, self._history
        await self._sessions.retire(old)
        handover.inherit(self._sessions, old, row.session_id)
        workspace = Workspace(old.workspace.root)
        owner = self._owner = await self._sessions.session(old.id, workspace, old.mode.name)
        model = {k: v for k, v in history.flags(row.session_id).items() if k == "model"}
        owner.request = replace(
            self._request,
            settings=self._request.settings | model,
            branch=Branch(row.session_id, cwd=str(workspace.root)),
        )
        owner.user.reach = old.user.reach
        owner.refresh()
        await self._driver.open(owner, owner.request)

    async def _judge(self, work: Coroutine[Any, Any, None]) -> None:
        """A stop ends it, and whatever test it is running."""
        self._judging = task = asyncio.create_task(work)
        if self._stopped:
            task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    def _follow(self, event: events.RunEvent) -> None:
        if event.session_id not in self._live:
            return
        session, row = self._live[event.session_id]
        match event:
            case events.Text() | events.Thinking():
                self._answered.set()
            case events.Spent():
                self._answered.set()
                row.usage, row.model = event.usage, session.lead.route.name
                total = self._owner.store.ledger.total(self._owner.id)
                self._owner.lead.emit(events.Spent(total, event.model))
                self._show()
            case events.ToolStarted():
                subject = event.text.replace(f"{session.workspace.root}/", "")
                self._show(row, f"{event.name} {subject}")
            case events.Notice():
                self._show(row, event.text)

    def _show(self, row: AttemptResult | None = None, doing: str = "") -> None:
        """Stores the table. What an attempt is doing is told as a subagent's notice would be."""
        if row:
            row.doing = "" if row.status else short(doing)
        save(self._history, self._owner.id, self._record)
        if row and doing:
            owner, role = self._owner, f"attempt {row.number}"
            owner.emit(
                events.Notice(
                    text=short(doing), session_id=owner.id, agent=row.session_id, role=role
                )
            )


def _size(changes: Sequence[Change]) -> tuple[int, int]:
    lines = list(map(counts, changes))
    return sum(added for added, _ in lines), sum(removed for _, removed in lines)


def _brief(failed: Sequence[AttemptResult]) -> list[str]:
    """What the next model is told of the round before it."""
    for row in failed:
        if row.status in ("check-failed", "stalled"):
            touched = f" It had changed {some(row.files, 5)}." if row.files else ""
            output = clipped(row.check.output, 1200) if row.check else ""
            return [
                f"An earlier attempt ended as {row.status} and was discarded, so the files are as "
                f"they were before it.{touched} {row.reason or ''}\n{output}".strip()
            ]
    return []
