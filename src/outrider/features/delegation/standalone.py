"""A delegation outside Outrider's own sessions. It gets a session in the history, and an undo."""

import asyncio
import contextlib
from collections.abc import Iterator

from outrider.base.errors import OutriderError
from outrider.base.paths import relative
from outrider.base.phrases import short
from outrider.core.results import Result
from outrider.core.store.history import DELEGATED
from outrider.features.delegation.outcome import Category
from outrider.features.delegation.pool import Delegates
from outrider.features.delegation.recorded import Recorded
from outrider.workspace.redact import redact
from outrider.workspace.snapshots.recording import Recording
from outrider.workspace.snapshots.tidying import tidy
from outrider.workspace.undo import snapshots_of


class Delegated(Result, kw_only=True):
    """A run's result, and what is particular to an outside agent."""

    agent: str
    remote_session: str | None
    model: str | None
    seconds: float
    tool_calls: int
    category: Category | None  # of the failure


class Standalone:
    def __init__(self, run: Recorded) -> None:
        self.run = run
        self._snapshots = snapshots_of(run.folder)
        self._warnings: list[str] = []
        self._changed: list[str] = []

    async def perform(self, delegates: Delegates) -> Delegated:
        """If it is cancelled, the agent stops and `result` has the work so far."""
        run, store = self.run, self.run.store
        store.history.begin(run.session, run.folder, DELEGATED, redact(run.task))
        recording = Recording(store.changes, self._snapshots, run.session, short(redact(run.task)))
        try:
            if run.folder.is_dir() and run.may_write():
                with self._warning_if_lost():
                    recording.begin(await recording.start())
            async with recording.writing(anywhere=True):
                await run.run(delegates)
        except asyncio.CancelledError:
            run.status = "stopped"
            raise
        finally:
            store.history.end(run.session, run.status)
            with contextlib.closing(recording), self._warning_if_lost():
                if recording.before:
                    outcome = await recording.finish(await self._snapshots.take())
                    self._changed = [relative(path, run.folder) for path in outcome.changed]
                    self._warnings += outcome.warnings(run.folder)
                    await tidy(store.changes, self._snapshots)
        return self.result()

    @contextlib.contextmanager
    def _warning_if_lost(self) -> Iterator[None]:
        try:
            yield
        except (OutriderError, OSError) as error:
            self._warnings.append(f"This run cannot be undone. {error}")

    def result(self) -> Delegated:
        run, outcome, ledger = self.run, self.run.outcome, self.run.store.ledger
        return Delegated(
            session_id=run.session,
            status=run.status,
            answer=outcome.answer,
            files_changed=self._changed,
            check=None,
            warnings=[*outcome.warnings, *self._warnings],
            usage=ledger.total(run.session),
            agents=ledger.by_agent(run.session),
            reason=run.reason,
            agent=run.name,
            remote_session=outcome.remote_session,
            model=outcome.model,
            seconds=round(outcome.seconds, 2),
            tool_calls=outcome.tool_calls,
            category=outcome.failure.category if outcome.failure else None,
        )
