"""A delegation that is kept in the history, counted in the ledger and shown as events."""

import asyncio
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from outrider.base.phrases import short
from outrider.config.schema import Config
from outrider.core import events
from outrider.core.models.prices import BYTES_PER_TOKEN, cost
from outrider.core.results import Status
from outrider.core.store.history import AgentRecord
from outrider.core.store.ledger import Entry
from outrider.core.store.store import Store
from outrider.features.delegation.launch import directory
from outrider.features.delegation.outcome import Ask, Failed, RunOutcome
from outrider.features.delegation.pool import Delegates, read_only_refusal
from outrider.workspace.redact import redact


def runs_of(store: Store, session: str, task_id: str) -> list[AgentRecord]:
    """The task's runs, oldest first. The first has its id, and follow-ups `ID.2`, `ID.3`…"""
    return [
        record
        for record in store.history.agents(session)
        if "agent" in record.detail and record.id.partition(".")[0] == task_id
    ]


@dataclass(eq=False, kw_only=True)
class Recorded:
    """One run of the agent `name`. An earlier run's `task_id` makes it a follow-up."""

    store: Store
    config: Config
    name: str
    task: str
    cwd: Path
    session: str  # the history's session, which pays for it
    parent: str | None = None
    task_id: str = ""
    label: str = ""
    may_write: Callable[[], bool] = lambda: True  # asked first, and whenever the agent acts
    ask: Ask | None = None
    on_event: Callable[[events.RunEvent], None] = lambda event: None
    budget: Callable[[], float] | None = None  # the session's, in dollars, if not the setting

    def __post_init__(self) -> None:
        self.task_id = self.task_id or os.urandom(6).hex()
        earlier = runs_of(self.store, self.session, self.task_id)
        self.id = f"{self.task_id}.{len(earlier) + 1}" if earlier else self.task_id
        self.title = short(redact(self.label or self.task))
        self.settings = self.config.agents[self.name]
        self.folder = directory(self.settings, self.cwd)
        self.outcome = RunOutcome(
            remote_session=earlier[-1].detail.get("remote_session") if earlier else None
        )
        self.status: Status = "error"
        self._entry: Entry | None = None
        self._began, self._over = time.time(), False

    async def run(self, delegates: Delegates) -> RunOutcome:
        """If it is cancelled, `outcome` and the history still have what was done and spent."""
        history, self._began = self.store.history, time.time()
        history.begin_agent(self.id, self.session, self.parent, self.name, self.title)
        self._describe()
        self._emit(events.TurnStarted(self.parent, text=self.title))
        try:
            self._require_budget(tokens=True)
            self._require_rights()
            self.outcome = await delegates.run(
                self.name,
                self.settings,
                self.task,
                self.cwd,
                resume=self.outcome.remote_session,
                ask=self.ask,
                on_progress=self._progressed,
                on_tool=self._used,
            )
            self.status = "error" if self.outcome.failure else "done"
        except Failed as failed:
            self.outcome = replace(self.outcome, failure=failed.failure)
        except asyncio.CancelledError:
            self.status = "stopped"
            raise
        finally:
            self._finish()
        return self.outcome

    @property
    def reason(self) -> str | None:
        """Why it failed, led by the category."""
        failure = self.outcome.failure
        return f"{failure.category}: {failure.message}" if failure else None

    def _finish(self) -> None:
        failure, self._over = self.outcome.failure, True
        if failure and failure.category == "budget":
            self.status = "limit"
        self._describe()
        self._charge(
            failure.category if failure else "ok" if self.status == "done" else "cancelled"
        )
        self.store.history.end_agent(self.id, self.status)
        self._emit(events.TurnEnded(self.status, text=self.reason or ""))

    def _progressed(self, progress: RunOutcome) -> None:
        # Written as it goes, so that a killed run can be resumed and hides no spend.
        self.outcome = replace(progress, seconds=time.time() - self._began)
        self._describe()
        self._charge("unfinished")
        self._require_rights()  # plan mode may have begun meanwhile
        if progress.cost_usd:
            self._require_budget(tokens=False)

    def _require_rights(self) -> None:
        if not self.may_write():
            raise Failed("permission", read_only_refusal(self.name))

    def _require_budget(self, *, tokens: bool) -> None:
        total = self.store.ledger.total(self.session)
        limit = self.budget() if self.budget else self.config.budget_usd
        if (total.cost_usd or 0) >= limit:
            raise Failed("budget", f"The budget of ${limit:,.2f} is used up. Raise budget_usd.")
        if tokens and not self.budget and total.unpriced_tokens >= self.config.unpriced_token_cap:
            raise Failed("budget", "The unpriced tokens are used up. Raise unpriced_token_cap.")

    def _describe(self) -> None:
        outcome = self.outcome
        detail = {
            "agent": self.name,
            "process": None if self._over else os.getpid(),  # tells a live run from a killed one
            "remote_session": outcome.remote_session,
            "model": outcome.model,
            "seconds": round(time.time() - self._began, 2),
            "tool_calls": outcome.tool_calls,
            "input_tokens": outcome.input_tokens,
            "cached_tokens": outcome.cached_tokens,
            "output_tokens": outcome.output_tokens,
            "cost_usd": outcome.cost_usd,
            "failure": self.reason and redact(self.reason),
        }
        known = {key: value for key, value in detail.items() if value is not None}
        self.store.history.describe_agent(self.id, known)

    def _charge(self, how: str) -> None:
        """One ledger entry stands for all the run's requests."""
        outcome = self.outcome
        if not outcome.prompted:
            return
        read, written = outcome.input_tokens, outcome.output_tokens
        if estimated := not read + written:
            read = outcome.context_tokens or len(self.task.encode()) // BYTES_PER_TOKEN + 1
            written = len(outcome.answer.encode()) // BYTES_PER_TOKEN
        # opencode reports 0 for a model whose price it does not know, so 0 is not proof of free.
        dollars, cached = outcome.cost_usd or None, outcome.cached_tokens
        if dollars is None and (rate := self.config.prices.get(outcome.model or "")):
            dollars = cost(rate, max(0, read - cached), cached, 0, written)
        self._entry = Entry(
            id=self._entry.id if self._entry else None,
            session=self.session,
            agent=self.id,
            role=self.name,
            model=outcome.model or self.name,
            purpose="delegation",
            started=self._began,
            seconds=time.time() - self._began,
            outcome=how,
            estimated=estimated,
            input_tokens=read,
            cached_tokens=cached,
            output_tokens=written,
            cost_usd=dollars,
        )
        self.store.ledger.write(self._entry)
        self._emit(events.Spent(self.store.ledger.total(self.session), self._entry.model))

    def _used(self, event: events.ToolStarted | events.ToolEnded) -> None:
        event.id = f"{self.id}:{event.id}"
        self._emit(event)

    def _emit(self, event: events.RunEvent) -> None:
        event.session_id, event.agent, event.role = self.session, self.id, self.name
        event.text = redact(event.text)
        self.on_event(event)
