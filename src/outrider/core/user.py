"""The person who answers a session's questions, wherever they are."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from outrider.core.host import Host
from outrider.core.results import ALLOW, REFUSE, Question

Ask = Callable[[Sequence[Question]], Awaitable[list[str] | None]]


class User:
    """Asked one thing at a time, through `ask`. Without that, nobody is there."""

    def __init__(self, ask: Ask | None = None) -> None:
        self._ask, self._asking = ask, asyncio.Lock()
        self.present = ask is not None

    async def ask(self, questions: Sequence[Question]) -> list[str] | None:
        """The answers, or None if nobody is there to ask."""
        async with self._asking:
            return await self._ask(questions) if self._ask else None

    async def approve(self, tool: str, what: str, detail: str = "") -> bool | None:
        """Whether they allow it, or None if nobody is there to ask."""
        answers = await self.ask([Question(what, [ALLOW, REFUSE], detail, "approval")])
        return None if answers is None else answers == [ALLOW]


class WebUser(User):
    """At the host's own page, which has a prompt made for approvals."""

    def __init__(self, host: Host, session: str) -> None:
        super().__init__(lambda questions: host.ask(session, questions))
        self._host, self._session = host, session

    async def approve(self, tool: str, what: str, detail: str = "") -> bool | None:
        async with self._asking:
            return await self._host.approve(self._session, tool, f"{what}\n{detail}".strip())
