"""The person who answers a session's questions, wherever they are."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from outrider.config import grants
from outrider.core.agent import Agent, State
from outrider.core.approvals import Approval, Decision, decide
from outrider.core.results import Question

if TYPE_CHECKING:
    from outrider.core.session import Session

Ask = Callable[[Sequence[Question]], Awaitable[list[str] | None]]


class Granted(State):
    """What the user has allowed for the rest of the session."""

    key = "granted"
    covers: list[str] = []  # noqa: RUF012 - a struct copies an empty default


class User:
    """Asked one thing at a time, through `reach`. Without that, nobody is there."""

    def __init__(self, session: Session) -> None:
        self._session, self._asking = session, asyncio.Lock()
        in_web = session.services.in_web
        self.reach: Ask | None = functools.partial(session.host.ask, session.id) if in_web else None
        self.on_question: Callable[[Question], None] | None = None  # told when they are needed

    @property
    def present(self) -> bool:
        return self.reach is not None

    async def ask(self, questions: Sequence[Question]) -> list[str] | None:
        """The answers, or None if nobody is there to ask."""
        async with self._asking:
            return await self._put(questions)

    async def _put(self, questions: Sequence[Question]) -> list[str] | None:
        if self.reach is None:
            return None
        if self.on_question and questions:
            self.on_question(questions[0])
        return await self.reach(questions)

    async def approve(self, approval: Approval, agent: Agent | None = None) -> Decision:
        """Ask, unless an earlier approval covers it. `agent` is told any words of the user."""
        if earlier := self._earlier(approval):
            return earlier
        async with self._asking:
            if earlier := self._earlier(approval):  # given while this one waited its turn
                return earlier
            answers = await self._put([approval.as_question()])
            decision = decide(answers[0] if answers else None)
            self._remember(approval, decision)
        if agent and decision.said:
            verb = "allowed" if decision else "did not allow"
            agent.tell(f'Asked "{approval.question}", the user {verb} it. {decision.words}')
        return decision

    def granted(self) -> set[str]:
        """All that is allowed for this session or always in this project."""
        session = self._session
        return {*session.lead.state(Granted).covers, *grants.granted(session.workspace.project)}

    def _earlier(self, approval: Approval) -> Decision:
        covered = approval.covers and self.granted().issuperset(approval.covers)
        return Decision("session" if covered else None)

    def _remember(self, approval: Approval, decision: Decision) -> None:
        lead = self._session.lead
        if decision.scope == "session":
            lead.save(Granted([*lead.state(Granted).covers, *approval.covers]))
        elif decision.scope == "project" and approval.covers:
            grants.grant(self._session.workspace.project, approval.covers)
